// The loop nest of a product whose lanes share nothing, such as a depthwise convolution. There is
// no panel to reuse, but neighbouring windows overlap: a tile of them loads each input once.
#include <algorithm>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "kernel/accumulator.h"
#include "llvm/ADT/STLExtras.h"
#include "schedule/cpu/nests.h"

namespace expander {
namespace {

// The taps along one axis are unrolled, and all of a window's are summed in f32.
constexpr int64_t kMostUnrolledTaps = 15;
constexpr int64_t kMostTaps = 256;
// A tile's sums for this much of the lane axis stay in the first-level cache until the epilogue.
constexpr int64_t kWindowStrip = 256;

class WindowTiles {
 public:
  WindowTiles(const Kernel& kernel, const Windows& windows, const InstructionSet& isa)
      : kernel_(kernel),
        builder_(kernel, windows.lane_axis, isa),
        dot_(kernel.FindDot()),
        lane_(kernel.axes[windows.lane_axis]),
        row_(kernel.axes[windows.row_axis]),
        tap_(kernel.axes[windows.tap_axis]),
        items_(kernel.AxesOf(kernel.parallel_axes() &
                             ~(AxisBit(windows.lane_axis) | AxisBit(windows.row_axis)))),
        steps_(kernel.AxesOf(kernel.reduced_axes() & ~AxisBit(windows.tap_axis))),
        height_(TileHeight(isa.registers < 32 ? 6 : 8)) {
    const SymInt strips = CeilDiv(lane_.extent, kWindowStrip);
    const SymInt first =
        items_.emplace_back(builder_.Counter("strip", strips), strips).index * kWindowStrip;
    strip_ = {first, Min(first + kWindowStrip, lane_.extent),
              std::gcd(kWindowStrip, GranuleOf(lane_.extent))};
  }

  LoopKernel Build() && {
    const SymInt r = builder_.Counter("r", height_);
    const Expr totals = builder_.Scratch(DType::kF32, height_ * kWindowStrip);
    const auto total = [&](const SymInt& row) {
      return builder_.VectorAt(totals[row * kWindowStrip + lane_.index - strip_.begin]);
    };
    return builder_.Finish(items_, [&] {
      const Expr count = builder_.Let("count", 0);
      builder_.For(top_, {0, row_.extent, count}, [&] {
        ForFirstThatFits(builder_, TileHeights(row_.extent, height_, {1}), row_.extent - top_,
                         [&](int height) {
                           builder_.Assign(count, height);
                           builder_.ForEachVector(strip_, [&] {
                             const std::vector<Expr> sums = SumTile(height);
                             for (int i = 0; i < height; ++i) builder_.Assign(total(i), sums[i]);
                           });
                         });
        builder_.StageAt(dot_, total(r));
        builder_.MarkStaged(dot_);
        builder_.For(r, {0, count}, [&] {
          builder_.Let(row_.index, top_ + r);
          builder_.VectorLoop(kernel_.Stores(), strip_);
        });
      });
    });
  }

 private:
  // One that leaves no rows over, if there is such a height.
  int TileHeight(int most) const {
    for (int height = most; height > most / 2; --height) {
      if (Mod(row_.extent, height) == 0) return height;
    }
    return most;
  }

  std::vector<Expr> SumTile(int height) {
    std::vector<Expr> sums(height);
    for (Expr& sum : sums) sum = builder_.Let("c", Literal({DType::kF32, builder_.lanes()}));
    builder_.ForEachPoint(steps_, [&] {
      factors_.clear();
      for (int64_t tap = 0; tap < tap_.extent.constant(); ++tap) {
        for (int row = 0; row < height; ++row) {
          const std::vector<InstrId>& ids = kernel_[dot_].operands;
          const std::vector<Expr> term = {Factor(ids[0], row, tap), Factor(ids[1], row, tap)};
          builder_.Assign(sums[row], Combined(MetaOp::Add, sums[row], term));
        }
      }
    });
    return sums;
  }

  // A value depends on the row and the tap only through its offsets and guards.
  Expr Factor(InstrId id, int row, int64_t tap) {
    Dims place = {id};
    for (const InstrId part : Needed(kernel_, {id})) {
      if (kernel_[part].axes == 0 || kernel_[part].kind == Instr::Kind::kApply) continue;
      place.push_back(kernel_[part].offset);
      llvm::append_range(place, kernel_[part].guards);
    }
    for (SymInt& index : place)
      index = Replace(Replace(index, row_.index, top_ + row), tap_.index, tap);
    const auto known = std::ranges::find(factors_, place, &std::pair<Dims, Expr>::first);
    if (known != factors_.end()) return known->second;
    const Expr factor = builder_.Registers("x", {DType::kF32, builder_.lanes()});
    builder_.Scope([&] {
      builder_.Let(row_.index, top_ + row);
      builder_.Let(tap_.index, tap);
      std::map<InstrId, Expr> vectors;
      builder_.Assign(factor, builder_.VectorOf(id, vectors));
    });
    return factors_.emplace_back(std::move(place), factor).second;
  }

  const Kernel& kernel_;
  VectorBuilder builder_;
  const InstrId dot_;
  const Axis lane_;
  const Axis row_;
  const Axis tap_;
  std::vector<Axis> items_;
  // The reduced axes that are not unrolled.
  const std::vector<Axis> steps_;
  const int height_;
  VectorRange strip_;
  const SymInt top_ = builder_.Counter("top", row_.extent);
  // Those of the step at hand.
  std::vector<std::pair<Dims, Expr>> factors_;
};

}  // namespace

std::optional<Windows> WindowsOf(const Kernel& kernel, size_t lane_axis) {
  const Instr& dot = kernel[kernel.FindDot()];
  const std::vector<InstrId> parts = Needed(kernel, {dot.operands[0]});
  const auto load = std::ranges::find_if(parts, [&](InstrId id) {
    return kernel[id].kind == Instr::Kind::kLoad && (kernel[id].axes & kernel.reduced_axes()) != 0;
  });
  if (dot.dtype != DType::kF32 || load == parts.end() || kernel.axes[lane_axis].reduced ||
      !kernel.checks.empty() || kernel.CountOf(kernel.reduced_axes()).max() > kMostTaps ||
      kernel.StoresTerms()) {
    return {};
  }
  const auto stride = [&](size_t axis) {
    return StrideOf(kernel[*load].offset, kernel.axes[axis].index).value_or(0);
  };
  const AxisSet rows = kernel.parallel_axes() & ~kernel[dot.operands[1]].axes & ~AxisBit(lane_axis);
  std::optional<Windows> innermost;
  for (const size_t row : kernel.AxesIn(rows)) {
    for (const size_t tap : kernel.AxesIn(kernel.reduced_axes())) {
      const SymInt& taps = kernel.axes[tap].extent;
      if (!taps.is_constant() || taps.constant() > kMostUnrolledTaps || stride(tap) == 0) continue;
      for (int64_t n = 1; n < taps.constant(); ++n) {
        if (stride(row) == n * stride(tap) || stride(tap) == n * stride(row))
          innermost = {lane_axis, row, tap};
      }
    }
  }
  return innermost;
}

LoopKernel WindowNest(const Kernel& kernel, const Windows& windows, const InstructionSet& isa) {
  return WindowTiles(kernel, windows, isa).Build();
}

}  // namespace expander
