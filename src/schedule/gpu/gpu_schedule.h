// The one schedule for Vulkan and Metal.
#ifndef EXPANDER_SCHEDULE_GPU_GPU_SCHEDULE_H_
#define EXPANDER_SCHEDULE_GPU_GPU_SCHEDULE_H_

#include <vector>

#include "kernel/kernel.h"
#include "kernel/loop_ir.h"
#include "plan/machine.h"

namespace expander {

// May add temporaries to `buffers`. Throws `Unsupported` for sizes that the device cannot take.
std::vector<LoopKernel> ScheduleForGpu(Kernel kernel, Buffers& buffers,
                                       const GpuFeatures& features);

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_GPU_GPU_SCHEDULE_H_
