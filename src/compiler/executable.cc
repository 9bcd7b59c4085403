// `Compile` and `Executable`: a cache of programs, by the values that they were specialised for.
#include <algorithm>
#include <list>
#include <mutex>
#include <optional>
#include <utility>

#include "compiler/interpreted_program.h"
#include "compiler/planner.h"
#include "expander/runtime.h"
#include "ir/graph_walk.h"
#include "ir/size_bindings.h"
#include "ir/size_rules.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/passes.h"
#include "passes/random_keys.h"
#include "runtime/devices.h"
#include "runtime/plan_runner.h"
#include "runtime/toolchain/toolchain.h"
#include "support/strings.h"

namespace expander {
namespace {

constexpr size_t kMaxSpecializations = 16;

// The caller may reuse an input's memory after the run.
Tensor OwnCopy(const Tensor& tensor) {
  Tensor copy = Tensor::Uninitialized(tensor.dtype(), tensor.shape());
  std::copy_n(tensor.data(), tensor.byte_size(), copy.mutable_data());
  return copy;
}

// Strings, sequences and optionals are refused with the first op that makes or uses them.
void RequireNumeric(const Graph& graph, ValueId id, std::string_view role) {
  const ValueInfo& value = graph.value(id);
  if (value.type.dtype == DType::kUnknown || IsNumeric(value.type.dtype)) return;
  std::string place;
  ForEachNode(graph.body, [&](const Operation& node) {
    const bool touches =
        std::ranges::count(node.operands, id) + std::ranges::count(node.results, id) > 0;
    if (touches && place.empty()) place = Describe(node) + ": ";
  });
  throw Unsupported(Text(place, "the ", role, " ", Quoted(value.name), " is ", value.type,
                         ", and only tensors of numbers can be run"));
}

}  // namespace

class Executable::Impl {
 public:
  Impl(Graph graph, Backend backend, CompileOptions options)
      : graph_(std::move(graph)),
        options_(std::move(options)),
        device_(OpenDevice(backend, options_)) {
    Require(options_.limits.empty(),
            "limits are for kernels that are emitted or saved; a run reads the device's own");
    ThrowUnlessOk(Verify(graph_));
    if (std::optional<Graph> keyed = WithRandomKeysByRun(graph_, options_.seed)) {
      graph_ = *std::move(keyed);
      runs_ = 0;
    }
    for (const ValueId id : graph_.body.arguments) {
      RequireNumeric(graph_, id, "input");
      has_unranked_input_ |= !graph_.type(id).shape;
    }
    for (const ValueId id : graph_.body.results) RequireNumeric(graph_, id, "output");
    if (has_unranked_input_) return;
    try {
      // Not in one expression: GCC 12 destroys a nested aggregate twice if a later member throws.
      std::unique_ptr<Program> program = MakeProgram(graph_, options_);
      programs_.emplace_back(Key{options_}, std::move(program));
    } catch (const NeedsBindings& error) {
      needs_ = error.names();
    }
  }

  template <typename Use>
  auto With(const std::vector<Tensor>& inputs, const Use& use) {
    return Catching([&] {
      const std::scoped_lock lock(mutex_);
      CheckSizeRules(size_rules_, graph_, inputs);
      if (!runs_) return use(ProgramFor(inputs), inputs);
      const size_t count = graph_.body.arguments.size() - 1;
      Require(inputs.size() == count, "expected ", count, " inputs, but found ", inputs.size());
      std::vector<Tensor> numbered = inputs;
      numbered.push_back(Tensor::FromInts(DType::kI64, {}, {(*runs_)++}));
      return use(ProgramFor(numbered), numbered);
    });
  }

  ExecutableStats stats() {
    const std::scoped_lock lock(mutex_);
    ExecutableStats stats =
        programs_.empty() ? ExecutableStats() : programs_.front().program->stats();
    stats.device = device_ ? device_->name() : "interpreter";
    stats.kernels_loaded = kernels_.size();
    stats.compile_ms = compile_microseconds_ / 1000;
    return stats;
  }

 private:
  struct Key {
    Bindings bindings;
    // Of each input, if the graph leaves any open.
    std::vector<size_t> ranks;

    bool operator==(const Key& other) const {
      return bindings.dims == other.bindings.dims &&
             bindings.constants == other.bindings.constants && ranks == other.ranks;
    }
  };
  struct Entry {
    Key key;
    std::unique_ptr<Program> program;
  };

  std::unique_ptr<Program> MakeProgram(const Graph& graph, const Bindings& bindings) {
    if (!device_) return std::make_unique<InterpretedProgram>(graph, bindings);
    CompileOptions options = options_;
    static_cast<Bindings&>(options) = bindings;
    Plan plan;
    compile_microseconds_ += MicrosecondsOf([&] {
      plan = MakePlan(graph, device_->machine(), options);
      LoadKernels(plan, device_->NewLoader(ToolchainFor(plan.machine)), options.progress, kernels_);
    });
    return std::make_unique<PlanRunner>(std::make_shared<Plan>(std::move(plan)), *device_,
                                        kernels_);
  }

  Program& ProgramFor(const std::vector<Tensor>& inputs) {
    if (!has_unranked_input_ && needs_.constants.empty() && needs_.dims.empty()) {
      return *programs_.front().program;
    }
    const Graph ranked = has_unranked_input_ ? WithRanksOf(inputs) : Graph();
    const Graph& graph = has_unranked_input_ ? ranked : graph_;
    while (true) {
      Key key = KeyFor(graph, inputs);
      if (const auto found =
              std::ranges::find_if(programs_, [&](const Entry& entry) { return entry.key == key; });
          found != programs_.end()) {
        programs_.splice(programs_.begin(), programs_, found);
        return *found->program;
      }
      try {
        for (auto& [name, tensor] : key.bindings.constants) tensor = OwnCopy(tensor);
        std::unique_ptr<Program> program = MakeProgram(graph, key.bindings);
        if (programs_.size() == kMaxSpecializations) programs_.pop_back();
        return *programs_.emplace_front(std::move(key), std::move(program)).program;
      } catch (const NeedsBindings& error) {
        const size_t before = needs_.constants.size() + needs_.dims.size();
        needs_.constants.insert(error.names().constants.begin(), error.names().constants.end());
        needs_.dims.insert(error.names().dims.begin(), error.names().dims.end());
        if (needs_.constants.size() + needs_.dims.size() == before) throw;
      }
    }
  }

  Graph WithRanksOf(const std::vector<Tensor>& inputs) const {
    Graph graph = graph_;
    for (const auto& [id, input] : llvm::zip(graph.body.arguments, inputs)) {
      std::optional<Dims>& shape = graph.values[id].type.shape;
      if (shape) continue;
      shape.emplace();
      while (shape->size() < input.shape().size()) {
        shape->push_back(SymInt::Symbol(Text("?input", id, "_", shape->size())));
      }
    }
    return graph;
  }

  Key KeyFor(const Graph& graph, const std::vector<Tensor>& inputs) const {
    SizeBindings sizes;
    sizes.BindInputs(graph, inputs);
    Key key{options_};
    for (const auto& [id, input] : llvm::zip(graph.body.arguments, inputs)) {
      const std::string& name = graph.value(id).name;
      if (needs_.constants.contains(name)) key.bindings.constants.emplace(name, input);
      if (has_unranked_input_) key.ranks.push_back(input.shape().size());
    }
    for (const auto& [name, value] : sizes.values()) {
      if (needs_.dims.contains(name)) key.bindings.dims.emplace(name, value);
    }
    return key;
  }

  std::mutex mutex_;
  Graph graph_;
  const std::vector<SizeRule> size_rules_ = SizeRulesOf(graph_);
  // Counted only if the graph draws random numbers; it then has a last input for this.
  std::optional<int64_t> runs_;
  const CompileOptions options_;
  // Null for the interpreter. The programs share it and its kernels.
  const std::unique_ptr<Device> device_;
  LoadedKernels kernels_;
  double compile_microseconds_ = 0;
  bool has_unranked_input_ = false;
  NeedsBindings::Names needs_;
  // The most recently used comes first.
  std::list<Entry> programs_;
};

absl::StatusOr<std::vector<Tensor>> Executable::Run(const std::vector<Tensor>& inputs) const {
  return impl_->With(
      inputs, [&](Program& program, const std::vector<Tensor>& all) { return program.Run(all); });
}

absl::StatusOr<std::vector<double>> Executable::Time(const std::vector<Tensor>& inputs,
                                                     int runs) const {
  return impl_->With(inputs, [&](Program& program, const std::vector<Tensor>& all) {
    RequireRuns(runs);
    return program.Time(all, runs);
  });
}

absl::StatusOr<std::vector<KernelProfile>> Executable::Profile(const std::vector<Tensor>& inputs,
                                                               int runs) const {
  return impl_->With(inputs, [&](Program& program, const std::vector<Tensor>& all) {
    RequireRuns(runs);
    return program.Profile(all, runs);
  });
}

ExecutableStats Executable::stats() const { return impl_->stats(); }

absl::StatusOr<Executable> Compile(const Graph& graph, Backend backend,
                                   const CompileOptions& options) {
  return Catching(
      [&] { return Executable(std::make_shared<Executable::Impl>(graph, backend, options)); });
}

}  // namespace expander
