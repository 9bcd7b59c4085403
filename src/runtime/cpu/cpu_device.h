// Runs C kernels on this machine's cores.
#ifndef EXPANDER_RUNTIME_CPU_CPU_DEVICE_H_
#define EXPANDER_RUNTIME_CPU_CPU_DEVICE_H_

#include <memory>

#include "expander/runtime.h"
#include "runtime/device.h"

namespace expander {

Machine HostCpu(const CompileOptions& options);
std::unique_ptr<Device> OpenCpuDevice(const CompileOptions& options);

}  // namespace expander

#endif  // EXPANDER_RUNTIME_CPU_CPU_DEVICE_H_
