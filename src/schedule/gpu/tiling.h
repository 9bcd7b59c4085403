// How a product is cut into tiles, one for each workgroup. A tile is a grid of workers, each with a
// grid of blocks of sums. A worker is a subgroup and a block a cooperative matrix, or else a worker
// is a thread and a block is a quad by a quad. The operands pass through shared memory in slabs.
#ifndef EXPANDER_SCHEDULE_GPU_TILING_H_
#define EXPANDER_SCHEDULE_GPU_TILING_H_

#include <array>

#include "kernel/kernel.h"
#include "plan/machine.h"

namespace expander {

inline constexpr int kMatrixSide = 16;
inline constexpr int kQuad = 4;

struct Tiling {
  // One factor of the product.
  struct Side {
    InstrId value;
    // The parallel axes that the other factor does not have, and their points.
    AxisSet axes;
    SymInt extent;
    // Whether its neighbours in memory are neighbours in the sum. A slab keeps that order.
    bool along_depth = true;
  };
  struct Shape {
    std::array<int, 2> workers;
    std::array<int, 2> blocks;
    // Terms of the sum in one slab.
    int depth;
  };

  Tiling(const Kernel& kernel, const GpuFeatures& features);

  int BlockSide() const { return matrices ? kMatrixSide : kQuad; }
  int Threads() const { return shape.workers[0] * shape.workers[1] * worker_threads; }
  int Tile(int side) const { return shape.workers[side] * shape.blocks[side] * BlockSide(); }
  SymInt Tiles(int side) const { return CeilDiv(sides[side].extent, Tile(side)); }
  // A slab is lines of vectors, padded so that threads that read down it meet different banks.
  int Lines(int side) const { return sides[side].along_depth ? Tile(side) : shape.depth; }
  int LineWords(int side) const {
    return (sides[side].along_depth ? shape.depth : Tile(side)) / run;
  }
  int LinesPerPad() const { return matrices ? 1 : kQuad; }
  int SlabWords(int side) const {
    return Lines(side) * LineWords(side) + Lines(side) / LinesPerPad();
  }
  // Vectors of a slab that each thread fetches.
  int Fetches(int side) const {
    return (Lines(side) * LineWords(side) + Threads() - 1) / Threads();
  }

  std::array<Side, 2> sides;
  AxisSet batch;
  bool matrices;
  int worker_threads;
  // The dtype in the slabs, and its elements in a vector.
  DType staged;
  int run;
  Shape shape{};
  SymInt workgroups;
};

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_GPU_TILING_H_
