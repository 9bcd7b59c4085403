// The loop nest of MatMul and Conv. A work item is a block of rows by one panel of columns. The
// rows are read where they lie, a scalar at a time, so a convolution needs no copy of its windows.
#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "schedule/cpu/nests.h"
#include "schedule/cpu/tile_terms.h"

namespace expander {
namespace {

// With these, a block of rows and a block of the panel share the second-level cache.
constexpr int64_t kTilesPerBlock = 32;
constexpr int64_t kDepthPerBlock = 768;
// For at most this many rows, narrow weights are decoded in the tile's registers. Where the rows
// are symbolic, each has a tile of its own.
constexpr int64_t kFewRows = 4;
constexpr int64_t kFewSymbolicRows = 2;

class RegisterTiles {
 public:
  RegisterTiles(const Kernel& kernel, const Panels& panels, int threads, const InstructionSet& isa)
      : kernel_(kernel),
        panels_(panels),
        builder_(kernel, panels.column_axis, isa),
        dot_(kernel.FindDot()),
        dtype_(kernel[dot_].dtype),
        column_(kernel.axes[panels.column_axis]),
        tile_(panels.tile),
        width_(int64_t{tile_.vectors} * builder_.lanes()),
        items_(kernel.AxesOf(OtherAxes() & kernel[kernel[dot_].operands[1]].axes)),
        row_axes_(kernel.AxesOf(OtherAxes() & ~kernel[kernel[dot_].operands[1]].axes)),
        depth_axes_(kernel.AxesOf(kernel.reduced_axes())),
        rows_(PointsOf(row_axes_)),
        block_depth_(kDepthPerBlock * (panels.form == Panels::Form::kBytes ? panels.fields : 1)),
        in_blocks_(PointsOf(depth_axes_).max() > block_depth_) {
    const SymInt across = CeilDiv(column_.extent, width_);
    const SymInt tiles = CeilDiv(rows_, tile_.rows);
    // Equal blocks, and enough of them to keep every thread busy to the end.
    const SymInt wanted =
        threads == 1 ? 1 : CeilDiv(int64_t{3} * threads, Max(PointsOf(items_) * across, 1));
    block_rows_ =
        Max(CeilDiv(tiles, Max(Max(CeilDiv(tiles, kTilesPerBlock), wanted), 1)), 1) * tile_.rows;
    const SymInt blocks = CeilDiv(rows_, block_rows_);
    block_ = items_.emplace_back(builder_.Counter("block", blocks), blocks).index;
    first_column_ = items_.emplace_back(builder_.Counter("panel", across), across).index * width_;
  }

  LoopKernel Build() && {
    const Expr scratch =
        builder_.Scratch(dtype_, (in_blocks_ ? kTilesPerBlock : 1) * tile_.rows * width_);
    const SymInt& outer = depth_axes_.front().extent;
    const SymInt step = DepthStep();
    const bool narrow = panels_.form == Panels::Form::kCodes;
    const bool widens = narrow && rows_.max() > kFewRows;
    const Expr wide =
        widens ? builder_.Scratch(dtype_, step * PointsOf(depth_axes_, ~AxisBit(0)) * width_)
               : Expr();
    return builder_.Finish(items_, [&] {
      const Expr top = builder_.Let("top", block_ * block_rows_);
      const Expr bottom = builder_.Let("bottom", Min(top + block_rows_, rows_));
      const Expr widened = widens && !rows_.is_constant() ? top + kFewSymbolicRows < bottom
                                                          : Literal(DType::kBool, widens ? 1 : 0);
      // Runs once even for a depth of 0, whose sums are 0.
      builder_.For("from", {0, Max(outer, 1), step}, [&](const Expr& from) {
        const Expr to = builder_.Let("to", Min(from + step, outer));
        TileTerms terms(builder_, panels_, first_column_, from, to, block_rows_);
        builder_.If(widened, [&] { terms.Widen(wide); });
        const Expr count = builder_.Let("count", 0);
        builder_.For("row", {top, bottom, count}, [&](const Expr& row) {
          const Expr totals =
              builder_.View("totals", dtype_, scratch[in_blocks_ ? (row - top) * width_ : 0]);
          const auto tiles = [&](const std::vector<int>& heights, AddTerms add) {
            ForFirstThatFits(builder_, heights, bottom - row, [&](int height) {
              builder_.Assign(count, height);
              const Tile tile = StartTile(terms, row, height);
              add(tile);
              StoreTile(tile, from, totals);
            });
          };
          builder_.If(
              widened,
              [&] { tiles(Heights(), [&](const Tile& tile) { terms.AddWidened(wide, tile); }); },
              [&] {
                tiles(widens ? std::vector{1} : Heights(),
                      [&](const Tile& tile) { terms.AddTo(tile); });
              });
          builder_.If(to >= outer, [&] { BuildEpilogue(row, count, totals); });
        });
      });
    });
  }

 private:
  using AddTerms = llvm::function_ref<void(const Tile&)>;

  AxisSet OtherAxes() const { return kernel_.parallel_axes() & ~AxisBit(panels_.column_axis); }

  // The length of a block along the outermost reduced axis.
  SymInt DepthStep() const {
    const SymInt blocks = Max(CeilDiv(PointsOf(depth_axes_), block_depth_), 1);
    const int granule =
        depth_axes_.size() == 1 && panels_.form != Panels::Form::kValues ? kMostTermsInStep : 1;
    return Max(CeilDiv(depth_axes_.front().extent, blocks * granule), 1) * granule;
  }

  std::vector<int> Heights() const { return TileHeights(rows_, tile_.rows, {2, 1}); }

  Tile StartTile(const TileTerms& terms, const Expr& row, int height) {
    Tile tile;
    for (int r = 0; r < height; ++r) {
      builder_.Locate(row_axes_, row + r);
      const Expr first = terms.RowStart();
      tile.rows.push_back(builder_.View("a", first->type.dtype, first));
      PrefetchForEpilogue();
    }
    for (int i = 0; i < height * tile_.vectors; ++i)
      tile.sums.push_back(builder_.Let("c", Literal({dtype_, builder_.lanes()})));
    return tile;
  }

  void StoreTile(const Tile& tile, const Expr& from, const Expr& totals) {
    const std::vector<Expr>& sums = tile.sums;
    const auto slot = [&](int64_t i) { return builder_.VectorAt(totals[i * builder_.lanes()]); };
    builder_.If(Expr(0) < (in_blocks_ ? from : 0), [&] {
      for (int64_t i = 0; i < std::ssize(sums); ++i) builder_.Assign(sums[i], sums[i] + slot(i));
    });
    for (int64_t i = 0; i < std::ssize(sums); ++i) builder_.Assign(slot(i), sums[i]);
  }

  // A tile touches a short piece of each of several rows, which no hardware prefetcher foresees.
  void PrefetchForEpilogue() {
    for (const Instr& instr : kernel_.instrs) {
      const bool varies = std::ranges::any_of(
          row_axes_, [&](const Axis& axis) { return instr.offset.Uses(axis.index); });
      if (instr.buffer < 0 || !varies || instr.gathers() ||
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
  const Panels& panels_;
  VectorBuilder builder_;
  const InstrId dot_;
  const DType dtype_;
  const Axis column_;
  const TileShape tile_;
  const int64_t width_;
  std::vector<Axis> items_;
  // The parallel axes along which the second operand stays the same. They count as one.
  const std::vector<Axis> row_axes_;
  const std::vector<Axis> depth_axes_;
  const SymInt rows_;
  const int64_t block_depth_;
  const bool in_blocks_;
  SymInt block_rows_;
  SymInt block_;
  SymInt first_column_;
};

}  // namespace

std::vector<int> TileHeights(const SymInt& rows, int full, const std::vector<int>& lower) {
  std::vector<int> heights;
  if (!rows.is_constant() || rows.constant() >= full || rows == 0) heights.push_back(full);
  if (!rows.is_constant()) {
    heights.insert(heights.end(), lower.begin(), lower.end());
  } else if (rows.constant() % full != 0) {
    heights.push_back(static_cast<int>(rows.constant() % full));
  }
  return heights;
}

void ForFirstThatFits(LoopBuilder& builder, std::span<const int> heights, const Expr& left,
                      llvm::function_ref<void(int)> body) {
  builder.If(
      heights.size() == 1 ? Always() : left >= heights[0], [&] { body(heights[0]); },
      [&] { ForFirstThatFits(builder, heights.subspan(1), left, body); });
}

LoopKernel ProductNest(const Kernel& kernel, const Panels& panels, int threads,
                       const InstructionSet& isa) {
  return RegisterTiles(kernel, panels, threads, isa).Build();
}

}  // namespace expander
