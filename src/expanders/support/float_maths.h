// What the floating-point formulas share. None of them relies on Fma rounding only once.
#ifndef EXPANDER_EXPANDERS_SUPPORT_FLOAT_MATHS_H_
#define EXPANDER_EXPANDERS_SUPPORT_FLOAT_MATHS_H_

#include <cstdint>
#include <limits>
#include <numbers>
#include <optional>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"
#include "expanders/support/series.h"

namespace expander {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// The approximations of GELU: x sigmoid(kQuickGeluSlope x), and x sigmoid(kTanhGeluLinear x +
// kTanhGeluCubic x^3).
inline constexpr double kQuickGeluSlope = 1.702;
inline constexpr double kTanhGeluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double kTanhGeluCubic = 0.044715 * kTanhGeluLinear;

struct FloatLayout {
  // Stored bits of the significand: 23 for f32.
  int fraction_bits;
  // The exponent of the largest finite value, which is also the bias: 127 for f32.
  int max_exponent;
  // The signed integer of the same width.
  DType bits;
};

// Fails unless `x` is an f16, bf16, f32 or f64.
FloatLayout LayoutOf(const NodePtr& x);
// The first operand, which must be such a float.
const NodePtr& FloatInput(const IrBuilder* ib);

// The value of a constant with one element.
std::optional<Tensor> KnownScalar(const NodePtr& x);

// 2^n.
double TwoTo(int n);

// a^count by repeated squaring, for a count of 0 or more.
NodePtr RepeatedProduct(const IrBuilder* ib, const NodePtr& a, int64_t count);

// The series at `x`, in the precision of `x`, by Horner's rule.
NodePtr Horner(const IrBuilder* ib, const Series& series, const NodePtr& x);
// x + x^3 P(x^2). The first term, which dominates, takes no rounding error.
NodePtr OddSeries(const IrBuilder* ib, const Series& series, const NodePtr& x);

// `y`, negated where x < 0.
NodePtr FlipSign(const IrBuilder* ib, const NodePtr& y, const NodePtr& x);
// An odd function at `x`, given its value `y` at |x|. A zero keeps its sign.
NodePtr OddFrom(const IrBuilder* ib, const NodePtr& y, const NodePtr& x);
// True for negative numbers and for -0.
NodePtr SignBit(const IrBuilder* ib, const NodePtr& x);
// Whether floor(n) is odd.
NodePtr IsOdd(const IrBuilder* ib, const NodePtr& n);

// ln 2 in two parts. The product of `high` and any exponent is exact.
struct SplitConstant {
  double high;
  double low;
};
SplitConstant Ln2For(const NodePtr& x);

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUPPORT_FLOAT_MATHS_H_
