// Plans: a graph compiled once and for all, which can be saved, and can keep state between runs.
// A saved plan holds machine code. Load only one that you would trust as a library.
#ifndef EXPANDER_PLAN_H_
#define EXPANDER_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "expander/runtime.h"

namespace expander {

// An input that `constants` fixes is left out of the plan's inputs.
struct PlanOptions : CompileOptions {
  // What the kernels may rely on: a level of CPU instructions, such as "avx2", or on any backend
  // "portable". Empty takes all that the device here has.
  std::string isa;
  // For each input that is to be state, the output that replaces it after a run. A `*` in both
  // names stands for the same text.
  std::map<std::string, std::string> state;
  // Also makes state of each input that the graph updates, or that an output only appends to or
  // scatters into.
  bool find_state = false;
};

struct LoadOptions {
  // As in `CompileOptions`.
  std::string device;
  // Reads every weight to compare its checksum. The rest of the file is always checked.
  bool check_weights = true;
};

struct InstanceOptions {
  // CPU threads; 0 takes every core.
  int threads = 0;
  // The length for which a state that grows has room from the start. Past it, the room doubles.
  int64_t reserve = 0;
};

struct StateInfo {
  ValueInfo input;
  std::string output;
  // Where the two would stand among the inputs and the outputs if nothing were state.
  size_t input_position = 0;
  size_t output_position = 0;
  // Whether a run writes only what changes.
  bool in_place = false;
};

struct PlanInfo {
  Backend backend = Backend::kCpu;
  // What it needs of a processor or a GPU, for people to read.
  std::string machine;
  // What a run takes and gives, so without the states. The new value of an updated input that is no
  // state comes after the other outputs, under the input's name.
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<StateInfo> states;
};

// Runs a plan, with state and working memory of its own. Copies refer to the same instance, and
// their calls take turns.
class PlanInstance {
 public:
  // A run that fails leaves the state as it was, but for what it has scattered in place.
  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Tensor>& inputs) const;
  // As those of `Executable`. They repeat the next step, and do not advance the state.
  absl::StatusOr<std::vector<double>> Time(const std::vector<Tensor>& inputs, int runs) const;
  absl::StatusOr<std::vector<KernelProfile>> Profile(const std::vector<Tensor>& inputs,
                                                     int runs) const;
  ExecutableStats stats() const;

  // A state starts as zeros, or as the value that the model stores. Its sizes are those that the
  // first run's inputs give, and otherwise 0.
  void ResetState() const;
  // Both copy, and take the name of the input.
  absl::StatusOr<Tensor> GetState(std::string_view name) const;
  absl::Status SetState(std::string_view name, const Tensor& value) const;

 private:
  class Impl;
  friend class CompiledPlan;
  explicit PlanInstance(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

// Kernels and weights on a device. Its instances share them, keep them alive, and may run at once.
class CompiledPlan {
 public:
  class Impl;
  explicit CompiledPlan(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  const PlanInfo& info() const;
  absl::StatusOr<PlanInstance> NewInstance(
      const InstanceOptions& options = InstanceOptions()) const;

 private:
  std::shared_ptr<const Impl> impl_;
};

// Unlike `Compile`, these cannot specialise later: an input whose value an op needs must be bound.
absl::StatusOr<CompiledPlan> CompilePlan(const Graph& graph, Backend backend,
                                         const PlanOptions& options = PlanOptions());
// Writes the file whole, or leaves the old one.
absl::StatusOr<PlanInfo> SavePlan(const Graph& graph, Backend backend, const std::string& path,
                                  const PlanOptions& options = PlanOptions());

// Maps the file, so while the plan is in use, replace it only by a rename. A plan that is newer
// than this release, or is for another machine, gives `kUnimplemented`.
absl::StatusOr<CompiledPlan> LoadPlan(const std::string& path,
                                      const LoadOptions& options = LoadOptions());

}  // namespace expander

#endif  // EXPANDER_PLAN_H_
