// Targets, and the driver that expands ops to one through any `Emitter`.
#ifndef EXPANDER_TARGET_H_
#define EXPANDER_TARGET_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "expander/emitter.h"

namespace expander {

// How an op is written. A guarded body keeps its error bound over the whole range of its dtype; a
// plain one is the shortest that is stable on ordinary values, and lets passes reassociate.
enum class Formulas { kGuarded, kPlain };

// Wraps a predicate whose answer depends only on the op, its attributes, its types and its constant
// operands, as does the target's cost. The driver then expands like ops only once.
struct PurePredicate {
  std::function<bool(const Call&)> test;
  // Set where `test` holds for every meta-op, whatever its types, and for nothing else.
  bool takes_just_meta_ops = false;

  bool operator()(const Call& call) const { return test(call); }
};

struct Target {
  // Shown in messages.
  std::string name;
  // What bodies see as `processor()`.
  std::string processor;
  // Is this op legal with these operand types and attributes? Defaults are filled in.
  std::function<bool(const Call&)> is_legal;
  // Optional: why not, such as "the target takes Exp for f16, f32 only".
  std::function<std::string(const Call&)> why_not;
  // Optional: the weight of a legal op, usually 1. With it, an op is written in the cheapest of its
  // ways, and without it in the first that reaches the target.
  std::function<double(const Call&)> cost;

  // The dtypes that tensors may have; empty for all.
  std::vector<DType> dtypes;
  // The highest rank of a tensor.
  std::optional<int64_t> max_rank;
  // Every size must be a number.
  bool static_sizes = false;
  // The highest ONNX opset; 0 for no limit.
  int64_t max_opset = 0;
  Formulas formulas = Formulas::kGuarded;

  // Optional: the line of a target file that would make an illegal op legal, and little else.
  std::function<std::string(const Call&)> line_for;
  // Optional: what most of its ops begin with, such as "onnx". Advice then names such an op, and
  // otherwise one that is spelled like the source's.
  std::string dialect;
  // What looks like a slip in the target's file, each with its line number.
  std::vector<std::string> warnings;

  bool is_pure() const { return is_legal.target<PurePredicate>() != nullptr; }
  // A copy with a predicate that builds on this one's, and so is pure if this one's is.
  Target WithPredicate(std::function<bool(const Call&)> predicate) const {
    Target copy = *this;
    copy.is_legal = is_pure() ? PurePredicate{std::move(predicate)} : std::move(predicate);
    return copy;
  }
};

// "primitives" (every meta-op), "cpu", "onnx", "opencv" and so on.
std::vector<std::string> BuiltInTargetNames();
absl::StatusOr<Target> BuiltInTarget(std::string_view name);
// As a target file, whose first line is a comment that sums it up.
absl::StatusOr<std::string> BuiltInTargetText(std::string_view name);
// The text of a target file. `name` is used in messages, and `@include` looks in its folder.
absl::StatusOr<Target> ParseTarget(std::string_view text, std::string_view name);
// A built-in target's name, or a target file's path.
absl::StatusOr<Target> LoadTarget(const std::string& name_or_path);

// Expands ops straight into a host's IR. The host sees only live nodes that the target takes.
class Driver {
 public:
  struct CallOptions {
    // How many results are wanted; with 0, as many as the op gives.
    size_t num_results = 0;
    // Values in the host's scope whose shapes or contents hold sizes that the operands do not.
    NodePtrList size_sources;
  };

  // `host` must outlive the driver.
  Driver(Emitter& host, Target target);
  ~Driver();

  // `operands` and the results are the host's nodes. On failure nothing has been emitted, unless
  // the host itself threw. The driver holds on to those results that are sizes.
  absl::StatusOr<NodePtrList> Expand(std::string op, const NodePtrList& operands, Attrs attrs = {});
  absl::StatusOr<NodePtrList> Expand(std::string op, const NodePtrList& operands, Attrs attrs,
                                     const CallOptions& options);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace expander

#endif  // EXPANDER_TARGET_H_
