// How a product is cut into tiles, one for each workgroup.
#ifndef EXPANDER_SCHEDULE_GPU_TILING_H_
#define EXPANDER_SCHEDULE_GPU_TILING_H_

#include <array>

#include "schedule/gpu/tile_sums.h"

namespace expander {

struct Tiling {
  // One factor of the product.
  struct Side {
    InstrId value;
    // The parallel axes that the other factor does not have, and their points.
    AxisSet axes;
    SymInt extent;
    // Whether its neighbours in memory are neighbours in the sum. A slab keeps that order.
    bool along_depth = true;
    bool unsigned_bytes = false;
  };

  Tiling(const Kernel& kernel, const GpuFeatures& features);

  SymInt Tiles(int side) const { return CeilDiv(sides[side].extent, grid.Side(side)); }
  std::array<Slab, 2> Slabs() const;
  int SharedVectors() const { return Slabs()[0].Vectors() + Slabs()[1].Vectors(); }

  std::array<Side, 2> sides;
  AxisSet batch;
  TileGrid grid{};
  // Terms of the sum in one slab.
  int depth = 0;
  SymInt workgroups;
};

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_GPU_TILING_H_
