#include "schedule/gpu/row_plan.h"

#include <algorithm>
#include <bit>
#include <set>

#include "schedule/gpu/nests.h"

namespace expander {
namespace {

// Elements of a row that a thread takes by choice, and the most that it holds in registers.
constexpr int kUsualShare = 16;
constexpr int kLargestHeldShare = 32;
constexpr int kLargestTeam = 1024;
// So many neighbouring threads should read neighbouring memory.
constexpr int kCoalescedThreads = 8;
// Smaller kernels gain more from threads than from vectors.
constexpr int64_t kLeastVectorisedPoints = 2048;

// Narrow elements leave less time for each, so the cost of merging many totals is spread over more.
int ShareOf(const Kernel& kernel, const Lanes& lanes) {
  if (std::ranges::count_if(kernel.instrs, &Instr::combines) <= 2) return kUsualShare;
  return std::clamp(4 * lanes.count, kUsualShare, kLargestHeldShare);
}

std::optional<size_t> CrossingAxis(const Kernel& kernel) {
  const Instr* load = WidestLoad(kernel, AllInstrs(kernel));
  const auto is_long = [&](size_t axis) {
    return Typical(kernel.axes[axis].extent) >= kTransposeTile;
  };
  if (kernel.reduced_axes() != 0 || load == nullptr) return {};
  for (size_t axis = 0, last = kernel.axes.size() - 1; axis + 1 < kernel.axes.size(); ++axis) {
    const int64_t stride = TypicalStride(kernel, *load, last);
    if (TypicalStride(kernel, *load, axis) == 1 && stride >= kTransposeTile && stride < INT64_MAX &&
        is_long(axis) && is_long(last))
      return axis;
  }
  return {};
}

// Teams merge their totals through two shared arrays of each dtype, with an element for each
// thread.
int64_t MostThreadsThatMerge(const Kernel& kernel, const GpuFeatures& features) {
  std::set<DType> dtypes;
  int bytes = 0;
  for (const Instr& instr : kernel.instrs) {
    if (instr.combines() && dtypes.insert(instr.dtype).second)
      bytes += 2 * std::max(ExprType(instr.dtype).bytes(), kWordBytes);
  }
  return features.shared_memory_bytes / std::max(bytes, 1);
}

}  // namespace

RowPlan::RowPlan(const Kernel& kernel, const SymInt& part, const GpuFeatures& features)
    : phases(PhasesOf(kernel)),
      interleaved(RowsInterleave(kernel)),
      crossing(CrossingAxis(kernel)),
      kernel_(kernel),
      reduced_(kernel.reduced_axes()) {
  for (const Axis& axis : kernel.axes) {
    if (axis.index == part) parts = axis.extent;
  }
  const Lanes lanes = BestLanes();
  const SymInt length = kernel.CountOf(reduced_);
  const bool may_grow = Walks() > 1 && !interleaved && length.is_constant();
  const SymInt team =
      PowerOfTwoFor(may_grow ? CeilDiv(length, ShareOf(kernel, lanes)) : 0, kLargestTeam);
  threads = ThreadsUpTo(
      Min(Max(team, kUsualThreads), MostThreadsThatMerge(kernel, features)).constant(), features);

  if (const std::optional<RowMapping> held = Holding(Streaming(lanes))) mappings.push_back(*held);
  if (mappings.empty() || mappings.back().obstacle != 0) mappings.push_back(Streaming(lanes));
  if (mappings.back().obstacle != 0) mappings.push_back(Streaming({}));
  if (const RowMapping& only = mappings.front(); mappings.size() == 1 && only.rows.is_constant())
    threads = static_cast<int>(PowerOfTwoFor(only.rows * only.team.max(), threads).constant());
}

int64_t RowPlan::Walks() const {
  return std::ranges::count_if(phases, [](const Phase& phase) { return !phase.sinks.empty(); });
}

std::pair<SymInt, SymInt> RowPlan::Tiles(const Lanes& lanes) const {
  return {CeilDiv(kernel_.axes[*crossing].extent, kTransposeTile),
          CeilDiv(RunsIn(kernel_, InnermostAxis(), lanes), threads / kTransposeTile)};
}

Lanes RowPlan::BestLanes() const {
  if (kernel_.CountOf(kernel_.all_axes()).max() < kLeastVectorisedPoints) return {};
  const bool across_rows = reduced_ == 0 || interleaved;
  return WidestLanes(kernel_,
                     kernel_.AxesIn(across_rows ? kernel_.parallel_axes() : reduced_).back());
}

RowMapping RowPlan::Streaming(const Lanes& lanes) const {
  RowMapping mapping{.lanes = lanes,
                     .rows = RunsIn(kernel_, kernel_.parallel_axes(), lanes),
                     .runs = RunsIn(kernel_, reduced_, lanes),
                     .obstacle = lanes.obstacle};
  if (crossing) {
    const auto [down, across] = Tiles(lanes);
    mapping.rows = kernel_.CountOf(OutsideTile()) * down * across * threads;
  }
  const SymInt length = CeilDiv(kernel_.CountOf(reduced_), parts);
  SymInt wanted = CeilDiv(length, ShareOf(kernel_, lanes));
  if (interleaved) {
    const SymInt rows = Max(mapping.rows, 1);
    const SymInt side_by_side = PowerOfTwoFor(FloorDiv(rows, parts), kCoalescedThreads);
    wanted = Min(Min(wanted, CeilDiv(kBusyThreads, rows)), FloorDiv(threads, side_by_side));
  } else if (std::has_single_bit(reduced_)) {
    wanted = Max(wanted, Min(FloorDiv(length, 4), kCoalescedThreads));
  }
  mapping.team = PowerOfTwoFor(wanted, threads);
  return mapping;
}

std::optional<RowMapping> RowPlan::Holding(RowMapping mapping) const {
  if (Walks() < 2) return {};
  const SymInt steps = StepsOf(mapping);
  if (steps.is_constant()) {
    if (steps == 0 || steps.constant() * mapping.lanes.count > kLargestHeldShare) return {};
    mapping.held_steps = static_cast<int>(steps.constant());
    return mapping;
  }
  if (interleaved) return {};
  mapping.held_steps = ShareOf(kernel_, mapping.lanes) / mapping.lanes.count;
  // The team grows with the row until it can grow no more.
  const SymInt length = kernel_.CountOf(reduced_);
  mapping.obstacle = mapping.obstacle +
                     IsLess(mapping.team.max() * ShareOf(kernel_, mapping.lanes), length) +
                     IsLess(length, 1);
  return mapping;
}

bool RowsInterleave(const Kernel& kernel) {
  const AxisSet reduced = kernel.reduced_axes();
  const AxisSet parallel = kernel.parallel_axes();
  std::vector<InstrId> in_rows = AllInstrs(kernel);
  std::erase_if(in_rows, [&](InstrId id) { return (kernel[id].axes & reduced) == 0; });
  const Instr* load = WidestLoad(kernel, in_rows);
  if (parallel == 0 || load == nullptr) return false;
  return TypicalStride(kernel, *load, kernel.AxesIn(parallel).back()) <
         TypicalStride(kernel, *load, kernel.AxesIn(reduced).back());
}

}  // namespace expander
