// A Vulkan loader that passes calls on to REAL_LOADER. It reports some of them on standard error,
// and plays the fault or the poorer device that $VULKAN_FAULT names.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

static PFN_vkGetInstanceProcAddr find_real;
static VkInstance instance;

#define REAL(name) ((PFN_vk##name)find_real(instance, "vk" #name))

static int Plays(const char* fault) {
  const char* chosen = getenv("VULKAN_FAULT");
  return chosen != NULL && strcmp(chosen, fault) == 0;
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo* work,
                            VkFence fence) {
  static int submissions;
  if (Plays("lost once") && submissions++ == 0) return VK_ERROR_DEVICE_LOST;
  return REAL(QueueSubmit)(queue, count, work, fence);
}

static VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo* info,
                               const VkAllocationCallbacks* host, VkDeviceMemory* memory) {
  if (Plays("full")) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  return REAL(AllocateMemory)(device, info, host, memory);
}

static void CmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags from,
                               VkPipelineStageFlags to, VkDependencyFlags flags, uint32_t count,
                               const VkMemoryBarrier* barriers) {
  if (from == VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT) {
    if (Plays("no barriers")) return;
    fputs("call: barrier\n", stderr);
  }
  REAL(CmdPipelineBarrier)(commands, from, to, flags, count, barriers, 0, NULL, 0, NULL);
}

static void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  fputs("call: dispatch\n", stderr);
  REAL(CmdDispatch)(commands, x, y, z);
}

static VkResult CreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                       const VkComputePipelineCreateInfo* infos,
                                       const VkAllocationCallbacks* host, VkPipeline* pipelines) {
  fputs("call: pipeline\n", stderr);
  return REAL(CreateComputePipelines)(device, cache, count, infos, host, pipelines);
}

static void Lower(VkPhysicalDeviceLimits* limits) {
  if (Plays("small buffers")) limits->maxStorageBufferRange = 4096;
  if (Plays("few push constants")) limits->maxPushConstantsSize = 0;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties* out) {
  REAL(GetPhysicalDeviceProperties)(device, out);
  Lower(&out->limits);
}

static void GetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                         VkPhysicalDeviceProperties2* out) {
  REAL(GetPhysicalDeviceProperties2)(device, out);
  Lower(&out->properties.limits);
}

static void GetPhysicalDeviceFeatures2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* out) {
  REAL(GetPhysicalDeviceFeatures2)(device, out);
  if (Plays("no f64")) out->features.shaderFloat64 = VK_FALSE;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance owner, const char* name) {
  if (find_real == NULL) find_real = dlsym(dlopen(REAL_LOADER, RTLD_NOW), "vkGetInstanceProcAddr");
  instance = owner;
#define REPLACE(function) \
  if (strcmp(name, "vk" #function) == 0) return (PFN_vkVoidFunction)function
  REPLACE(QueueSubmit);
  REPLACE(AllocateMemory);
  REPLACE(CmdPipelineBarrier);
  REPLACE(CmdDispatch);
  REPLACE(CreateComputePipelines);
  REPLACE(GetPhysicalDeviceProperties);
  REPLACE(GetPhysicalDeviceProperties2);
  REPLACE(GetPhysicalDeviceFeatures2);
  return find_real(owner, name);
}
