// The public face of the runtime, and its cache of programs by the values that they were made for.
#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

#include "expander/runtime.h"
#include "ir/graph_walk.h"
#include "ir/size_bindings.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/passes.h"
#include "runtime/program.h"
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
  Impl(Graph graph, Bindings bindings, std::unique_ptr<Compiler> compiler)
      : graph_(std::move(graph)), bindings_(std::move(bindings)), compiler_(std::move(compiler)) {
    ThrowUnlessOk(Verify(graph_));
    for (const ValueId id : graph_.body.arguments) {
      RequireNumeric(graph_, id, "input");
      has_unranked_input_ |= !graph_.type(id).shape;
    }
    for (const ValueId id : graph_.body.results) RequireNumeric(graph_, id, "output");
    if (has_unranked_input_) return;
    try {
      // Not in one expression: GCC 12 destroys a nested aggregate twice if a later member throws.
      std::unique_ptr<Program> program = compiler_->Compile(graph_, bindings_);
      programs_.emplace_back(Key{bindings_}, std::move(program));
    } catch (const NeedsBindings& error) {
      needs_ = error.names();
    }
  }

  template <typename Use>
  auto With(const std::vector<Tensor>& inputs, const Use& use) {
    return Catching([&] {
      const std::scoped_lock lock(mutex_);
      return use(ProgramFor(inputs));
    });
  }

  ExecutableStats stats() {
    const std::scoped_lock lock(mutex_);
    ExecutableStats stats = compiler_->stats();
    if (programs_.empty()) return stats;
    const Program& latest = *programs_.front().program;
    stats.kernels = latest.kernels();
    stats.host_ops = latest.host_ops();
    for (const Update& update : latest.graph().updates)
      stats.updated_inputs.push_back(latest.graph().value(update.input).name);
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
        std::unique_ptr<Program> program = compiler_->Compile(graph, key.bindings);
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
    Key key{bindings_};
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
  const Graph graph_;
  const Bindings bindings_;
  const std::unique_ptr<Compiler> compiler_;
  bool has_unranked_input_ = false;
  NeedsBindings::Names needs_;
  // The most recently used comes first.
  std::list<Entry> programs_;
};

absl::StatusOr<std::vector<Tensor>> Executable::Run(const std::vector<Tensor>& inputs) const {
  return impl_->With(inputs, [&](Program& program) { return program.Run(inputs); });
}

absl::StatusOr<std::vector<double>> Executable::Time(const std::vector<Tensor>& inputs,
                                                     int runs) const {
  return impl_->With(inputs, [&](Program& program) {
    Require(runs > 0, "the number of runs must be positive, but is ", runs);
    return program.Time(inputs, runs);
  });
}

absl::StatusOr<std::vector<KernelProfile>> Executable::Profile(const std::vector<Tensor>& inputs,
                                                               int runs) const {
  return impl_->With(inputs, [&](Program& program) {
    Require(runs > 0, "the number of runs must be positive, but is ", runs);
    return program.Profile(inputs, runs);
  });
}

ExecutableStats Executable::stats() const { return impl_->stats(); }

absl::StatusOr<Executable> Compile(const Graph& graph, Backend backend,
                                   const CompileOptions& options) {
  return Catching([&] {
    return Executable(
        std::make_shared<Executable::Impl>(graph, options, MakeCompiler(backend, options)));
  });
}

}  // namespace expander
