// The Vulkan API, loaded when it is first needed, so that nothing links against it.
#ifndef EXPANDER_RUNTIME_VULKAN_API_H_
#define EXPANDER_RUNTIME_VULKAN_API_H_

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

namespace expander::vulkan {

inline constexpr uint32_t kApiVersion = VK_API_VERSION_1_2;

// clang-format off
#define EXPANDER_VULKAN_FUNCTIONS(X)                                                              \
  X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(AllocateMemory) X(BeginCommandBuffer)     \
  X(BindBufferMemory) X(CmdBindDescriptorSets) X(CmdBindPipeline) X(CmdCopyBuffer) X(CmdDispatch) \
  X(CmdPipelineBarrier) X(CmdPushConstants) X(CmdResetQueryPool) X(CmdWriteTimestamp)             \
  X(CreateBuffer) X(CreateCommandPool) X(CreateComputePipelines) X(CreateDebugUtilsMessengerEXT)  \
  X(CreateDescriptorPool) X(CreateDescriptorSetLayout) X(CreateDevice) X(CreateFence)             \
  X(CreatePipelineCache) X(CreatePipelineLayout) X(CreateQueryPool) X(CreateShaderModule)         \
  X(DestroyBuffer) X(DestroyCommandPool) X(DestroyDescriptorPool) X(DestroyDescriptorSetLayout)   \
  X(DestroyFence) X(DestroyPipeline) X(DestroyPipelineCache) X(DestroyPipelineLayout)             \
  X(DestroyQueryPool) X(DestroyShaderModule) X(EndCommandBuffer)                                  \
  X(EnumerateDeviceExtensionProperties) X(EnumeratePhysicalDevices) X(FreeCommandBuffers)         \
  X(FreeMemory) X(GetBufferMemoryRequirements) X(GetDeviceQueue)                                  \
  X(GetPhysicalDeviceCooperativeMatrixPropertiesNV) X(GetPhysicalDeviceFeatures2)                 \
  X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceProperties)                             \
  X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceQueueFamilyProperties)                       \
  X(GetInstanceProcAddr)                                                                          \
  X(GetPipelineCacheData) X(GetQueryPoolResults) X(MapMemory) X(QueueSubmit) X(ResetFences)       \
  X(UpdateDescriptorSets) X(WaitForFences)
// clang-format on

// The process's one instance, and its functions. That of a missing extension is null.
struct Api {
  VkInstance instance;
#define EXPANDER_DECLARE(name) PFN_vk##name name;
  EXPANDER_VULKAN_FUNCTIONS(EXPANDER_DECLARE)
#undef EXPANDER_DECLARE
};

// Throws `Error` if there is no loader or no driver. `EXPANDER_VULKAN_VALIDATE=1` turns on the
// validation layers, with their checks of synchronisation.
const Api& Vk();

// Throws `Error` if `result` is a failure, or the validation layers have complained to this thread.
// `action` completes "cannot ...".
void Check(VkResult result, std::string_view action);

// What one of Vulkan's functions lists when it is called twice, first for the count.
template <typename Item, typename Function, typename Owner, typename... Arguments>
std::vector<Item> Enumerate(const Item& blank, Function function, Owner owner,
                            Arguments... arguments) {
  uint32_t count = 0;
  function(owner, arguments..., &count, nullptr);
  std::vector<Item> items(count, blank);
  if (count > 0) function(owner, arguments..., &count, items.data());
  items.resize(count);
  return items;
}

bool Lists(const std::vector<VkExtensionProperties>& extensions, std::string_view name);

// An object of a device, destroyed with its last owner.
template <typename Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

template <typename Handle>
using Destroyer = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);

template <typename Handle>
Owned<Handle> Own(VkDevice device, Handle handle, Destroyer<Handle> destroy) {
  return {handle, [device, destroy](Handle owned) { destroy(device, owned, nullptr); }};
}

template <typename Info, typename Handle>
Owned<Handle> Create(VkDevice device,
                     VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*,
                                        Handle*),
                     Destroyer<Handle> destroy, const std::type_identity_t<Info>& info,
                     std::string_view action) {
  Handle handle = VK_NULL_HANDLE;
  Check(create(device, &info, nullptr, &handle), action);
  return Own(device, handle, destroy);
}

}  // namespace expander::vulkan

#endif  // EXPANDER_RUNTIME_VULKAN_API_H_
