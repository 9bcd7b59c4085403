#include "runtime/devices.h"

#include <algorithm>
#include <array>

#include "plan/gpu_features.h"
#include "runtime/gpu_devices.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

struct CompiledBackend {
  Backend backend;
  std::vector<DeviceInfo> (*list)();
  std::unique_ptr<Device> (*open)(const CompileOptions&);
  Machine (*assumed)(const CompileOptions&);
};

// As desktop GPUs are, unless the limits say otherwise.
constexpr GpuFeatures kUnknownVulkanDevice = {.preserves_specials = true};

constexpr auto kCompiledBackends = std::to_array<CompiledBackend>({
    {Backend::kCpu, [] { return std::vector<DeviceInfo>{{OpenCpuDevice({})->name()}}; },
     OpenCpuDevice, HostCpu},
    {Backend::kVulkan, ListVulkanDevices, OpenVulkanDevice,
     [](const CompileOptions& options) {
       return Machine{Machine::Language::kGlsl, WithLimits(kUnknownVulkanDevice, options.limits)};
     }},
    {Backend::kMetal, ListMetalDevices, OpenMetalDevice,
     [](const CompileOptions&) { return Machine{Machine::Language::kMsl, kAppleGpu}; }},
});

const CompiledBackend& RowOf(Backend backend) {
  const auto* row = std::ranges::find(kCompiledBackends, backend, &CompiledBackend::backend);
  Require(row != kCompiledBackends.end(),
          "the interpreter has no kernels and no devices; choose cpu, vulkan or metal");
  return *row;
}

}  // namespace

absl::StatusOr<Backend> BackendNamed(std::string_view name) {
  const auto* found = std::ranges::find(kBackendNames, name);
  if (found != kBackendNames.end()) return static_cast<Backend>(found - kBackendNames.begin());
  return absl::InvalidArgumentError(
      Text("there is no backend ", Quoted(name), "; there are ", Join(kBackendNames)));
}

std::unique_ptr<Device> OpenDevice(Backend backend, const CompileOptions& options) {
  const bool on_host = backend == Backend::kInterp || backend == Backend::kCpu;
  Require(!on_host || options.device.empty() || options.device == "0", "the device ",
          Quoted(options.device), " needs the backend vulkan or metal");
  return backend == Backend::kInterp ? nullptr : RowOf(backend).open(options);
}

absl::StatusOr<std::vector<DeviceInfo>> ListDevices(Backend backend) {
  return Catching([&] { return RowOf(backend).list(); });
}

Machine AssumedMachine(Backend backend, const CompileOptions& options) {
  Require(options.limits.empty() || backend == Backend::kVulkan,
          "limits are for the backend vulkan");
  return RowOf(backend).assumed(options);
}

}  // namespace expander
