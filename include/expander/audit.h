// Measures how much accuracy a graph loses, against the same graph computed in f64.
#ifndef EXPANDER_AUDIT_H_
#define EXPANDER_AUDIT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "expander/runtime.h"

namespace expander {

struct AuditOptions : CompileOptions {
  // About how many edge and random values each float input takes; 0 audits only the given inputs.
  // Those in `constants` keep their value.
  int64_t samples = 20000;
  uint64_t seed = 0;
  // Divides an error by the condition number where that exceeds 1, so that no formula is blamed
  // for what a change of one ULP in its inputs would do.
  bool allow_for_condition = true;
};

// One element of an output, and what went wrong in it.
struct AuditFinding {
  // The error as `AuditOptions` counts it, and in plain units in the last place.
  double ulp = 0;
  double plain_ulp = 0;
  double actual = 0;
  double expected = 0;
  // The element's position in the output of this shape, when the graph is run on these inputs.
  ShapeVector index;
  ShapeVector shape;
  std::vector<Tensor> inputs;
  // The first node whose rounding loses the accuracy, and the node whose result first shows the
  // loss if that is a later one. Empty for an error of at most 1 ULP.
  std::string lost_in;
  std::string shows_in;
};

struct OutputAudit {
  // Of the output, or of the updated input.
  std::string name;
  // The largest finite error; absent when every element is exact.
  std::optional<AuditFinding> worst;
  // An infinity or a NaN that the f64 graph does not give, or the reverse. Its error is infinite.
  std::optional<AuditFinding> non_finite;
};

// One entry for each output, then for each updated input. `inputs` are run first, and give the
// shapes and the integer inputs of every later run.
absl::StatusOr<std::vector<OutputAudit>> Audit(const Graph& graph, Backend backend,
                                               const std::vector<Tensor>& inputs,
                                               const AuditOptions& options = {});

// Errors here are the worst |actual - exact| / (1 + |exact|) on normal values.
struct RangeAudit {
  // At a standard deviation of 3.
  double error = 0;
  double tolerance = 0;
  // The powers of ten between which the deviation keeps the error within `tolerance`; 0 if even a
  // deviation of 1 does not.
  double least_deviation = 0;
  double greatest_deviation = 0;
};

// Interprets `lowered`, which is `graph` expanded for a target, against `graph` in f64. The first
// float among `inputs` gives only its type.
absl::StatusOr<RangeAudit> AuditRange(const Graph& graph, const Graph& lowered,
                                      std::vector<Tensor> inputs, const Bindings& bindings = {});

}  // namespace expander

#endif  // EXPANDER_AUDIT_H_
