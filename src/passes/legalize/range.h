// Interval arithmetic on canonical ops.
#ifndef EXPANDER_PASSES_LEGALIZE_RANGE_H_
#define EXPANDER_PASSES_LEGALIZE_RANGE_H_

#include <cmath>
#include <limits>
#include <vector>

#include "expander/graph.h"

namespace expander {

inline constexpr double kInf = std::numeric_limits<double>::infinity();

// What holds for every element of a tensor that is not NaN.
struct Range {
  double low = -kInf;
  double high = kInf;
  bool whole = false;
  // An integer result that may have wrapped around, and so has the range of its dtype.
  bool wraps = false;
  // Hints, not proofs: the graph itself may put an infinity or a NaN here, as a mask or the root of
  // a negative number does. A product of matrices is not suspected of overflowing.
  bool expects_infinity = false;
  bool expects_nan = false;

  bool IsBounded() const { return std::isfinite(low) && std::isfinite(high); }
  bool Is(double value) const { return low == value && high == value; }
  bool Holds(double value) const { return low <= value && value <= high; }
  bool IsWithin(const Range& other) const { return other.low <= low && high <= other.high; }
};

// Of any tensor of `dtype`.
Range RangeOf(DType dtype);
Range RangeOf(const Tensor& tensor);
// The integers that `dtype` holds with none missing in between.
Range ExactIntegers(DType dtype);
// The largest finite value of a float that has arithmetic.
double LargestFinite(DType dtype);

// Of the first result of a canonical node of the typed `graph`.
Range ResultRange(const Graph& graph, const Operation& node, const std::vector<Range>& operands);

}  // namespace expander

#endif  // EXPANDER_PASSES_LEGALIZE_RANGE_H_
