// Composite reductions. An empty `axis` list means every axis.
#include <cstdint>
#include <numeric>

#include "expanders/support/axes.h"
#include "expanders/support/float_maths.h"
#include "expanders/support/statistics.h"

namespace expander {
namespace {

constexpr char kReduction[] = "x; axis=[], keepdims=false";

// Narrow integers are summed in 64 bits, and the quotient is truncated.
NodePtr IntegerMean(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes) {
  const auto wide = ib->Cast(x, x->dtype() == DType::kU64 ? DType::kU64 : DType::kI64);
  const auto sum = ib->ReduceSum(wide, axes, ib->attr<bool>("keepdims"));
  return ib->Cast(sum / CountAlong(x, axes), x->dtype());
}

REG_EXPANDER_FUNC("ReduceMean").Takes(kReduction).ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const ShapeVector axes = AxesOf(ib);
  if (IsInteger(x->dtype())) return {IntegerMean(ib, x, axes)};
  return {MeanInRange(ib, {x}, [&](const NodePtrList& terms) {
    return ib->ReduceSum(terms[0], axes, ib->attr<bool>("keepdims")) / CountAlong(x, axes);
  })};
});

// The mean across operands, element by element.
REG_EXPANDER_FUNC("Average").Takes("x, rest...").ComputeInF32().SetBody(BODYFUNC(ib) {
  FloatInput(ib);
  return {MeanInRange(ib, ib->inputs(), [](const NodePtrList& terms) {
    return std::accumulate(terms.begin() + 1, terms.end(), terms[0]) / terms.size();
  })};
});

REG_EXPANDER_FUNC("ReduceL2").Takes(kReduction).ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto [scale, sum] = SumOfSquares(ib, FloatInput(ib), AxesOf(ib), false);
  return {ApplyKeepDims(ib, ib->Sqrt(sum) / scale)};
});

// The maximum comes out first, unless it is infinite: subtracting that from itself would give NaN.
REG_EXPANDER_FUNC("ReduceLogSumExp").Takes(kReduction).ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const ShapeVector axes = AxesOf(ib);
  const auto max = ib->ReduceMax(x, axes, true);
  const auto shift = ib->Select(ib->IsInf(max), 0, max);
  return {ApplyKeepDims(ib, ib->Log(ib->ReduceSum(ib->Exp(x - shift), axes, true)) + shift)};
});

// The mean, the biased variance, and its root, which is finite even where the variance is not.
REG_EXPANDER_FUNC("Moments").Takes(kReduction).ComputeInF32().SetBody(BODYFUNC(ib) {
  const ScaledMoments moments = CentralMoments(ib, FloatInput(ib), AxesOf(ib), false);
  return {ApplyKeepDims(ib, moments.mean), ApplyKeepDims(ib, moments.UnscaledVariance()),
          ApplyKeepDims(ib, ib->Sqrt(moments.variance) / moments.scale)};
});

// The sum of squared deviations over the count less `correction`, or over 0 if that is negative.
REG_EXPANDER_FUNC("Variance")
    .Takes(Text(kReduction, ", correction=0"))
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = FloatInput(ib);
      const auto biased = ib->Emit("Moments", {x}, PassOn(ib, {"axis", "keepdims"}))[1];
      const auto correction = ib->attr<double>("correction");
      if (correction == 0) return {biased};
      const auto count = CountAs(ib, CountAlong(x, AxesOf(ib)), x->dtype());
      return {biased * (count / ib->Maximum(count - correction, 0))};
    });

// The first or last position that holds the extreme, whatever the order of the reductions. NaN
// counts as the extreme, as in NumPy.
NodePtrList PositionOfExtreme(const IrBuilder* ib, bool largest) {
  const auto& input = ib->input(0);
  const auto x = input->dtype() == DType::kBool ? ib->Cast(input, DType::kI32) : input;
  const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), x->rank());
  const SymInt& count = x->dim(axis);
  Require(count != 0, "axis ", axis, " of ", x->type(), " is empty");
  auto found = ib->Equal(x, largest ? ib->ReduceMax(x, axis, true) : ib->ReduceMin(x, axis, true));
  if (IsFloat(x->dtype())) found = found | ib->IsNan(x);

  const auto position = IndexAlong(ib, x, axis);
  const bool keepdims = ib->attr<bool>("keepdims");
  if (ib->attr<bool>("last"))
    return {ib->ReduceMax(ib->Select(found, position, 0), axis, keepdims)};
  return {ib->ReduceMin(ib->Select(found, position, count - 1), axis, keepdims)};
}

constexpr char kSearch[] = "x; axis, keepdims=false, last=false";

REG_EXPANDER_FUNC("ArgMax").Takes(kSearch).SetBody(BODYFUNC(ib) {
  return PositionOfExtreme(ib, true);
});

REG_EXPANDER_FUNC("ArgMin").Takes(kSearch).SetBody(BODYFUNC(ib) {
  return PositionOfExtreme(ib, false);
});

}  // namespace
}  // namespace expander
