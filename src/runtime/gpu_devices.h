// The ways into the Vulkan and Metal devices, and what those have in common.
#ifndef EXPANDER_RUNTIME_GPU_DEVICES_H_
#define EXPANDER_RUNTIME_GPU_DEVICES_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "expander/devices.h"
#include "runtime/device.h"

namespace expander {

// Each throws `Error` with the reason if there is no device.
std::vector<DeviceInfo> ListVulkanDevices();
std::unique_ptr<Device> OpenVulkanDevice(const CompileOptions& options);
std::vector<DeviceInfo> ListMetalDevices();
std::unique_ptr<Device> OpenMetalDevice(const CompileOptions& options);

// The position of the device that `CompileOptions::device` asks for.
size_t ChooseDevice(const std::vector<DeviceInfo>& devices, const std::string& wanted);

// For `DeviceInfo::description`.
std::string FeaturesText(const GpuFeatures& features);
// Such as "1.5 GiB".
std::string BytesText(uint64_t bytes);

// A `FaultRecord` for each dispatch of a batch that checks indices.
class FaultRecords {
 public:
  // `allocate` gives memory that the host can address.
  FaultRecords(const std::vector<Dispatch>& dispatches,
               const std::function<std::shared_ptr<Memory>(size_t bytes)>& allocate);

  MemoryRange RangeOf(size_t dispatch) const {
    return {memory_, offsets_.at(dispatch), sizeof(FaultRecord)};
  }
  void Clear();
  // That of the earliest dispatch, since later ones may only follow from it.
  std::optional<IndexFault> First() const;

 private:
  // By dispatch.
  std::map<size_t, size_t> offsets_;
  std::shared_ptr<Memory> memory_;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_GPU_DEVICES_H_
