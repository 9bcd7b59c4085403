// Metal's emulator needs a compiler, so the C library has Metal only on Apple's systems.
#include "runtime/gpu_devices.h"
#include "support/status.h"

#ifndef __APPLE__
namespace expander {

std::vector<DeviceInfo> ListMetalDevices() {
  throw Unsupported("the plan is for Metal, which this system lacks");
}

std::unique_ptr<Device> OpenMetalDevice(const CompileOptions& /*options*/) {
  ListMetalDevices();
  return nullptr;
}

}  // namespace expander
#endif
