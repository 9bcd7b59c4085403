// The loop nest of MatMul and Conv. A work item is a block of rows by one panel of columns. The
// rows are read where they lie, a scalar at a time, so a convolution needs no copy of its windows.
#include <algorithm>
#include <numeric>

#include "codegen/cpu/schedules.h"
#include "codegen/cpu/vector_printer.h"
#include "support/strings.h"

namespace expander {
namespace {

// With these, a block of rows and a block of the panel share the second-level cache.
constexpr int64_t kTilesPerBlock = 32;
constexpr int64_t kDepthPerBlock = 768;

class Tiles {
 public:
  Tiles(const Kernel& kernel, size_t column_axis, bool prefetch, int threads,
        const InstructionSet& isa)
      : kernel_(kernel),
        printer_(kernel, column_axis, isa),
        out_(printer_.out()),
        dot_(kernel.FindDot()),
        a_(kernel[kernel[dot_].operands[0]]),
        b_(kernel[kernel[dot_].operands[1]]),
        column_(kernel.axes[column_axis]),
        tile_(TileFor(column_.extent, printer_.lanes(), isa)),
        width_(int64_t{tile_.vectors} * printer_.lanes()),
        prefetch_(prefetch) {
    for (size_t i = 0; i < kernel.axes.size(); ++i) {
      if (i == column_axis) continue;
      const Axis& axis = kernel.axes[i];
      if (axis.reduced) {
        depth_axes_.push_back(axis);
      } else {
        ((b_.axes & AxisBit(i)) != 0 ? items_ : row_axes_).push_back(axis);
      }
    }
    rows_ = PointsOf(row_axes_);
    const SymInt panels = CeilDiv(column_.extent, width_);
    const SymInt tiles = CeilDiv(rows_, tile_.rows);
    // Equal blocks, and enough of them to keep every thread busy to the end.
    const SymInt wanted =
        threads == 1 ? 1 : CeilDiv(int64_t{3} * threads, Max(PointsOf(items_) * panels, 1));
    block_rows_ =
        Max(CeilDiv(tiles, Max(Max(CeilDiv(tiles, kTilesPerBlock), wanted), 1)), 1) * tile_.rows;
    const SymInt blocks = CeilDiv(rows_, block_rows_);
    block_ = items_.emplace_back(printer_.Variable("block", blocks), blocks).index;
    first_column_ = items_.emplace_back(printer_.Variable("panel", panels), panels).index * width_;

    const SymInt& outer = depth_axes_.front().extent;
    const SymInt depth = PointsOf(depth_axes_);
    depth_step_ = Max(CeilDiv(outer, Max(CeilDiv(depth, kDepthPerBlock), 1)), 1);
    in_blocks_ = depth.max() > kDepthPerBlock;
  }

  Launch Print() && {
    totals_ = printer_.Scratch(kernel_[dot_].dtype,
                               (in_blocks_ ? kTilesPerBlock : 1) * tile_.rows * width_);
    printer_.ForEachItem(items_, [&] {
      out_.Line("const i64 top = ", out_.Index(block_ * block_rows_), ", bottom = index_min(top + ",
                out_.Index(block_rows_), ", ", out_.Index(rows_), ");");
      const std::string extent = out_.Index(depth_axes_.front().extent);
      // Runs once even for a depth of 0, whose sums are 0.
      printer_.Scope(Text("for (i64 from = 0, to; from == 0 || from < ", extent,
                          "; from += ", out_.Index(depth_step_), ")"),
                     [&] {
                       out_.Line("to = index_min(from + ", out_.Index(depth_step_), ", ", extent,
                                 ");");
                       PrintBlock();
                     });
    });
    return printer_.Finish(PointsOf(items_));
  }

 private:
  std::string Element() { return printer_.dialect().Element(kernel_[dot_].dtype); }
  std::string Vector() { return printer_.dialect().Type(kernel_[dot_].dtype, printer_.lanes()); }

  SymInt AtDepthZero(SymInt offset) const {
    for (const Axis& axis : depth_axes_) offset = Replace(offset, axis.index, 0);
    return offset;
  }

  void PrintBlock() {
    const SymInt per_step = PointsOf(depth_axes_, ~AxisBit(0)) * width_;
    const SymInt panel = Replace(AtDepthZero(b_.offset), column_.index, first_column_);
    out_.Line("const ", Element(), "* columns = b", b_.buffer, " + ", out_.Index(panel),
              " + from * ", out_.Index(per_step), ";");
    if (prefetch_) {
      // Weights come from memory. The tiles of this block share the fetching of the next one.
      const int64_t bytes = width_ * static_cast<int64_t>(ByteSize(kernel_[dot_].dtype));
      out_.Line("const char* ahead = (const char*)(columns + (to - from) * ", out_.Index(per_step),
                ");");
      out_.Line("const i64 pace = ", out_.Index(Min(CeilDiv(bytes * tile_.rows, block_rows_), 64)),
                ";");
    }
    printer_.Scope("for (i64 row = top, count; row < bottom; row += count)", [&] {
      out_.Line(kernel_[dot_].dtype, "* totals = ", totals_,
                in_blocks_ ? Text(" + (row - top) * ", width_) : "", ";");
      const std::vector<int> heights = Heights();
      for (const int height : heights) {
        const std::string test = Text("if (bottom - row >= ", height, ")");
        out_.Nested(
            Text(height == heights.front() ? "" : "else ", height == heights.back() ? "" : test),
            [&] { PrintTile(height); });
      }
      out_.Line("if (to < ", out_.Index(depth_axes_.front().extent), ") continue;");
      PrintEpilogue();
    });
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

  void PrintTile(int height) {
    const Instr& dot = kernel_[dot_];
    CDialect& dialect = printer_.dialect();
    const int lanes = printer_.lanes();
    const auto for_each_total = [&](const auto& body) {
      for (int r = 0; r < height; ++r) {
        for (int v = 0; v < tile_.vectors; ++v) body(Text("c", r, "_", v), r, v);
      }
    };
    out_.Line("count = ", height, ";");
    for (int r = 0; r < height; ++r) {
      out_.Line("const ", Element(), "* a", r, ";");
      out_.Nested("", [&] {
        printer_.Decode(row_axes_, Text("(row + ", r, ")"));
        out_.Line("a", r, " = b", a_.buffer, " + ", out_.Index(AtDepthZero(a_.offset)), ";");
        PrefetchForEpilogue();
      });
    }
    for_each_total([&](const std::string& total, int /*r*/, int /*v*/) {
      out_.Line(Vector(), " ", total, " = {0};");
    });
    out_.Line("const ", Element(), "* b = columns;");
    ForEachDepth(0, [&] {
      out_.Line("const i64 k = ", out_.Index(a_.offset - AtDepthZero(a_.offset)), ";");
      for (int v = 0; v < tile_.vectors; ++v) {
        out_.Line("const ", Vector(), " y", v, " = ",
                  dialect.At(dot.dtype, lanes, Text("b + ", v * lanes)), ";");
      }
      out_.Line("b += ", width_, ";");
      if (prefetch_) out_.Line("__builtin_prefetch(ahead += pace, 0, 2);");
      for_each_total([&](const std::string& total, int r, int v) {
        if (v == 0)
          out_.Line("const ", Vector(), " x", r, " = ",
                    dialect.Splat(dot.dtype, lanes, Text("a", r, "[k]")), ";");
        out_.Line(total, " = ", out_.Accumulate(dot, total, {Text("x", r), Text("y", v)}, lanes),
                  ";");
      });
    });
    const auto slot = [&](int r, int v) {
      return Text("((", Vector(), "*)totals)[", r * tile_.vectors + v, "]");
    };
    if (in_blocks_) {
      out_.Nested("if (from > 0)", [&] {
        for_each_total([&](const std::string& total, int r, int v) {
          out_.Line(total, " = ", out_.Accumulate(dot, total, {slot(r, v)}, lanes), ";");
        });
      });
    }
    for_each_total(
        [&](const std::string& total, int r, int v) { out_.Line(slot(r, v), " = ", total, ";"); });
  }

  // A tile touches a short piece of each of several rows, which no hardware prefetcher foresees.
  void PrefetchForEpilogue() {
    for (const Instr& instr : kernel_.instrs) {
      const auto gathered = [&](InstrId id) {
        return kernel_[id].kind == Instr::Kind::kCheckedIndex;
      };
      const bool varies = std::ranges::any_of(
          row_axes_, [&](const Axis& axis) { return instr.offset.Uses(axis.index); });
      if (instr.buffer < 0 || &instr == &a_ || !varies ||
          std::ranges::any_of(instr.operands, gathered) ||
          (instr.axes & kernel_.reduced_axes()) != 0 ||
          StrideOf(instr.offset, column_.index) != 1) {
        continue;
      }
      printer_.Prefetch(instr, Replace(instr.offset, column_.index, first_column_), width_);
    }
  }

  void ForEachDepth(size_t level, const std::function<void()>& body) {
    if (level == depth_axes_.size()) return body();
    const auto inner = [&] { ForEachDepth(level + 1, body); };
    if (level > 0) return printer_.For(depth_axes_[level], inner);
    const std::string i = out_.Index(depth_axes_.front().index);
    out_.Nested(Text("for (i64 ", i, " = from; ", i, " < to; ++", i, ")"), inner);
  }

  void PrintEpilogue() {
    const SymInt r = printer_.Variable("r", tile_.rows);
    printer_.KeepAt(dot_, {"totals", r * width_ + column_.index - first_column_});
    printer_.MarkComputed(dot_);

    VectorPrinter::Range range{first_column_, Min(first_column_ + width_, column_.extent),
                               GranuleOf(column_.extent)};
    if (Mod(column_.extent, width_) == 0)
      range = {first_column_, first_column_ + width_, width_,
               kernel_.size() < 96 ? tile_.vectors : 1};
    range.granule = std::gcd(range.granule, width_);
    printer_.Scope("for (i64 r = 0; r < count; ++r)", [&] {
      printer_.Decode(row_axes_, "(row + r)");
      printer_.Sweep(kernel_.Stores(), range);
    });
  }

  const Kernel& kernel_;
  VectorPrinter printer_;
  Printer& out_;
  const InstrId dot_;
  const Instr& a_;
  const Instr& b_;
  const Axis column_;
  const TileShape tile_;
  const int64_t width_;
  const bool prefetch_;
  std::vector<Axis> items_;
  // The parallel axes along which the second operand stays the same. They count as one.
  std::vector<Axis> row_axes_;
  std::vector<Axis> depth_axes_;
  SymInt rows_;
  SymInt block_rows_;
  SymInt block_;
  SymInt first_column_;
  // Of the outermost depth axis.
  SymInt depth_step_;
  bool in_blocks_ = false;
  std::string totals_;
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

Launch PrintTiles(const Kernel& kernel, size_t column_axis, bool prefetch, int threads,
                  const InstructionSet& isa) {
  return Tiles(kernel, column_axis, prefetch, threads, isa).Print();
}

}  // namespace expander
