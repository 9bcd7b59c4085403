#include "runtime/plan_runner.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <string_view>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "llvm/ADT/STLExtras.h"
#include "runtime/routine_runner.h"
#include "runtime/thread_pool.h"

namespace expander {
namespace {

class PlanRunner final : public Program {
 public:
  PlanRunner(Plan plan, Device& device, const LoadedKernels& kernels)
      : plan_(std::move(plan)), workspace_(plan_, device, kernels), routines_(workspace_) {
    for (const auto& [name, id] : llvm::zip(plan_.input_names, plan_.main.arguments))
      declared_.push_back({name, {plan_.buffers[id].dtype, plan_.buffers[id].shape}});
  }

  std::vector<Tensor> Run(const std::vector<Tensor>& inputs) override {
    SetInputs(inputs);
    const auto clean_up = absl::MakeCleanup([&] { EndRun(); });
    routines_.Run(plan_.main);
    std::vector<Tensor> outputs;
    outputs.reserve(plan_.main.results.size());
    for (const BufferId id : plan_.main.results) {
      const Holding& value = workspace_.Get(id);
      std::byte* data = value.lease ? value.range.memory->host_data : nullptr;
      outputs.push_back(data != nullptr ? Tensor(plan_.buffers[id].dtype, workspace_.ShapeOf(id),
                                                 data, value.lease)
                                        : workspace_.Download(id));
    }
    return outputs;
  }

  std::vector<double> Time(const std::vector<Tensor>& inputs, int runs) override {
    SetInputs(inputs);
    RunOnDevice();
    for (double busy = 0; busy < workspace_.device.warm_up_microseconds();)
      busy += MicrosecondsOf([&] { RunOnDevice(); });
    const bool one_batch = plan_.main.segments.size() == 1 && stats().kernels > 0;
    std::vector<double> times(runs);
    for (double& time : times) {
      time = MicrosecondsOf([&] { RunOnDevice(); });
      if (one_batch) time = workspace_.device.last_microseconds().value_or(time);
    }
    return times;
  }

  std::vector<KernelProfile> Profile(const std::vector<Tensor>& inputs, int runs) override {
    SetInputs(inputs);
    RunOnDevice();
    std::vector<std::pair<const Launch*, KernelProfile>> totals;
    workspace_.profile = &totals;
    const auto stop = absl::MakeCleanup([&] { workspace_.profile = nullptr; });
    for (int run = 0; run < runs; ++run) RunOnDevice();
    std::vector<KernelProfile> means;
    for (auto& [launch, total] : totals) {
      for (double* sum : {&total.microseconds, &total.bytes, &total.flops}) *sum /= runs;
      means.push_back(std::move(total));
    }
    return means;
  }

  ExecutableStats stats() const override {
    ExecutableStats stats{.updated_inputs = plan_.updated_inputs};
    ForEachSegment(plan_.main, [&](const Segment& segment) {
      stats.kernels += std::ranges::count(segment.launches, false, &Launch::constant);
      if (segment.then && segment.then->op == MetaOp::ArgSort)
        stats.host_ops.push_back(segment.then->node);
    });
    return stats;
  }

 private:
  void SetInputs(const std::vector<Tensor>& inputs) {
    const auto same_type = [](const Tensor& tensor, const auto& type) {
      return tensor.dtype() == type.first && tensor.shape() == type.second;
    };
    if (inputs.empty() || !std::ranges::equal(inputs, input_types_, same_type)) {
      input_types_.clear();
      workspace_.sizes.BindInputs(declared_, inputs);
      for (const Tensor& input : inputs) input_types_.emplace_back(input.dtype(), input.shape());
    }
    for (const auto& [id, input] : llvm::zip(plan_.main.arguments, inputs)) {
      Holding& value = workspace_.values[id];
      if (workspace_.uses[id] == 0) continue;
      const bool borrowed =
          value.range.memory && !value.lease && value.range.memory->host_data == input.data();
      value = {
          {borrowed ? value.range.memory : workspace_.device.Borrow(input), 0, input.byte_size()}};
      if (!value.range.memory) value = workspace_.Upload(input);
    }
  }

  void RunOnDevice() {
    const auto clean_up = absl::MakeCleanup([&] { EndRun(); });
    routines_.Run(plan_.main);
  }

  // Gives back all that the run has held, but for the inputs.
  void EndRun() {
    const auto drop = [&](const std::vector<BufferId>& ids) {
      for (const BufferId id : ids) {
        if (!plan_.buffers[id].constant) workspace_.values[id] = {};
      }
    };
    ForEachSegment(plan_.main, [&](const Segment& segment) {
      drop(segment.escaping);
      if (!segment.then) return;
      drop(segment.then->results);
      for (const Routine& routine : segment.then->routines) drop(routine.arguments);
    });
    workspace_.pool.EndRun();
  }

  const Plan plan_;
  Workspace workspace_;
  RoutineRunner routines_;
  std::vector<ValueInfo> declared_;
  // Those for which the sizes are bound.
  std::vector<std::pair<DType, ShapeVector>> input_types_;
};

}  // namespace

void LoadKernels(const Plan& plan, Device& device,
                 const std::function<void(size_t done, size_t total)>& progress,
                 LoadedKernels& kernels) {
  std::vector<const Launch*> missing;
  std::set<std::string_view> seen;
  ForEachSegment(plan.main, [&](const Segment& segment) {
    for (const Launch& launch : segment.launches) {
      if (!kernels.contains(launch.source) && seen.insert(launch.source).second)
        missing.push_back(&launch);
    }
  });
  const KernelLoader load = device.NewLoader();
  size_t done = 0;
  std::mutex mutex;
  ForEachInParallel(missing.size(), [&](size_t i) {
    std::shared_ptr<const LoadedKernel> kernel = load(*missing[i]);
    const std::scoped_lock lock(mutex);
    kernels.emplace(missing[i]->source, std::move(kernel));
    if (progress) progress(++done, missing.size());
  });
}

std::unique_ptr<Program> MakePlanRunner(Plan plan, Device& device, const LoadedKernels& kernels) {
  return std::make_unique<PlanRunner>(std::move(plan), device, kernels);
}

}  // namespace expander
