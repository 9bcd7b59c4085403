// What a physical device can do, as far as kernels care.
#ifndef EXPANDER_RUNTIME_VULKAN_ADAPTER_H_
#define EXPANDER_RUNTIME_VULKAN_ADAPTER_H_

#include <cstdint>
#include <vector>

#include "expander/devices.h"
#include "plan/machine.h"
#include "runtime/vulkan/api.h"

namespace expander::vulkan {

struct Adapter {
  VkPhysicalDevice handle;
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceMemoryProperties memory;
  GpuFeatures features;
  VkDeviceSize max_allocation;
  uint32_t queue_family;
  // 0 if the queue has no clock.
  uint32_t timestamp_bits;
  bool memory_model_has_device_scope;
  bool has_nv_matrices = false;

  DeviceInfo Describe() const;
  // A logical device with one queue, and all of `features` enabled.
  VkDevice CreateDevice() const;
};

// Those that can run kernels, the best first. Throws `Error` if there is none.
const std::vector<Adapter>& Adapters();

}  // namespace expander::vulkan

#endif  // EXPANDER_RUNTIME_VULKAN_ADAPTER_H_
