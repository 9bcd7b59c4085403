#include "runtime/vulkan/api.h"

#include <dlfcn.h>

#include <algorithm>
#include <string>
#include <utility>

#include "expander/error.h"
#include "support/environment.h"

namespace expander::vulkan {
namespace {

#ifdef __APPLE__
constexpr char kLoader[] = "libvulkan.1.dylib";
#else
constexpr char kLoader[] = "libvulkan.so.1";
#endif

constexpr char kNoDriver[] =
    "no Vulkan 1.2 driver was found; install your GPU's, or mesa-vulkan-drivers to run on the CPU";

// The layers report on the thread that made the call.
thread_local std::string first_complaint;

std::string ReasonFor(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return "the device is out of memory";
    case VK_ERROR_TOO_MANY_OBJECTS:
      return "the driver allows no more of these";
    case VK_ERROR_DEVICE_LOST:
      return "the device was lost: it was reset or removed, or a kernel ran past its time limit";
    case VK_ERROR_INITIALIZATION_FAILED:
      return "the driver failed to start";
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return kNoDriver;
    case VK_ERROR_LAYER_NOT_PRESENT:
      return "EXPANDER_VULKAN_VALIDATE is set, but the validation layers are not installed";
    default:
      return Text("the driver returned VkResult ", static_cast<int>(result));
  }
}

VkBool32 OnComplaint(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                     VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                     const VkDebugUtilsMessengerCallbackDataEXT* data, void* /*user*/) {
  if (first_complaint.empty()) first_complaint = data->pMessage;
  return VK_FALSE;
}

VkInstance CreateInstance(PFN_vkGetInstanceProcAddr find, bool validate) {
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
  const auto list = reinterpret_cast<PFN_vkEnumerateInstanceExtensionProperties>(
      find(nullptr, "vkEnumerateInstanceExtensionProperties"));
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "expander",
                                      .apiVersion = kApiVersion};
  const auto synchronization = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT checks{.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                       .enabledValidationFeatureCount = 1,
                                       .pEnabledValidationFeatures = &synchronization};
  const char* layer = "VK_LAYER_KHRONOS_validation";
  std::vector<const char*> extensions;
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  if (validate) {
    info.pNext = &checks;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &layer;
    extensions = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  }
  // Otherwise the loader hides drivers such as MoltenVK, which lack some of Vulkan's graphics.
  if (Lists(Enumerate(VkExtensionProperties{}, list, nullptr),
            VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
  }
  info.enabledExtensionCount = extensions.size();
  info.ppEnabledExtensionNames = extensions.data();
  VkInstance instance = VK_NULL_HANDLE;
  Check(create(&info, nullptr, &instance), "start");
  return instance;
}

void ListenToLayers(const Api& api) {
  const VkDebugUtilsMessengerCreateInfoEXT info{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                     VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = OnComplaint};
  VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
  Check(api.CreateDebugUtilsMessengerEXT(api.instance, &info, nullptr, &messenger),
        "listen to the validation layers");
}

Api Load() {
  void* loader = dlopen(kLoader, RTLD_NOW | RTLD_LOCAL);
  if (loader == nullptr) {
    Fail("Vulkan: cannot start: the loader is missing; install libvulkan1 (", dlerror(), ")");
  }
  const auto find =
      reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr"));
  Require(find != nullptr, "Vulkan: cannot start: ", kLoader, " is not a Vulkan loader");

  const std::string setting = Setting("EXPANDER_VULKAN_VALIDATE");
  const bool validate = !setting.empty() && !setting.starts_with('0');
  Api api{CreateInstance(find, validate)};
#define EXPANDER_FIND(name) \
  api.name = reinterpret_cast<PFN_vk##name>(find(api.instance, "vk" #name));
  EXPANDER_VULKAN_FUNCTIONS(EXPANDER_FIND)
#undef EXPANDER_FIND
  if (validate) ListenToLayers(api);
  return api;
}

}  // namespace

// The instance is never destroyed: at exit, drivers may be torn down before this library is.
const Api& Vk() {
  static const Api kApi = Load();
  return kApi;
}

bool Lists(const std::vector<VkExtensionProperties>& extensions, std::string_view name) {
  return std::ranges::any_of(extensions, [&](const VkExtensionProperties& extension) {
    return extension.extensionName == name;
  });
}

void Check(VkResult result, std::string_view action) {
  if (!first_complaint.empty()) Fail("Vulkan validation: ", std::exchange(first_complaint, {}));
  if (result < VK_SUCCESS) Fail("Vulkan: cannot ", action, ": ", ReasonFor(result));
}

}  // namespace expander::vulkan
