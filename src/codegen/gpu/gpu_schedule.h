// The one schedule for GPUs.
#ifndef EXPANDER_CODEGEN_GPU_GPU_SCHEDULE_H_
#define EXPANDER_CODEGEN_GPU_GPU_SCHEDULE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "codegen/schedule.h"
#include "plan/machine.h"

namespace expander {

std::unique_ptr<Schedule> MakeGlslSchedule(const GpuFeatures& features);
// Ignores `features.float64`: the language has no such type.
std::unique_ptr<Schedule> MakeMslSchedule(const GpuFeatures& features);

}  // namespace expander

#endif  // EXPANDER_CODEGEN_GPU_GPU_SCHEDULE_H_
