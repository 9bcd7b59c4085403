#include "runtime/vulkan/pipeline.h"

#include <cstring>
#include <set>
#include <span>

#include "fmt/format.h"
#include "fmt/ranges.h"
#include "plan/gpu_features.h"

namespace expander::vulkan {
namespace {

constexpr char kBuild[] = "build a pipeline";

// Empty if the driver has nothing to keep.
std::string ContentsOf(VkDevice device, VkPipelineCache binaries) {
  size_t size = 0;
  Check(Vk().GetPipelineCacheData(device, binaries, &size, nullptr), kBuild);
  if (size <= sizeof(VkPipelineCacheHeaderVersionOne)) return {};
  std::string bytes(size, '\0');
  Check(Vk().GetPipelineCacheData(device, binaries, &size, bytes.data()), kBuild);
  bytes.resize(size);
  return bytes;
}

// Each kernel has a pipeline cache of its own, so that processes never have to merge them.
Owned<VkPipeline> Compile(const Adapter& adapter, VkDevice device, const Launch& launch,
                          VkPipelineLayout layout, const KernelBinaries& binaries) {
  const std::string bytes = binaries.of(launch);
  std::vector<uint32_t> spirv(bytes.size() / sizeof(uint32_t));
  std::memcpy(spirv.data(), bytes.data(), spirv.size() * sizeof(uint32_t));
  const std::set<uint32_t> needs = CapabilitiesOf(std::as_bytes(std::span(spirv)));
  Require((!needs.contains(kNvMatrixCapability) || adapter.has_nv_matrices) &&
              (!needs.contains(kKhrMatrixCapability) || adapter.features.khr_matrices),
          "the plan uses an extension for cooperative matrices that ",
          adapter.properties.deviceName, " lacks; compile it on that device");
  const VkPipelineShaderStageCreateFlags flags =
      needs.contains(kSubgroupCapability)
          ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
          : 0;
  const auto module = Create(device, Vk().CreateShaderModule, Vk().DestroyShaderModule,
                             {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                              .codeSize = spirv.size() * sizeof(uint32_t),
                              .pCode = spirv.data()},
                             kBuild);
  const VkPhysicalDeviceProperties& driver = adapter.properties;
  const std::string key =
      fmt::format("pipeline for {:x}:{:x} {:x} {:02x}\n{}", driver.vendorID, driver.deviceID,
                  driver.driverVersion, fmt::join(driver.pipelineCacheUUID, ""), launch.source);
  const std::string saved = binaries.cache ? binaries.cache->Find(key).value_or("") : "";
  const auto compiled = Create(device, Vk().CreatePipelineCache, Vk().DestroyPipelineCache,
                               {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                .initialDataSize = saved.size(),
                                .pInitialData = saved.data()},
                               kBuild);
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .flags = flags,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = "main"},
      .layout = layout};
  VkPipeline handle = VK_NULL_HANDLE;
  Check(Vk().CreateComputePipelines(device, compiled.get(), 1, &info, nullptr, &handle), kBuild);
  Owned<VkPipeline> pipeline = Own(device, handle, Vk().DestroyPipeline);
  if (binaries.cache && saved.empty()) {
    const std::string built = ContentsOf(device, compiled.get());
    if (!built.empty()) binaries.cache->Insert(key, built);
  }
  return pipeline;
}

}  // namespace

Pipeline BuildPipeline(const Adapter& adapter, VkDevice device, const Launch& launch,
                       const KernelBinaries& binaries) {
  Pipeline pipeline;
  pipeline.slots = SlotsOf(launch, binaries.built_for.gpu.push_constant_bytes);
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (uint32_t slot = 0; slot < pipeline.slots.count; ++slot) {
    bindings.push_back({slot, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  pipeline.set_layout =
      Create(device, Vk().CreateDescriptorSetLayout, Vk().DestroyDescriptorSetLayout,
             {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
              .bindingCount = static_cast<uint32_t>(bindings.size()),
              .pBindings = bindings.data()},
             kBuild);
  VkDescriptorSetLayout set_layout = pipeline.set_layout.get();
  const VkPushConstantRange sizes{VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                  static_cast<uint32_t>(launch.sizes.size() * sizeof(int32_t))};
  pipeline.layout =
      Create(device, Vk().CreatePipelineLayout, Vk().DestroyPipelineLayout,
             {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
              .setLayoutCount = 1,
              .pSetLayouts = &set_layout,
              .pushConstantRangeCount = sizes.size > 0 && !pipeline.slots.sizes ? 1U : 0U,
              .pPushConstantRanges = &sizes},
             kBuild);
  pipeline.handle = Compile(adapter, device, launch, pipeline.layout.get(), binaries);
  return pipeline;
}

}  // namespace expander::vulkan
