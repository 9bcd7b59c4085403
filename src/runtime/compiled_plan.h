// A built plan on a device: what its instances share.
#ifndef EXPANDER_RUNTIME_COMPILED_PLAN_H_
#define EXPANDER_RUNTIME_COMPILED_PLAN_H_

#include <memory>
#include <string>
#include <vector>

#include "expander/plan.h"
#include "plan/built_plan.h"
#include "runtime/workspace.h"

namespace expander {

PlanInfo InfoOf(const BuiltPlan& built);

class CompiledPlan::Impl {
 public:
  // `device_name` is as in `CompileOptions`.
  Impl(BuiltPlan built, const std::string& device_name);

  const PlanInfo info;
  // Only ever shared, never run on.
  const std::unique_ptr<Device> device;
  Plan plan;
  LoadedKernels kernels;
  // By buffer.
  std::vector<Holding> weights;
  double load_microseconds = 0;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_COMPILED_PLAN_H_
