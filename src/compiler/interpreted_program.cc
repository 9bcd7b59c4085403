#include "compiler/interpreted_program.h"

#include <utility>

#include "interpreter/interpreter.h"
#include "passes/passes.h"

namespace expander {
namespace {

class InterpretedProgram final : public Program {
 public:
  explicit InterpretedProgram(Graph graph) : graph_(std::move(graph)) {}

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

}  // namespace

std::unique_ptr<Program> MakeInterpretedProgram(const Graph& graph, const Bindings& bindings) {
  const Target target = ValueOrThrow(BuiltInTarget("primitives"));
  return std::make_unique<InterpretedProgram>(ExpandToRun(graph, target, bindings));
}

}  // namespace expander
