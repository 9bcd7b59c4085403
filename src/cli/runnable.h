// What `run`, `test` and `bench` run: a model that has just been compiled, or a saved plan.
#ifndef EXPANDER_CLI_RUNNABLE_H_
#define EXPANDER_CLI_RUNNABLE_H_

#include <optional>
#include <string>
#include <vector>

#include "expander/plan.h"

namespace expander::cli {

// A graph with no nodes, which has the inputs and outputs that the plan's model had. A state that
// the arguments of --input do not give is left out, and so starts afresh; with none, all are there.
Graph SignatureOf(const PlanInfo& plan, const std::optional<std::vector<std::string>>& arguments);

// `Executable` documents each method. A command has no next run to keep state for, so a plan's
// states are set from the inputs, and read back among the results.
class Runnable {
 public:
  Runnable(Executable executable, Backend backend)
      : backend_(backend), executable_(std::move(executable)) {}
  Runnable(const CompiledPlan& plan, const Graph& signature, int threads);

  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Tensor>& inputs) const;
  absl::StatusOr<std::vector<double>> Time(const std::vector<Tensor>& inputs, int runs) const;
  absl::StatusOr<std::vector<KernelProfile>> Profile(const std::vector<Tensor>& inputs,
                                                     int runs) const;
  ExecutableStats stats() const;
  Backend backend() const { return backend_; }

 private:
  // Returns the other inputs.
  std::vector<Tensor> SetStates(const std::vector<Tensor>& inputs) const;

  Backend backend_;
  // One of these two.
  std::optional<Executable> executable_;
  std::optional<PlanInstance> instance_;
  std::vector<StateInfo> states_;
  std::vector<std::string> input_names_;
};

}  // namespace expander::cli

#endif  // EXPANDER_CLI_RUNNABLE_H_
