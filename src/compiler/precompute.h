// Does, once and for all, the part of a plan's work that depends on constants alone.
#ifndef EXPANDER_COMPILER_PRECOMPUTE_H_
#define EXPANDER_COMPILER_PRECOMPUTE_H_

#include "plan/plan.h"
#include "runtime/device.h"

namespace expander {

// Replaces the launches that run once by their results. Afterwards each weight is stored as kernels
// read it, and the plan lists only the buffers that it uses.
void PrecomputeConstants(Plan& plan, Device& device, const KernelLoader& load);

}  // namespace expander

#endif  // EXPANDER_COMPILER_PRECOMPUTE_H_
