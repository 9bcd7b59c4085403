// The `interp` backend.
#include <utility>

#include "interpreter/interpreter.h"
#include "passes/passes.h"
#include "runtime/program.h"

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

  const Graph& graph() const override { return graph_; }
  size_t kernels() const override { return 0; }
  std::vector<std::string> host_ops() const override { return {}; }

 private:
  Graph graph_;
};

class Interpreter final : public Compiler {
 public:
  std::unique_ptr<Program> Compile(const Graph& graph, const Bindings& bindings) override {
    const Target target = ValueOrThrow(BuiltInTarget("primitives"));
    return std::make_unique<InterpretedProgram>(ExpandToRun(graph, target, bindings));
  }

  ExecutableStats stats() const override { return {.device = "interpreter"}; }
};

}  // namespace

std::unique_ptr<Compiler> MakeInterpreter() { return std::make_unique<Interpreter>(); }

}  // namespace expander
