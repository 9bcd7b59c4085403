// The plain formulas of means, norms of vectors and softmax.
#include <numeric>

#include "expanders/support/axes.h"
#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"
#include "expanders/support/statistics.h"

namespace expander {
namespace {

// Without f32 to widen to, a sum of squares needs the definition's scaling.
constexpr char kSquaresOverflow[] = "ordinary squares overflow in f16";

// An f16 sum overflows on ordinary values, so there the terms are divided first.
REG_EXPANDER_FUNC("ReduceMean").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const ShapeVector axes = AxesOf(ib);
  const auto sum = [&](const NodePtr& y) {
    return ib->ReduceSum(y, axes, ib->attr<bool>("keepdims"));
  };
  const SymInt count = CountAlong(x, axes);
  if (x->dtype() != DType::kF16) return {sum(x) / count};
  if (count.min() > 1 << LayoutOf(x).max_exponent) return ib->Decline("the count is past f16");
  return {sum(x / count)};
});

REG_EXPANDER_FUNC("Average").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const NodePtrList& terms = ib->inputs();
  return {std::accumulate(terms.begin() + 1, terms.end(), FloatInput(ib)) / terms.size()};
});

REG_EXPANDER_FUNC("ReduceL2").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  if (x->dtype() == DType::kF16) return ib->Decline(kSquaresOverflow);
  return {ib->Sqrt(ib->ReduceSum(x * x, AxesOf(ib), ib->attr<bool>("keepdims")))};
});

REG_EXPANDER_FUNC("LpNorm").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto p = ib->attr<double>("p");
  if (p != 1 && p != 2) return ib->Decline("other powers overflow on ordinary values");
  const auto& x = FloatInput(ib);
  return ib->Emit(p == 1 ? "ReduceSum" : "ReduceL2", {p == 1 ? ib->Abs(x) : x},
                  PassOn(ib, {"axis", "keepdims"}));
});

// The least normal number stands in for the norm of a zero vector.
REG_EXPANDER_FUNC("LpNormalize").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto norm = ib->Apply("LpNorm", {x}, PassOn(ib, {"p", "axis"}, {{"keepdims", true}}));
  return {x / ib->Maximum(norm, TwoTo(1 - LayoutOf(x).max_exponent))};
});

REG_EXPANDER_FUNC("Moments").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  if (x->dtype() == DType::kF16) return ib->Decline(kSquaresOverflow);
  const auto mean = MeanOver(ib, x, AxesOf(ib));
  const auto deviation = x - mean;
  const auto variance = ApplyKeepDims(ib, MeanOver(ib, deviation * deviation, AxesOf(ib)));
  return {ApplyKeepDims(ib, mean), variance, ib->Sqrt(variance)};
});

// Masks leave rows that are all minus infinity, whose maximum must not be subtracted.
REG_EXPANDER_FUNC("ReduceLogSumExp").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const ShapeVector axes = AxesOf(ib);
  const double lowest = -(2 - TwoTo(-LayoutOf(x).fraction_bits)) * TwoTo(LayoutOf(x).max_exponent);
  const auto shift = ib->Maximum(ib->ReduceMax(x, axes, true), lowest);
  return {ApplyKeepDims(ib, ib->Log(ib->ReduceSum(ib->Exp(x - shift), axes, true)) + shift)};
});

REG_EXPANDER_FUNC("Softmax").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto exp = ib->Exp(BelowMaximum(ib));
  return {exp / ib->ReduceSum(exp, AxesOf(ib), true)};
});

}  // namespace
}  // namespace expander
