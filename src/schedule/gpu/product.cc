// MatMul and Conv, as a `Tiling` lays them out. A workgroup stages slabs of both operands in shared
// memory, and fetches the next slabs into registers while it multiplies these.
#include <array>
#include <utility>
#include <vector>

#include "schedule/gpu/nests.h"
#include "schedule/gpu/tiling.h"

namespace expander {
namespace {

constexpr ExprType kVector(DType::kU32, kVectorBytes / kWordBytes);
constexpr ExprType MatrixOf(DType dtype) { return {dtype, kMatrixSide, ExprType::Form::kMatrix}; }

class SharedTiles {
 public:
  SharedTiles(const Kernel& kernel, const GpuFeatures& features)
      : kernel_(kernel),
        builder_(kernel, features),
        tiling_(kernel, features),
        dot_(kernel.FindDot()),
        dtype_(kernel[dot_].dtype) {}

  LoopKernel Build() && {
    PlaceThread();
    StartSums();
    slabs_ = builder_.Shared("slabs", kVector, tiling_.SlabWords(0) + tiling_.SlabWords(1));
    for (const int side : {0, 1})
      next_[side] = builder_.Registers("next", kVector, {tiling_.Fetches(side)});
    const int depth = tiling_.shape.depth;
    const SymInt rounds = CeilDiv(kernel_.CountOf(kernel_.reduced_axes()), depth);
    builder_.CountIterations(rounds);
    const auto fetch = [&](const Expr& round) {
      const Expr term = builder_.Let("term", round * depth);
      for (const int side : {0, 1}) Fetch(side, term);
    };
    builder_.If(Expr(0) < rounds, [&] { fetch(0); });
    builder_.For("slab", {0, rounds}, [&](const Expr& round) {
      for (const int side : {0, 1}) {
        ForFetches(side, [&](const Expr& line, const Expr& word, const Expr& next) {
          builder_.Assign(slabs_[SlabIndex(side, line, word)], next);
        });
      }
      builder_.Call(Intrinsic::kBarrier);
      // A branch here would let a compiler put the loads off until they are needed.
      fetch(Min(round + 1, Expr(rounds) - 1));
      builder_.Unrolled("k", depth / tiling_.BlockSide(), [&](const Expr& k) {
        tiling_.matrices ? MultiplyMatrices(k) : MultiplyQuads(k);
      });
      builder_.Call(Intrinsic::kBarrier);
    });
    ForBlocks([&](const Expr& m, const Expr& n) {
      tiling_.matrices ? FinishMatrix(m, n) : FinishQuads(m, n);
    });
    return builder_.Finish(tiling_.workgroups, tiling_.Threads());
  }

 private:
  using PairBody = llvm::function_ref<void(const Expr&, const Expr&)>;
  // Points from the position `first` on, among those of `axes`, which tiles of `cover` are laid
  // over.
  struct Span {
    AxisSet axes;
    Expr first;
    int cover;
  };

  void PlaceThread() {
    const Expr& group = builder_.group;
    const SymInt down = tiling_.Tiles(0);
    const SymInt across = tiling_.Tiles(1);
    builder_.ReturnIf(group >= tiling_.workgroups);
    tile_[0] = builder_.Let("tile_a", group / across % down * tiling_.Tile(0));
    tile_[1] = builder_.Let("tile_b", group % across * tiling_.Tile(1));
    builder_.LocateRun(tiling_.batch, group / across / down);
    worker_ = builder_.Let("worker", builder_.thread / tiling_.worker_threads);
    place_[0] = builder_.Let("worker_a", worker_ / tiling_.shape.workers[1]);
    place_[1] = builder_.Let("worker_b", worker_ % tiling_.shape.workers[1]);
  }

  Expr SlabIndex(int side, const Expr& line, const Expr& word) const {
    return side * tiling_.SlabWords(0) + line * tiling_.LineWords(side) +
           line / tiling_.LinesPerPad() + word;
  }
  // Where a worker's block starts within the tile. Workers' blocks alternate.
  Expr BlockStart(int side, const Expr& block) const {
    return (block * tiling_.shape.workers[side] + place_[side]) * tiling_.BlockSide();
  }
  // The vector at which step `k` of a block's terms starts in its slab, `line` lines further.
  Expr BlockIndex(int side, const Expr& block, const Expr& k, const Expr& line) const {
    Expr across = BlockStart(side, block);
    Expr along = k * tiling_.BlockSide();
    if (!tiling_.sides[side].along_depth) std::swap(across, along);
    return SlabIndex(side, across + line, along / tiling_.run);
  }

  void IfInside(const Span& span, const Expr& position, LoopBuilder::Body body) {
    const SymInt count = kernel_.CountOf(span.axes);
    builder_.If(Mod(count, span.cover) == 0 ? Always() : position < count, body);
  }

  // Calls `body` to compute `roots` for a run of points of `along`, at one point of `across`: all
  // at once if they are lanes of one axis, else in a loop over the lanes. Skips points outside.
  void ForRun(const Span& across, const Span& along, const std::vector<InstrId>& roots,
              llvm::function_ref<void(const Lanes&)> body) {
    const Lanes lanes =
        LanesOf(kernel_, builder_.Missing(roots), kernel_.AxesIn(along.axes).back(), tiling_.run);
    const auto at = [&](const Expr& position, const Lanes& run) {
      IfInside(along, position, [&] {
        builder_.LocateRun(along.axes, position / run.count, run);
        body(run);
      });
    };
    IfInside(across, across.first, [&] {
      builder_.LocateRun(across.axes, across.first);
      if (lanes.obstacle == 0) return at(along.first, lanes);
      builder_.Unrolled(builder_.lane, tiling_.run, [&] { at(along.first + builder_.lane, {}); });
    });
  }

  // `body` gets the line and the word of each vector that this thread fetches, and its register.
  void ForFetches(int side, llvm::function_ref<void(const Expr&, const Expr&, const Expr&)> body) {
    const int words = tiling_.LineWords(side);
    const bool exact = tiling_.Fetches(side) * tiling_.Threads() == tiling_.Lines(side) * words;
    builder_.Unrolled("fetch", tiling_.Fetches(side), [&](const Expr& fetch) {
      const Expr slot = builder_.Let("slot", fetch * tiling_.Threads() + builder_.thread);
      const Expr line = builder_.Let("line", slot / words);
      const Expr word = builder_.Let("word", slot % words);
      builder_.If(exact ? Always() : line < tiling_.Lines(side),
                  [&] { body(line, word, next_[side][fetch]); });
    });
  }

  void Fetch(int side, const Expr& term) {
    const InstrId id = tiling_.sides[side].value;
    const Instr& value = kernel_[id];
    const int run = tiling_.run;
    Span lines{tiling_.sides[side].axes, tile_[side], tiling_.Tile(side)};
    Span words{kernel_.reduced_axes(), term, tiling_.shape.depth};
    if (!tiling_.sides[side].along_depth) std::swap(lines, words);
    const Lanes whole = LanesOf(kernel_, {id}, kernel_.AxesIn(words.axes).back(), run);
    const bool as_stored = whole.obstacle == 0 && whole.whole.contains(id) &&
                           value.operands.empty() &&
                           kernel_.buffers[value.buffer].dtype == tiling_.staged;
    ForFetches(side, [&](const Expr& line, const Expr& word, const Expr& next) {
      const Span across{lines.axes, lines.first + line, lines.cover};
      const Span along{words.axes, words.first + word * run, words.cover};
      if (as_stored) {
        builder_.Assign(next, Literal(kVector));
        return ForRun(across, along, {id},
                      [&](const Lanes& /*lanes*/) { builder_.LoadWords(value, next); });
      }
      const Expr terms = builder_.Registers("terms", dtype_, {run});
      const auto fill = [&](const Expr& with) {
        builder_.Unrolled(builder_.lane, run, [&] { builder_.Assign(terms[builder_.lane], with); });
      };
      fill(Literal(dtype_));
      ForRun(across, along, {id}, [&](const Lanes& lanes) {
        if (builder_.HasLanes(id, lanes)) builder_.StageAt(id, terms[builder_.lane]);
        builder_.Compute({id}, lanes);
        builder_.DropStages();
        if (lanes.count == 1) return builder_.Assign(terms[builder_.lane], builder_.ValueOf(id));
        if (!builder_.HasLanes(id, lanes)) fill(builder_.ValueOf(id));
      });
      builder_.PackWords(tiling_.staged, terms, next);
    });
  }

  void ForGrid(int rows, int columns, PairBody body) {
    builder_.Unrolled("m", rows, [&](const Expr& m) {
      builder_.Unrolled("n", columns, [&](const Expr& n) { body(m, n); });
    });
  }
  void ForBlocks(PairBody body) { ForGrid(tiling_.shape.blocks[0], tiling_.shape.blocks[1], body); }

  void StartSums() {
    Dims shape(tiling_.shape.blocks.begin(), tiling_.shape.blocks.end());
    if (!tiling_.matrices) shape.insert(shape.end(), {kQuad, kQuad});
    sums_ = builder_.Registers("sums", tiling_.matrices ? MatrixOf(dtype_) : dtype_, shape);
    const Expr zero = Literal(sums_->type);
    ForBlocks([&](const Expr& m, const Expr& n) {
      if (tiling_.matrices) return builder_.Assign(sums_[m][n], zero);
      ForGrid(kQuad, kQuad,
              [&](const Expr& y, const Expr& x) { builder_.Assign(sums_[m][n][y][x], zero); });
    });
  }

  void MultiplyAdd(const Expr& sum, const Expr& a, const Expr& b) {
    builder_.Assign(sum, IsFloat(dtype_) ? Invoke(Intrinsic::kMultiplyAdd, sum->type, {a, b, sum})
                                         : sum + a * b);
  }

  void MultiplyMatrices(const Expr& k) {
    std::array<Expr, 2> factors;
    for (const int side : {0, 1}) {
      const int blocks = tiling_.shape.blocks[side];
      const Expr by_columns = Literal(DType::kBool, tiling_.sides[side].along_depth == (side == 1));
      factors[side] = builder_.Registers("factor", MatrixOf(tiling_.staged), {blocks});
      builder_.Unrolled("block", blocks, [&](const Expr& block) {
        builder_.Call(Intrinsic::kMatrixLoad,
                      {factors[side][block], slabs_, BlockIndex(side, block, k, 0),
                       tiling_.LineWords(side) + 1, by_columns});
      });
    }
    ForBlocks([&](const Expr& m, const Expr& n) {
      MultiplyAdd(sums_[m][n], factors[0][m], factors[1][n]);
    });
  }

  void MultiplyQuads(const Expr& k) {
    std::array<Expr, 2> factors;
    for (const int side : {0, 1}) {
      const int blocks = tiling_.shape.blocks[side];
      factors[side] = builder_.Registers("factor", kVector, {blocks, kQuad});
      ForGrid(blocks, kQuad, [&](const Expr& block, const Expr& line) {
        builder_.Assign(factors[side][block][line], slabs_[BlockIndex(side, block, k, line)]);
      });
    }
    builder_.Unrolled("z", kQuad, [&](const Expr& z) {
      const auto term = [&](int side, const Expr& block, const Expr& position) {
        const Expr quad = factors[side][block];
        return Converted(tiling_.sides[side].along_depth ? quad[position][z] : quad[z][position],
                         dtype_, MetaOp::Bitcast);
      };
      ForBlocks([&](const Expr& m, const Expr& n) {
        ForGrid(kQuad, kQuad, [&](const Expr& y, const Expr& x) {
          MultiplyAdd(sums_[m][n][y][x], term(0, m, y), term(1, n, x));
        });
      });
    });
  }

  // Everything after the product, for the run of sums `sum` at (`y`, `x`) within block (`m`, `n`).
  void BuildEpilogue(const Expr& m, const Expr& n, const Expr& y, const Expr& x, const Expr& sum) {
    const std::vector<InstrId> stores = kernel_.Stores();
    builder_.Bind(dot_, sum);
    ForRun({tiling_.sides[0].axes, tile_[0] + BlockStart(0, m) + y, tiling_.Tile(0)},
           {tiling_.sides[1].axes, tile_[1] + BlockStart(1, n) + x, tiling_.Tile(1)}, stores,
           [&](const Lanes& lanes) { builder_.Compute(stores, lanes); });
  }

  void FinishQuads(const Expr& m, const Expr& n) {
    builder_.Unrolled("y", kQuad, [&](const Expr& y) {
      BuildEpilogue(m, n, y, 0, sums_[m][n][y][builder_.lane]);
    });
  }

  // Which thread holds which element of a matrix is not known, so each passes through the slabs.
  void FinishMatrix(const Expr& m, const Expr& n) {
    constexpr int kLineWords = kMatrixSide / kQuad;
    const int runs_in_line = kMatrixSide / tiling_.run;
    const int threads = tiling_.worker_threads;
    const Expr own = worker_ * (kMatrixSide * kLineWords);
    const Expr lane = builder_.lane;
    builder_.Call(Intrinsic::kMatrixStore,
                  {sums_[m][n], slabs_, own, kLineWords, Literal(DType::kBool)});
    builder_.Call(Intrinsic::kBarrier);
    builder_.For("run", {builder_.thread % threads, kMatrixSide * runs_in_line, threads},
                 [&](const Expr& run) {
                   const Expr bits =
                       slabs_[own + run * (tiling_.run / kQuad) + lane / kQuad][lane % kQuad];
                   BuildEpilogue(m, n, run / runs_in_line, run % runs_in_line * tiling_.run,
                                 Converted(bits, dtype_, MetaOp::Bitcast));
                 });
    builder_.Call(Intrinsic::kBarrier);
  }

  const Kernel& kernel_;
  ThreadBuilder builder_;
  const Tiling tiling_;
  const InstrId dot_;
  const DType dtype_;
  Expr slabs_;
  Expr sums_;
  Expr worker_;
  // By side: where the tile starts, the worker's place in it, and what it has fetched.
  std::array<Expr, 2> tile_;
  std::array<Expr, 2> place_;
  std::array<Expr, 2> next_;
};

}  // namespace

LoopKernel TiledNest(const Kernel& kernel, const GpuFeatures& features) {
  return SharedTiles(kernel, features).Build();
}

}  // namespace expander
