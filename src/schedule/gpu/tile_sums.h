// The sums of a workgroup's tile of a product. A tile is a grid of workers, each with a grid of
// blocks in registers. A worker is a subgroup if blocks are cooperative matrices, and else a
// thread.
#ifndef EXPANDER_SCHEDULE_GPU_TILE_SUMS_H_
#define EXPANDER_SCHEDULE_GPU_TILE_SUMS_H_

#include <array>

#include "schedule/gpu/slab.h"

namespace expander {

struct TileGrid {
  bool matrices;
  int worker_threads;
  // Down and across.
  std::array<int, 2> workers;
  std::array<int, 2> blocks;

  int Threads() const { return workers[0] * workers[1] * worker_threads; }
  int Side(int side) const { return workers[side] * blocks[side] * BlockSide(matrices); }
};

class TileSums {
 public:
  using PairBody = llvm::function_ref<void(const Expr&, const Expr&)>;

  // Starts the sums at 0. `shared` holds the slabs.
  TileSums(ThreadBuilder& builder, const TileGrid& grid, DType dtype, Expr shared);
  void Clear();

  const Expr& worker() const { return worker_; }
  // A matrix, or an array of a quad by a quad.
  Expr Block(const Expr& m, const Expr& n) const { return sums_[m][n]; }
  // Where a worker's block starts within the tile. Workers' blocks alternate.
  Expr BlockStart(int side, const Expr& block) const;
  void ForBlocks(PairBody body) { ForGrid(grid_.blocks[0], grid_.blocks[1], body); }

  // Adds block number `k` of the terms in the slabs.
  void Multiply(const std::array<Slab, 2>& slabs, const Expr& k);
  // Loads all matrices of the first factor, for every later `Multiply`. Its slab is then free.
  void HoldFirstFactor(const Slab& slab);
  // Multiplies each row by its element of a shared array.
  void ScaleRows(const Expr& factors);
  // Into a slab with a line for each row. It takes the columns from `first` on, a multiple of its
  // own.
  void Store(const Slab& slab, const Expr& first = 0);

 private:
  void ForGrid(int rows, int columns, PairBody body);
  // The vector at which step `k` of a block's terms starts in its slab, `line` lines further.
  Expr BlockIndex(const Slab& slab, int side, const Expr& block, const Expr& k,
                  const Expr& line) const;
  void MultiplyAdd(const Expr& sum, const Expr& a, const Expr& b);
  Expr NewMatrices(int side, Dims shape);
  void LoadMatrices(const Expr& matrices, const Slab& slab, int side, const Expr& k);
  void MultiplyMatrices(const std::array<Slab, 2>& slabs, const Expr& k);
  void MultiplyQuads(const std::array<Slab, 2>& slabs, const Expr& k);
  void StoreBlock(const Slab& slab, Expr block, const Expr& row, const Expr& column);

  ThreadBuilder& builder_;
  TileGrid grid_;
  DType dtype_;
  Expr shared_;
  Expr worker_;
  // By side: the worker's place in the tile.
  std::array<Expr, 2> place_;
  Expr sums_;
  Expr held_;
};

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_GPU_TILE_SUMS_H_
