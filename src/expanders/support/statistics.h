// Means and sums of squares that survive large means and extreme magnitudes.
//
// Each works on x times a power of two, `scale`, which is chosen for each row and is 1 for ordinary
// values. Axes are normalised ones, and the statistics keep them with size 1.
#ifndef EXPANDER_EXPANDERS_SUPPORT_STATISTICS_H_
#define EXPANDER_EXPANDERS_SUPPORT_STATISTICS_H_

#include <functional>

#include "expander/ir_builder.h"

namespace expander {

// The attribute "axis", normalised for the first operand.
ShapeVector AxesOf(const IrBuilder* ib);
// Drops the reduced axes of `kept`, unless the attribute "keepdims" is set.
NodePtr ApplyKeepDims(const IrBuilder* ib, const NodePtr& kept);
// How many elements of `x` a reduction over `axes` combines.
SymInt CountAlong(const NodePtr& x, const ShapeVector& axes);
// The composite mean, which a target may have an op for.
NodePtr MeanOver(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes);
// The first operand less its maximum over `AxesOf`. No exponential of such a row can overflow, and
// at least one does not underflow.
NodePtr BelowMaximum(const IrBuilder* ib);

// `mean(terms)`, for a function that is linear in them, also where its sum alone would overflow.
NodePtr MeanInRange(const IrBuilder* ib, NodePtrList terms,
                    const std::function<NodePtr(const NodePtrList&)>& mean);

// Whether squares that underflow can be ignored beside `epsilon`.
bool HidesUnderflow(double epsilon);

struct ScaledSquares {
  NodePtr scale;
  // Of (x scale)^2.
  NodePtr sum;
};
// Takes one pass over x.
ScaledSquares SumOfSquares(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes,
                           bool ignore_underflow);

struct ScaledMoments {
  NodePtr scale;
  // Of x itself.
  NodePtr mean;
  // (x - mean) scale, and the mean of its square.
  NodePtr deviation;
  NodePtr variance;

  NodePtr UnscaledVariance() const { return variance / scale / scale; }
};
// Takes two passes over x.
ScaledMoments CentralMoments(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes,
                             bool ignore_underflow);

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUPPORT_STATISTICS_H_
