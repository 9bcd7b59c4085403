// A batch of dispatches as one command buffer, which can be submitted again and again.
#ifndef EXPANDER_RUNTIME_VULKAN_RECORDING_H_
#define EXPANDER_RUNTIME_VULKAN_RECORDING_H_

#include <span>
#include <vector>

#include "runtime/gpu_devices.h"
#include "runtime/vulkan/stream.h"

namespace expander::vulkan {

// Finds where barriers must go: before a dispatch that touches what another has written since the
// last barrier, or writes what another has read.
class Hazards {
 public:
  struct Access {
    VkDescriptorBufferInfo range;
    bool writes;
  };

  // Whether a barrier must come before the next dispatch, which makes these accesses.
  bool NeedsBarrier(std::span<const Access> accesses);

 private:
  std::vector<Access> since_barrier_;
};

class Recording : public Batch::Recording {
 public:
  enum class Clock { kWholeBatch, kEachDispatch };

  Recording(Stream& stream, const std::vector<Dispatch>& dispatches, Clock clock);

  Clock clock() const { return clock_; }
  std::optional<IndexFault> Run(Stream& stream);
  // What the last run's clock measured. Empty if the device has none.
  std::vector<double> Microseconds() const;

 private:
  std::vector<Hazards::Access> AccessesOf(const Dispatch& dispatch) const;
  void Bind(const Pipeline& pipeline, const std::vector<VkDescriptorBufferInfo>& ranges);
  void Record(Stream& stream, const Dispatch& dispatch, size_t position);
  void ReadClock();

  Gpu& gpu_;
  Clock clock_;
  FaultRecords faults_;
  // Sizes that do not fit in push constants.
  std::vector<MemoryRange> size_buffers_;
  Owned<VkDescriptorPool> descriptors_;
  Owned<VkQueryPool> timestamps_;
  uint32_t timestamp_count_ = 0;
  Hazards hazards_;
  Owned<VkCommandBuffer> commands_;
};

}  // namespace expander::vulkan

#endif  // EXPANDER_RUNTIME_VULKAN_RECORDING_H_
