// A plan with its built kernels, and its form as a file. docs/plans.md describes the format.
#ifndef EXPANDER_PLAN_BUILT_PLAN_H_
#define EXPANDER_PLAN_BUILT_PLAN_H_

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "llvm/ADT/STLFunctionalExtras.h"
#include "plan/plan.h"
#include "support/file_writing.h"
#include "support/files.h"

namespace expander {

struct BuiltPlan {
  // In place of its source, a launch has its kernel's name.
  Plan plan;
  // Their bytes, by name.
  std::map<std::string, Tensor> kernels;
  // For machine code: the processor and the operating system, such as "x86_64-linux".
  std::string system;
};

inline constexpr std::string_view kPlanMagic = "\x89XPLAN\r\n";

void WritePlanFile(const BuiltPlan& built, const ByteSink& sink);

// Calls `work` for each index below `count`, in any order.
using ForEachIndex = std::function<void(size_t count, llvm::function_ref<void(size_t)> work)>;
// Tensors lie in `file`, which must start at a multiple of `kAlignment`. Weights are read, to
// compare their checksums, only if there is a `for_each_weight`.
BuiltPlan ReadPlanFile(const FileBytes& file, const ForEachIndex& for_each_weight);

// Throws `Error` if a part refers to one that is missing, or is of the wrong kind.
void CheckReferences(const BuiltPlan& built);

std::string HostSystem();
// Such as "x86_64-linux, avx2".
std::string MachineText(const BuiltPlan& built);
// Lowers what the plan's machine claims of a GPU to what its kernels use.
void NarrowGpuFeatures(BuiltPlan& built);
// Throws `Unsupported`, with what is lacking, unless the kernels can run on that device.
void RequireFit(const BuiltPlan& built, const Machine& device, const std::string& device_name);

}  // namespace expander

#endif  // EXPANDER_PLAN_BUILT_PLAN_H_
