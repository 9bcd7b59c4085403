// The schedule for CPUs. A launch is a range of work items, of which threads take disjoint parts.
#ifndef EXPANDER_SCHEDULE_CPU_CPU_SCHEDULE_H_
#define EXPANDER_SCHEDULE_CPU_CPU_SCHEDULE_H_

#include <vector>

#include "kernel/kernel.h"
#include "kernel/loop_ir.h"
#include "plan/machine.h"

namespace expander {

// May add temporaries to `buffers`. `threads` shapes the work items, but not the statements.
std::vector<LoopKernel> ScheduleForCpu(Kernel kernel, Buffers& buffers, const InstructionSet& isa,
                                       int threads);

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_CPU_CPU_SCHEDULE_H_
