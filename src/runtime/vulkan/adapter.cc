#include "runtime/vulkan/adapter.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "glslang/build_info.h"
#include "plan/gpu_features.h"
#include "runtime/gpu_devices.h"

// Debian 12's headers and glslang are too old for the KHR extension.
#if defined(VK_KHR_cooperative_matrix) && GLSLANG_VERSION_MAJOR >= 13
#define EXPANDER_KHR_MATRICES
#endif

namespace expander::vulkan {
namespace {

// In order of preference.
constexpr auto kKinds = std::to_array<std::pair<VkPhysicalDeviceType, const char*>>(
    {{VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, "discrete GPU"},
     {VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, "integrated GPU"},
     {VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, "virtual GPU"},
     {VK_PHYSICAL_DEVICE_TYPE_OTHER, "accelerator"},
     {VK_PHYSICAL_DEVICE_TYPE_CPU, "runs on the CPU"}});

// The chain of structures through which features are both queried and enabled. Those of
// extensions are on until a query says otherwise.
struct FeatureChain {
  FeatureChain(bool with_full_subgroups, bool with_dots, bool with_nv_matrices,
               [[maybe_unused]] bool with_khr_matrices) {
    core.pNext = &v11;
    v11.pNext = &v12;
    if (with_full_subgroups)
      Add(subgroups, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME).computeFullSubgroups = VK_TRUE;
    if (with_dots)
      Add(dots, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME).shaderIntegerDotProduct = VK_TRUE;
    if (with_nv_matrices)
      Add(nv_matrices, VK_NV_COOPERATIVE_MATRIX_EXTENSION_NAME).cooperativeMatrix = VK_TRUE;
#ifdef EXPANDER_KHR_MATRICES
    if (with_khr_matrices)
      Add(khr_matrices, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME).cooperativeMatrix = VK_TRUE;
#endif
  }
  FeatureChain(const FeatureChain&) = delete;

  template <typename Features>
  Features& Add(Features& features, const char* extension) {
    features.pNext = std::exchange(v12.pNext, &features);
    extensions.push_back(extension);
    return features;
  }

  VkPhysicalDeviceFeatures2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dots{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesNV nv_matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_NV};
#ifdef EXPANDER_KHR_MATRICES
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR khr_matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
#endif
  std::vector<const char*> extensions;
};

struct PropertyChain {
  PropertyChain(VkPhysicalDevice device, const FeatureChain& has) {
    core.pNext = &v11;
    v11.pNext = &v12;
    if (has.dots.shaderIntegerDotProduct) v12.pNext = &dots;
    Vk().GetPhysicalDeviceProperties2(device, &core);
  }
  PropertyChain(const PropertyChain&) = delete;

  VkPhysicalDeviceProperties2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceShaderIntegerDotProductProperties dots{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
};

bool HasExtension(VkPhysicalDevice device, std::string_view name) {
  return Lists(
      Enumerate(VkExtensionProperties{}, Vk().EnumerateDeviceExtensionProperties, device, nullptr),
      name);
}

// Both extensions number their types and scopes alike.
template <typename Tile, typename Type>
bool IsF16Tile(const Tile& tile, Type result) {
  return tile.MSize == 16 && tile.NSize == 16 && tile.KSize == 16 &&
         tile.AType == VK_COMPONENT_TYPE_FLOAT16_NV && tile.BType == tile.AType &&
         tile.CType == VK_COMPONENT_TYPE_FLOAT32_NV && result == tile.CType &&
         tile.scope == VK_SCOPE_SUBGROUP_NV;
}

bool HasNvMatrices(VkPhysicalDevice device, const FeatureChain& has) {
  return has.nv_matrices.cooperativeMatrix &&
         std::ranges::any_of(Enumerate(
                                 VkCooperativeMatrixPropertiesNV{
                                     VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_NV},
                                 Vk().GetPhysicalDeviceCooperativeMatrixPropertiesNV, device),
                             [](const auto& tile) { return IsF16Tile(tile, tile.DType); });
}

bool HasKhrMatrices([[maybe_unused]] VkPhysicalDevice device,
                    [[maybe_unused]] const FeatureChain& has) {
#ifdef EXPANDER_KHR_MATRICES
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      Vk().GetInstanceProcAddr(Vk().instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  return has.khr_matrices.cooperativeMatrix && list != nullptr &&
         std::ranges::any_of(Enumerate(
                                 VkCooperativeMatrixPropertiesKHR{
                                     VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR},
                                 list, device),
                             [](const auto& tile) { return IsF16Tile(tile, tile.ResultType); });
#else
  return false;
#endif
}

GpuFeatures FeaturesOf(VkPhysicalDevice device, const FeatureChain& has,
                       const PropertyChain& properties) {
  const VkPhysicalDeviceLimits& limits = properties.core.properties.limits;
  const auto& floats = properties.v12;
  const auto least = [](auto... values) {
    return static_cast<int>(std::min<uint32_t>({values..., INT32_MAX}));
  };
  const bool shuffles =
      has.subgroups.computeFullSubgroups &&
      (properties.v11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
      (properties.v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0;
  const bool float64 = has.core.features.shaderFloat64;
  const bool software = properties.core.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  return {
      .max_workgroups =
          least(limits.maxComputeWorkGroupCount[0], limits.maxComputeWorkGroupCount[1]),
      .max_threads =
          least(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
      .shared_memory_bytes = least(limits.maxComputeSharedMemorySize),
      .max_buffers = least(limits.maxPerStageDescriptorStorageBuffers,
                           limits.maxDescriptorSetStorageBuffers, limits.maxPerStageResources),
      .push_constant_bytes = least(limits.maxPushConstantsSize),
      .subgroup_size = shuffles ? least(properties.v11.subgroupSize) : 1,
      .storage8 = has.v12.storageBuffer8BitAccess != 0,
      .storage16 = has.v11.storageBuffer16BitAccess != 0,
      .int64 = has.core.features.shaderInt64 != 0,
      .float64 = float64,
      .preserves_specials = floats.shaderSignedZeroInfNanPreserveFloat32 &&
                            (!float64 || floats.shaderSignedZeroInfNanPreserveFloat64),
      // Each of these modes is set for one width alone, which a device may forbid.
      .preserves_subnormals =
          floats.shaderDenormPreserveFloat32 &&
          floats.denormBehaviorIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE,
      .rounds_to_f16 = has.v12.shaderFloat16 && floats.shaderRoundingModeRTEFloat16 &&
                       floats.roundingModeIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL,
      .software = software,
      .cooperative_matrices = has.v12.shaderFloat16 && has.v12.vulkanMemoryModel &&
                              (HasNvMatrices(device, has) || HasKhrMatrices(device, has)),
      .khr_matrices = HasKhrMatrices(device, has),
      // A software device gains by the narrower operands alone.
      .byte_dots =
          has.dots.shaderIntegerDotProduct &&
          (software || properties.dots.integerDotProduct4x8BitPackedMixedSignednessAccelerated)};
}

std::optional<Adapter> Examine(VkPhysicalDevice device) {
  Adapter adapter{device};
  Vk().GetPhysicalDeviceProperties(device, &adapter.properties);
  const auto families =
      Enumerate(VkQueueFamilyProperties{}, Vk().GetPhysicalDeviceQueueFamilyProperties, device);
  const auto family = std::ranges::find_if(families, [](const VkQueueFamilyProperties& queues) {
    return (queues.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
  });
  if (adapter.properties.apiVersion < kApiVersion || family == families.end()) return {};

  FeatureChain has(HasExtension(device, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME),
                   HasExtension(device, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME),
                   HasExtension(device, VK_NV_COOPERATIVE_MATRIX_EXTENSION_NAME),
                   HasExtension(device, "VK_KHR_cooperative_matrix"));
  Vk().GetPhysicalDeviceFeatures2(device, &has.core);
  const PropertyChain properties(device, has);
  Vk().GetPhysicalDeviceMemoryProperties(device, &adapter.memory);
  adapter.features = Consistent(FeaturesOf(device, has, properties));
  adapter.has_nv_matrices = HasNvMatrices(device, has);
  adapter.max_allocation = properties.v11.maxMemoryAllocationSize;
  adapter.queue_family = static_cast<uint32_t>(family - families.begin());
  adapter.timestamp_bits = family->timestampValidBits;
  adapter.memory_model_has_device_scope = has.v12.vulkanMemoryModelDeviceScope;
  return adapter;
}

std::vector<Adapter> FindAdapters() {
  std::vector<Adapter> adapters;
  for (VkPhysicalDevice device :
       Enumerate(VkPhysicalDevice{}, Vk().EnumeratePhysicalDevices, Vk().instance)) {
    if (const std::optional<Adapter> adapter = Examine(device)) adapters.push_back(*adapter);
  }
  std::vector<Adapter> best_first;
  for (const auto& [type, label] : kKinds) {
    for (const Adapter& adapter : adapters) {
      if (adapter.properties.deviceType == type) best_first.push_back(adapter);
    }
  }
  Check(best_first.empty() ? VK_ERROR_INCOMPATIBLE_DRIVER : VK_SUCCESS, "start");
  return best_first;
}

}  // namespace

DeviceInfo Adapter::Describe() const {
  VkDeviceSize bytes = 0;
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) bytes = std::max(bytes, heap.size);
  }
  const auto* kind = std::ranges::find(kKinds, properties.deviceType,
                                       &std::pair<VkPhysicalDeviceType, const char*>::first);
  return {properties.deviceName,
          Text(kind->second, ", ", BytesText(bytes), " of memory, tensors up to ",
               BytesText(properties.limits.maxStorageBufferRange), ", ", FeaturesText(features),
               "; --limits ", LimitsText(features))};
}

VkDevice Adapter::CreateDevice() const {
  const bool matrices = features.cooperative_matrices;
  // A saved plan may use either extension.
  FeatureChain enabled(features.subgroup_size > 1, features.byte_dots, matrices && has_nv_matrices,
                       matrices && features.khr_matrices);
  // A driver that has it must be told that we know. Nothing in it concerns compute shaders.
  static constexpr char kPortabilitySubset[] = "VK_KHR_portability_subset";
  if (HasExtension(handle, kPortabilitySubset)) enabled.extensions.push_back(kPortabilitySubset);
  enabled.core.features.shaderInt64 = features.int64;
  enabled.core.features.shaderFloat64 = features.float64;
  enabled.v11.storageBuffer16BitAccess = features.storage16;
  enabled.v12.storageBuffer8BitAccess = features.storage8;
  enabled.v12.shaderFloat16 = features.rounds_to_f16 || matrices;
  enabled.v12.vulkanMemoryModel = matrices;
  enabled.v12.vulkanMemoryModelDeviceScope = matrices && memory_model_has_device_scope;

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = &enabled.core,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue,
      .enabledExtensionCount = static_cast<uint32_t>(enabled.extensions.size()),
      .ppEnabledExtensionNames = enabled.extensions.data()};
  VkDevice device = VK_NULL_HANDLE;
  Check(Vk().CreateDevice(handle, &info, nullptr, &device), Text("open ", properties.deviceName));
  return device;
}

const std::vector<Adapter>& Adapters() {
  static const auto* adapters = new std::vector<Adapter>(FindAdapters());
  return *adapters;
}

}  // namespace expander::vulkan
