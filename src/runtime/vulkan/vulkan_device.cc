// The runtime's `Device`, on Vulkan.
#include <numeric>
#include <utility>

#include "runtime/gpu_devices.h"
#include "runtime/vulkan/recording.h"

namespace expander {
namespace vulkan {
namespace {

class VulkanDevice : public Device {
 public:
  explicit VulkanDevice(Gpu& gpu) : gpu_(gpu), stream_(gpu) {}

  std::string name() const override { return gpu_.adapter.properties.deviceName; }
  Machine machine() const override { return {Machine::Language::kGlsl, gpu_.adapter.features}; }

  KernelLoader NewLoader(KernelBinaries binaries) override {
    return gpu_.pipelines.Remembering([this, binaries = std::move(binaries)](const Launch& launch) {
      return std::make_shared<Pipeline>(BuildPipeline(gpu_.adapter, gpu_.device, launch, binaries));
    });
  }
  std::unique_ptr<Device> Share(int /*threads*/) const override {
    return std::make_unique<VulkanDevice>(gpu_);
  }

  std::shared_ptr<Memory> Allocate(size_t bytes) override {
    return gpu_.device_heap.Allocate(bytes).memory;
  }
  void Upload(const std::byte* from, const MemoryRange& to) override { stream_.Upload(from, to); }
  void Download(const MemoryRange& from, std::byte* to) override { stream_.Download(from, to); }
  void Copy(const MemoryRange& from, const MemoryRange& to) override { stream_.Copy(from, to); }
  void FinishTransfers() override { stream_.Finish(); }

  std::optional<IndexFault> Run(Batch& batch, std::span<double> microseconds) override {
    last_microseconds_ = 0;
    if (batch.dispatches.empty()) return {};
    const auto clock =
        microseconds.empty() ? Recording::Clock::kWholeBatch : Recording::Clock::kEachDispatch;
    if (!batch.recording || static_cast<Recording&>(*batch.recording).clock() != clock) {
      batch.recording = std::make_unique<Recording>(stream_, batch.dispatches, clock);
    }
    auto& recording = static_cast<Recording&>(*batch.recording);
    const std::optional<IndexFault> fault = recording.Run(stream_);

    const std::vector<double> times = recording.Microseconds();
    if (times.empty()) {
      Require(microseconds.empty(), name(), " has no clock, so its kernels cannot be profiled");
      last_microseconds_.reset();
    } else {
      last_microseconds_ = std::reduce(times.begin(), times.end());
    }
    for (size_t i = 0; i < std::min(times.size(), microseconds.size()); ++i) {
      microseconds[i] += times[i];
    }
    return fault;
  }

  std::optional<double> last_microseconds() const override { return last_microseconds_; }
  // A GPU that has been idle for a few seconds runs at a fraction of its clock rate.
  double warm_up_microseconds() const override { return gpu_.adapter.features.software ? 0 : 6e5; }

 private:
  Gpu& gpu_;
  Stream stream_;
  std::optional<double> last_microseconds_;
};

}  // namespace
}  // namespace vulkan

std::vector<DeviceInfo> ListVulkanDevices() {
  std::vector<DeviceInfo> devices;
  for (const vulkan::Adapter& adapter : vulkan::Adapters()) devices.push_back(adapter.Describe());
  return devices;
}

std::unique_ptr<Device> OpenVulkanDevice(const CompileOptions& options) {
  const size_t chosen = ChooseDevice(ListVulkanDevices(), options.device);
  return std::make_unique<vulkan::VulkanDevice>(vulkan::Gpu::Of(vulkan::Adapters()[chosen]));
}

}  // namespace expander
