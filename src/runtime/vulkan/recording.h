// A batch of dispatches as one command buffer, which can be submitted again and again.
#ifndef EXPANDER_RUNTIME_VULKAN_RECORDING_H_
#define EXPANDER_RUNTIME_VULKAN_RECORDING_H_

#include <vector>

#include "runtime/gpu_devices.h"
#include "runtime/vulkan/stream.h"

namespace expander::vulkan {

class Recording : public Batch::Recording {
 public:
  enum class Clock { kWholeBatch, kEachDispatch };

  Recording(Stream& stream, const std::vector<Dispatch>& dispatches, Clock clock);

  Clock clock() const { return clock_; }
  std::optional<IndexFault> Run(Stream& stream);
  // What the last run's clock measured. Empty if the device has none.
  std::vector<double> Microseconds() const;

 private:
  struct Access {
    VkDescriptorBufferInfo range;
    bool writes;
  };

  std::vector<Access> AccessesOf(const Dispatch& dispatch) const;
  void Bind(const Pipeline& pipeline, const std::vector<VkDescriptorBufferInfo>& ranges);
  void Record(Stream& stream, const Dispatch& dispatch, size_t position);
  void Barrier();
  void ReadClock();

  Gpu& gpu_;
  Clock clock_;
  FaultRecords faults_;
  // Sizes that do not fit in push constants.
  std::vector<MemoryRange> size_buffers_;
  Owned<VkDescriptorPool> descriptors_;
  Owned<VkQueryPool> timestamps_;
  uint32_t timestamp_count_ = 0;
  std::vector<Access> since_barrier_;
  Owned<VkCommandBuffer> commands_;
};

}  // namespace expander::vulkan

#endif  // EXPANDER_RUNTIME_VULKAN_RECORDING_H_
