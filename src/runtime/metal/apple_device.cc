// The runtime's `Device` on Apple's GPUs, through metal-cpp. It is built on Apple systems alone.
#define NS_PRIVATE_IMPLEMENTATION
#define MTL_PRIVATE_IMPLEMENTATION
#define METALCPP_SYMBOL_VISIBILITY_HIDDEN
#include <Metal/Metal.hpp>
#include <utility>

#include "runtime/gpu_devices.h"
#include "runtime/host_memory.h"
#include "runtime/recent_kernels.h"

namespace expander {
namespace {

// The most that `setBytes` takes.
constexpr size_t kMaxInlineBytes = 4096;

// Frees what Metal has handed out unowned on this thread, when it goes out of scope.
NS::SharedPtr<NS::AutoreleasePool> ReleasePool() {
  return NS::TransferPtr(NS::AutoreleasePool::alloc()->init());
}

NS::String* StringOf(const char* text) { return NS::String::string(text, NS::UTF8StringEncoding); }

std::string MessageOf(const NS::Error* error) {
  return error != nullptr ? error->localizedDescription()->utf8String() : "no reason was given";
}

struct MetalMemory : Memory {
  NS::SharedPtr<MTL::Buffer> buffer;
};

struct MetalKernel : LoadedKernel {
  NS::SharedPtr<MTL::ComputePipelineState> pipeline;
};

// A command buffer can be submitted only once, so this is all that a batch keeps.
struct MetalRecording : Batch::Recording {
  explicit MetalRecording(FaultRecords records) : faults(std::move(records)) {}

  FaultRecords faults;
};

struct Gpu {
  NS::SharedPtr<MTL::Device> device;
  // On disk, the system itself keeps what it has compiled.
  RecentKernels pipelines;
};

// The system's choice comes first.
std::vector<std::unique_ptr<Gpu>> FindGpus() {
  const auto pool = ReleasePool();
  std::vector<std::unique_ptr<Gpu>> gpus;
  const auto preferred = NS::TransferPtr(MTL::CreateSystemDefaultDevice());
  if (preferred) gpus.emplace_back(new Gpu{preferred});
  const auto all = NS::TransferPtr(MTL::CopyAllDevices());
  for (NS::UInteger i = 0; all && i < all->count(); ++i) {
    MTL::Device* device = all->object<MTL::Device>(i);
    if (device != preferred.get()) gpus.emplace_back(new Gpu{NS::RetainPtr(device)});
  }
  Require(!gpus.empty(), "Metal: this system has no GPU");
  return gpus;
}

const std::vector<std::unique_ptr<Gpu>>& Gpus() {
  static const auto* gpus = new std::vector<std::unique_ptr<Gpu>>(FindGpus());
  return *gpus;
}

// The width of other makers' SIMD-groups varies from kernel to kernel.
GpuFeatures FeaturesOf(MTL::Device& device) {
  GpuFeatures features = kAppleGpu;
  features.shared_memory_bytes = static_cast<int>(device.maxThreadgroupMemoryLength());
  if (!device.supportsFamily(MTL::GPUFamilyApple7)) features.subgroup_size = 1;
  return features;
}

void Bind(MTL::ComputeCommandEncoder& encoder, const MemoryRange& range, size_t slot) {
  encoder.setBuffer(static_cast<const MetalMemory&>(*range.memory).buffer.get(), range.offset,
                    slot);
}

class MetalDevice : public HostMemoryDevice {
 public:
  explicit MetalDevice(Gpu& gpu)
      : gpu_(gpu), queue_(NS::TransferPtr(gpu.device->newCommandQueue())) {
    Require(queue_.get() != nullptr, "Metal: cannot create a command queue");
  }

  std::string name() const override {
    const auto pool = ReleasePool();
    return gpu_.device->name()->utf8String();
  }
  Machine machine() const override {
    return {Machine::Language::kMsl, FeaturesOf(*gpu_.device.get())};
  }

  KernelLoader NewLoader(KernelBinaries binaries) override {
    return gpu_.pipelines.Remembering(
        [this, text_of = std::move(binaries.of)](const Launch& launch) {
          return Build(launch, text_of(launch));
        });
  }
  std::unique_ptr<Device> Share(int /*threads*/) const override {
    return std::make_unique<MetalDevice>(gpu_);
  }

  std::shared_ptr<Memory> Allocate(size_t bytes) override {
    const size_t limit = gpu_.device->maxBufferLength();
    if (bytes > limit) {
      Fail("Metal: cannot allocate ", BytesText(bytes), ": the limit is ", BytesText(limit));
    }
    auto memory = std::make_shared<MetalMemory>();
    memory->buffer = NS::TransferPtr(gpu_.device->newBuffer(bytes, MTL::ResourceStorageModeShared));
    if (!memory->buffer) Fail("Metal: cannot allocate ", BytesText(bytes), ": out of memory");
    memory->host_data = static_cast<std::byte*>(memory->buffer->contents());
    return memory;
  }

  std::optional<IndexFault> Run(Batch& batch, std::span<double> microseconds) override {
    if (!batch.recording) {
      batch.recording = std::make_unique<MetalRecording>(
          FaultRecords(batch.dispatches, [this](size_t bytes) { return Allocate(bytes); }));
    }
    FaultRecords& faults = static_cast<MetalRecording&>(*batch.recording).faults;
    faults.Clear();
    last_microseconds_ = 0;
    // Only whole command buffers can be timed on every GPU.
    const size_t count = batch.dispatches.size();
    const size_t step = microseconds.empty() ? count : 1;
    for (size_t first = 0; first < count; first += step) {
      const double time = Submit(batch, faults, first, first + step);
      last_microseconds_ += time;
      if (!microseconds.empty()) microseconds[first] += time;
    }
    return faults.First();
  }

  std::optional<double> last_microseconds() const override { return last_microseconds_; }

 private:
  std::shared_ptr<MetalKernel> Build(const Launch& launch, const std::string& text) const {
    const auto pool = ReleasePool();
    const auto options = NS::TransferPtr(MTL::CompileOptions::alloc()->init());
    options->setFastMathEnabled(false);
    NS::Error* error = nullptr;
    const auto library =
        NS::TransferPtr(gpu_.device->newLibrary(StringOf(text.c_str()), options.get(), &error));
    if (!library) Fail("Metal rejected a kernel: ", MessageOf(error));

    const auto function = NS::TransferPtr(library->newFunction(StringOf(kMslEntryPoint)));
    const auto wanted = NS::TransferPtr(MTL::ComputePipelineDescriptor::alloc()->init());
    wanted->setComputeFunction(function.get());
    // Otherwise a kernel that needs many registers may be allowed fewer threads than it has.
    wanted->setMaxTotalThreadsPerThreadgroup(launch.workgroup[0]);
    auto kernel = std::make_shared<MetalKernel>();
    kernel->pipeline = NS::TransferPtr(gpu_.device->newComputePipelineState(
        wanted.get(), MTL::PipelineOptionNone, nullptr, &error));
    if (!kernel->pipeline) Fail("Metal: cannot build a pipeline: ", MessageOf(error));
    return kernel;
  }

  // Runs the dispatches [first, end), and returns the microseconds that the GPU took.
  double Submit(const Batch& batch, const FaultRecords& faults, size_t first, size_t end) const {
    // An encoder must be ended, so whatever can throw comes before it.
    std::vector<std::vector<int32_t>> sizes;
    for (size_t i = first; i < end; ++i) {
      sizes.push_back(PackSizes(batch.dispatches[i].sizes));
      Require(sizes.back().size() * sizeof(int32_t) <= kMaxInlineBytes,
              "Metal: a kernel has too many sizes");
    }
    const auto pool = ReleasePool();
    MTL::CommandBuffer* commands = queue_->commandBuffer();
    Require(commands != nullptr, "Metal: cannot create a command buffer");
    // In a serial encoder, each dispatch sees what the earlier ones wrote.
    MTL::ComputeCommandEncoder& encoder = *commands->computeCommandEncoder(MTL::DispatchTypeSerial);
    for (size_t i = first; i < end; ++i) {
      const Dispatch& dispatch = batch.dispatches[i];
      const ArgumentSlots slots = SlotsOf(*dispatch.launch, /*push_constant_bytes=*/0);
      encoder.setComputePipelineState(
          static_cast<const MetalKernel&>(*dispatch.kernel).pipeline.get());
      for (size_t slot = 0; slot < dispatch.buffers.size(); ++slot) {
        Bind(encoder, dispatch.buffers[slot], slot);
      }
      if (slots.fault) Bind(encoder, faults.RangeOf(i), *slots.fault);
      const std::span<const int32_t> words = sizes[i - first];
      if (slots.sizes) encoder.setBytes(words.data(), words.size_bytes(), *slots.sizes);
      encoder.dispatchThreadgroups(MTL::Size(dispatch.grid[0], dispatch.grid[1], dispatch.grid[2]),
                                   MTL::Size(dispatch.launch->workgroup[0], 1, 1));
    }
    encoder.endEncoding();
    commands->commit();
    commands->waitUntilCompleted();
    if (commands->status() != MTL::CommandBufferStatusCompleted) {
      Fail("Metal: cannot run the kernels: ", MessageOf(commands->error()));
    }
    return (commands->GPUEndTime() - commands->GPUStartTime()) * 1e6;
  }

  Gpu& gpu_;
  NS::SharedPtr<MTL::CommandQueue> queue_;
  double last_microseconds_ = 0;
};

}  // namespace

std::vector<DeviceInfo> ListMetalDevices() {
  const auto pool = ReleasePool();
  std::vector<DeviceInfo> devices;
  for (const std::unique_ptr<Gpu>& gpu : Gpus()) {
    MTL::Device& device = *gpu->device.get();
    devices.push_back(
        {device.name()->utf8String(), Text(BytesText(device.recommendedMaxWorkingSetSize()),
                                           " of memory, ", FeaturesText(FeaturesOf(device)))});
  }
  return devices;
}

std::unique_ptr<Device> OpenMetalDevice(const CompileOptions& options) {
  return std::make_unique<MetalDevice>(*Gpus()[ChooseDevice(ListMetalDevices(), options.device)]);
}

}  // namespace expander
