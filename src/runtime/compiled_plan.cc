#include "runtime/compiled_plan.h"

#include <algorithm>
#include <array>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "runtime/devices.h"
#include "runtime/plan_runner.h"
#include "runtime/thread_pool.h"
#include "support/mapped_file.h"
#include "support/status.h"

namespace expander {
namespace {

std::vector<Holding> UploadWeights(const Plan& plan, Device& device) {
  const LoadedKernels none;
  Workspace workspace(plan, device, none);
  for (BufferId id = 0; id < std::ssize(plan.buffers); ++id) {
    if (!plan.buffers[id].tensor) continue;
    const auto weight = plan.buffers[id].tensor.as<Tensor>();
    if (workspace.Get(id).range.memory->host_data != weight.data())
      ReleaseMappedPages({reinterpret_cast<const char*>(weight.data()), weight.byte_size()});
  }
  device.FinishTransfers();
  return std::move(workspace.values);
}

}  // namespace

PlanInfo InfoOf(const BuiltPlan& built) {
  constexpr std::array kByLanguage = {Backend::kCpu, Backend::kVulkan, Backend::kMetal};
  const Plan& plan = built.plan;
  PlanInfo info{kByLanguage[static_cast<size_t>(plan.machine.language)], MachineText(built)};
  const auto describe = [&](const std::string& name, BufferId id) {
    return ValueInfo{name, {plan.buffers[id].dtype, plan.buffers[id].shape}};
  };
  for (const auto& [i, name, id] : llvm::enumerate(plan.input_names, plan.main.arguments)) {
    if (std::ranges::count(plan.states, i, &State::input) == 0)
      info.inputs.push_back(describe(name, id));
  }
  if (plan.counts_runs) info.inputs.pop_back();
  std::vector<std::string> results = plan.output_names;
  llvm::append_range(results, plan.updated_inputs);
  for (const auto& [i, name, id] : llvm::enumerate(results, plan.main.results)) {
    if (std::ranges::count(plan.states, i, &State::result) == 0)
      info.outputs.push_back(describe(name, id));
  }
  for (const State& state : plan.states) {
    info.states.push_back(
        {describe(plan.input_names[state.input], plan.main.arguments[state.input]),
         results[state.result], state.input, state.result, state.in_place});
  }
  return info;
}

CompiledPlan::Impl::Impl(BuiltPlan built, const std::string& device_name)
    : info(InfoOf(built)), device([&] {
        CompileOptions options;
        options.device = device_name;
        return OpenDevice(info.backend, options);
      }()) {
  RequireFit(built, device->machine(), device->name());
  plan = std::move(built.plan);
  const auto binary_of = [&](const Launch& launch) {
    const Tensor& bytes = built.kernels.at(launch.source);
    return std::string(reinterpret_cast<const char*>(bytes.data()), bytes.byte_size());
  };
  load_microseconds = MicrosecondsOf(
      [&] { LoadKernels(plan, device->NewLoader({plan.machine, binary_of}), nullptr, kernels); });
  weights = UploadWeights(plan, *device);
}

const PlanInfo& CompiledPlan::info() const { return impl_->info; }

absl::StatusOr<CompiledPlan> LoadPlan(const std::string& path, const LoadOptions& options) {
  return Catching([&] {
    const FileBytes file = MapFile(path);
    try {
      BuiltPlan built = ReadPlanFile(file, options.check_weights ? ForEachInParallel : nullptr);
      return CompiledPlan(std::make_shared<CompiledPlan::Impl>(std::move(built), options.device));
    } catch (const Error&) {
      RethrowWithin(path);
    }
  });
}

}  // namespace expander
