// From the loop IR to text. Each function returns the kernel's launch, with source and sizes.
#ifndef EXPANDER_RENDER_RENDER_H_
#define EXPANDER_RENDER_RENDER_H_

#include <string>

#include "kernel/loop_ir.h"
#include "plan/launch.h"
#include "plan/machine.h"

namespace expander {

Launch RenderC(const LoopKernel& kernel, const InstructionSet& isa);
// These throw `Unsupported` for a dtype that the device lacks, and for too many buffers.
Launch RenderGlsl(const LoopKernel& kernel, const GpuFeatures& features);
Launch RenderMsl(const LoopKernel& kernel, const GpuFeatures& features);

// The loop IR itself, for people to read.
std::string LoopText(const LoopKernel& kernel);

}  // namespace expander

#endif  // EXPANDER_RENDER_RENDER_H_
