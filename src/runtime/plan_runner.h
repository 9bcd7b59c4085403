// Runs a plan on a device.
#ifndef EXPANDER_RUNTIME_PLAN_RUNNER_H_
#define EXPANDER_RUNTIME_PLAN_RUNNER_H_

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/program.h"
#include "runtime/routine_runner.h"
#include "runtime/states.h"
#include "runtime/workspace.h"

namespace expander {

// A launch of each distinct kernel.
std::vector<const Launch*> DistinctLaunches(const Plan& plan);

// Adds those of the plan's kernels that `kernels` lacks. `progress` may be null.
void LoadKernels(const Plan& plan, const KernelLoader& load,
                 const std::function<void(size_t done, size_t total)>& progress,
                 LoadedKernels& kernels);

// Takes and gives all but the plan's states. Only `Run` advances those.
class PlanRunner final : public Program {
 public:
  // The device and the kernels must outlive it. `reserved` is for `States`.
  PlanRunner(std::shared_ptr<const Plan> plan, Device& device, const LoadedKernels& kernels,
             int64_t reserved = 0);

  // By buffer: those of the weights that are on the device already.
  void UseWeights(std::vector<Holding> weights) { workspace_.values = std::move(weights); }
  States& states() { return states_; }

  std::vector<Tensor> Run(const std::vector<Tensor>& inputs) override;
  std::vector<double> Time(const std::vector<Tensor>& inputs, int runs) override;
  std::vector<KernelProfile> Profile(const std::vector<Tensor>& inputs, int runs) override;
  ExecutableStats stats() const override;

 private:
  void SetInputs(const std::vector<Tensor>& given);
  void RunOnDevice();
  Tensor Output(BufferId id);
  void EndRun();

  const std::shared_ptr<const Plan> owner_;
  const Plan& plan_ = *owner_;
  Workspace workspace_;
  States states_;
  RoutineRunner routines_;
  std::vector<ValueInfo> declared_;
  // Those for which the sizes are bound.
  std::vector<std::pair<DType, ShapeVector>> input_types_;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_PLAN_RUNNER_H_
