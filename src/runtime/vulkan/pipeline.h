// From SPIR-V to a compute pipeline.
#ifndef EXPANDER_RUNTIME_VULKAN_PIPELINE_H_
#define EXPANDER_RUNTIME_VULKAN_PIPELINE_H_

#include "runtime/device.h"
#include "runtime/vulkan/adapter.h"

namespace expander::vulkan {

struct Pipeline : LoadedKernel {
  ArgumentSlots slots;
  Owned<VkDescriptorSetLayout> set_layout;
  Owned<VkPipelineLayout> layout;
  Owned<VkPipeline> handle;
};

Pipeline BuildPipeline(const Adapter& adapter, VkDevice device, const Launch& launch,
                       const KernelBinaries& binaries);

}  // namespace expander::vulkan

#endif  // EXPANDER_RUNTIME_VULKAN_PIPELINE_H_
