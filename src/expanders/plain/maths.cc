// The plain formulas of elementary functions. Their errors are absolute where the result is small.
#include <cmath>
#include <numbers>

#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

using std::numbers::sqrt2;

REG_EXPANDER_FUNC("Div").AsPlain().SetBody(BODYFUNC(ib) {
  return {FloatInput(ib) * ib->Reciprocal(ib->input(1))};
});

REG_EXPANDER_FUNC("Exp2").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->Exp(FloatInput(ib) * std::numbers::ln2)};
});

REG_EXPANDER_FUNC("Log2").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->Log(FloatInput(ib)) * std::numbers::log2e};
});

// Only where a constant operand settles what a negative base means.
REG_EXPANDER_FUNC("Pow").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  constexpr int kMostFactors = 64;
  const auto& a = FloatInput(ib);
  const auto& b = ib->input(1);
  if (a->dtype() != b->dtype()) return ib->Decline("the operands differ in dtype");
  const auto base = KnownScalar(a);
  if (base && base->GetDouble(0) > 0 && base->GetDouble(0) != 1) return {ib->Exp(b * ib->Log(a))};
  const auto exponent = KnownScalar(b);
  if (!exponent || b->rank() > a->rank()) return ib->Decline("the exponent is not one constant");
  const double n = exponent->GetDouble(0);
  if (std::abs(n) == 0.5) return {n > 0 ? ib->Sqrt(a) : ib->Rsqrt(a)};
  if (n != std::floor(n)) return {ib->Exp(b * ib->Log(a))};
  if (std::abs(n) > kMostFactors) return ib->Decline("the exponent is too large for a product");
  const auto product = RepeatedProduct(ib, a, static_cast<int64_t>(std::abs(n)));
  return {n < 0 ? ib->Reciprocal(product) : product};
});

// ---- Hyperbolic functions ----

REG_EXPANDER_FUNC("Tanh").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  return {2 * ib->Sigmoid(2 * ib->input(0)) - 1};
});

REG_EXPANDER_FUNC("Tanh").AsPlain().SetOrder(1).ComputeInF32().SetBody(BODYFUNC(ib) {
  return {2 / (1 + ib->Exp(-2 * ib->input(0))) - 1};
});

REG_EXPANDER_FUNC("Sinh").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  return {0.5 * (ib->Exp(ib->input(0)) - ib->Exp(-ib->input(0)))};
});

REG_EXPANDER_FUNC("Cosh").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto exp = ib->Exp(ib->Abs(ib->input(0)));
  return {0.5 * (exp + ib->Reciprocal(exp))};
});

// x + sqrt(x^2 + 1) cancels for a negative x. Since |asinh x| <= |x|, a clamp restores the sign.
REG_EXPANDER_FUNC("Asinh").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto magnitude = ib->Log(ib->Abs(x) + ib->Sqrt(x * x + 1));
  return {ib->Clamp(x, -magnitude, magnitude)};
});

REG_EXPANDER_FUNC("Acosh").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  return {ib->Log(x + ib->Sqrt(x - 1) * ib->Sqrt(x + 1))};
});

REG_EXPANDER_FUNC("Atanh").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  return {0.5 * ib->Log((1 + x) / (1 - x))};
});

// ---- The error function ----

// What the tanh of GELU's usual approximation is taken of.
NodePtr GeluCubic(const NodePtr& x) {
  return x * (kTanhGeluLinear / 2 + kTanhGeluCubic / 2 * (x * x));
}

// atanh(erf x) is nearly a polynomial, and this one grows without bound, so it needs no clamp.
// Its last coefficient is too small for f16, where a cubic is as good as the dtype.
REG_EXPANDER_FUNC("Erf").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  if (x->dtype() == DType::kF64) return ib->Decline("no short formula is good enough for f64");
  if (x->dtype() == DType::kF16) return {ib->Tanh(GeluCubic(x * sqrt2))};
  return {ib->Tanh(x * Horner(ib, kAtanhErfSeries, x * x))};
});

// The definition of Erf uses Erfc in f64.
REG_EXPANDER_FUNC("Erfc").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  if (FloatInput(ib)->dtype() == DType::kF64) return ib->Decline("it would waste an f64");
  return {1 - ib->Erf(ib->input(0))};
});

REG_EXPANDER_FUNC("NormCdf").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  return {0.5 + 0.5 * ib->Erf(FloatInput(ib) * (1 / sqrt2))};
});

REG_EXPANDER_FUNC("Gelu").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  if (ChoiceOf(ib, "approximate", {"none", "tanh"}) == "none") {
    return {x * ib->Apply("NormCdf", {x})};
  }
  return {x * (0.5 + 0.5 * ib->Tanh(GeluCubic(x)))};
});

}  // namespace
}  // namespace expander
