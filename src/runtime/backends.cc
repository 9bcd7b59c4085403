// The one place that knows every backend.
#include <algorithm>
#include <array>

#include "runtime/cpu/cpu_device.h"
#include "runtime/emit.h"
#include "runtime/gpu_devices.h"
#include "runtime/program.h"
#include "runtime/thread_pool.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

struct CompiledBackend {
  Backend backend;
  std::vector<DeviceInfo> (*list)();
  std::unique_ptr<Device> (*open)(const CompileOptions&);
  EmittedFiles (*emit)(const Graph&, const CompileOptions&);
};

// Any Vulkan device that can give NaN and infinity their meaning.
constexpr GpuFeatures kUnknownVulkanDevice = {.preserves_specials = true};

constexpr auto kCompiledBackends = std::to_array<CompiledBackend>({
    {Backend::kCpu, [] { return std::vector<DeviceInfo>{{OpenCpuDevice({})->name()}}; },
     OpenCpuDevice,
     [](const Graph& graph, const CompileOptions& options) {
       return EmitC(graph, options, InstructionSet::OfHost(), ThreadCount(options.threads));
     }},
    {Backend::kVulkan, ListVulkanDevices, OpenVulkanDevice,
     [](const Graph& graph, const CompileOptions& options) {
       return EmitGlsl(graph, options, kUnknownVulkanDevice);
     }},
    {Backend::kMetal, ListMetalDevices, OpenMetalDevice,
     [](const Graph& graph, const CompileOptions& options) {
       return EmitMsl(graph, options, kAppleGpu);
     }},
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

std::unique_ptr<Compiler> MakeCompiler(Backend backend, const CompileOptions& options) {
  const bool on_host = backend == Backend::kInterp || backend == Backend::kCpu;
  Require(!on_host || options.device.empty() || options.device == "0", "the device ",
          Quoted(options.device), " needs the backend vulkan or metal");
  if (backend == Backend::kInterp) return MakeInterpreter();
  return MakeDeviceCompiler(RowOf(backend).open(options), options);
}

absl::StatusOr<std::vector<DeviceInfo>> ListDevices(Backend backend) {
  return Catching([&] { return RowOf(backend).list(); });
}

absl::StatusOr<EmittedFiles> EmitKernels(const Graph& graph, Backend backend,
                                         const CompileOptions& options) {
  return Catching([&] { return RowOf(backend).emit(graph, options); });
}

}  // namespace expander
