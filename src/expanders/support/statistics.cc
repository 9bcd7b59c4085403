#include "expanders/support/statistics.h"

#include <algorithm>

#include "expanders/support/float_maths.h"

namespace expander {
namespace {

// The largest float raised to `fraction`, as a power of two.
double OfRange(const NodePtr& x, double fraction) {
  return TwoTo(static_cast<int>(fraction * (LayoutOf(x).max_exponent + 1)));
}

// For a target without f32. The range of f16 is so narrow that no fixed scale would do.
NodePtr ScaleForF16(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes) {
  return ib->Reciprocal(ib->Clamp(ib->ReduceMax(ib->Abs(x), axes, true), TwoTo(-7), TwoTo(14)));
}

NodePtr ScaleForMoments(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes,
                        bool ignore_underflow) {
  if (x->dtype() == DType::kF16) return ScaleForF16(ib, x, axes);
  const auto magnitude = ib->ReduceSum(ib->Abs(x), axes, true);
  const double factor = OfRange(x, 0.625);
  const auto scale =
      ib->Select(magnitude > OfRange(x, 0.48), 1 / factor, ib->Scalar(1, x->dtype()));
  return ignore_underflow ? scale : ib->Select(magnitude < OfRange(x, -0.2), factor, scale);
}

}  // namespace

ShapeVector AxesOf(const IrBuilder* ib) {
  return NormalizeAxes(ib->attr<ShapeVector>("axis"), ib->input(0)->rank());
}

NodePtr ApplyKeepDims(const IrBuilder* ib, const NodePtr& kept) {
  if (ib->attr<bool>("keepdims")) return kept;
  const ShapeVector axes = AxesOf(ib);
  Dims shape;
  for (int64_t axis = 0; axis < kept->rank(); ++axis) {
    if (!std::ranges::binary_search(axes, axis)) shape.push_back(kept->dim(axis));
  }
  return ib->Reshape(kept, shape);
}

SymInt CountAlong(const NodePtr& x, const ShapeVector& axes) {
  SymInt count = 1;
  for (const int64_t axis : axes) count = count * x->dim(axis);
  return count;
}

NodePtr MeanOver(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes) {
  return ib->Apply("ReduceMean", {x}, {{"axis", axes}, {"keepdims", true}});
}

NodePtr BelowMaximum(const IrBuilder* ib) {
  const auto& x = FloatInput(ib);
  return x - ib->ReduceMax(x, AxesOf(ib), true);
}

// A second sum, at a smaller scale, stands in for one that overflowed.
NodePtr MeanInRange(const IrBuilder* ib, NodePtrList terms,
                    const std::function<NodePtr(const NodePtrList&)>& mean) {
  const auto plain = mean(terms);
  const double factor = OfRange(plain, 0.25);
  for (NodePtr& term : terms) term = term * (1 / factor);
  return ib->Select(ib->Abs(plain) < kInfinity, plain, mean(terms) * factor);
}

bool HidesUnderflow(double epsilon) { return epsilon >= 1e-30; }

// Blue's method: sums at several scales side by side, of which one is in range.
ScaledSquares SumOfSquares(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes,
                           bool ignore_underflow) {
  const auto sum_of_squares = [&](const NodePtr& y) { return ib->ReduceSum(y * y, axes, true); };
  if (x->dtype() == DType::kF16) {
    const auto scale = ScaleForF16(ib, x, axes);
    return {scale, sum_of_squares(x * scale)};
  }
  const double factor = OfRange(x, 0.7);
  const auto plain = sum_of_squares(x);
  // The offset is lost beside a sum that overflowed, and keeps the squares of ordinary values from
  // being subnormal, which is slow.
  const auto shrunk = sum_of_squares(ib->Fma(x, 1 / factor, OfRange(x, -0.49)));
  const auto in_range = plain < kInfinity;
  const auto scale = ib->Select(in_range, ib->Scalar(1, x->dtype()), 1 / factor);
  const auto sum = ib->Select(in_range, plain, shrunk);
  if (ignore_underflow) return {scale, sum};
  const auto tiny = plain < OfRange(x, -0.625);
  return {ib->Select(tiny, factor, scale), ib->Select(tiny, sum_of_squares(x * factor), sum)};
}

// The corrected two-pass method. The first pass only estimates the mean and picks the scale. The
// second sums the differences from that estimate, which are exact when the mean dwarfs them, and
// so finds what the estimate missed.
ScaledMoments CentralMoments(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes,
                             bool ignore_underflow) {
  const auto sum = [&](const NodePtr& y) { return ib->ReduceSum(y, axes, true); };
  const auto count = ib->Scalar(CountAlong(x, axes), x->dtype());
  const auto estimate = sum(x * ib->Reciprocal(count));
  const auto scale = ScaleForMoments(ib, x, axes, ignore_underflow);

  const auto difference = ib->Fma(x, scale, -(estimate * scale));
  const auto missed = sum(difference) / count;
  const auto variance = sum(difference * difference) / count - missed * missed;
  return {scale, estimate + missed / scale, difference - missed, ib->Maximum(variance, 0)};
}

}  // namespace expander
