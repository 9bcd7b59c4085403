// Runs the kernels of one segment, and keeps what can be reused while its sizes stay the same.
#ifndef EXPANDER_RUNTIME_SEGMENT_RUNNER_H_
#define EXPANDER_RUNTIME_SEGMENT_RUNNER_H_

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/size_bindings.h"
#include "runtime/device.h"
#include "runtime/memory_plan.h"

namespace expander {

// By source.
using LoadedKernels = std::unordered_map<std::string, std::unique_ptr<LoadedKernel>>;

// The state that the segments of a program share.
struct Workspace {
  Workspace(const LaunchPlan& plan, Device& device, const LoadedKernels& kernels);

  // Brings a constant to the device when it is first asked for.
  const Holding& Get(BufferId id);
  Holding Upload(const Tensor& tensor);

  const LaunchPlan& plan;
  Device& device;
  const LoadedKernels& kernels;
  MemoryPool pool;
  SizeBindings sizes;
  // By buffer. Those in the arena are not here.
  std::vector<Holding> values;
  // Uses still to come. Only launches that run once count down, so only their operands reach 0.
  std::vector<int> uses;
  std::shared_ptr<Memory> arena;
  size_t arena_bytes = 0;
  // While a profile is taken, it gathers the time of each launch, in the order of first launch.
  std::vector<std::pair<const Launch*, KernelProfile>>* profile = nullptr;
};

class SegmentRunner {
 public:
  SegmentRunner(const Segment& segment, Workspace& workspace);

  void Run();

 private:
  void ComputeConstants();
  bool SizesChanged();
  void CheckSizes() const;
  void Bind();
  std::optional<Dispatch> DispatchOf(const Launch& launch) const;
  size_t BytesOf(BufferId id) const;
  void Submit(Batch& batch, bool profiled) const;

  const Segment& segment_;
  Workspace& workspace_;
  // Launches that `ComputeConstants` is done with.
  size_t constants_done_ = 0;
  // The symbols that anything here depends on, and the values for which the rest is valid.
  std::map<std::string, int64_t> symbols_;
  bool bound_ = false;
  Batch batch_;
  std::vector<std::pair<BufferId, size_t>> escaping_bytes_;
  std::unordered_map<BufferId, Lifetime> in_arena_;
  size_t arena_bytes_ = 0;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_SEGMENT_RUNNER_H_
