// Taking a float apart at its exponent and putting it together again, both exactly: through its
// bits, or by arithmetic alone for a target without Bitcast.
#include <numbers>

#include "expanders/support/float_maths.h"

namespace expander {
namespace {

using PowerOfTwo = NodePtr (*)(const IrBuilder*, const NodePtr& n);

// The largest power of two that is a valid exponent.
int LargestStep(const FloatLayout& layout) { return (layout.max_exponent + 1) / 2; }

NodePtr PowerOfTwoByBits(const IrBuilder* ib, const NodePtr& n) {
  const FloatLayout layout = LayoutOf(n);
  const auto biased = ib->Cast(n, layout.bits) + layout.max_exponent;
  return ib->Bitcast(ib->ShiftLeft(biased, layout.fraction_bits), n->dtype());
}

NodePtr PowerOfTwoByProducts(const IrBuilder* ib, const NodePtr& n) {
  auto rest = ib->Abs(n);
  auto power = ib->Scalar(1, n->dtype());
  const auto shrinks = n < 0;
  for (int step = LargestStep(LayoutOf(n)); step > 0; step /= 2) {
    const auto factor = ib->Select(shrinks, ib->Scalar(TwoTo(-step), n->dtype()), TwoTo(step));
    const auto fits = rest > step - 0.5;
    power = ib->Select(fits, power * factor, power);
    rest = ib->Select(fits, rest - step, rest);
  }
  return power;
}

// Three factors, each a normal number, reach from the smallest subnormal to past overflow. The one
// that may round comes last.
NodePtrList Ldexp(const IrBuilder* ib, PowerOfTwo power_of_two) {
  const auto& x = FloatInput(ib);
  const int limit = LayoutOf(x).max_exponent - 1;
  const auto& n = ib->input(1);
  const auto last = ib->Clamp(n, -limit, limit);
  const auto second = ib->Clamp(n - last, -limit, limit);
  const auto first = ib->Clamp(n - last - second, -limit, limit);
  return {x * power_of_two(ib, first) * power_of_two(ib, second) * power_of_two(ib, last)};
}

// x 2^n, for a float n that holds an integer.
REG_EXPANDER_FUNC("Ldexp").Takes("x, n").ComputeInF32().SetBody(BODYFUNC(ib) {
  return Ldexp(ib, PowerOfTwoByBits);
});

REG_EXPANDER_FUNC("Ldexp")
    .AsAlternative("arithmetic")
    .Takes("x, n")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) { return Ldexp(ib, PowerOfTwoByProducts); });

struct Parts {
  NodePtr mantissa;
  NodePtr exponent;
};
using Splitter = Parts (*)(const IrBuilder*, const NodePtr& normal);

// Subtracting the bits of sqrt(1/2) moves the point at which the exponent field steps.
Parts SplitByBits(const IrBuilder* ib, const NodePtr& x) {
  const FloatLayout layout = LayoutOf(x);
  const auto bits = ib->Bitcast(x, layout.bits);
  const auto origin = ib->Bitcast(ib->Scalar(std::numbers::sqrt2 / 2, x->dtype()), layout.bits);
  const auto exponent = ib->ShiftRight(bits - origin, layout.fraction_bits);
  return {ib->Bitcast(bits - ib->ShiftLeft(exponent, layout.fraction_bits), x->dtype()),
          ib->Cast(exponent, x->dtype())};
}

// A binary search that scales x towards 1 from either side.
Parts SplitByComparisons(const IrBuilder* ib, const NodePtr& x) {
  Parts parts = {x, ib->Scalar(0, x->dtype())};
  const auto scale_where = [&](const NodePtr& where, int step) {
    parts = {ib->Select(where, parts.mantissa * TwoTo(-step), parts.mantissa),
             ib->Select(where, parts.exponent + step, parts.exponent)};
  };
  for (int step = LargestStep(LayoutOf(x)); step > 0; step /= 2) {
    scale_where(parts.mantissa > TwoTo(step), step);
    scale_where(parts.mantissa < TwoTo(-step), -step);
  }
  scale_where(parts.mantissa > std::numbers::sqrt2, 1);
  scale_where(parts.mantissa < std::numbers::sqrt2 / 2, -1);
  return parts;
}

NodePtrList SplitExponent(const IrBuilder* ib, Splitter split) {
  const auto& x = FloatInput(ib);
  const FloatLayout layout = LayoutOf(x);
  const auto subnormal = x < TwoTo(1 - layout.max_exponent);
  const auto [mantissa, exponent] =
      split(ib, ib->Select(subnormal, x * TwoTo(layout.fraction_bits), x));
  const auto regular = (x > 0) & (x < kInfinity);
  return {ib->Select(regular, mantissa, x),
          ib->Select(regular, ib->Select(subnormal, exponent - layout.fraction_bits, exponent), 0)};
}

// (m, e) with x = m 2^e and m between sqrt(1/2) and sqrt(2); (x, 0) unless x is positive and
// finite.
REG_EXPANDER_FUNC("SplitExponent").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  return SplitExponent(ib, SplitByBits);
});

REG_EXPANDER_FUNC("SplitExponent")
    .AsAlternative("arithmetic")
    .Takes("x")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) { return SplitExponent(ib, SplitByComparisons); });

}  // namespace
}  // namespace expander
