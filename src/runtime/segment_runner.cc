#include "runtime/segment_runner.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "ir/meta_op_table.h"
#include "llvm/ADT/STLExtras.h"
#include "support/files.h"
#include "support/limits.h"
#include "support/status.h"

namespace expander {
namespace {

constexpr size_t kMostSpareBytes = size_t{1} << 20;

// Lays the constants that a segment computes for its own runs end to end, in the order of their
// use. So they get huge pages, and a kernel that fetches past its weights fetches the next one's.
void PlacePackedWeights(const Segment& segment, Workspace& w) {
  std::set<BufferId> computed;
  std::vector<std::pair<BufferId, MemoryRange>> places;
  size_t total = 0;
  for (const Launch& launch : segment.launches) {
    for (const KernelBuffer& buffer : launch.buffers) {
      if (launch.constant && buffer.written) computed.insert(buffer.id);
      if (launch.constant || computed.erase(buffer.id) == 0) continue;
      const auto bytes = static_cast<size_t>(w.sizes.Evaluate(w.plan.buffers[buffer.id].bytes()));
      places.push_back({buffer.id, {nullptr, std::exchange(total, total + Aligned(bytes)), bytes}});
    }
  }
  if (places.empty()) return;
  const std::shared_ptr<Memory> memory = w.device.Allocate(total);
  for (const auto& [id, place] : places) w.values[id].range = {memory, place.offset, place.bytes};
}

}  // namespace

SegmentRunner::SegmentRunner(const Segment& segment, Workspace& workspace)
    : segment_(segment), workspace_(workspace) {
  std::unordered_set<SymInt, SizeHash> noted;
  const auto note = [&](const SymInt& size) {
    if (size.is_constant() || !noted.insert(size).second) return;
    for (const SymInt& symbol : size.symbols()) symbols_.emplace(symbol.name(), 0);
  };
  for (const ShapeCheck& check : segment.checks) {
    ForEachSymbolicSize(check.attrs, note);
    for (const TensorType& operand : check.operands) std::ranges::for_each(*operand.shape, note);
    std::ranges::for_each(check.result, note);
  }
  for (const BufferId id : segment.escaping) note(workspace.plan.buffers[id].elements);
  for (const Launch& launch : segment.launches) {
    for (const KernelBuffer& buffer : launch.buffers)
      note(workspace.plan.buffers[buffer.id].elements);
    std::ranges::for_each(launch.sizes, note);
    std::ranges::for_each(launch.grid, note);
    note(launch.scratch_bytes);
    for (const SizeLimit& limit : launch.limits) note(limit.size);
  }
}

void SegmentRunner::Run() {
  Workspace& w = workspace_;
  if (SizesChanged() || !bound_) {
    bound_ = false;
    evaluated_.clear();
    CheckShapes();
    ComputeConstants();
    Bind();
    bound_ = true;
  }
  for (const auto& [id, bytes] : escaping_bytes_) w.values[id] = {};
  for (const auto& [id, bytes] : escaping_bytes_) w.values[id] = w.pool.Acquire(bytes);
  if (w.arena_bytes < arena_bytes_) {
    // A decoder needs a little more at each step.
    const size_t spare = std::min(std::exchange(w.arena_bytes, 0) / 4, kMostSpareBytes);
    w.arena = nullptr;
    w.arena = w.device.Allocate(Aligned(arena_bytes_ + spare));
    w.arena_bytes = arena_bytes_ + spare;
  }
  for (Dispatch& dispatch : batch_.dispatches) {
    for (auto [range, buffer] : llvm::zip(dispatch.buffers, dispatch.launch->buffers)) {
      const auto local = in_arena_.find(buffer.id);
      MemoryRange actual = local == in_arena_.end()
                               ? w.Get(buffer.id).range
                               : MemoryRange{w.arena, local->second.offset, local->second.bytes};
      if (actual == range) continue;
      batch_.recording = nullptr;
      range = std::move(actual);
    }
  }
  Submit(batch_, w.profile != nullptr);
}

// One at a time, so that a weight and its packed form are not both held for long.
void SegmentRunner::ComputeConstants() {
  Workspace& w = workspace_;
  if (constants_done_ == 0 && w.plan.machine.language == Machine::Language::kC)
    PlacePackedWeights(segment_, w);
  for (const Launch& launch : llvm::drop_begin(segment_.launches, constants_done_)) {
    if (std::optional<Dispatch> dispatch = launch.constant ? DispatchOf(launch) : std::nullopt) {
      for (auto [range, buffer] : llvm::zip(dispatch->buffers, launch.buffers))
        range = w.Get(buffer.id).range;
      Batch batch{{*std::move(dispatch)}};
      Submit(batch, false);
    }
    ++constants_done_;
    for (const KernelBuffer& buffer : launch.buffers) {
      if (!launch.constant) continue;
      if (--w.uses[buffer.id] == 0) w.values[buffer.id] = {};
      // Another user, such as a look-up of embeddings, brings back only the pages that it needs.
      if (const Attr& weight = w.plan.buffers[buffer.id].tensor) {
        const auto tensor = weight.as<Tensor>();
        ReleaseMappedPages({reinterpret_cast<const char*>(tensor.data()), tensor.byte_size()});
      }
    }
  }
}

bool SegmentRunner::SizesChanged() {
  bool changed = false;
  for (auto& [name, value] : symbols_) {
    const auto found = workspace_.sizes.values().find(name);
    Require(found != workspace_.sizes.values().end(), "nothing defines the size ", name);
    changed |= std::exchange(value, found->second) != found->second;
  }
  return changed;
}

void SegmentRunner::CheckShapes() const {
  const SymbolLookup lookup = workspace_.sizes.lookup();
  for (const ShapeCheck& check : segment_.checks) {
    try {
      std::vector<TensorType> types;
      for (const TensorType& operand : check.operands) types.push_back(Substitute(operand, lookup));
      Attrs attrs = Substitute(check.attrs, lookup);
      Typing typing{.attrs = attrs};
      for (const TensorType& type : types) typing.operands.push_back(&type);
      const Dims actual = *InferType(check.op, typing).shape;
      const Dims expected = Substitute(check.result, lookup);
      Require(actual == expected, "expected a result of shape ", expected,
              ", but these sizes give ", actual);
    } catch (const Error&) {
      RethrowWithin(check.node);
    }
  }
}

int64_t SegmentRunner::Evaluate(const SymInt& size) {
  if (size.is_constant()) return size.constant();
  if (const auto found = evaluated_.find(size); found != evaluated_.end()) return found->second;
  return evaluated_[size] = workspace_.sizes.Evaluate(size);
}

size_t SegmentRunner::BytesOf(BufferId id) {
  const Buffer& buffer = workspace_.plan.buffers[id];
  const int64_t elements = Evaluate(buffer.elements);
  Require(elements >= 0 && elements <= kMaxSize, "a tensor would have ", elements, " elements");
  return elements * ByteSize(buffer.dtype);
}

std::optional<Dispatch> SegmentRunner::DispatchOf(const Launch& launch) {
  Dispatch dispatch{&launch, workspace_.kernels.at(launch.source).get()};
  for (size_t i = 0; i < launch.grid.size(); ++i) {
    dispatch.grid[i] = Evaluate(launch.grid[i]);
    if (dispatch.grid[i] <= 0) return {};
  }
  for (const SizeLimit& limit : launch.limits) limit.Check(Evaluate(limit.size));
  dispatch.buffers.resize(launch.buffers.size());
  for (const SymInt& size : launch.sizes) dispatch.sizes.push_back(Evaluate(size));
  dispatch.scratch_bytes = Evaluate(launch.scratch_bytes);
  dispatch.work = Evaluate(launch.flops);
  for (const KernelBuffer& buffer : launch.buffers) {
    // What is written in place is as much as is read for it.
    if (!buffer.written || !workspace_.written_in_place[buffer.id])
      dispatch.work += static_cast<int64_t>(BytesOf(buffer.id));
  }
  return dispatch;
}

void SegmentRunner::Bind() {
  const Buffers& buffers = workspace_.plan.buffers;
  batch_.recording = nullptr;
  batch_.dispatches.clear();
  escaping_bytes_.clear();
  for (const BufferId id : segment_.escaping) {
    if (!buffers[id].constant) escaping_bytes_.emplace_back(id, BytesOf(id));
  }
  const std::set<BufferId> escaping(segment_.escaping.begin(), segment_.escaping.end());
  std::unordered_map<BufferId, size_t> positions;
  std::vector<Lifetime> lifetimes;
  for (const auto& [step, launch] : llvm::enumerate(segment_.launches)) {
    if (launch.constant) continue;
    for (const KernelBuffer& buffer : launch.buffers) {
      if (buffer.written && !escaping.contains(buffer.id) &&
          !workspace_.written_in_place[buffer.id] &&
          positions.try_emplace(buffer.id, lifetimes.size()).second) {
        lifetimes.push_back({BytesOf(buffer.id), step, step});
      }
      if (const auto local = positions.find(buffer.id); local != positions.end())
        lifetimes[local->second].last = step;
    }
    if (std::optional<Dispatch> dispatch = DispatchOf(launch))
      batch_.dispatches.push_back(*std::move(dispatch));
  }
  arena_bytes_ = PlanArena(lifetimes);
  in_arena_.clear();
  for (const auto& [id, position] : positions) in_arena_.emplace(id, lifetimes[position]);
}

void SegmentRunner::Submit(Batch& batch, bool profiled) const {
  if (batch.dispatches.empty()) return;
  Workspace& w = workspace_;
  std::vector<double> microseconds(profiled ? batch.dispatches.size() : 0);
  if (const std::optional<IndexFault> fault = w.device.Run(batch, microseconds)) {
    const IndexCheck& check = batch.dispatches[fault->dispatch].launch->checks.at(fault->check);
    Fail(check.node, ": the index ", fault->index, " is out of range for size ",
         w.sizes.Evaluate(check.size));
  }
  for (const auto& [time, dispatch] : llvm::zip(microseconds, batch.dispatches)) {
    const Launch* launch = dispatch.launch;
    auto entry =
        std::ranges::find(*w.profile, launch, &std::pair<const Launch*, KernelProfile>::first);
    if (entry == w.profile->end())
      entry =
          w.profile->insert(entry, {launch, {KernelName(launch->source), launch->source_nodes}});
    const auto flops = static_cast<double>(w.sizes.Evaluate(launch->flops));
    entry->second.microseconds += time;
    entry->second.flops += flops;
    entry->second.bytes += static_cast<double>(dispatch.work) - flops;
  }
}

}  // namespace expander
