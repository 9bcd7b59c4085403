// The values and sizes of a plan while it runs.
#ifndef EXPANDER_RUNTIME_WORKSPACE_H_
#define EXPANDER_RUNTIME_WORKSPACE_H_

#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "expander/runtime.h"
#include "ir/size_bindings.h"
#include "plan/plan.h"
#include "runtime/device.h"
#include "runtime/memory_plan.h"

namespace expander {

// By source.
using LoadedKernels = std::unordered_map<std::string, std::shared_ptr<const LoadedKernel>>;

// The state that the segments of a plan share.
struct Workspace {
  Workspace(const Plan& plan, Device& device, const LoadedKernels& kernels);

  // Brings a constant to the device when it is first asked for.
  const Holding& Get(BufferId id);
  Holding Upload(const Tensor& tensor);
  Tensor Download(BufferId id);
  TensorType TypeOf(BufferId id) const { return {plan.buffers[id].dtype, plan.buffers[id].shape}; }
  // For the sizes as they are now.
  ShapeVector ShapeOf(BufferId id) const { return sizes.Evaluate(*plan.buffers[id].shape); }

  const Plan& plan;
  Device& device;
  const LoadedKernels& kernels;
  MemoryPool pool;
  SizeBindings sizes;
  // By buffer. Those in the arena are not here.
  std::vector<Holding> values;
  // Uses still to come. Only launches that run once count down, so only their operands reach 0.
  std::vector<int> uses;
  // By buffer: whether it belongs to a state that kernels write in place.
  std::vector<bool> written_in_place;
  std::shared_ptr<Memory> arena;
  size_t arena_bytes = 0;
  // While a profile is taken, it gathers the time of each launch, in the order of first launch.
  std::vector<std::pair<const Launch*, KernelProfile>>* profile = nullptr;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_WORKSPACE_H_
