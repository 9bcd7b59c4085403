// MatMul and Conv, as a `Tiling` lays them out. A workgroup stages slabs of both operands in shared
// memory, and fetches the next slabs into registers while it multiplies these.
#include <array>
#include <utility>
#include <vector>

#include "schedule/gpu/nests.h"
#include "schedule/gpu/tiling.h"

namespace expander {
namespace {

class SharedTiles {
 public:
  SharedTiles(const Kernel& kernel, const GpuFeatures& features)
      : kernel_(kernel),
        builder_(kernel, features),
        tiling_(kernel, features),
        grid_(tiling_.grid),
        dot_(kernel.FindDot()),
        dtype_(kernel[dot_].dtype) {}

  LoopKernel Build() && {
    PlaceWorkgroup();
    shared_ = builder_.Shared("slabs", kVector, tiling_.SharedVectors());
    TileSums sums(builder_, grid_, dtype_, shared_);
    Accumulate(sums);
    sums.ForBlocks([&](const Expr& m, const Expr& n) {
      if (grid_.matrices) return FinishMatrix(sums, m, n);
      builder_.Unrolled("y", kQuad, [&](const Expr& y) {
        BuildEpilogue(sums.BlockStart(0, m) + y, sums.BlockStart(1, n),
                      sums.Block(m, n)[y][builder_.lane]);
      });
    });
    return builder_.Finish(tiling_.workgroups, grid_.Threads());
  }

 private:
  int Run() const { return tiling_.Slabs()[0].Run(); }
  TileSpan SpanOf(int side, const Expr& offset) const {
    return {tiling_.sides[side].axes, tile_[side] + offset, grid_.Side(side)};
  }

  void PlaceWorkgroup() {
    const Expr& group = builder_.group;
    const SymInt down = tiling_.Tiles(0);
    const SymInt across = tiling_.Tiles(1);
    builder_.ReturnIf(group >= tiling_.workgroups);
    tile_[0] = builder_.Let("tile_a", group / across % down * grid_.Side(0));
    tile_[1] = builder_.Let("tile_b", group % across * grid_.Side(1));
    builder_.LocateRun(tiling_.batch, group / across / down);
  }

  void Accumulate(TileSums& sums) {
    std::vector<SlabFeed> feeds;
    for (const int side : {0, 1})
      feeds.emplace_back(builder_, tiling_.sides[side].value, tiling_.Slabs()[side],
                         grid_.Threads());
    const int depth = tiling_.depth;
    const SymInt rounds = CeilDiv(kernel_.CountOf(kernel_.reduced_axes()), depth);
    builder_.CountIterations(rounds);
    const auto fetch = [&](const Expr& round) {
      const Expr term = builder_.Let("term", round * depth);
      for (const int side : {0, 1})
        feeds[side].Fetch(SpanOf(side, 0), {kernel_.reduced_axes(), term, depth});
    };
    builder_.If(Expr(0) < rounds, [&] { fetch(0); });
    builder_.For("slab", {0, rounds}, [&](const Expr& round) {
      for (SlabFeed& feed : feeds) feed.Commit(shared_);
      builder_.Call(Intrinsic::kBarrier);
      // A branch here would let a compiler put the loads off until they are needed.
      fetch(Min(round + 1, Expr(rounds) - 1));
      builder_.Unrolled("k", depth / BlockSide(grid_.matrices),
                        [&](const Expr& k) { sums.Multiply(tiling_.Slabs(), k); });
      builder_.Call(Intrinsic::kBarrier);
    });
  }

  // Everything after the product, for the run of sums `sum` at (`y`, `x`) within the tile.
  void BuildEpilogue(const Expr& y, const Expr& x, const Expr& sum) {
    const std::vector<InstrId> stores = kernel_.Stores();
    builder_.Bind(dot_, sum);
    AtPoint(builder_, SpanOf(0, y), [&] {
      ForRun(builder_, SpanOf(1, x), Run(), stores,
             [&](const Lanes& lanes) { builder_.Compute(stores, lanes); });
    });
  }

  // Which thread holds which element of a matrix is not known, so each passes through the slabs.
  void FinishMatrix(const TileSums& sums, const Expr& m, const Expr& n) {
    constexpr int kLineVectors = kMatrixSide / kQuad;
    const int runs_in_line = kMatrixSide / Run();
    const int threads = grid_.worker_threads;
    const Expr own = sums.worker() * (kMatrixSide * kLineVectors);
    const Expr lane = builder_.lane;
    builder_.Call(Intrinsic::kMatrixStore,
                  {sums.Block(m, n), shared_, own, kLineVectors, Literal(DType::kBool)});
    builder_.Call(Intrinsic::kSubgroupBarrier);
    builder_.For("run", {builder_.thread % threads, kMatrixSide * runs_in_line, threads},
                 [&](const Expr& run) {
                   const Expr bits =
                       shared_[own + run * (Run() / kQuad) + lane / kQuad][lane % kQuad];
                   BuildEpilogue(sums.BlockStart(0, m) + run / runs_in_line,
                                 sums.BlockStart(1, n) + run % runs_in_line * Run(),
                                 Converted(bits, dtype_, MetaOp::Bitcast));
                 });
    builder_.Call(Intrinsic::kSubgroupBarrier);
  }

  const Kernel& kernel_;
  ThreadBuilder builder_;
  const Tiling tiling_;
  const TileGrid& grid_;
  const InstrId dot_;
  const DType dtype_;
  Expr shared_;
  // By side: where the tile starts.
  std::array<Expr, 2> tile_;
};

}  // namespace

LoopKernel TiledNest(const Kernel& kernel, const GpuFeatures& features) {
  return SharedTiles(kernel, features).Build();
}

}  // namespace expander
