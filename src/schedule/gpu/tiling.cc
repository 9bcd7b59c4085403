#include "schedule/gpu/tiling.h"

#include <algorithm>
#include <vector>

#include "schedule/gpu/nests.h"

namespace expander {
namespace {

using Side = Tiling::Side;

struct Shape {
  std::array<int, 2> workers;
  std::array<int, 2> blocks;
  int depth;
};

// Fewer leave the largest GPUs partly idle.
constexpr int64_t kEnoughTiles = 128;
constexpr int64_t kEnoughMatrixTiles = 256;
// The largest first. Where both factors lie along the sum, a slab takes whole lines of the cache.
constexpr std::array kMatrixShapes = {Shape{{1, 4}, {8, 2}, 32}, Shape{{2, 2}, {3, 3}, 32},
                                      Shape{{2, 2}, {2, 2}, 32}};
constexpr std::array kDeepMatrixShapes = {Shape{{2, 4}, {4, 2}, 64}, kMatrixShapes[1],
                                          kMatrixShapes[2]};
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

}  // namespace

Tiling::Tiling(const Kernel& kernel, const GpuFeatures& features) : sides(SidesOf(kernel)) {
  const AxisSet reduced = kernel.reduced_axes();
  batch = kernel.parallel_axes() & ~sides[0].axes & ~sides[1].axes;
  const bool matrices = features.cooperative_matrices &&
                        kernel[kernel.FindDot()].dtype == DType::kF32 &&
                        HoldsHalves(kernel, sides[0].value) && HoldsHalves(kernel, sides[1].value);
  for (Side& side : sides) {
    side.unsigned_bytes = kernel[kernel.FindDot()].of_words && IsUnsigned(kernel[side.value].dtype);
    side.extent = kernel.CountOf(side.axes);
    side.along_depth = LiesAlongDepth(kernel, side.value, kernel.AxesIn(reduced).back(),
                                      kernel.AxesIn(side.axes).back());
  }
  const auto whole_runs = [&](const SymInt& extent) {
    return extent.is_constant() && Mod(extent, kQuad) == 0;
  };
  const auto fills = [&](int side) { return Typical(sides[side].extent) * 2 > grid.Side(side); };
  const bool deep = sides[0].along_depth && sides[1].along_depth;
  const int64_t enough = matrices ? kEnoughMatrixTiles : kEnoughTiles;
  for (const Shape& shape :
       !matrices ? kThreadShapes : (deep ? kDeepMatrixShapes : kMatrixShapes)) {
    grid = {matrices, matrices ? features.subgroup_size : 1, shape.workers, shape.blocks};
    depth = shape.depth;
    workgroups = kernel.CountOf(batch) * Tiles(0) * Tiles(1);
    const bool fits = grid.Threads() <= features.max_threads &&
                      SharedVectors() * kVectorBytes <= features.shared_memory_bytes;
    // Many sums in a thread, with a test around each load and store, take drivers long to build.
    const bool plain = matrices || shape.blocks[0] == 1 ||
                       (whole_runs(sides[0].extent) && whole_runs(sides[1].extent) &&
                        whole_runs(kernel.CountOf(reduced)));
    if (fits && fills(0) && fills(1) && plain && Typical(workgroups) >= enough) break;
  }
}

std::array<Slab, 2> Tiling::Slabs() const {
  const auto slab = [&](int side, int first) {
    return Slab{.matrices = grid.matrices,
                .across = grid.Side(side),
                .depth = depth,
                .along_depth = sides[side].along_depth,
                .first = first,
                .unsigned_bytes = sides[side].unsigned_bytes};
  };
  return {slab(0, 0), slab(1, slab(0, 0).Vectors())};
}

bool RepaysTiles(const Kernel& kernel) {
  constexpr int64_t kLeastSide = 8;
  constexpr int64_t kLeastProducts = 1 << 15;
  const InstrId dot = kernel.FindDot();
  if (dot < 0 || BitWidth(kernel[dot].dtype) != 32) return false;
  const AxisSet reduced = kernel.reduced_axes();
  const auto typical = [&](AxisSet axes) { return Typical(kernel.CountOf(axes)); };
  const auto too_thin = [&](const Side& side) { return typical(side.axes) < kLeastSide; };
  // A few very long sums are better split than tiled.
  const bool few_and_long =
      typical(reduced) > std::max<int64_t>(typical(kernel.parallel_axes()), 4096);
  return typical(kernel.all_axes()) >= kLeastProducts && !few_and_long &&
         std::ranges::none_of(SidesOf(kernel), too_thin) && !kernel.StoresTerms();
}

}  // namespace expander
