// p-norms, and the normalisations that divide by one.
#include "expander/ir_builder.h"
#include "expanders/support/axes.h"
#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"
#include "expanders/support/statistics.h"

namespace expander {
namespace {

// The norm as unit * factor. Powers of x leave the float range long before the norm does, so they
// are taken of x / unit, where the unit is the largest magnitude.
struct ScaledNorm {
  NodePtr unit;
  NodePtr factor;
};

ScaledNorm NormOf(const IrBuilder* ib, const NodePtr& x) {
  const auto p = ib->attr<double>("p");
  Require(p > 0 && p < kInfinity, "p must be positive and finite, but is ", p);
  const ShapeVector axes = AxesOf(ib);
  const auto largest = ib->ReduceMax(ib->Abs(x), axes, true);
  const auto unit = ib->Select((largest > 0) & ~ib->IsInf(largest), largest, 1);
  const auto scaled = ib->Abs(x) / unit;
  const auto sum = [&](const NodePtr& terms) { return ib->ReduceSum(terms, axes, true); };
  const auto power = [&](const NodePtr& base, double exponent) {
    return ib->Apply("Pow", {base, ib->Scalar(exponent, x->dtype())});
  };
  if (p == 1) return {unit, sum(scaled)};
  if (p == 2) return {unit, ib->Sqrt(sum(scaled * scaled))};
  return {unit, power(sum(power(scaled, p)), 1 / p)};
}

REG_EXPANDER_FUNC("LpNorm")
    .Takes("x; p=2, axis=[], keepdims=false")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto [unit, factor] = NormOf(ib, FloatInput(ib));
      return {ApplyKeepDims(ib, unit * factor)};
    });

// A zero vector stays zero.
REG_EXPANDER_FUNC("LpNormalize").Takes("x; p=2, axis=-1").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto [unit, factor] = NormOf(ib, x);
  return {x / unit / ib->Select(ib->Equal(factor, 0), 1, factor)};
});

// The p-norm of a - b along the last axis. For p = 0 it counts the elements that differ.
REG_EXPANDER_FUNC("Distance").Takes("a, b; p=2").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto difference = FloatInput(ib) - ib->input(1);
  const auto p = ib->attr<double>("p");
  if (p == kInfinity) return {ib->Maximum(ib->ReduceMax(ib->Abs(difference), -1, false), 0)};
  if (p != 0) return ib->Emit("LpNorm", {difference}, {{"p", p}, {"axis", -1}});
  return {ib->ReduceSum(ib->Cast(ib->NotEqual(difference, 0), difference->dtype()), -1, false)};
});

// The "size" channels around each one, along a new axis 2.
NodePtr NeighbouringChannels(const IrBuilder* ib, const NodePtr& x) {
  RequireRankAtLeast(x, "an input", 2);
  const int64_t size = PositiveAttr(ib, "size");
  return ib->Unfold(PadAlong(ib, x, 1, (size - 1) / 2, size / 2, 0), 1, size, 1, 1);
}

// Divides x [N, C, ...] by a power of the mean square of `size` neighbouring channels.
REG_EXPANDER_FUNC("LocalResponseNorm")
    .Takes("x; size, alpha=1e-4, beta=0.75, bias=1.0")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = FloatInput(ib);
      const auto near = NeighbouringChannels(ib, x);
      const auto bias = ib->attr<double>("bias");
      const auto weight = ib->attr<double>("alpha") / ib->attr<double>("size");
      const auto [scale, sum] = SumOfSquares(ib, near, {2}, HidesUnderflow(bias));
      // The root of the base and half of the power are in range wherever x is.
      const auto root = ib->Squeeze(ib->Sqrt(bias * scale * scale + weight * sum) / scale, 2);
      const auto half = ib->Apply("Pow", {root, ib->Scalar(ib->attr<double>("beta"), x->dtype())});
      return {x / half / half};
    });

REG_EXPANDER_FUNC("LocalResponseNorm").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  if (x->dtype() == DType::kF16) return ib->Decline("ordinary squares overflow in f16");
  const auto sum = ib->ReduceSum(NeighbouringChannels(ib, x * x), 2, false);
  const auto weight = ib->attr<double>("alpha") / ib->attr<double>("size");
  const auto base = ib->attr<double>("bias") + weight * sum;
  return {x / ib->Apply("Pow", {base, ib->Scalar(ib->attr<double>("beta"), x->dtype())})};
});

}  // namespace
}  // namespace expander
