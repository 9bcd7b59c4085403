// Parameters that a block of quantised elements shares.
#ifndef EXPANDER_EXPANDERS_ONNX_BLOCKS_H_
#define EXPANDER_EXPANDERS_ONNX_BLOCKS_H_

#include <algorithm>
#include <cstdint>

#include "expander/ir_builder.h"
#include "expanders/support/axes.h"

namespace expander {

// Each element `block` times along `axis`, up to `size`. As a view, so that kernels see the blocks.
inline NodePtr RepeatedInBlocks(const IrBuilder* ib, const NodePtr& x, int64_t axis, int64_t block,
                                const SymInt& size) {
  axis = NormalizeAxis(axis, x->rank());
  const auto single = ib->Unsqueeze(x, axis + 1);
  const auto spread =
      ib->BroadcastTo(single, ShapeWith(single, axis + 1, std::min(block, size.max())));
  return ib->Slice(MergeWithNext(ib, spread, axis), axis, 0, size);
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_ONNX_BLOCKS_H_
