#include "runtime/workspace.h"

namespace expander {

Workspace::Workspace(const Plan& plan, Device& device, const LoadedKernels& kernels)
    : plan(plan),
      device(device),
      kernels(kernels),
      pool(device),
      values(plan.buffers.size()),
      uses(plan.buffers.size()),
      written_in_place(plan.buffers.size()) {
  for (const State& state : plan.states)
    written_in_place[plan.main.arguments[state.input]] = state.in_place;
  for (const BufferId root : plan.main.results) ++uses[root];
  ForEachSegment(plan.main, [&](const Segment& segment) {
    for (const Launch& launch : segment.launches) {
      for (const KernelBuffer& buffer : launch.buffers) ++uses[buffer.id];
    }
    if (!segment.then) return;
    for (const BufferId operand : segment.then->operands) ++uses[operand];
    for (const Routine& routine : segment.then->routines) {
      for (const BufferId result : routine.results) ++uses[result];
    }
  });
}

const Holding& Workspace::Get(BufferId id) {
  Holding& value = values[id];
  if (value.range.memory) return value;
  const Buffer& buffer = plan.buffers[id];
  const auto bytes = static_cast<size_t>(sizes.Evaluate(buffer.bytes()));
  const Tensor tensor = buffer.tensor ? buffer.tensor.as<Tensor>() : Tensor();
  if (tensor.dtype() == buffer.dtype) value.range = {device.Borrow(tensor), 0, bytes};
  if (value.range.memory) return value;
  value.range = {device.Allocate(Aligned(bytes)), 0, bytes};
  if (buffer.tensor && bytes > 0) {
    device.Upload((tensor.dtype() == buffer.dtype ? tensor : tensor.Converted(buffer.dtype)).data(),
                  value.range);
  }
  return value;
}

Holding Workspace::Upload(const Tensor& tensor) {
  Holding holding = pool.Acquire(tensor.byte_size());
  if (tensor.size() > 0) device.Upload(tensor.data(), holding.range);
  return holding;
}

Tensor Workspace::Download(BufferId id) {
  Tensor tensor = Tensor::Uninitialized(plan.buffers[id].dtype, ShapeOf(id));
  if (tensor.size() > 0) device.Download(Get(id).range, tensor.mutable_data());
  return tensor;
}

}  // namespace expander
