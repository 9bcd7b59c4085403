// Workgroups cannot wait for each other, so a row that several share takes two kernels for each
// pass: one for the totals of its parts, and one to combine those.
#include <algorithm>
#include <map>
#include <utility>

#include "codegen/gpu/schedules.h"

namespace expander {
namespace {

using Kind = Instr::Kind;

// Elements that a workgroup should read at least, and threads that an interleaved row gets.
constexpr int64_t kLeastWorkgroupShare = 16384;
constexpr int64_t kInterleavedTeam = 8;
constexpr int64_t kInterleavedRowsPerWorkgroup = 128;
// Fewer parts do not repay the further launches.
constexpr int64_t kLeastParts = 4;
// No part is longer, however many rows there are.
constexpr int64_t kLongestPart = int64_t{1} << 20;

AxisSet ParallelAxes(const Kernel& kernel) { return kernel.all_axes() & ~kernel.reduced_axes(); }

SymInt PartsFor(const Kernel& kernel) {
  const SymInt rows = Max(kernel.CountOf(ParallelAxes(kernel)), 1);
  const SymInt length = kernel.CountOf(kernel.reduced_axes());
  const bool interleaved = RowsInterleave(kernel);
  const SymInt side_by_side = interleaved ? Min(rows, kInterleavedRowsPerWorkgroup) : 1;
  const SymInt threads =
      Max(rows * (interleaved ? kInterleavedTeam : kUsualThreads), kUsualThreads);
  const SymInt wanted =
      Min(FloorDiv(length * side_by_side, kLeastWorkgroupShare), FloorDiv(kBusyThreads, threads));
  return Max(Max(wanted, CeilDiv(length, kLongestPart)), 1);
}

// `Tidy` removes what is left.
template <typename Predicate>
void DropStores(Kernel& kernel, const Predicate& drop) {
  for (InstrId id = 0; id < kernel.size(); ++id) {
    if (kernel[id].kind == Kind::kStore && drop(id)) kernel.instrs[id] = {};
  }
}

bool HasStores(const Kernel& kernel) {
  return std::ranges::count(kernel.instrs, Kind::kStore, &Instr::kind) > 0;
}

Instr Access(Kernel& kernel, Kind kind, KernelBuffer buffer, const SymInt& offset) {
  buffer.written = kind == Kind::kStore;
  kernel.buffers.push_back(buffer);
  return {.kind = kind,
          .dtype = buffer.dtype,
          .buffer = static_cast<int>(kernel.buffers.size() - 1),
          .offset = offset};
}

void AddStore(Kernel& kernel, InstrId value, const KernelBuffer& buffer, const SymInt& offset,
              const Dims& guards = {}) {
  Instr store = Access(kernel, Kind::kStore, buffer, offset);
  store.operands = {value};
  store.guards = guards;
  kernel.instrs.push_back(std::move(store));
}

class Splitter {
 public:
  Splitter(Kernel kernel, Buffers& buffers, const SymInt& parts)
      : rest_(std::move(kernel)),
        buffers_(buffers),
        part_{NewIndex(parts), parts},
        rows_(rest_.CountOf(ParallelAxes(rest_))) {
    for (const size_t axis : rest_.AxesIn(ParallelAxes(rest_)))
      row_ = row_ * rest_.axes[axis].extent + rest_.axes[axis].index;
  }

  std::vector<Stage> Split() && {
    const std::vector<Pass> passes = PassesOf(rest_);
    for (size_t pass = 0; pass + 1 < passes.size(); ++pass) {
      std::map<InstrId, KernelBuffer> partials;
      for (const InstrId id : passes[pass].sinks) {
        if (rest_[id].combines())
          partials[id] = AddTemporary(buffers_, rest_[id].dtype, part_.extent * rows_);
      }
      ReduceParts(partials);
      std::vector<InstrId> ready = passes[pass + 1].before;
      if (pass == 0) ready.insert(ready.end(), passes[0].before.begin(), passes[0].before.end());
      CombineParts(partials, ready);
    }
    for (Axis& axis : rest_.axes) axis.reduced = false;
    if (HasStores(rest_)) Add(std::move(rest_));
    return std::move(stages_);
  }

 private:
  void Add(Kernel kernel, const std::optional<SymInt>& part = {}) {
    Tidy(kernel);
    stages_.push_back({std::move(kernel), part});
  }

  void ReduceParts(const std::map<InstrId, KernelBuffer>& partials) {
    Kernel kernel = rest_;
    DropStores(kernel, [](InstrId /*id*/) { return true; });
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
      kernel.instrs[load] = Access(kernel, Kind::kLoad, buffer, part_.index * rows_ + row_);
      kernel.instrs[id + shift].kind = Kind::kReduce;
      kernel.instrs[id + shift].operands = {load++};
      if (!HasStores(rest_)) continue;
      const KernelBuffer totals = AddTemporary(buffers_, buffer.dtype, rows_);
      AddStore(kernel, id + shift, totals, row_);
      rest_.instrs[id] = Access(rest_, Kind::kLoad, totals, row_);
    }
    Add(std::move(kernel));
  }

  // What is still to do. Finished reductions have become loads.
  Kernel rest_;
  Buffers& buffers_;
  Axis part_;
  SymInt rows_;
  SymInt row_;
  std::vector<Stage> stages_;
};

bool RepaysSplitting(const Kernel& kernel, const SymInt& parts) {
  if (Typical(parts) >= kLeastParts) return true;
  // Sizes that are not known may be large, and a plain reduction costs only one launch more.
  const std::vector<Pass> passes = PassesOf(kernel);
  return passes.size() == 2 && passes.back().sinks.empty() && parts.max() >= kLeastParts &&
         kernel.CountOf(ParallelAxes(kernel)).is_constant();
}

}  // namespace

std::vector<Stage> SplitLongRows(Kernel kernel, Buffers& buffers, const GpuFeatures& features) {
  const auto reductions = std::ranges::count_if(kernel.instrs, &Instr::combines);
  // Beside its temporaries, a kernel may need slots for faults and sizes.
  if (reductions > 0 && std::ssize(kernel.buffers) + 2 * reductions + 2 <= features.max_buffers) {
    const SymInt parts = PartsFor(kernel);
    if (RepaysSplitting(kernel, parts)) return Splitter(std::move(kernel), buffers, parts).Split();
  }
  return {{std::move(kernel)}};
}

}  // namespace expander
