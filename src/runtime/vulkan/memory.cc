#include "runtime/vulkan/memory.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <utility>

#include "runtime/gpu_devices.h"

namespace expander::vulkan {
namespace {

constexpr size_t kMaxSlicesPerBuffer = 256;
constexpr size_t kMaxSharedBufferBytes = 8 * Heap::kLargestRecycled;

}  // namespace

VkDescriptorBufferInfo Locate(const MemoryRange& range) {
  const auto& slice = static_cast<const Slice&>(*range.memory);
  return {slice.buffer.get(), slice.offset + range.offset, range.bytes};
}

MemoryRange Heap::Allocate(size_t bytes) {
  if (bytes > kLargestRecycled) return {std::make_shared<Slice>(AllocateBuffer(bytes)), 0, bytes};

  const size_t size = std::bit_ceil(std::max(bytes, kAlignment));
  const auto recycle = [this, size](Slice* slice) {
    const std::unique_ptr<Slice> owner(slice);
    const std::scoped_lock lock(mutex_);
    free_[size].push_back(*slice);
  };
  return {std::shared_ptr<Slice>(new Slice(TakeSlice(size)), recycle), 0, bytes};
}

Slice Heap::TakeSlice(size_t size) {
  const std::scoped_lock lock(mutex_);
  std::vector<Slice>& free = free_[size];
  if (free.empty()) {
    const size_t total = std::min(size * kMaxSlicesPerBuffer, kMaxSharedBufferBytes);
    for (Slice next = AllocateBuffer(total); next.offset < total; next.offset += size) {
      free.push_back(next);
      if (next.host_data != nullptr) next.host_data += size;
    }
  }
  Slice slice = std::move(free.back());
  free.pop_back();
  return slice;
}

Slice Heap::AllocateBuffer(size_t bytes) const {
  const std::string action =
      Text("allocate ", BytesText(bytes), " on ", adapter_.properties.deviceName);
  if (bytes > adapter_.max_allocation) {
    Fail("Vulkan: cannot ", action, ": its limit is ", BytesText(adapter_.max_allocation));
  }
  Slice slice;
  slice.buffer =
      Create(device_, Vk().CreateBuffer, Vk().DestroyBuffer,
             {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
              .size = bytes,
              .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                       VK_BUFFER_USAGE_TRANSFER_DST_BIT},
             action);
  VkMemoryRequirements needs;
  Vk().GetBufferMemoryRequirements(device_, slice.buffer.get(), &needs);
  const uint32_t type = ChooseMemoryType(needs.memoryTypeBits);
  const VkMemoryHeap& heap =
      adapter_.memory.memoryHeaps[adapter_.memory.memoryTypes[type].heapIndex];
  if (needs.size > heap.size) Check(VK_ERROR_OUT_OF_DEVICE_MEMORY, action);
  slice.memory = Create(device_, Vk().AllocateMemory, Vk().FreeMemory,
                        {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                         .allocationSize = needs.size,
                         .memoryTypeIndex = type},
                        action);
  Check(Vk().BindBufferMemory(device_, slice.buffer.get(), slice.memory.get(), 0), action);
  if (place_ == Place::kHost) {
    void* mapped = nullptr;
    Check(Vk().MapMemory(device_, slice.memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped), action);
    slice.host_data = static_cast<std::byte*>(mapped);
  }
  return slice;
}

// Drivers list the fastest type first among those that have given properties.
uint32_t Heap::ChooseMemoryType(uint32_t allowed) const {
  constexpr VkMemoryPropertyFlags kShared =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  using Wishes = std::vector<VkMemoryPropertyFlags>;
  // The host reads uncached memory many times more slowly.
  const Wishes wishes = place_ == Place::kHost
                            ? Wishes{kShared | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, kShared}
                            : Wishes{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
  for (const VkMemoryPropertyFlags wish : wishes) {
    for (uint32_t type = 0; type < adapter_.memory.memoryTypeCount; ++type) {
      const VkMemoryPropertyFlags flags = adapter_.memory.memoryTypes[type].propertyFlags;
      if ((allowed >> type & 1) != 0 && (flags & wish) == wish) return type;
    }
  }
  Fail("Vulkan: ", adapter_.properties.deviceName, " has no memory that suits storage buffers");
}

}  // namespace expander::vulkan
