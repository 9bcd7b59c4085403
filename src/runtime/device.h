// What the runtime needs of a machine. Methods throw `Error`, and one thread calls them at a time.
#ifndef EXPANDER_RUNTIME_DEVICE_H_
#define EXPANDER_RUNTIME_DEVICE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plan/launch.h"
#include "plan/machine.h"
#include "runtime/kernel_cache.h"
#include "runtime/thread_pool.h"

namespace expander {

// A device that owns it derives its own. It may outlive the `Device`: an output tensor can hold
// one.
struct Memory {
  virtual ~Memory() = default;
  // Where the host can address it directly, else null.
  std::byte* host_data = nullptr;
};

class LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;
};

// Where built kernels come from: a toolchain, or a saved plan.
struct KernelBinaries {
  Machine built_for;
  // A shared library, SPIR-V, or for Metal the text itself. Several threads may call it at once.
  std::function<std::string(const Launch&)> of;
  // For what a driver makes of them.
  std::optional<KernelCache> cache;
};

// Several threads may call it at once. It holds what one round of loading needs, such as a folder.
using KernelLoader = std::function<std::shared_ptr<const LoadedKernel>(const Launch&)>;

struct MemoryRange {
  std::shared_ptr<Memory> memory;
  // A multiple of `kAlignment`.
  size_t offset = 0;
  // May be 0. The memory goes on to the next multiple of the alignment, and is never empty.
  size_t bytes = 0;

  friend bool operator==(const MemoryRange&, const MemoryRange&) = default;
};

// A launch with its arguments' actual values. No entry of `grid` is 0.
struct Dispatch {
  const Launch* launch;
  const LoadedKernel* kernel;
  std::vector<MemoryRange> buffers;
  std::vector<int64_t> sizes;
  std::array<int64_t, 3> grid;
  int64_t scratch_bytes;
  // A rough count of operations and bytes moved.
  int64_t work;
};

// The dispatches of one segment, kept from run to run.
struct Batch {
  class Recording {
   public:
    virtual ~Recording() = default;
  };

  std::vector<Dispatch> dispatches;
  // Whatever the device wants to keep, such as a command buffer. Reset when a dispatch changes.
  std::unique_ptr<Recording> recording;
};

struct IndexFault {
  size_t dispatch;
  // Into `Launch::checks`.
  size_t check;
  int64_t index;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;
  // What its kernels must be built for.
  virtual Machine machine() const = 0;
  virtual KernelLoader NewLoader(KernelBinaries binaries) = 0;
  // A device for another thread, on which this one's kernels and memory are valid.
  virtual std::unique_ptr<Device> Share(int threads) const = 0;

  // Where the device is the host itself, its threads. Else null.
  virtual ThreadPool* host_threads() { return nullptr; }

  // `bytes` is a positive multiple of the alignment.
  virtual std::shared_ptr<Memory> Allocate(size_t bytes) = 0;
  // The tensor's own bytes as read-only memory, if kernels can use them in place. Else null. The
  // tensor must outlive it.
  virtual std::shared_ptr<Memory> Borrow(const Tensor& /*tensor*/) { return nullptr; }
  // Each moves `bytes` of the range, at any offset here, and is done with the host's memory when it
  // returns.
  virtual void Upload(const std::byte* from, const MemoryRange& to) = 0;
  virtual void Download(const MemoryRange& from, std::byte* to) = 0;
  virtual void Copy(const MemoryRange& from, const MemoryRange& to) = 0;
  // Makes what they have moved visible to the devices that share this one.
  virtual void FinishTransfers() {}

  // Runs the dispatches as if in order, and waits. Ranges of one arena overlap where their values
  // do not live at the same time. If `microseconds` is not empty, adds each dispatch's time to it.
  virtual std::optional<IndexFault> Run(Batch& batch, std::span<double> microseconds) = 0;
  // The time that the device itself spent in the last `Run`, if it can tell.
  virtual std::optional<double> last_microseconds() const { return {}; }
  // How long it must be kept busy before it runs at its full speed.
  virtual double warm_up_microseconds() const { return 0; }
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_DEVICE_H_
