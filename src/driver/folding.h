// What can be said of a meta-op's result before the graph runs.
#ifndef EXPANDER_DRIVER_FOLDING_H_
#define EXPANDER_DRIVER_FOLDING_H_

#include <optional>
#include <vector>

#include "driver/trace_node.h"

namespace expander {

// Each takes a call whose result type has been inferred.

// Whether the result is the first operand.
bool IsIdentity(MetaOp op, const Call& call);

// The result, if the operands are known and it is small enough.
std::optional<Tensor> FoldConstants(MetaOp op, const Call& call);

// Whether a constant should take the place of the op: not so for a narrow weight made wider.
bool IsWorthStoring(const Call& call, const Tensor& result);

// The elements of a small result that is a function of sizes.
std::optional<std::vector<Fraction>> FoldSizes(MetaOp op, const Call& call);

// The dtypes in which exporters write shape arithmetic.
inline bool HoldsSizes(DType dtype) {
  return dtype == DType::kI64 || dtype == DType::kI32 || dtype == DType::kBool;
}

}  // namespace expander

#endif  // EXPANDER_DRIVER_FOLDING_H_
