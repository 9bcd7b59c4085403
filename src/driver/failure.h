// Why an op cannot be made legal, as a value that spreads and as exceptions that unwind.
#ifndef EXPANDER_DRIVER_FAILURE_H_
#define EXPANDER_DRIVER_FAILURE_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "emitter/expansion_context.h"
#include "expander/emitter.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace expander {

struct Failure {
  // The ops on the way and the cause, such as "Erf -> Exp(f64): the target does not take it".
  std::string explanation;
  // The line of a target file that would cure it, if one would.
  std::string cure;
  Facts needs = 0;
  // The op that the target would have to take.
  std::optional<Call> blamed;
  // That op is one with which sizes are computed, which no other way of their user can do without.
  bool spells_sizes = false;
};
using FailurePtr = std::shared_ptr<const Failure>;

// The same failure, which knowing `needs` may cure as well.
inline FailurePtr Needing(Failure failure, Facts needs) {
  failure.needs |= needs;
  return std::make_shared<Failure>(std::move(failure));
}

// A source op that cannot be made legal, and so stays as it is.
struct Stuck {
  // Its own copy, by which the op that stays can be told.
  std::shared_ptr<const Provenance> provenance;
  std::string op;
  std::vector<TensorType> operand_types;
  FailurePtr failure;
  // It may be stuck only because an earlier op is, or one in its sub-graphs.
  bool follows_stuck_op = false;

  // Where and why.
  std::string Report(std::string_view target) const;
};

// An error whose message already names the source node and the ops on the way.
class PlacedError : public Error {
 public:
  using Error::Error;
};

// Ends the search instead of just one attempt.
class LimitError : public PlacedError {
 public:
  using PlacedError::PlacedError;
};

// A decline that names the ops on the way.
class PlacedDecline : public Declined {
 public:
  using Declined::Declined;
};

// Such as `onnx.Erf -> Erf -> Exp`.
std::string ChainOf(const Call& call);

// The exception being handled, thrown again with the source node and the chain that led to `op`.
// `sequel` is asked for the end of the message, if this is where it is made.
[[noreturn]] void RethrowAt(const Provenance& provenance, const std::string& op,
                            llvm::function_ref<std::string()> sequel);

// The exception being handled, which is an `Unsupported`, as a failure of `call`.
FailurePtr CurrentDecline(const Call& call);

}  // namespace expander

#endif  // EXPANDER_DRIVER_FAILURE_H_
