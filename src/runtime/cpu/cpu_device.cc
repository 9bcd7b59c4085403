// Runs C kernels on this machine's cores.
#include <algorithm>
#include <array>
#include <utility>

#include "runtime/devices.h"
#include "runtime/host_memory.h"
#include "runtime/program.h"
#include "runtime/shared_library.h"
#include "runtime/thread_pool.h"
#include "support/strings.h"

namespace expander {
namespace {

// Work, in the units of `Dispatch::work`, that takes a few microseconds: about what it costs to
// hand something to another thread.
constexpr int64_t kWorkPerPiece = 200'000;

struct CpuKernel final : LoadedKernel {
  using Function = void (*)(void* const*, const int64_t*, int64_t, int64_t, char*, int64_t*);
  explicit CpuKernel(std::shared_ptr<void> address) : address(std::move(address)) {}
  Function function() const { return reinterpret_cast<Function>(address.get()); }

  std::shared_ptr<void> address;
};

class CpuDevice final : public HostMemoryDevice {
 public:
  explicit CpuDevice(Machine machine)
      : machine_(std::move(machine)), workers_(machine_.threads), pool_(machine_.threads) {}

  std::string name() const override {
    return Text("cpu (", machine_.isa.vector_bytes * 8, "-bit vectors, ", workers_.size(),
                workers_.size() == 1 ? " thread)" : " threads)");
  }
  Machine machine() const override { return machine_; }

  KernelLoader NewLoader(KernelBinaries binaries) override {
    return [binary_of = std::move(binaries.of)](const Launch& launch) {
      return std::make_shared<CpuKernel>(LoadFunction(binary_of(launch), "kernel"));
    };
  }
  std::unique_ptr<Device> Share(int threads) const override {
    return std::make_unique<CpuDevice>(
        Machine{.isa = machine_.isa, .threads = ThreadCount(threads)});
  }

  ThreadPool* host_threads() override { return &pool_; }

  std::shared_ptr<Memory> Borrow(const Tensor& tensor) override {
    if (tensor.size() == 0) return nullptr;
    auto memory = std::make_shared<Memory>();
    memory->host_data = const_cast<std::byte*>(tensor.data());
    return memory;
  }

  std::optional<IndexFault> Run(Batch& batch, std::span<double> microseconds) override {
    for (size_t i = 0; i < batch.dispatches.size(); ++i) {
      if (microseconds.empty()) {
        Run(batch.dispatches[i]);
      } else {
        microseconds[i] += MicrosecondsOf([&] { Run(batch.dispatches[i]); });
      }
      if (batch.dispatches[i].launch->checks.empty()) continue;
      std::optional<IndexFault> found;
      for (Worker& worker : workers_) {
        const auto [check, index] = std::exchange(worker.fault, {});
        if (check != 0 && !found) found = {i, static_cast<size_t>(check - 1), index};
      }
      if (found) return found;
    }
    return {};
  }

 private:
  struct alignas(64) Worker {
    std::shared_ptr<Memory> scratch;
    int64_t scratch_bytes = 0;
    std::array<int64_t, 2> fault{};
  };

  void Run(const Dispatch& dispatch) {
    addresses_.clear();
    for (const MemoryRange& range : dispatch.buffers) addresses_.push_back(AddressOf(range));
    const int64_t items = dispatch.grid[0];
    const int64_t threads = std::ssize(workers_);
    const int64_t pieces = threads == 1 ? 1
                                        : std::clamp<int64_t>(dispatch.work / kWorkPerPiece, 1,
                                                              std::min(items, 16 * threads));
    for (Worker& worker : std::span(workers_).first(pieces == 1 ? 1 : threads)) {
      if (worker.scratch && worker.scratch_bytes >= dispatch.scratch_bytes) continue;
      worker.scratch = Allocate(Aligned(dispatch.scratch_bytes));
      worker.scratch_bytes = dispatch.scratch_bytes;
    }
    const auto work = [&, function = static_cast<const CpuKernel*>(dispatch.kernel)->function()](
                          int thread, int64_t begin, int64_t end) {
      Worker& worker = workers_[thread];
      function(addresses_.data(), dispatch.sizes.data(), begin, end,
               reinterpret_cast<char*>(worker.scratch->host_data), worker.fault.data());
    };
    pool_.Run(items, items / pieces, work);
  }

  Machine machine_;
  std::vector<void*> addresses_;
  std::vector<Worker> workers_;
  ThreadPool pool_;
};

}  // namespace

Machine HostCpu(const CompileOptions& options) {
  return {.isa = InstructionSet::OfHost(), .threads = ThreadCount(options.threads)};
}

std::unique_ptr<Device> OpenCpuDevice(const CompileOptions& options) {
  return std::make_unique<CpuDevice>(HostCpu(options));
}

}  // namespace expander
