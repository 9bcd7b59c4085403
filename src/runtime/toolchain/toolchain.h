// Builds the source of kernels. Nothing in this folder is needed to run a saved plan.
#ifndef EXPANDER_RUNTIME_TOOLCHAIN_TOOLCHAIN_H_
#define EXPANDER_RUNTIME_TOOLCHAIN_TOOLCHAIN_H_

#include <string>

#include "runtime/device.h"

namespace expander {

// Throws `Error` if the machine needs a compiler that is not here.
KernelBinaries ToolchainFor(const Machine& machine);

std::string SpirvOf(const std::string& glsl, const KernelCache& cache);

}  // namespace expander

#endif  // EXPANDER_RUNTIME_TOOLCHAIN_TOOLCHAIN_H_
