#include "runtime/vulkan/recording.h"

#include <algorithm>
#include <span>

#include "llvm/ADT/STLExtras.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander::vulkan {
namespace {

// Kernels read whole vectors, and a descriptor's range cannot be empty.
constexpr size_t kVectorBytes = 16;

const Pipeline& PipelineOf(const Dispatch& dispatch) {
  return static_cast<const Pipeline&>(*dispatch.kernel);
}

Owned<VkDescriptorPool> DescriptorPoolFor(VkDevice device,
                                          const std::vector<Dispatch>& dispatches) {
  VkDescriptorPoolSize buffers{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 0};
  for (const Dispatch& dispatch : dispatches) {
    buffers.descriptorCount += PipelineOf(dispatch).slots.count;
  }
  return Create(device, Vk().CreateDescriptorPool, Vk().DestroyDescriptorPool,
                {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                 .maxSets = static_cast<uint32_t>(dispatches.size()),
                 .poolSizeCount = 1,
                 .pPoolSizes = &buffers},
                "bind buffers");
}

}  // namespace

Recording::Recording(Stream& stream, const std::vector<Dispatch>& dispatches, Clock clock)
    : gpu_(stream.gpu()),
      clock_(clock),
      faults_(dispatches, [&](size_t bytes) { return gpu_.host_heap.Allocate(bytes).memory; }),
      descriptors_(DescriptorPoolFor(gpu_.device, dispatches)),
      commands_(stream.Begin()) {
  if (gpu_.adapter.timestamp_bits > 0) {
    const uint32_t count = clock == Clock::kEachDispatch ? dispatches.size() + 1 : 2;
    timestamps_ = Create(gpu_.device, Vk().CreateQueryPool, Vk().DestroyQueryPool,
                         {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                          .queryType = VK_QUERY_TYPE_TIMESTAMP,
                          .queryCount = count},
                         "create timestamps");
    Vk().CmdResetQueryPool(commands_.get(), timestamps_.get(), 0, count);
  }
  ReadClock();
  for (size_t i = 0; i < dispatches.size(); ++i) {
    if (i > 0 && clock == Clock::kEachDispatch) {
      ReadClock();
      Barrier();
    }
    Record(stream, dispatches[i], i);
  }
  ReadClock();
  RecordBarrier(commands_.get(), Between::kAnyCommands);
  Stream::End(commands_.get());
}

std::vector<Recording::Access> Recording::AccessesOf(const Dispatch& dispatch) const {
  const VkPhysicalDeviceProperties& device = gpu_.adapter.properties;
  const size_t limit = device.limits.maxStorageBufferRange / kVectorBytes * kVectorBytes;
  std::vector<Access> accesses;
  for (const auto& [range, buffer] : llvm::zip(dispatch.buffers, dispatch.launch->buffers)) {
    if (range.bytes > limit) {
      throw Unsupported(Text(Join(dispatch.launch->source_nodes), ": a tensor of ", range.bytes,
                             " bytes is past the limit of ", device.deviceName, ", which is ",
                             limit));
    }
    VkDescriptorBufferInfo place = Locate(range);
    place.range =
        std::max<size_t>((range.bytes + kVectorBytes - 1) / kVectorBytes, 1) * kVectorBytes;
    accesses.push_back({place, buffer.written});
  }
  return accesses;
}

void Recording::Record(Stream& stream, const Dispatch& dispatch, size_t position) {
  const Pipeline& pipeline = PipelineOf(dispatch);
  const std::vector<Access> accesses = AccessesOf(dispatch);
  // A dispatch must wait if it touches what another has written, or writes what another has read.
  const auto conflict = [](const Access& a, const Access& b) {
    return (a.writes || b.writes) && a.range.buffer == b.range.buffer &&
           a.range.offset < b.range.offset + b.range.range &&
           b.range.offset < a.range.offset + a.range.range;
  };
  if (std::ranges::find_first_of(since_barrier_, accesses, conflict) != since_barrier_.end())
    Barrier();
  llvm::append_range(since_barrier_, accesses);

  std::vector<VkDescriptorBufferInfo> ranges(pipeline.slots.count);
  std::ranges::transform(accesses, ranges.begin(), &Access::range);
  if (pipeline.slots.fault) ranges[*pipeline.slots.fault] = Locate(faults_.RangeOf(position));
  const std::vector<int32_t> words = PackSizes(dispatch.sizes);
  const std::span<const std::byte> sizes = std::as_bytes(std::span(words));
  if (pipeline.slots.sizes) {
    stream.Upload(sizes.data(),
                  size_buffers_.emplace_back(gpu_.device_heap.Allocate(sizes.size())));
    ranges[*pipeline.slots.sizes] = Locate(size_buffers_.back());
  } else if (!sizes.empty()) {
    Vk().CmdPushConstants(commands_.get(), pipeline.layout.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                          sizes.size(), sizes.data());
  }
  Bind(pipeline, ranges);

  const auto& [x, y, z] = dispatch.grid;
  const uint32_t* most = gpu_.adapter.properties.limits.maxComputeWorkGroupCount;
  if (x > most[0] || y > most[1] || z > most[2]) {
    throw Unsupported(Text(Join(dispatch.launch->source_nodes), ": a grid of ", dispatch.grid,
                           " workgroups is past the device's limit, ", std::span(most, 3)));
  }
  Vk().CmdDispatch(commands_.get(), x, y, z);
}

void Recording::Bind(const Pipeline& pipeline, const std::vector<VkDescriptorBufferInfo>& ranges) {
  VkDescriptorSetLayout layout = pipeline.set_layout.get();
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = descriptors_.get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  Check(Vk().AllocateDescriptorSets(gpu_.device, &info, &set), "bind buffers");
  std::vector<VkWriteDescriptorSet> writes;
  for (uint32_t slot = 0; slot < ranges.size(); ++slot) {
    writes.push_back({.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                      .dstSet = set,
                      .dstBinding = slot,
                      .descriptorCount = 1,
                      .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                      .pBufferInfo = &ranges[slot]});
  }
  Vk().UpdateDescriptorSets(gpu_.device, writes.size(), writes.data(), 0, nullptr);
  Vk().CmdBindPipeline(commands_.get(), VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle.get());
  Vk().CmdBindDescriptorSets(commands_.get(), VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout.get(),
                             0, 1, &set, 0, nullptr);
}

void Recording::Barrier() {
  RecordBarrier(commands_.get(), Between::kKernels);
  since_barrier_.clear();
}

void Recording::ReadClock() {
  if (!timestamps_) return;
  Vk().CmdWriteTimestamp(commands_.get(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_.get(),
                         timestamp_count_++);
}

std::optional<IndexFault> Recording::Run(Stream& stream) {
  faults_.Clear();
  stream.Finish(commands_.get());
  return faults_.First();
}

std::vector<double> Recording::Microseconds() const {
  if (!timestamps_) return {};
  std::vector<uint64_t> ticks(timestamp_count_);
  Check(Vk().GetQueryPoolResults(gpu_.device, timestamps_.get(), 0, timestamp_count_,
                                 ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
                                 VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "read timestamps");
  const uint64_t valid = ~uint64_t{0} >> (64 - gpu_.adapter.timestamp_bits);
  const double per_tick = gpu_.adapter.properties.limits.timestampPeriod / 1000.0;
  std::vector<double> times;
  for (size_t i = 1; i < ticks.size(); ++i) {
    times.push_back(static_cast<double>((ticks[i] - ticks[i - 1]) & valid) * per_tick);
  }
  return times;
}

}  // namespace expander::vulkan
