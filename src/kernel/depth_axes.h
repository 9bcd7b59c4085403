// Passes that reshape the axes along which a dot product sums. Each leaves the kernel tidy.
#ifndef EXPANDER_KERNEL_DEPTH_AXES_H_
#define EXPANDER_KERNEL_DEPTH_AXES_H_

#include <cstddef>
#include <cstdint>

#include "kernel/kernel.h"

namespace expander {

// Makes the last axis a multiple of `multiple` long, in a product of two loads of integers. One
// gets a guard: the second, if the first can read on.
void PadDepth(Kernel& kernel, int64_t multiple);
// Where the second operand reads something once for each block along an axis, and the last block is
// short, pads that axis and splits it at the blocks. Fusion has split it if no block is short. The
// first operand must be a load, and gets a guard.
void SplitDepthAtBlocks(Kernel& kernel);

// Makes one axis of the last two, if the first operand walks them as one.
bool MergeDepth(Kernel& kernel);

}  // namespace expander

#endif  // EXPANDER_KERNEL_DEPTH_AXES_H_
