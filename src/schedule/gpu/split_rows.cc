// Workgroups cannot wait for each other, so a row that several share takes two kernels for each
// phase: one for the totals of its parts, and one to combine those.
#include <algorithm>
#include <map>
#include <utility>

#include "kernel/staging.h"
#include "schedule/gpu/nests.h"

namespace expander {
namespace {

// Elements that a workgroup should read at least, and threads that an interleaved row gets.
constexpr int64_t kLeastWorkgroupShare = 16384;
constexpr int64_t kInterleavedTeam = 8;
constexpr int64_t kInterleavedRowsPerWorkgroup = 128;
// Fewer parts do not repay the further launches.
constexpr int64_t kLeastParts = 4;
// No part is longer, however many rows there are.
constexpr int64_t kLongestPart = int64_t{1} << 20;

SymInt PartsFor(const Kernel& kernel) {
  const SymInt rows = Max(kernel.CountOf(kernel.parallel_axes()), 1);
  const SymInt length = kernel.CountOf(kernel.reduced_axes());
  const bool interleaved = RowsInterleave(kernel);
  const SymInt side_by_side = interleaved ? Min(rows, kInterleavedRowsPerWorkgroup) : 1;
  const SymInt threads =
      Max(rows * (interleaved ? kInterleavedTeam : kUsualThreads), kUsualThreads);
  const SymInt wanted =
      Min(FloorDiv(length * side_by_side, kLeastWorkgroupShare), FloorDiv(kBusyThreads, threads));
  return Max(Max(wanted, CeilDiv(length, kLongestPart)), 1);
}

class Splitter {
 public:
  Splitter(Kernel kernel, Buffers& buffers, const SymInt& parts)
      : rest_(std::move(kernel)),
        buffers_(buffers),
        part_{NewIndex(parts), parts},
        rows_(rest_.CountOf(rest_.parallel_axes())) {
    for (const Axis& axis : rest_.AxesOf(rest_.parallel_axes()))
      row_ = row_ * axis.extent + axis.index;
  }

  std::vector<SplitKernel> Split() && {
    const std::vector<Phase> phases = PhasesOf(rest_);
    for (size_t phase = 0; phase + 1 < phases.size(); ++phase) {
      std::map<InstrId, KernelBuffer> partials;
      for (const InstrId id : phases[phase].sinks) {
        if (rest_[id].combines())
          partials[id] = AddTemporary(buffers_, rest_[id].dtype, part_.extent * rows_);
      }
      ReduceParts(partials);
      std::vector<InstrId> ready = phases[phase + 1].before;
      if (phase == 0) ready.insert(ready.end(), phases[0].before.begin(), phases[0].before.end());
      CombineParts(partials, ready);
    }
    for (Axis& axis : rest_.axes) axis.reduced = false;
    if (!rest_.Stores().empty()) Add(std::move(rest_));
    return std::move(kernels_);
  }

 private:
  void Add(Kernel kernel, const SymInt& part = 0) {
    Tidy(kernel);
    kernels_.push_back({std::move(kernel), part});
  }

  void ReduceParts(const std::map<InstrId, KernelBuffer>& partials) {
    Kernel kernel = rest_;
    DropStores(kernel);
    kernel.axes.insert(kernel.axes.begin(), part_);
    // The guard always holds. It keeps the axis from being merged into another.
    for (const auto& [id, buffer] : partials)
      AddStore(kernel, id, buffer, part_.index * rows_ + row_, {part_.index});
    Add(std::move(kernel), part_.index);
  }

  // Also does the stores among `ready`, which need only whole rows' results.
  void CombineParts(const std::map<InstrId, KernelBuffer>& partials,
                    const std::vector<InstrId>& ready) {
    const auto is_ready = [&](InstrId id) { return std::ranges::count(ready, id) > 0; };
    Kernel kernel = rest_;
    DropStores(kernel, [&](InstrId id) { return !is_ready(id); });
    DropStores(rest_, is_ready);
    std::erase_if(kernel.axes, [](const Axis& axis) { return axis.reduced; });
    kernel.axes.push_back({part_.index, part_.extent, true});

    // The loads of the parts go first, since operands precede their users.
    const auto shift = static_cast<InstrId>(partials.size());
    for (Instr& instr : kernel.instrs) {
      for (InstrId& operand : instr.operands) operand += shift;
    }
    kernel.instrs.insert(kernel.instrs.begin(), shift, {});
    InstrId load = 0;
    for (const auto& [id, buffer] : partials) {
      kernel.instrs[load] = LoadFrom(kernel, buffer, part_.index * rows_ + row_);
      kernel.instrs[id + shift].kind = Instr::Kind::kReduce;
      kernel.instrs[id + shift].operands = {load++};
      if (rest_.Stores().empty()) continue;
      const KernelBuffer totals = AddTemporary(buffers_, buffer.dtype, rows_);
      AddStore(kernel, id + shift, totals, row_);
      rest_.instrs[id] = LoadFrom(rest_, totals, row_);
    }
    Add(std::move(kernel));
  }

  // What is still to do. Finished reductions have become loads.
  Kernel rest_;
  Buffers& buffers_;
  Axis part_;
  SymInt rows_;
  SymInt row_;
  std::vector<SplitKernel> kernels_;
};

bool RepaysSplitting(const Kernel& kernel, const SymInt& parts) {
  if (Typical(parts) >= kLeastParts) return true;
  // Sizes that are not known may be large, and a plain reduction costs only one launch more.
  const std::vector<Phase> phases = PhasesOf(kernel);
  return phases.size() == 2 && phases.back().sinks.empty() && parts.max() >= kLeastParts &&
         kernel.CountOf(kernel.parallel_axes()).is_constant();
}

}  // namespace

std::vector<SplitKernel> SplitLongRows(Kernel kernel, Buffers& buffers,
                                       const GpuFeatures& features) {
  const auto reductions = std::ranges::count_if(kernel.instrs, &Instr::combines);
  // Beside its temporaries, a kernel may need slots for faults and sizes.
  if (reductions > 0 && std::ssize(kernel.buffers) + 2 * reductions + 2 <= features.max_buffers) {
    const SymInt parts = PartsFor(kernel);
    if (RepaysSplitting(kernel, parts)) return Splitter(std::move(kernel), buffers, parts).Split();
  }
  return {{std::move(kernel)}};
}

}  // namespace expander
