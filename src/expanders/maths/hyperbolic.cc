// The hyperbolic functions and their inverses.
#include <numbers>

#include "expanders/support/float_maths.h"

namespace expander {
namespace {

// (e^a + sign e^-a) / 2 for a >= 0. e^a overflows before its half does, so a large a, for which
// e^-a no longer counts, gives e^(a-1) e/2.
NodePtr HalfSumOfExps(const IrBuilder* ib, const NodePtr& a, double sign) {
  const auto large = a > LayoutOf(a).fraction_bits / 2 + 2;
  const auto exp = ib->Exp(ib->Select(large, a - 1, a));
  return ib->Select(large, exp * (std::numbers::e / 2), ib->Fma(exp, 0.5, 0.5 * sign / exp));
}

REG_EXPANDER_FUNC("Cosh").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {HalfSumOfExps(ib, ib->Abs(ib->input(0)), 1)};
});

// Near 0 the exponentials cancel, here and in Tanh.
REG_EXPANDER_FUNC("Sinh").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto a = ib->Abs(x);
  return {ib->Select(a < 1, x * Horner(ib, kSinhSeries, x * x),
                     FlipSign(ib, HalfSumOfExps(ib, a, -1), x))};
});

REG_EXPANDER_FUNC("Tanh").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto a = ib->Abs(x);
  const auto large = ib->Fma(ib->Reciprocal(ib->Exp(a + a) + 1), -2, 1);
  return {ib->Select(a < 0.625, x * Horner(ib, kTanhSeries, x * x), FlipSign(ib, large, x))};
});

// log(1 + excess), where 1 + excess is a + sqrt(a^2 +- 1). That is 2a to full precision well
// before the square overflows.
NodePtr LogOfRootSum(const IrBuilder* ib, const NodePtr& a, const NodePtr& excess) {
  const auto large = a > TwoTo(LayoutOf(a).fraction_bits / 2 + 2);
  const auto log = ib->Log1p(ib->Select(large, a - 1, excess));
  return ib->Select(large, log + std::numbers::ln2, log);
}

// sqrt(a^2 + 1) - 1 is written as a quotient, which does not cancel.
REG_EXPANDER_FUNC("Asinh").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto a = ib->Abs(x);
  const auto excess = a + a * a / (1 + ib->Sqrt(ib->Fma(a, a, 1)));
  return {OddFrom(ib, LogOfRootSum(ib, a, excess), x)};
});

REG_EXPANDER_FUNC("Acosh").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto t = x - 1;
  return {ib->Select(t < 0, kNan, LogOfRootSum(ib, x, t + ib->Sqrt(ib->Fma(t, t, t + t))))};
});

// (1 + a) / (1 - a) = 1 + 2 (a + a^2 / (1 - a)), whose leading term is exact.
REG_EXPANDER_FUNC("Atanh").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto a = ib->Abs(x);
  const auto half_log = 0.5 * ib->Log1p(2 * ib->Fma(a, a / (1 - a), a));
  return {OddFrom(ib, ib->Select(a > 1, kNan, half_log), x)};
});

}  // namespace
}  // namespace expander
