// Exponentials and logarithms.
#include <numbers>

#include "expanders/support/float_maths.h"

namespace expander {
namespace {

using std::numbers::ln2;
using std::numbers::log10e;
using std::numbers::log2e;

// 2 e^(x - n ln 2), for the integer n nearest to x / ln 2.
NodePtr TwiceReducedExp(const IrBuilder* ib, const NodePtr& x, const NodePtr& n) {
  const auto [high, low] = Ln2For(x);
  return Horner(ib, kTwiceExpSeries, ib->Fma(n, -low, ib->Fma(n, -high, x)));
}

// e^x = 2 e^r 2^(n-1). Adding `shifter` rounds x / ln 2 to n, and leaves the biased exponent of
// 2^(n-1) in the low bits. That power is finite for every n whose result is, and is 0 at the lower
// clamp: results below 1.42 times the smallest normal number flush, and no subnormal slows a CPU.
REG_EXPANDER_FUNC("Exp").ComputeInF32().SetBody(BODYFUNC(ib) {
  const FloatLayout layout = LayoutOf(ib->input(0));
  const int bias = layout.max_exponent;
  const auto x = ib->Clamp(ib->input(0), (1 - bias) * ln2, (bias + 1.25) * ln2);
  const double shifter = 1.5 * TwoTo(layout.fraction_bits) + (bias - 1);
  const auto shifted = ib->Fma(x, log2e, shifter);
  const auto power = ib->ShiftLeft(ib->Bitcast(shifted, layout.bits), layout.fraction_bits);
  return {TwiceReducedExp(ib, x, shifted - shifter) * ib->Bitcast(power, x->dtype())};
});

// Every result past these has overflowed or underflowed.
NodePtr ClampExponent(const IrBuilder* ib, const NodePtr& x) {
  const int limit = 2 * LayoutOf(x).max_exponent;
  return ib->Clamp(x, -limit, limit);
}

REG_EXPANDER_FUNC("Exp").AsAlternative("arithmetic").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto x = ClampExponent(ib, ib->input(0));
  const auto n = ib->Round(x * log2e);
  return ib->Emit("Ldexp", {TwiceReducedExp(ib, x, n), n - 1});
});

// Taking out the integer part first keeps its rounding out of the exponent, and 2^n exact.
REG_EXPANDER_FUNC("Exp2").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto x = ClampExponent(ib, FloatInput(ib));
  const auto n = ib->Round(x);
  return ib->Emit("Ldexp", {ib->Exp((x - n) * ln2), n});
});

REG_EXPANDER_FUNC("Expm1").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  return {ib->Select(ib->Abs(x) < 0.5, x * Horner(ib, kExpm1Series, x), ib->Exp(x) - 1)};
});

// log(m 2^e) = e ln 2 + log(1 + f), where f = m - 1 is exact. The small terms are added first.
REG_EXPANDER_FUNC("Log").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto parts = ib->Emit("SplitExponent", {x});
  const auto f = parts[0] - 1;
  const auto& e = parts[1];
  const auto [high, low] = Ln2For(x);
  const auto small = ib->Fma(f * f, Horner(ib, kLog1pSeries, f), e * low);
  const auto special = ib->Select(ib->Equal(x, 0), -kInfinity, ib->Select(x < 0, kNan, x));
  return {ib->Select((x > 0) & (x < kInfinity), ib->Fma(e, high, f + small), special)};
});

// u = 1 + x drops the low bits of x. Since log' = 1/u, they come back as (x - (u - 1)) / u.
REG_EXPANDER_FUNC("Log1p").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto u = 1 + x;
  const auto dropped = ib->Select((u > 0) & (u < kInfinity), (x - (u - 1)) / u, 0);
  return {ib->Select(ib->Equal(u, 1), x, ib->Log(u) + dropped)};
});

// Exact for powers of two.
REG_EXPANDER_FUNC("Log2").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto parts = ib->Emit("SplitExponent", {FloatInput(ib)});
  return {ib->Fma(ib->Log(parts[0]), log2e, parts[1])};
});

REG_EXPANDER_FUNC("Log10").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->Log(FloatInput(ib)) * log10e};
});

}  // namespace
}  // namespace expander
