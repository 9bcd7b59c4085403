#include "runtime/vulkan/pipeline.h"

#include <cstring>

#include "fmt/format.h"
#include "fmt/ranges.h"
#include "glslang/Public/ResourceLimits.h"
#include "glslang/Public/ShaderLang.h"
#include "glslang/SPIRV/GlslangToSpv.h"

namespace expander::vulkan {
namespace {

constexpr char kBuild[] = "build a pipeline";

std::vector<uint32_t> CompileGlsl(const std::string& source) {
  static const bool kStarted = glslang::InitializeProcess();
  Require(kStarted, "glslang failed to start");

  glslang::TShader shader(EShLangCompute);
  const char* text = source.c_str();
  shader.setStrings(&text, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_2);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_5);
  const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  if (!shader.parse(GetDefaultResources(), 450, /*forwardCompatible=*/false, rules)) {
    Fail("glslang rejected a kernel:\n", shader.getInfoLog());
  }
  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(rules)) Fail("glslang cannot link a kernel:\n", program.getInfoLog());
  std::vector<uint32_t> words;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), words);
  return words;
}

std::vector<uint32_t> SpirvOf(const std::string& source, const KernelCache& cache) {
  const glslang::Version version = glslang::GetVersion();
  const std::string key = Text("SPIR-V 1.5 by glslang ", version.major, ".", version.minor, ".",
                               version.patch, "\n", source);
  if (const std::optional<std::string> bytes = cache.Find(key)) {
    std::vector<uint32_t> words(bytes->size() / sizeof(uint32_t));
    std::memcpy(words.data(), bytes->data(), words.size() * sizeof(uint32_t));
    return words;
  }
  std::vector<uint32_t> words = CompileGlsl(source);
  cache.Insert(key, {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t)});
  return words;
}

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
Owned<VkPipeline> Compile(const Adapter& adapter, VkDevice device, const std::string& source,
                          VkPipelineLayout layout, const KernelCache& cache) {
  const std::vector<uint32_t> spirv = SpirvOf(source, cache);
  const auto module = Create(device, Vk().CreateShaderModule, Vk().DestroyShaderModule,
                             {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                              .codeSize = spirv.size() * sizeof(uint32_t),
                              .pCode = spirv.data()},
                             kBuild);
  const VkPhysicalDeviceProperties& driver = adapter.properties;
  const std::string key =
      fmt::format("pipeline for {:x}:{:x} {:x} {:02x}\n{}", driver.vendorID, driver.deviceID,
                  driver.driverVersion, fmt::join(driver.pipelineCacheUUID, ""), source);
  const std::string saved = cache.Find(key).value_or("");
  const auto binaries = Create(device, Vk().CreatePipelineCache, Vk().DestroyPipelineCache,
                               {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                .initialDataSize = saved.size(),
                                .pInitialData = saved.data()},
                               kBuild);
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = "main"},
      .layout = layout};
  VkPipeline handle = VK_NULL_HANDLE;
  Check(Vk().CreateComputePipelines(device, binaries.get(), 1, &info, nullptr, &handle), kBuild);
  Owned<VkPipeline> pipeline = Own(device, handle, Vk().DestroyPipeline);
  if (saved.empty()) {
    const std::string built = ContentsOf(device, binaries.get());
    if (!built.empty()) cache.Insert(key, built);
  }
  return pipeline;
}

}  // namespace

Pipeline BuildPipeline(const Adapter& adapter, VkDevice device, const Launch& launch,
                       const KernelCache& cache) {
  const int push_bytes = adapter.features.push_constant_bytes;
  Pipeline pipeline;
  pipeline.slots = SlotsOf(launch, push_bytes);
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
  pipeline.handle = Compile(adapter, device, launch.source, pipeline.layout.get(), cache);
  return pipeline;
}

}  // namespace expander::vulkan
