// Runs a plan on a device.
#ifndef EXPANDER_RUNTIME_PLAN_RUNNER_H_
#define EXPANDER_RUNTIME_PLAN_RUNNER_H_

#include <functional>
#include <memory>

#include "runtime/program.h"
#include "runtime/workspace.h"

namespace expander {

// Adds those of the plan's kernels that `kernels` lacks. `progress` may be null.
void LoadKernels(const Plan& plan, Device& device,
                 const std::function<void(size_t done, size_t total)>& progress,
                 LoadedKernels& kernels);

// The device and the kernels must outlive it.
std::unique_ptr<Program> MakePlanRunner(Plan plan, Device& device, const LoadedKernels& kernels);

}  // namespace expander

#endif  // EXPANDER_RUNTIME_PLAN_RUNNER_H_
