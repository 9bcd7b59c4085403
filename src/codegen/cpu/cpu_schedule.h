// The CPU backend's schedule: C with vector extensions.
#ifndef EXPANDER_CODEGEN_CPU_CPU_SCHEDULE_H_
#define EXPANDER_CODEGEN_CPU_CPU_SCHEDULE_H_

#include <memory>
#include <string>
#include <vector>

#include "codegen/schedule.h"
#include "plan/machine.h"

namespace expander {

// `threads` shapes the work items, but not the source.
std::unique_ptr<Schedule> MakeCpuSchedule(InstructionSet isa, int threads);

}  // namespace expander

#endif  // EXPANDER_CODEGEN_CPU_CPU_SCHEDULE_H_
