// Where each element of a stored value lies. The graph has no layouts, so the backend is free to
// choose them for the values that only kernels see.
#ifndef EXPANDER_KERNEL_LAYOUT_H_
#define EXPANDER_KERNEL_LAYOUT_H_

#include <unordered_map>
#include <vector>

#include "expander/graph.h"
#include "fusion/basic_blocks.h"

namespace expander {

// A convolution writes its channels innermost, and every other op keeps the order of what it
// reads, so that no transposition is ever carried out between kernels.
class Layouts {
 public:
  // For values that lie in the corner of a larger, row-major array: its shape.
  using Rooms = std::unordered_map<ValueId, Dims>;

  // `row_major` lists the values that something other than the basic block's kernels will read.
  Layouts(const Graph& graph, const BasicBlock& run, const std::vector<ValueId>& row_major,
          Rooms rooms = {});

  SymInt OffsetOf(ValueId id, const Dims& index) const;

 private:
  // One per dimension. Dimensions lie in memory in the order of their ranks, then their own.
  using Ranks = std::vector<int>;

  Ranks RanksOf(ValueId id) const;
  Ranks Derive(const Operation& node) const;

  const Graph& graph_;
  Rooms rooms_;
  // Row-major values are left out.
  std::unordered_map<ValueId, Ranks> ranks_;
};

}  // namespace expander

#endif  // EXPANDER_KERNEL_LAYOUT_H_
