// The `interp` backend.
#ifndef EXPANDER_COMPILER_INTERPRETED_PROGRAM_H_
#define EXPANDER_COMPILER_INTERPRETED_PROGRAM_H_

#include <vector>

#include "interpreter/interpreter.h"
#include "passes/passes.h"
#include "runtime/program.h"
#include "support/status.h"

namespace expander {

class InterpretedProgram final : public Program {
 public:
  InterpretedProgram(const Graph& graph, const Bindings& bindings)
      : graph_(ExpandToRun(graph, ValueOrThrow(BuiltInTarget("primitives")), bindings)) {}

  std::vector<Tensor> Run(const std::vector<Tensor>& inputs) override {
    return Interpret(graph_, inputs);
  }

  std::vector<double> Time(const std::vector<Tensor>& inputs, int runs) override {
    std::vector<double> times(runs);
    for (double& time : times) time = MicrosecondsOf([&] { Run(inputs); });
    return times;
  }

  std::vector<KernelProfile> Profile(const std::vector<Tensor>& /*inputs*/, int /*runs*/) override {
    throw Unsupported("the interpreter has no kernels to profile; choose another backend");
  }

  ExecutableStats stats() const override {
    ExecutableStats stats;
    for (const Update& update : graph_.updates)
      stats.updated_inputs.push_back(graph_.value(update.input).name);
    return stats;
  }

 private:
  Graph graph_;
};

}  // namespace expander

#endif  // EXPANDER_COMPILER_INTERPRETED_PROGRAM_H_
