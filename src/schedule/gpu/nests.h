// The ways in which a kernel's loops map onto a GPU's threads. A row is one point of the parallel
// axes, with all the points of the reduced axes under it.
#ifndef EXPANDER_SCHEDULE_GPU_NESTS_H_
#define EXPANDER_SCHEDULE_GPU_NESTS_H_

#include <vector>

#include "schedule/gpu/chain_tiling.h"
#include "schedule/gpu/thread_builder.h"

namespace expander {

// A team of threads takes each row. Suits any kernel that is not `ordered`. Unless it is 0, `part`
// is the index of a parallel axis along which teams share a row, each taking other points of it.
LoopKernel RowNest(const Kernel& kernel, const SymInt& part, const GpuFeatures& features);
// Whether neighbouring rows lie closer together in memory than the neighbours within a row do.
bool RowsInterleave(const Kernel& kernel);

struct SplitKernel {
  Kernel kernel;
  // As for `RowNest`.
  SymInt part;
};
// If rows are too few and long to fill the device, the kernels that reduce them in parts.
// Otherwise the kernel as it is.
std::vector<SplitKernel> SplitLongRows(Kernel kernel, Buffers& buffers,
                                       const GpuFeatures& features);

// Whether the kernel has a dot product whose operands are reused enough to repay tiles.
bool RepaysTiles(const Kernel& kernel);
LoopKernel TiledNest(const Kernel& kernel, const GpuFeatures& features);

LoopKernel ChainNest(const Chain& chain, const ChainTiling& tiling, const GpuFeatures& features);

// For scans and scatters.
LoopKernel OrderedNest(const Kernel& kernel, const GpuFeatures& features);

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_GPU_NESTS_H_
