// The registry's contents, as the driver sees them.
#ifndef EXPANDER_EMITTER_REGISTRATION_H_
#define EXPANDER_EMITTER_REGISTRATION_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "emitter/dialects.h"
#include "emitter/signature.h"
#include "expander/registry.h"

namespace expander {

inline constexpr std::string_view kAicore = "aicore";
inline constexpr std::array kMissingOnAicore = {MetaOp::Tanh, MetaOp::Sinh, MetaOp::Cosh};

struct Registration {
  // In the order in which they are tried.
  enum class Role { kForm, kDefinition, kAlternative, kPlain, kSpelling };

  std::string op;
  IrBuilderRegistry::Origin origin = IrBuilderRegistry::Origin::kUser;
  Role role = Role::kDefinition;
  std::string label;
  int order = 0;
  // Empty for every processor.
  std::string processor;
  std::optional<std::string> signature_text;
  bool compute_in_f32 = false;
  std::optional<std::vector<size_t>> real_outputs;
  IrBuilderRegistry::CreatorFunc create;
  // Of the operands on which a spelling is first traced.
  std::vector<ShapeVector> sample_shapes;

  // Parsed on first use, since an error must not be thrown while a library loads.
  mutable std::optional<Signature> signature;

  // Whether `Run` would widen anything.
  bool Widens(const Call& call) const;
  // Runs the body. No results means that it declined.
  NodePtrList Run(Emitter& emitter, const Call& call, bool widen) const;
  // Such as `the user's definition for "npu"`.
  std::string ToString() const;
};

// Everything registered for one op and one processor.
struct Expanders {
  // Best first: the user's before the built-in ones.
  std::vector<std::shared_ptr<const Registration>> ways;
  // The first definition among them, and the first with a signature; null if there is none.
  const Registration* definition = nullptr;
  const Registration* with_signature = nullptr;

  // Checks `call` against the signature, and adds what it leaves out.
  void Complete(Call& call, Emitter& emitter, const Dialects& dialects) const;
};

Expanders FindExpanders(std::string_view op, std::string_view processor);
// What nodes may be raised from: every spelling, and the user's definitions. `FindExpanders` gives
// no spellings.
std::vector<std::shared_ptr<const Registration>> FindSpellings(std::string_view processor);

// Changes with each registration.
uint64_t RegistryVersion();

}  // namespace expander

#endif  // EXPANDER_EMITTER_REGISTRATION_H_
