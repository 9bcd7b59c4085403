// The loop nest of MatMul and Conv. A work item is a block of rows by one panel of columns. The
// rows are read where they lie, a scalar at a time, so a convolution needs no copy of its windows.
#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "kernel/accumulator.h"
#include "schedule/cpu/nests.h"

namespace expander {
namespace {

// With these, a block of rows and a block of the panel share the second-level cache.
constexpr int64_t kTilesPerBlock = 32;
constexpr int64_t kDepthPerBlock = 768;

class RegisterTiles {
 public:
  RegisterTiles(const Kernel& kernel, size_t column_axis, bool prefetch, int threads,
                const InstructionSet& isa)
      : kernel_(kernel),
        builder_(kernel, column_axis, isa),
        dot_(kernel.FindDot()),
        a_(kernel[kernel[dot_].operands[0]]),
        b_(kernel[kernel[dot_].operands[1]]),
        column_(kernel.axes[column_axis]),
        tile_(TileFor(column_.extent, builder_.lanes(), isa)),
        width_(int64_t{tile_.vectors} * builder_.lanes()),
        prefetch_(prefetch),
        items_(kernel.AxesOf(kernel.parallel_axes() & b_.axes & ~AxisBit(column_axis))),
        row_axes_(kernel.AxesOf(kernel.parallel_axes() & ~b_.axes & ~AxisBit(column_axis))),
        depth_axes_(kernel.AxesOf(kernel.reduced_axes())),
        rows_(PointsOf(row_axes_)),
        in_blocks_(PointsOf(depth_axes_).max() > kDepthPerBlock) {
    const SymInt panels = CeilDiv(column_.extent, width_);
    const SymInt tiles = CeilDiv(rows_, tile_.rows);
    // Equal blocks, and enough of them to keep every thread busy to the end.
    const SymInt wanted =
        threads == 1 ? 1 : CeilDiv(int64_t{3} * threads, Max(PointsOf(items_) * panels, 1));
    block_rows_ =
        Max(CeilDiv(tiles, Max(Max(CeilDiv(tiles, kTilesPerBlock), wanted), 1)), 1) * tile_.rows;
    const SymInt blocks = CeilDiv(rows_, block_rows_);
    block_ = items_.emplace_back(builder_.Counter("block", blocks), blocks).index;
    first_column_ = items_.emplace_back(builder_.Counter("panel", panels), panels).index * width_;
  }

  LoopKernel Build() && {
    const Expr scratch =
        builder_.Scratch(b_.dtype, (in_blocks_ ? kTilesPerBlock : 1) * tile_.rows * width_);
    const SymInt& outer = depth_axes_.front().extent;
    const SymInt step =
        Max(CeilDiv(outer, Max(CeilDiv(PointsOf(depth_axes_), kDepthPerBlock), 1)), 1);
    return builder_.Finish(items_, [&] {
      const Expr top = builder_.Let("top", block_ * block_rows_);
      const Expr bottom = builder_.Let("bottom", Min(top + block_rows_, rows_));
      // Runs once even for a depth of 0, whose sums are 0.
      builder_.For("from", {0, Max(outer, 1), step}, [&](const Expr& from) {
        const Depth depth = DepthBlock(from, builder_.Let("to", Min(from + step, outer)));
        const Expr count = builder_.Let("count", 0);
        builder_.For("row", {top, bottom, count}, [&](const Expr& row) {
          const Expr totals =
              builder_.View("totals", b_.dtype, scratch[in_blocks_ ? (row - top) * width_ : 0]);
          const std::vector<int> heights = Heights();
          ForFirstThatFits(heights, bottom - row, [&](int height) {
            builder_.Assign(count, height);
            BuildTile(depth, row, height, totals);
          });
          builder_.If(depth.to >= outer, [&] { BuildEpilogue(row, count, totals); });
        });
      });
    });
  }

 private:
  // A block [from, to) of the outermost depth axis.
  struct Depth {
    Expr from;
    Expr to;
    // Its part of the panel.
    Expr columns;
    // The bytes to fetch next, and how many for each term.
    Expr ahead;
    Expr pace;
  };

  SymInt AtDepthZero(SymInt offset) const {
    for (const Axis& axis : depth_axes_) offset = Replace(offset, axis.index, 0);
    return offset;
  }

  Depth DepthBlock(const Expr& from, const Expr& to) {
    const SymInt per_step = PointsOf(depth_axes_, ~AxisBit(0)) * width_;
    const Expr panel =
        builder_.ElementOf(b_, Replace(AtDepthZero(b_.offset), column_.index, first_column_));
    Depth depth{from, to, builder_.View("columns", b_.dtype, panel.Moved(from * per_step))};
    if (!prefetch_) return depth;
    // Weights come from memory. The tiles of this block share the fetching of the next one.
    depth.ahead = builder_.View("ahead", DType::kU8, depth.columns[(to - from) * per_step]);
    depth.pace = Min(CeilDiv(width_ * panel->type.bytes() * tile_.rows, block_rows_), 64);
    return depth;
  }

  // Whole tiles, and lower ones for the rows that are left over.
  std::vector<int> Heights() const {
    if (!rows_.is_constant()) return {tile_.rows, 2, 1};
    std::vector<int> heights;
    if (rows_.constant() >= tile_.rows || rows_ == 0) heights.push_back(tile_.rows);
    if (rows_.constant() % tile_.rows != 0)
      heights.push_back(static_cast<int>(rows_.constant() % tile_.rows));
    return heights;
  }

  void ForFirstThatFits(std::span<const int> heights, const Expr& left,
                        llvm::function_ref<void(int)> body) {
    builder_.If(
        heights.size() == 1 ? Always() : left >= heights[0], [&] { body(heights[0]); },
        [&] { ForFirstThatFits(heights.subspan(1), left, body); });
  }

  void BuildTile(const Depth& depth, const Expr& row, int height, const Expr& totals) {
    const int lanes = builder_.lanes();
    std::vector<Expr> rows(height);
    for (int r = 0; r < height; ++r) {
      builder_.Locate(row_axes_, row + r);
      rows[r] = builder_.View("a", a_.dtype, builder_.ElementOf(a_, AtDepthZero(a_.offset)));
      PrefetchForEpilogue();
    }
    std::vector<Expr> sums(static_cast<size_t>(height * tile_.vectors));
    for (Expr& sum : sums) sum = builder_.Let("c", Literal({b_.dtype, lanes}));
    const Expr panel = builder_.View("b", b_.dtype, depth.columns[0]);
    const auto take_term = [&] {
      const Expr k = builder_.Let("k", a_.offset - AtDepthZero(a_.offset));
      std::vector<Expr> y(tile_.vectors);
      for (int v = 0; v < tile_.vectors; ++v)
        y[v] = builder_.Let("y", builder_.VectorAt(panel[v * lanes]));
      builder_.Advance(panel, width_);
      if (prefetch_) {
        builder_.Advance(depth.ahead, depth.pace);
        builder_.Call(Intrinsic::kPrefetch, {depth.ahead[0]});
      }
      for (int r = 0; r < height; ++r) {
        const Expr x = builder_.Let("x", Splat(rows[r][k], lanes));
        for (int v = 0; v < tile_.vectors; ++v) {
          const Expr& sum = sums[r * tile_.vectors + v];
          builder_.Assign(sum, Combined(MetaOp::Add, sum, {x, y[v]}));
        }
      }
    };
    builder_.For(depth_axes_.front().index, {depth.from, depth.to}, [&] {
      builder_.ForEachPoint({depth_axes_.begin() + 1, depth_axes_.end()}, take_term);
    });
    const auto slot = [&](int64_t i) { return builder_.VectorAt(totals[i * lanes]); };
    builder_.If(Expr(0) < (in_blocks_ ? depth.from : 0), [&] {
      for (int64_t i = 0; i < std::ssize(sums); ++i) builder_.Assign(sums[i], sums[i] + slot(i));
    });
    for (int64_t i = 0; i < std::ssize(sums); ++i) builder_.Assign(slot(i), sums[i]);
  }

  // A tile touches a short piece of each of several rows, which no hardware prefetcher foresees.
  void PrefetchForEpilogue() {
    for (const Instr& instr : kernel_.instrs) {
      const bool varies = std::ranges::any_of(
          row_axes_, [&](const Axis& axis) { return instr.offset.Uses(axis.index); });
      if (instr.buffer < 0 || &instr == &a_ || !varies || instr.gathers() ||
          (instr.axes & kernel_.reduced_axes()) != 0 ||
          StrideOf(instr.offset, column_.index) != 1) {
        continue;
      }
      builder_.Prefetch(instr, Replace(instr.offset, column_.index, first_column_), width_);
    }
  }

  void BuildEpilogue(const Expr& row, const Expr& count, const Expr& totals) {
    const SymInt r = builder_.Counter("r", tile_.rows);
    builder_.StageAt(dot_, builder_.VectorAt(totals[r * width_ + column_.index - first_column_]));
    builder_.MarkStaged(dot_);
    VectorRange range{first_column_, Min(first_column_ + width_, column_.extent),
                      std::gcd(GranuleOf(column_.extent), width_)};
    if (Mod(column_.extent, width_) == 0)
      range = {first_column_, first_column_ + width_, width_,
               kernel_.size() < 96 ? tile_.vectors : 1};
    builder_.For(r, {0, count}, [&] {
      builder_.Locate(row_axes_, row + r);
      builder_.VectorLoop(kernel_.Stores(), range);
    });
  }

  const Kernel& kernel_;
  VectorBuilder builder_;
  const InstrId dot_;
  const Instr& a_;
  const Instr& b_;
  const Axis column_;
  const TileShape tile_;
  const int64_t width_;
  const bool prefetch_;
  std::vector<Axis> items_;
  // The parallel axes along which the second operand stays the same. They count as one.
  const std::vector<Axis> row_axes_;
  const std::vector<Axis> depth_axes_;
  const SymInt rows_;
  const bool in_blocks_;
  SymInt block_rows_;
  SymInt block_;
  SymInt first_column_;
};

}  // namespace

// The totals, one row of the panel and one broadcast fill the registers.
TileShape TileFor(const SymInt& columns, int lanes, const InstructionSet& isa) {
  if (columns.max() <= lanes) return {8, 1};
  if (isa.registers < 32) return {6, 2};
  if (!columns.is_constant()) return {8, 2};
  const auto padded = [&](const TileShape& tile) {
    return CeilDiv(columns, int64_t{tile.vectors} * lanes).constant() * tile.vectors;
  };
  return std::ranges::min({TileShape{6, 4}, TileShape{8, 3}, TileShape{8, 2}}, {}, padded);
}

LoopKernel ProductNest(const Kernel& kernel, size_t column_axis, bool prefetch, int threads,
                       const InstructionSet& isa) {
  return RegisterTiles(kernel, column_axis, prefetch, threads, isa).Build();
}

}  // namespace expander
