// Chooses how each kernel's loops map onto a GPU's threads.
#include <utility>

#include "schedule/gpu/nests.h"
#include "schedule/schedule.h"

namespace expander {

std::vector<LoopKernel> ScheduleForGpu(Kernel kernel, Buffers& buffers,
                                       const GpuFeatures& features) {
  if (kernel.CountOf(kernel.parallel_axes()) == 0) return {};
  if (kernel.ordered) return {OrderedNest(kernel, features)};
  if (RepaysTiles(kernel)) return {TiledNest(kernel, features)};
  std::vector<LoopKernel> nests;
  for (const SplitKernel& split : SplitLongRows(std::move(kernel), buffers, features))
    nests.push_back(RowNest(split.kernel, split.part, features));
  return nests;
}

}  // namespace expander
