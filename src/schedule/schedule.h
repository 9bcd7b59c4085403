// From the kernel IR to the loop IR. Either schedule may add temporaries to `buffers`.
#ifndef EXPANDER_SCHEDULE_SCHEDULE_H_
#define EXPANDER_SCHEDULE_SCHEDULE_H_

#include <vector>

#include "kernel/chain.h"
#include "kernel/kernel.h"
#include "kernel/loop_ir.h"
#include "plan/machine.h"

namespace expander {

// A launch is a range of work items, of which threads take disjoint parts. `threads` shapes the
// work items, but not the statements.
std::vector<LoopKernel> ScheduleForCpu(Kernel kernel, Buffers& buffers, const InstructionSet& isa,
                                       int threads);
std::vector<LoopKernel> ScheduleForCpu(Chain chain, Buffers& buffers, const InstructionSet& isa,
                                       int threads);
// For both Vulkan and Metal. Throws `Unsupported` for sizes that the device cannot take.
std::vector<LoopKernel> ScheduleForGpu(Kernel kernel, Buffers& buffers,
                                       const GpuFeatures& features);
std::vector<LoopKernel> ScheduleForGpu(Chain chain, Buffers& buffers, const GpuFeatures& features);
// A chain's tiles must fit the device's shared memory, and any kernel's tensors its slots.
GroupLimits GroupLimitsOn(const GpuFeatures& features);

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_SCHEDULE_H_
