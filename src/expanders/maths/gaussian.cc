// The error function, the normal distribution and GELU.
#include <numbers>

#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

using std::numbers::inv_pi;
using std::numbers::sqrt2;

constexpr double kSqrtTwoOverPi = sqrt2 * std::numbers::inv_sqrtpi;

// |x|, stopped where the tails have underflowed.
NodePtr Deviation(const IrBuilder* ib, const NodePtr& x) {
  return ib->Minimum(ib->Abs(x), x->dtype() == DType::kF64 ? 40 : 14.5);
}

// 2 Phi(-a) for a `Deviation`, to a small relative error where 1 - erf has long since cancelled.
// In f32 it is one exponential: two Taylor terms of its logarithm, then a ratio that is too small
// for the error of a division to matter.
NodePtr TwoTails(const IrBuilder* ib, const NodePtr& a) {
  if (a->dtype() == DType::kF64) {
    const auto z = a / (4 + a);
    const auto scaled = Horner(ib, kScaledTailsSeries, z);
    return ib->Exp(-0.5 * a * a) * ib->Fma(-z, scaled, scaled);
  }
  const auto ratio = Horner(ib, kLogTailsNumerator, a) / Horner(ib, kLogTailsDenominator, a);
  return ib->Exp(a * ib->Fma(ib->Fma(ratio, a, -inv_pi), a, -kSqrtTwoOverPi));
}

REG_EXPANDER_FUNC("NormCdf").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto tail = 0.5 * TwoTails(ib, Deviation(ib, x));
  return {ib->Select(x < 0, tail, 1 - tail)};
});

REG_EXPANDER_FUNC("Erfc").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto tails = TwoTails(ib, Deviation(ib, x * sqrt2));
  const auto far = ib->Select(x < 0, 2 - tails, tails);
  if (x->dtype() != DType::kF64) return {far};
  // The long series of the f64 tails rounds too often where no condition number makes up for it.
  return {ib->Select(ib->Abs(x) < 1, ib->Fma(-x, Horner(ib, kErfSeries, x * x), 1 - x), far)};
});

// erf a for a >= 1, where erfc needs only a small absolute error. In f32 its fourth root is smooth
// enough for a short polynomial, which is cheaper than an exponential.
NodePtr ErfPastOne(const IrBuilder* ib, const NodePtr& a) {
  if (a->dtype() == DType::kF64) return 1 - ib->Apply("Erfc", {a});
  const auto root = Horner(ib, kErfcRootSeries, ib->Minimum(a, 4) - 1);
  const auto square = root * root;
  return 1 - square * square;
}

REG_EXPANDER_FUNC("Erf").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto a = ib->Abs(x);
  return {ib->Select(a < 1, ib->Fma(x, Horner(ib, kErfSeries, x * x), x),
                     FlipSign(ib, ErfPastOne(ib, a), x))};
});

// x Phi(x) = max(x, 0) - |x| Phi(-|x|). The -0 gives a zero result the sign of x. Halving
// a tiny |x| instead of the tail would flush it on a GPU, and leave all of x.
NodePtr ExactGelu(const IrBuilder* ib, const NodePtr& x) {
  const auto a = Deviation(ib, x);
  return ib->Fma(a, -0.5 * TwoTails(ib, a), ib->Maximum(x, -0.0));
}

// x (1 + tanh u) / 2 = x / (1 + e^(-2u)), which does not cancel for negative x.
NodePtr TanhGelu(const IrBuilder* ib, const NodePtr& input) {
  const auto x = ib->Maximum(input, -30);
  return x / (1 + ib->Exp(x * ib->Fma(x * x, -kTanhGeluCubic, -kTanhGeluLinear)));
}

REG_EXPANDER_FUNC("Gelu").Takes(R"(x; approximate="none")").ComputeInF32().SetBody(BODYFUNC(ib) {
  const bool exact = ChoiceOf(ib, "approximate", {"none", "tanh"}) == "none";
  return {(exact ? ExactGelu : TanhGelu)(ib, FloatInput(ib))};
});

}  // namespace
}  // namespace expander
