// The way of commands to a GPU's queue, and of bytes to and from its memory.
#ifndef EXPANDER_RUNTIME_VULKAN_STREAM_H_
#define EXPANDER_RUNTIME_VULKAN_STREAM_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/recent_kernels.h"
#include "runtime/vulkan/memory.h"
#include "runtime/vulkan/pipeline.h"

namespace expander::vulkan {

// A logical device, and what all of its executables share.
struct Gpu {
  // Opens the adapter at the first call, and again after a loss. It is never closed.
  static Gpu& Of(const Adapter& adapter);

  const Adapter& adapter;
  VkDevice device = adapter.CreateDevice();
  Heap device_heap{adapter, device, Heap::Place::kDevice};
  Heap host_heap{adapter, device, Heap::Place::kHost};
  RecentKernels pipelines;
  std::mutex queue_mutex;
  std::atomic<bool> lost = false;
};

// Makes later commands wait for earlier ones, and see what they wrote.
enum class Between { kKernels, kAnyCommands };
void RecordBarrier(VkCommandBuffer commands, Between between);

// One executable's work, in order. Transfers are held back and go with the next submission, since
// each of those costs a round trip. For one thread at a time.
class Stream {
 public:
  explicit Stream(Gpu& gpu);

  Gpu& gpu() const { return gpu_; }

  void Upload(const std::byte* from, const MemoryRange& to);
  void Download(const MemoryRange& from, std::byte* to);
  void Copy(const MemoryRange& from, const MemoryRange& to);

  // A command buffer that is ready for recording.
  Owned<VkCommandBuffer> Begin();
  static void End(VkCommandBuffer commands);
  // Runs the transfers and then `commands`, if any, and waits.
  void Finish(VkCommandBuffer commands = VK_NULL_HANDLE);

 private:
  Gpu& gpu_;
  VkQueue queue_ = VK_NULL_HANDLE;
  Owned<VkCommandPool> pool_;
  Owned<VkFence> fence_;
  // The transfers held back, the memory that they need, and how much they move.
  Owned<VkCommandBuffer> transfers_;
  std::vector<std::shared_ptr<Memory>> in_use_;
  size_t pending_bytes_ = 0;
};

}  // namespace expander::vulkan

#endif  // EXPANDER_RUNTIME_VULKAN_STREAM_H_
