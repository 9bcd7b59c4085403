// What the ways to write products, and to write other ops as products, share.
#ifndef EXPANDER_EXPANDERS_SUPPORT_MATRICES_H_
#define EXPANDER_EXPANDERS_SUPPORT_MATRICES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "expander/ir_builder.h"
#include "expanders/support/axes.h"
#include "expanders/support/constants.h"

namespace expander {

// Past this length, a matrix that is mostly zeros costs more than it saves.
inline constexpr int64_t kLongestMixedAxis = 1024;

// An operand of MatMul as it is multiplied.
inline NodePtr Factor(const IrBuilder* ib, size_t i) {
  const bool transposed = ib->attr<bool>(i == 0 ? "transpose_a" : "transpose_b");
  return transposed ? TransposedMatrices(ib, ib->input(i)) : ib->input(i);
}

// Along `axis`, element i of the result is the sum of `weights[i, j]` times element j of `x`.
inline NodePtr MixedAlong(const IrBuilder* ib, const NodePtr& x, int64_t axis,
                          const NodePtr& weights) {
  if (axis + 2 == x->rank()) return ib->MatMul(weights, x);
  if (axis > 0 && axis + 1 == x->rank()) return ib->MatMul(x, TransposedMatrices(ib, weights));
  Dims shape = {x->dim(axis), Product(DimsFrom(x, axis + 1))};
  if (axis > 0) shape.insert(shape.begin(), Product(DimsBefore(x, axis)));
  return ib->Reshape(ib->MatMul(weights, ib->Reshape(x, shape)),
                     ShapeWith(x, axis, weights->dim(0)));
}

// Indices that a slice reads: `count` of them, from `first` on, all of one sign.
struct IndexRun {
  int64_t first = 0;
  int64_t count = 1;
  int64_t step = 1;
};

inline std::vector<IndexRun> RunsOf(const ShapeVector& indices) {
  std::vector<IndexRun> runs;
  for (size_t i = 0; i < indices.size(); ++i) {
    const bool same_sign = i > 0 && (indices[i] < 0) == (indices[i - 1] < 0);
    const int64_t step = same_sign ? indices[i] - indices[i - 1] : 0;
    // A stride has to hold for three indices, or it would only take one from the next run.
    const bool holds = step == 1 || (i + 1 < indices.size() && indices[i + 1] - indices[i] == step);
    if (step > 0 && (runs.back().count == 1 ? holds : runs.back().step == step)) {
      runs.back() = {runs.back().first, runs.back().count + 1, step};
    } else {
      runs.push_back({indices[i]});
    }
  }
  return runs;
}

// How often `indices` repeat each of `length` elements in turn; 0 if they do anything else.
inline int64_t RepeatsOf(const ShapeVector& indices, const SymInt& length) {
  if (!length.is_constant() || length == 0 || std::ssize(indices) % length.constant() != 0)
    return 0;
  const int64_t times = std::ssize(indices) / length.constant();
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] != i / times) return 0;
  }
  return times;
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUPPORT_MATRICES_H_
