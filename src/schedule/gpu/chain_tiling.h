// How a `Chain` is cut into tiles of rows, one for each workgroup, and what lies where in shared
// memory. The queries stay there, unless they are matrices, which stay in registers. Each block of
// keys is followed in the same place by its values, and the weights take the place of their scores.
#ifndef EXPANDER_SCHEDULE_GPU_CHAIN_TILING_H_
#define EXPANDER_SCHEDULE_GPU_CHAIN_TILING_H_

#include "kernel/chain.h"
#include "schedule/gpu/tile_sums.h"

namespace expander {

// So many keep the largest GPUs busy.
inline constexpr int64_t kBusyChainTiles = 1024;

struct ChainTiling {
  ChainTiling(const Chain& chain, const GpuFeatures& features);

  int Rows() const { return scores_grid.Side(0); }
  int Keys() const { return scores_grid.Side(1); }
  int Threads() const { return scores_grid.Threads(); }
  // The threads that share a row in the middle, each with a run of the block's keys.
  int Team() const { return Threads() / Rows(); }

  bool matrices;
  TileGrid scores_grid{};
  TileGrid results_grid{};
  Slab queries{};
  Slab keys{};
  Slab values{};
  Slab scores{};
  // At the end, over all of the above: some of the columns at a time.
  Slab results{};
  // In all.
  int vectors = 0;
};

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_GPU_CHAIN_TILING_H_
