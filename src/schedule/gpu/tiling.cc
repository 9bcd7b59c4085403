#include "schedule/gpu/tiling.h"

#include <algorithm>
#include <span>
#include <vector>

#include "schedule/gpu/nests.h"

namespace expander {
namespace {

using Kind = Instr::Kind;
using Side = Tiling::Side;
using Shape = Tiling::Shape;

// Fewer workgroups leave the largest GPUs partly idle.
constexpr int64_t kEnoughTiles = 128;
// The largest first.
constexpr std::array kMatrixShapes = {Shape{{1, 4}, {8, 2}, 32}, Shape{{2, 2}, {2, 2}, 32}};
constexpr std::array kThreadShapes = {Shape{{16, 16}, {2, 2}, 16}, Shape{{16, 16}, {1, 1}, 16},
                                      Shape{{8, 8}, {1, 1}, 16}};

// The second side has the axis along which results are neighbours.
std::array<Side, 2> SidesOf(const Kernel& kernel) {
  const std::vector<InstrId>& factors = kernel[kernel.FindDot()].operands;
  const AxisSet parallel = kernel.parallel_axes();
  const auto own = [&](int side) {
    return parallel & kernel[factors[side]].axes & ~kernel[factors[1 - side]].axes;
  };
  const int second = own(0) > own(1) ? 0 : 1;
  return {Side{factors[1 - second], own(1 - second)}, Side{factors[second], own(second)}};
}

bool HoldsHalves(const Kernel& kernel, InstrId id) {
  const Instr& instr = kernel[id];
  if (instr.kind == Kind::kLoad) return kernel.buffers[instr.buffer].dtype == DType::kF16;
  if (instr.kind == Kind::kConstant) return instr.bits == 0;
  if (instr.kind == Kind::kApply && instr.op == MetaOp::Select)
    return HoldsHalves(kernel, instr.operands[1]) && HoldsHalves(kernel, instr.operands[2]);
  return instr.to_half;
}

}  // namespace

Tiling::Tiling(const Kernel& kernel, const GpuFeatures& features) : sides(SidesOf(kernel)) {
  const AxisSet reduced = kernel.reduced_axes();
  const DType dtype = kernel[kernel.FindDot()].dtype;
  batch = kernel.parallel_axes() & ~sides[0].axes & ~sides[1].axes;
  matrices = features.cooperative_matrices && dtype == DType::kF32 &&
             HoldsHalves(kernel, sides[0].value) && HoldsHalves(kernel, sides[1].value);
  worker_threads = matrices ? features.subgroup_size : 1;
  staged = matrices ? DType::kF16 : dtype;
  run = kVectorBytes / ExprType(staged).bytes();
  for (Side& side : sides) {
    const Instr* load = WidestLoad(kernel, Needed(kernel, {side.value}));
    side.extent = kernel.CountOf(side.axes);
    side.along_depth =
        load == nullptr || TypicalStride(kernel, *load, kernel.AxesIn(reduced).back()) <
                               TypicalStride(kernel, *load, kernel.AxesIn(side.axes).back());
  }
  const auto whole_runs = [&](const SymInt& extent) {
    return extent.is_constant() && Mod(extent, run) == 0;
  };
  const auto fills = [&](int side) { return Typical(sides[side].extent) * 2 > Tile(side); };
  for (const Shape& candidate : matrices ? std::span<const Shape>(kMatrixShapes) : kThreadShapes) {
    shape = candidate;
    workgroups = kernel.CountOf(batch) * Tiles(0) * Tiles(1);
    const bool fits = Threads() <= features.max_threads &&
                      (SlabWords(0) + SlabWords(1)) * kVectorBytes <= features.shared_memory_bytes;
    // Many sums in a thread, with a test around each load and store, take drivers long to build.
    const bool plain = matrices || shape.blocks[0] == 1 ||
                       (whole_runs(sides[0].extent) && whole_runs(sides[1].extent) &&
                        whole_runs(kernel.CountOf(reduced)));
    if (fits && fills(0) && fills(1) && plain && Typical(workgroups) >= kEnoughTiles) break;
  }
}

bool RepaysTiles(const Kernel& kernel) {
  constexpr int64_t kLeastSide = 8;
  constexpr int64_t kLeastProducts = 1 << 15;
  const InstrId dot = kernel.FindDot();
  if (dot < 0 || BitWidth(kernel[dot].dtype) != 32) return false;
  const AxisSet reduced = kernel.reduced_axes();
  const auto typical = [&](AxisSet axes) { return Typical(kernel.CountOf(axes)); };
  const auto too_thin = [&](const Side& side) { return typical(side.axes) < kLeastSide; };
  const auto stores_terms = [&](const Instr& instr) {
    return instr.kind == Kind::kStore && (instr.axes & reduced) != 0;
  };
  // A few very long sums are better split than tiled.
  const bool few_and_long =
      typical(reduced) > std::max<int64_t>(typical(kernel.parallel_axes()), 4096);
  return typical(kernel.all_axes()) >= kLeastProducts && !few_and_long &&
         std::ranges::none_of(SidesOf(kernel), too_thin) &&
         std::ranges::none_of(kernel.instrs, stores_terms);
}

}  // namespace expander
