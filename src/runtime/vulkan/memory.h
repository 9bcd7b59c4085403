// Buffers, in the device's own memory or in memory that the host shares with it.
#ifndef EXPANDER_RUNTIME_VULKAN_MEMORY_H_
#define EXPANDER_RUNTIME_VULKAN_MEMORY_H_

#include <cstddef>
#include <map>
#include <mutex>
#include <vector>

#include "runtime/device.h"
#include "runtime/vulkan/adapter.h"

namespace expander::vulkan {

// A `VkBuffer` from some offset on.
struct Slice : Memory {
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
  size_t offset = 0;
};

// Where a range lies. Its memory must have come from a `Heap`.
VkDescriptorBufferInfo Locate(const MemoryRange& range);

// Drivers are slow to allocate and limit how often it is done, so small buffers are cut from
// larger ones, and recycled. Safe to use from several threads. It must outlive its slices.
class Heap {
 public:
  enum class Place { kDevice, kHost };
  static constexpr size_t kLargestRecycled = size_t{1} << 20;

  Heap(const Adapter& adapter, VkDevice device, Place place)
      : adapter_(adapter), device_(device), place_(place) {}

  // It starts at a multiple of `kAlignment`, and its contents are arbitrary.
  MemoryRange Allocate(size_t bytes);

 private:
  Slice TakeSlice(size_t size);
  Slice AllocateBuffer(size_t bytes) const;
  uint32_t ChooseMemoryType(uint32_t allowed) const;

  const Adapter& adapter_;
  VkDevice device_;
  Place place_;
  std::mutex mutex_;
  // By their size, a power of two.
  std::map<size_t, std::vector<Slice>> free_;
};

}  // namespace expander::vulkan

#endif  // EXPANDER_RUNTIME_VULKAN_MEMORY_H_
