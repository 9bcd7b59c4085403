#include "runtime/vulkan/stream.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

namespace expander::vulkan {
namespace {

// Large transfers go in pieces, which bounds the host memory that they pin.
constexpr size_t kPiece = Heap::kLargestRecycled;
constexpr size_t kMaxPendingBytes = 32 * kPiece;
constexpr size_t kMaxPendingRanges = 512;

MemoryRange PartOf(const MemoryRange& range, size_t start, size_t most) {
  return {range.memory, range.offset + start, std::min(most, range.bytes - start)};
}

}  // namespace

Gpu& Gpu::Of(const Adapter& adapter) {
  static std::mutex mutex;
  // A lost one stays, since its memory may still be held.
  static auto* opened = new std::map<const Adapter*, std::vector<std::unique_ptr<Gpu>>>;
  const std::scoped_lock lock(mutex);
  std::vector<std::unique_ptr<Gpu>>& gpus = (*opened)[&adapter];
  if (gpus.empty() || gpus.back()->lost) gpus.emplace_back(new Gpu{adapter});
  return *gpus.back();
}

void RecordBarrier(VkCommandBuffer commands, Between between) {
  VkPipelineStageFlags stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                          .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                          .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  if (between == Between::kAnyCommands) {
    stages |= VK_PIPELINE_STAGE_TRANSFER_BIT | VK_PIPELINE_STAGE_HOST_BIT;
    barrier.srcAccessMask |= VK_ACCESS_TRANSFER_WRITE_BIT;
    barrier.dstAccessMask |=
        VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT;
  }
  Vk().CmdPipelineBarrier(commands, stages, stages, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

Stream::Stream(Gpu& gpu)
    : gpu_(gpu),
      pool_(Create(gpu.device, Vk().CreateCommandPool, Vk().DestroyCommandPool,
                   {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                    .queueFamilyIndex = gpu.adapter.queue_family},
                   "create a command pool")),
      fence_(Create(gpu.device, Vk().CreateFence, Vk().DestroyFence,
                    {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "create a fence")) {
  Vk().GetDeviceQueue(gpu.device, gpu.adapter.queue_family, 0, &queue_);
}

void Stream::Upload(const std::byte* from, const MemoryRange& to) {
  for (size_t start = 0; start < to.bytes; start += kPiece) {
    const MemoryRange piece = PartOf(to, start, kPiece);
    const MemoryRange staging = gpu_.host_heap.Allocate(piece.bytes);
    std::memcpy(staging.memory->host_data, from + start, piece.bytes);
    Copy(staging, piece);
  }
}

void Stream::Download(const MemoryRange& from, std::byte* to) {
  for (size_t start = 0; start < from.bytes;) {
    std::vector<MemoryRange> staged;
    for (; start < from.bytes && staged.size() < kMaxPendingBytes / kPiece; start += kPiece) {
      const MemoryRange piece = PartOf(from, start, kPiece);
      Copy(piece, staged.emplace_back(gpu_.host_heap.Allocate(piece.bytes)));
    }
    Finish();
    for (const MemoryRange& piece : staged) {
      to = std::copy_n(piece.memory->host_data, piece.bytes, to);
    }
  }
}

void Stream::Copy(const MemoryRange& from, const MemoryRange& to) {
  if (from.bytes == 0 || from == to) return;
  if (!transfers_) transfers_ = Begin();
  in_use_.insert(in_use_.end(), {from.memory, to.memory});
  const VkDescriptorBufferInfo source = Locate(from);
  const VkDescriptorBufferInfo target = Locate(to);
  const VkBufferCopy region{source.offset, target.offset, from.bytes};
  Vk().CmdCopyBuffer(transfers_.get(), source.buffer, target.buffer, 1, &region);
  RecordBarrier(transfers_.get(), Between::kAnyCommands);
  pending_bytes_ += from.bytes;
  if (pending_bytes_ >= kMaxPendingBytes || in_use_.size() >= kMaxPendingRanges) Finish();
}

Owned<VkCommandBuffer> Stream::Begin() {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = pool_.get(),
                                         .commandBufferCount = 1};
  VkCommandBuffer handle = VK_NULL_HANDLE;
  Check(Vk().AllocateCommandBuffers(gpu_.device, &info, &handle), "record commands");
  Owned<VkCommandBuffer> commands(handle,
                                  [device = gpu_.device, pool = pool_](VkCommandBuffer owned) {
                                    Vk().FreeCommandBuffers(device, pool.get(), 1, &owned);
                                  });
  const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  Check(Vk().BeginCommandBuffer(handle, &begin), "record commands");
  return commands;
}

void Stream::End(VkCommandBuffer commands) {
  Check(Vk().EndCommandBuffer(commands), "record commands");
}

void Stream::Finish(VkCommandBuffer commands) {
  const auto in_use = std::exchange(in_use_, {});
  const auto transfers = std::exchange(transfers_, {});
  pending_bytes_ = 0;
  if (transfers) End(transfers.get());
  std::vector<VkCommandBuffer> work = {transfers.get(), commands};
  std::erase(work, VK_NULL_HANDLE);
  if (work.empty()) return;

  const VkSubmitInfo submission{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                .commandBufferCount = static_cast<uint32_t>(work.size()),
                                .pCommandBuffers = work.data()};
  VkFence fence = fence_.get();
  VkResult result = gpu_.lost ? VK_ERROR_DEVICE_LOST : Vk().ResetFences(gpu_.device, 1, &fence);
  if (result == VK_SUCCESS) {
    const std::scoped_lock lock(gpu_.queue_mutex);
    result = Vk().QueueSubmit(queue_, 1, &submission, fence);
  }
  if (result == VK_SUCCESS) result = Vk().WaitForFences(gpu_.device, 1, &fence, true, UINT64_MAX);
  if (result == VK_ERROR_DEVICE_LOST) gpu_.lost = true;
  Check(result, "run the kernels");
}

}  // namespace expander::vulkan
