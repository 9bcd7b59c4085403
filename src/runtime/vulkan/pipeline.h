// From GLSL to a compute pipeline.
#ifndef EXPANDER_RUNTIME_VULKAN_PIPELINE_H_
#define EXPANDER_RUNTIME_VULKAN_PIPELINE_H_

#include "runtime/device.h"
#include "runtime/kernel_cache.h"
#include "runtime/vulkan/adapter.h"

namespace expander::vulkan {

struct Pipeline : LoadedKernel {
  ArgumentSlots slots;
  Owned<VkDescriptorSetLayout> set_layout;
  Owned<VkPipelineLayout> layout;
  Owned<VkPipeline> handle;
};

// `cache` keeps both the SPIR-V and what the driver makes of it.
Pipeline BuildPipeline(const Adapter& adapter, VkDevice device, const Launch& launch,
                       const KernelCache& cache);

}  // namespace expander::vulkan

#endif  // EXPANDER_RUNTIME_VULKAN_PIPELINE_H_
