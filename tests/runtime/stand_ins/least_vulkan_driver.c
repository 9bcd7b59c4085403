// A Vulkan driver that is REAL_DRIVER with the least that Vulkan 1.2 allows: the lowest limits,
// only 32-bit types, no shuffles, and the portability subset. It sits below the validation layers,
// so they hold a program to all that.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vk_icd.h>

static const char kSubset[] = "VK_KHR_portability_subset";
static VkInstance instance;

static void* Exported(const char* name) { return dlsym(dlopen(REAL_DRIVER, RTLD_NOW), name); }

static PFN_vkVoidFunction FindReal(VkInstance owner, const char* name) {
  return ((PFN_vkGetInstanceProcAddr)Exported("vk_icdGetInstanceProcAddr"))(owner, name);
}

#define REAL(name) ((PFN_vk##name)FindReal(instance, "vk" #name))
#define IS(link, type) ((link)->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type)

static void Lower(VkPhysicalDeviceLimits* limits) {
  limits->maxComputeWorkGroupInvocations = 128;
  limits->maxComputeWorkGroupSize[0] = limits->maxComputeWorkGroupSize[1] = 128;
  limits->maxComputeWorkGroupSize[2] = 64;
  for (int axis = 0; axis < 3; ++axis) limits->maxComputeWorkGroupCount[axis] = 65535;
  limits->maxComputeSharedMemorySize = 16384;
  limits->maxPerStageDescriptorStorageBuffers = 4;
  limits->maxDescriptorSetStorageBuffers = 24;
  limits->maxBoundDescriptorSets = 4;
  limits->maxPushConstantsSize = 128;
  limits->maxStorageBufferRange = 1 << 27;
  limits->maxMemoryAllocationCount = 4096;
  limits->minStorageBufferOffsetAlignment = limits->nonCoherentAtomSize = 256;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties* out) {
  REAL(GetPhysicalDeviceProperties)(device, out);
  Lower(&out->limits);
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                         VkPhysicalDeviceProperties2* out) {
  REAL(GetPhysicalDeviceProperties2)(device, out);
  Lower(&out->properties.limits);
  for (VkBaseOutStructure* link = out->pNext; link != NULL; link = link->pNext) {
    if (IS(link, VULKAN_1_1_PROPERTIES))
      ((VkPhysicalDeviceVulkan11Properties*)link)->subgroupSupportedOperations =
          VK_SUBGROUP_FEATURE_BASIC_BIT;
  }
}

static void GetPhysicalDeviceFeatures2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* out) {
  REAL(GetPhysicalDeviceFeatures2)(device, out);
  out->features.shaderInt64 = out->features.shaderFloat64 = out->features.shaderInt16 = VK_FALSE;
  for (VkBaseOutStructure* link = out->pNext; link != NULL; link = link->pNext) {
    if (IS(link, VULKAN_1_1_FEATURES))
      ((VkPhysicalDeviceVulkan11Features*)link)->storageBuffer16BitAccess = VK_FALSE;
    if (IS(link, SHADER_INTEGER_DOT_PRODUCT_FEATURES))
      ((VkPhysicalDeviceShaderIntegerDotProductFeatures*)link)->shaderIntegerDotProduct = VK_FALSE;
    if (!IS(link, VULKAN_1_2_FEATURES)) continue;
    VkPhysicalDeviceVulkan12Features* features = (VkPhysicalDeviceVulkan12Features*)link;
    features->storageBuffer8BitAccess = features->shaderInt8 = features->shaderFloat16 = VK_FALSE;
  }
}

// The subset takes the place of the first extension, which is one for graphics.
static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice device, const char* layer,
                                                   uint32_t* count, VkExtensionProperties* out) {
  const VkResult result = REAL(EnumerateDeviceExtensionProperties)(device, layer, count, out);
  if (out != NULL && *count > 0) memcpy(out->extensionName, kSubset, sizeof(kSubset));
  return result;
}

static VkResult CreateDevice(VkPhysicalDevice device, const VkDeviceCreateInfo* info,
                             const VkAllocationCallbacks* host, VkDevice* out) {
  const char* names[info->enabledExtensionCount + 1];
  VkDeviceCreateInfo known = *info;
  known.ppEnabledExtensionNames = names;
  known.enabledExtensionCount = 0;
  for (uint32_t i = 0; i < info->enabledExtensionCount; ++i) {
    const char* name = info->ppEnabledExtensionNames[i];
    if (strcmp(name, kSubset) != 0) names[known.enabledExtensionCount++] = name;
  }
  return REAL(CreateDevice)(device, &known, host, out);
}

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
  return ((PFN_vk_icdNegotiateLoaderICDInterfaceVersion)Exported(__func__))(version);
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance owner, const char* name) {
  if (owner != VK_NULL_HANDLE) instance = owner;
#define REPLACE(function)                                                           \
  if (strcmp(name, "vk" #function) == 0 || strcmp(name, "vk" #function "KHR") == 0) \
  return (PFN_vkVoidFunction)function
  REPLACE(GetPhysicalDeviceProperties);
  REPLACE(GetPhysicalDeviceProperties2);
  REPLACE(GetPhysicalDeviceFeatures2);
  REPLACE(EnumerateDeviceExtensionProperties);
  REPLACE(CreateDevice);
  return FindReal(owner, name);
}
