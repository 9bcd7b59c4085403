#include "runtime/plan_runner.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "llvm/ADT/STLExtras.h"
#include "runtime/thread_pool.h"

namespace expander {

std::vector<const Launch*> DistinctLaunches(const Plan& plan) {
  std::vector<const Launch*> launches;
  std::set<std::string_view> seen;
  ForEachSegment(plan.main, [&](const Segment& segment) {
    for (const Launch& launch : segment.launches) {
      if (seen.insert(launch.source).second) launches.push_back(&launch);
    }
  });
  return launches;
}

void LoadKernels(const Plan& plan, const KernelLoader& load,
                 const std::function<void(size_t done, size_t total)>& progress,
                 LoadedKernels& kernels) {
  std::vector<const Launch*> missing = DistinctLaunches(plan);
  std::erase_if(missing, [&](const Launch* launch) { return kernels.contains(launch->source); });
  size_t done = 0;
  std::mutex mutex;
  ForEachInParallel(missing.size(), [&](size_t i) {
    std::shared_ptr<const LoadedKernel> kernel = load(*missing[i]);
    const std::scoped_lock lock(mutex);
    kernels.emplace(missing[i]->source, std::move(kernel));
    if (progress) progress(++done, missing.size());
  });
}

PlanRunner::PlanRunner(std::shared_ptr<const Plan> plan, Device& device,
                       const LoadedKernels& kernels, int64_t reserved)
    : owner_(std::move(plan)),
      workspace_(plan_, device, kernels),
      states_(workspace_, reserved),
      routines_(workspace_, states_) {
  for (const auto& [name, id] : llvm::zip(plan_.input_names, plan_.main.arguments))
    declared_.push_back({name, workspace_.TypeOf(id)});
}

std::vector<Tensor> PlanRunner::Run(const std::vector<Tensor>& inputs) {
  SetInputs(inputs);
  const auto clean_up = absl::MakeCleanup([&] { EndRun(); });
  routines_.Run(plan_.main);
  states_.Advance();
  std::vector<Tensor> outputs;
  for (const auto& [position, id] : llvm::enumerate(plan_.main.results)) {
    if (!states_.IsResult(position)) outputs.push_back(Output(id));
  }
  return outputs;
}

Tensor PlanRunner::Output(BufferId id) {
  const Holding& value = workspace_.Get(id);
  std::byte* data = value.lease && !states_.Holds(value) ? value.range.memory->host_data : nullptr;
  return data != nullptr
             ? Tensor(plan_.buffers[id].dtype, workspace_.ShapeOf(id), data, value.lease)
             : workspace_.Download(id);
}

std::vector<double> PlanRunner::Time(const std::vector<Tensor>& inputs, int runs) {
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

std::vector<KernelProfile> PlanRunner::Profile(const std::vector<Tensor>& inputs, int runs) {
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

ExecutableStats PlanRunner::stats() const {
  ExecutableStats stats;
  for (const auto& [i, name] : llvm::enumerate(plan_.updated_inputs)) {
    if (!states_.IsResult(plan_.output_names.size() + i)) stats.updated_inputs.push_back(name);
  }
  ForEachSegment(plan_.main, [&](const Segment& segment) {
    stats.kernels += std::ranges::count(segment.launches, false, &Launch::constant);
    if (segment.then && segment.then->op == MetaOp::ArgSort)
      stats.host_ops.push_back(segment.then->node);
  });
  return stats;
}

void PlanRunner::SetInputs(const std::vector<Tensor>& given) {
  const std::vector<Tensor> inputs = states_.AmongInputs(given);
  const auto same_type = [](const Tensor& tensor, const auto& type) {
    return tensor.dtype() == type.first && tensor.shape() == type.second;
  };
  if (inputs.empty() || !std::ranges::equal(inputs, input_types_, same_type)) {
    input_types_.clear();
    workspace_.sizes.BindInputs(declared_, inputs);
    CheckSizeRules(plan_.size_rules, workspace_.sizes.values());
    for (const Tensor& input : inputs) input_types_.emplace_back(input.dtype(), input.shape());
  }
  states_.Enter();
  for (const auto& [position, id, input] : llvm::enumerate(plan_.main.arguments, inputs)) {
    Holding& value = workspace_.values[id];
    if (workspace_.uses[id] == 0 || std::ranges::count(plan_.states, position, &State::input) > 0)
      continue;
    const bool borrowed =
        value.range.memory && !value.lease && value.range.memory->host_data == input.data();
    value = {
        {borrowed ? value.range.memory : workspace_.device.Borrow(input), 0, input.byte_size()}};
    if (!value.range.memory) value = workspace_.Upload(input);
  }
}

void PlanRunner::RunOnDevice() {
  const auto clean_up = absl::MakeCleanup([&] { EndRun(); });
  routines_.Run(plan_.main);
}

// Gives back all that the run has held, but for the inputs.
void PlanRunner::EndRun() {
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

}  // namespace expander
