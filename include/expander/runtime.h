// Compiles a graph to fused kernels and runs it.
#ifndef EXPANDER_RUNTIME_H_
#define EXPANDER_RUNTIME_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "expander/expander.h"

namespace expander {

enum class Backend { kInterp, kCpu, kVulkan, kMetal };

// By enumerator.
inline constexpr std::array<std::string_view, 4> kBackendNames = {"interp", "cpu", "vulkan",
                                                                  "metal"};
absl::StatusOr<Backend> BackendNamed(std::string_view name);

struct CompileOptions : Bindings {
  // CPU threads; 0 takes every core.
  int threads = 0;
  // A GPU's index or part of its name; empty takes the best one.
  std::string device;
  // Stores the weights and intermediates of an f32 graph as f16. Arithmetic stays in f32.
  bool store_f16 = false;
  // Called as kernels finish compiling, from any one thread at a time. It must not use the
  // executable.
  std::function<void(size_t done, size_t total)> progress;
  // For Vulkan kernels that are emitted or saved: the limits of the device that will run them,
  // under Vulkan's names, as in "minimum,maxComputeWorkGroupInvocations=256,shaderInt64=true".
  std::string limits;
};

struct ExecutableStats {
  std::string device;
  // Kernel launches in the graph, a loop's body counted once. Work on constants alone is left out.
  size_t kernels = 0;
  // Distinct kernels that this executable has built or taken from the cache, and the time spent.
  size_t kernels_loaded = 0;
  double compile_ms = 0;
  // Ops that run on the host instead of in a kernel.
  std::vector<std::string> host_ops;
  // The inputs whose new values a run returns after the outputs, in that order.
  std::vector<std::string> updated_inputs;
};

struct KernelProfile {
  std::string kernel;
  std::vector<std::string> source_nodes;
  double microseconds = 0;
  double bytes = 0;
  double flops = 0;
};

// Threads may share one; their runs take turns.
class Executable {
 public:
  // One tensor per graph input. Returns the outputs, then the new value of each updated input.
  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Tensor>& inputs) const;
  // Microseconds of each of `runs` runs, after a warm-up, with tensors resident on the device.
  absl::StatusOr<std::vector<double>> Time(const std::vector<Tensor>& inputs, int runs) const;
  // The mean over `runs` runs for each kernel launch.
  absl::StatusOr<std::vector<KernelProfile>> Profile(const std::vector<Tensor>& inputs,
                                                     int runs) const;
  // A graph that needs an input's value to expand has no kernels before its first run.
  ExecutableStats stats() const;

 private:
  class Impl;
  friend absl::StatusOr<Executable> Compile(const Graph& graph, Backend backend,
                                            const CompileOptions& options);
  explicit Executable(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

absl::StatusOr<Executable> Compile(const Graph& graph, Backend backend,
                                   const CompileOptions& options = {});

// The kernel sources and "manifest.json", by file name. Needs no device and no compiler.
absl::StatusOr<std::map<std::string, std::string>> EmitKernels(const Graph& graph, Backend backend,
                                                               const CompileOptions& options = {});

// The steps from a graph to kernels: the fused graph, the kernel IR, the loop IR, and the source.
enum class IrLevel { kFused, kKernels, kLoops, kSource };
// One of them, for people to read. Only the fused graph's form is stable.
absl::StatusOr<std::string> PrintKernels(const Graph& graph, Backend backend, IrLevel level,
                                         const CompileOptions& options = {});

}  // namespace expander

#endif  // EXPANDER_RUNTIME_H_
