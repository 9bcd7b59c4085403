#include "compiler/precompute.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "runtime/host_memory.h"
#include "runtime/plan_runner.h"
#include "runtime/segment_runner.h"

namespace expander {
namespace {

// Takes the launches that run once out of `plan`, as a plan that gives what the rest reads of them.
Plan SplitOffConstants(Plan& plan, bool also_nested) {
  Segment once;
  const auto split = [&](Segment& segment) {
    for (Launch& launch : std::exchange(segment.launches, {}))
      (launch.constant ? once : segment).launches.push_back(std::move(launch));
    std::erase_if(segment.escaping, [&](BufferId id) { return plan.buffers[id].constant; });
  };
  if (also_nested) {
    ForEachSegment(plan.main, split);
  } else {
    std::ranges::for_each(plan.main.segments, split);
  }
  std::set<BufferId> needed;
  ForEachBufferId(plan.main, [&](BufferId id, bool /*needs_shape*/) {
    if (plan.buffers[id].constant) needed.insert(id);
  });
  ForEachSegment(plan.main, [&](const Segment& segment) {
    for (const Launch& launch : segment.launches) {
      for (const KernelBuffer& buffer : launch.buffers) {
        if (buffer.written) needed.erase(buffer.id);
      }
    }
  });
  return {plan.machine, plan.buffers, {"", {}, {std::move(once)}, {needed.begin(), needed.end()}}};
}

Tensor ContentsOf(BufferId id, Workspace& workspace) {
  const Buffer& buffer = workspace.plan.buffers[id];
  if (buffer.tensor) {
    const auto tensor = buffer.tensor.as<Tensor>();
    return tensor.dtype() == buffer.dtype ? tensor : tensor.Converted(buffer.dtype);
  }
  const ShapeVector shape =
      buffer.shape ? workspace.ShapeOf(id) : ShapeVector{buffer.elements.constant()};
  const MemoryRange range = workspace.Get(id).range;
  if (range.memory->host_data != nullptr)
    return {buffer.dtype, shape, AddressOf(range), range.memory};
  Tensor tensor = Tensor::Uninitialized(buffer.dtype, shape);
  if (tensor.size() > 0) workspace.device.Download(range, tensor.mutable_data());
  workspace.values[id] = {};
  return tensor;
}

Plan WithConstantsComputed(Plan plan, bool also_nested, Device& device, const KernelLoader& load) {
  const Plan constants = SplitOffConstants(plan, also_nested);
  LoadedKernels kernels;
  LoadKernels(constants, load, nullptr, kernels);
  Workspace workspace(constants, device, kernels);
  SegmentRunner(constants.main.segments.front(), workspace).Run();
  for (const BufferId id : constants.main.results)
    plan.buffers[id].tensor = ContentsOf(id, workspace);
  return plan;
}

void DropUnusedBuffers(Plan& plan) {
  Buffers used;
  std::map<BufferId, BufferId> numbers;
  ForEachBufferId(plan.main, [&](BufferId& id, bool /*needs_shape*/) {
    const auto [entry, is_new] = numbers.try_emplace(id, static_cast<BufferId>(used.size()));
    if (is_new) used.push_back(std::move(plan.buffers[id]));
    id = entry->second;
  });
  plan.buffers = std::move(used);
}

}  // namespace

void PrecomputeConstants(Plan& plan, Device& device, const KernelLoader& load) {
  try {
    plan = WithConstantsComputed(plan, /*also_nested=*/true, device, load);
  } catch (const Error&) {
    // An index out of range in a branch must fail only the runs that take it.
    plan = WithConstantsComputed(plan, /*also_nested=*/false, device, load);
  }
  DropUnusedBuffers(plan);
}

}  // namespace expander
