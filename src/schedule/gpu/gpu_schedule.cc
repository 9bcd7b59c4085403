// Chooses how each kernel's loops map onto a GPU's threads.
#include <utility>

#include "kernel/byte_products.h"
#include "schedule/gpu/nests.h"
#include "schedule/schedule.h"

namespace expander {

std::vector<LoopKernel> ScheduleForGpu(Kernel kernel, Buffers& buffers,
                                       const GpuFeatures& features) {
  if (kernel.CountOf(kernel.parallel_axes()) == 0) return {};
  if (kernel.ordered) return {OrderedNest(kernel, features)};
  std::vector<LoopKernel> nests;
  if (RepaysTiles(kernel)) {
    if (features.byte_dots && MultipliesBytes(kernel) &&
        kernel.CountOf(kernel.reduced_axes()).max() > kBytesInWord) {
      for (const Kernel& packer : MultiplyWords(kernel, buffers))
        nests.push_back(RowNest(packer, 0, features));
    }
    nests.push_back(TiledNest(kernel, features));
    return nests;
  }
  for (const SplitKernel& split : SplitLongRows(std::move(kernel), buffers, features))
    nests.push_back(RowNest(split.kernel, split.part, features));
  return nests;
}

std::vector<LoopKernel> ScheduleForGpu(Chain chain, Buffers& buffers, const GpuFeatures& features) {
  if (chain.kernel.CountOf(chain.kernel.parallel_axes()) == 0) return {};
  const ChainTiling tiling(chain, features);
  const std::optional<KeySplit> split = SplitKeys(
      chain, {.rows_per_worker = tiling.Rows(), .workers = kBusyChainTiles, .least_keys = 64},
      buffers, GroupLimitsOn(features));
  // Weights that are rounded to f16 keep nothing of what the device's own exponential loses.
  if (tiling.matrices && chain.rescaling) chain.UseNativeExponential();
  std::vector<LoopKernel> nests = {ChainNest(chain, tiling, features)};
  if (split) nests.push_back(split->WhereNeeded(RowNest(split->combiner, 0, features)));
  return nests;
}

}  // namespace expander
