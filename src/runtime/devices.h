// The one place that knows every backend.
#ifndef EXPANDER_RUNTIME_DEVICES_H_
#define EXPANDER_RUNTIME_DEVICES_H_

#include <memory>

#include "expander/runtime.h"
#include "runtime/device.h"

namespace expander {

// Null for the interpreter. Throws `Error` if the backend cannot be used here.
std::unique_ptr<Device> OpenDevice(Backend backend, const CompileOptions& options);
// What to build kernels for when no device is asked.
Machine AssumedMachine(Backend backend, const CompileOptions& options);

Machine HostCpu(const CompileOptions& options);
std::unique_ptr<Device> OpenCpuDevice(const CompileOptions& options);

}  // namespace expander

#endif  // EXPANDER_RUNTIME_DEVICES_H_
