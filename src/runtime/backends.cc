// The one place that knows every backend.
#include "runtime/cpu/cpu_device.h"
#include "runtime/program.h"
#include "support/status.h"

namespace expander {

std::unique_ptr<Compiler> MakeCompiler(Backend backend, const CompileOptions& options) {
  switch (backend) {
    case Backend::kInterp:
      return MakeInterpreter();
    case Backend::kCpu:
      return MakeDeviceCompiler(OpenCpuDevice(options), options);
    default:
      throw Unsupported("this backend is not built");
  }
}

}  // namespace expander
