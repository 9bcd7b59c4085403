#include "cli/expansion_check.h"

#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "cli/agreement.h"
#include "cli/inputs.h"
#include "cli/statistics.h"
#include "fmt/format.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

using Tensors = std::vector<Tensor>;

// Compiling kernels takes a few seconds, which only a large model wins back. That needs a C
// compiler, and the interpreter stands in where there is none.
absl::StatusOr<Tensors> RunGraph(const Graph& graph, const Tensors& inputs, bool is_large) {
  if (is_large) {
    const absl::StatusOr<Executable> compiled = Compile(graph, Backend::kCpu);
    absl::StatusOr<Tensors> results = compiled.ok() ? compiled->Run(inputs) : compiled.status();
    if (results.ok()) return results;
  }
  const absl::StatusOr<Executable> executable = Compile(graph, Backend::kInterp);
  return executable.ok() ? executable->Run(inputs) : executable.status();
}

bool IsLarge(const Graph& graph, const Tensors& inputs) {
  constexpr size_t kLargeBytes = size_t{1} << 20;
  size_t bytes = SizeOf(graph).weight_bytes;
  // Each input element is worked on many times.
  for (const Tensor& input : inputs) bytes += 8 * input.byte_size();
  return bytes > kLargeBytes;
}

// With `ids` as its only outputs.
Graph Exposing(Graph graph, std::span<const ValueId> ids) {
  graph.body.results.assign(ids.begin(), ids.end());
  graph.output_names.clear();
  for (const ValueId id : ids) graph.output_names.push_back(Text("probe_", id));
  graph.updates.clear();
  return graph;
}

void ForEachOperand(const Operation& node, const std::function<void(ValueId)>& visit) {
  for (const ValueId id : node.operands) {
    if (id != kAbsent) visit(id);
  }
  for (const Block& block : node.blocks) {
    for (const Operation& inner : block.nodes) ForEachOperand(inner, visit);
    std::ranges::for_each(block.results, visit);
  }
}

class Check {
 public:
  Check(const Model& source, const std::vector<const Graph*>& chain)
      : model_(source), source_(source.graph), chain_(chain), agreement_(source_, chain) {}

  void Run(const std::vector<std::string>& input_files) {
    Tensors expected;
    const auto run = [&](const Tensors& inputs) {
      is_large_ = IsLarge(source_, inputs);
      absl::StatusOr<Tensors> results = RunGraph(source_, inputs, is_large_);
      if (results.ok()) expected = *results;
      return results.status();
    };
    // Small sizes are quick, but a model that halves its image several times needs larger ones.
    inputs_ = model_.Must(FindInputsThatRun(source_, model_.bindings, input_files, {3, 16, 1}, run))
                  .tensors;
    const Tensors actual = RunChain();
    Require(actual.size() == expected.size(), model_.path, ": check failed: expected ",
            expected.size(), " outputs, but found ", actual.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      Require(actual[i].shape() == expected[i].shape(), model_.path, ": check failed: output ", i,
              ": expected ", expected[i].type(), ", but found ", actual[i].type());
      const std::optional<Divergence> divergence = agreement_.Compare(actual[i], expected[i]);
      if (!divergence) continue;
      const size_t outputs = source_.body.results.size();
      const bool is_update = i >= outputs && i - outputs < source_.updates.size();
      Fail(model_.path, ": check failed: output ", i, ": ", divergence->text,
           i < outputs ? Blame(source_.body.results[i])
           : is_update ? Blame(source_.updates[i - outputs].value)
                       : "");
    }
  }

 private:
  // In the dtypes that the graph asks for.
  Tensors InputsOf(const Graph& graph) const {
    Tensors inputs;
    for (const ValueId id : graph.body.arguments) {
      const Tensor& given = named_.at(graph.value(id).name);
      const DType dtype = graph.type(id).dtype;
      inputs.push_back(given.dtype() == dtype ? given : given.Converted(dtype));
    }
    return inputs;
  }

  // The outputs in the source's order, then the updates.
  Tensors RunChain() {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      named_[source_.value(source_.body.arguments[i]).name] = inputs_[i];
    }
    std::map<std::string, Tensor> outputs;
    for (const Graph* graph : chain_) {
      Tensors results = model_.Must(RunGraph(*graph, InputsOf(*graph), is_large_));
      if (chain_.size() == 1 && graph->output_names == source_.output_names) return results;
      for (size_t i = 0; i < graph->output_names.size(); ++i) {
        named_.try_emplace(graph->output_names[i], outputs[graph->output_names[i]] = results[i]);
      }
    }
    Tensors actual;
    for (const std::string& name : source_.output_names) actual.push_back(outputs.at(name));
    for (const ValueId id : source_.body.arguments) {
      const auto updated = outputs.find(source_.value(id).name + "_updated");
      if (updated != outputs.end() &&
          std::ranges::count(source_.output_names, updated->first) == 0) {
        actual.push_back(updated->second);
      }
    }
    return actual;
  }

  // A value of the source keeps its name in the result, unless it was rewritten away.
  void CompareNamesakes(const Graph& graph) {
    constexpr int64_t kElementsPerRun = int64_t{1} << 26;
    std::map<std::string, ValueId> by_name;
    for (const Operation& node : source_.body.nodes) {
      for (const ValueId id : node.results) by_name[source_.value(id).name] = id;
    }
    by_name.erase("");
    std::vector<ValueId> ours;
    std::vector<ValueId> theirs;
    int64_t elements = 0;
    for (const Operation& node : graph.body.nodes) {
      for (const ValueId id : node.results) {
        const auto namesake = by_name.find(graph.value(id).name);
        const TensorType& type = graph.type(id);
        if (namesake == by_name.end() || !type.is_known() || !IsNumeric(type.dtype)) continue;
        if (node.op == kConstantOp) continue;
        ours.push_back(id);
        theirs.push_back(namesake->second);
        elements += Product(*type.shape).min();
      }
      if (elements < kElementsPerRun && &node != &graph.body.nodes.back()) continue;
      CompareValues(graph, std::exchange(ours, {}), std::exchange(theirs, {}));
      elements = 0;
    }
  }

  void CompareValues(const Graph& graph, const std::vector<ValueId>& ours,
                     const std::vector<ValueId>& theirs) {
    if (ours.empty()) return;
    const auto actual = RunGraph(Exposing(graph, ours), InputsOf(graph), is_large_);
    const auto expected = RunGraph(Exposing(source_, theirs), inputs_, is_large_);
    for (size_t i = 0; actual.ok() && expected.ok() && i < ours.size(); ++i) {
      compared_[theirs[i]] = agreement_.Compare((*actual)[i], (*expected)[i]);
    }
  }

  // Walks back from a wrong output, as far as values are wrong or unseen. A value that differs but
  // whose readers agree has done no harm.
  std::string Blame(ValueId output) {
    for (const Graph* graph : chain_) CompareNamesakes(*graph);
    std::vector<bool> suspect(source_.values.size());
    suspect[output] = true;
    std::string first;
    for (auto node = source_.body.nodes.rbegin(); node != source_.body.nodes.rend(); ++node) {
      for (const ValueId id : node->results) {
        const auto seen = compared_.find(id);
        if (!suspect[id] || (seen != compared_.end() && !seen->second)) continue;
        if (seen != compared_.end()) first = Accusation(*node, *seen->second);
        ForEachOperand(*node, [&](ValueId operand) { suspect[operand] = true; });
      }
    }
    return first;
  }

  std::string Accusation(const Operation& node, const Divergence& divergence) const {
    const std::optional<DType> narrow = agreement_.narrowed_to();
    const std::string& name =
        node.provenance ? node.provenance->source() : source_.value(node.results.front()).name;
    return Text("\n  the first to ",
                divergence.overflows && narrow ? Text("overflow ", *narrow) : "differ", " is node ",
                Quoted(name), " (", node.op, "): ", divergence.text);
  }

  const Model& model_;
  const Graph& source_;
  const std::vector<const Graph*>& chain_;
  Agreement agreement_;
  bool is_large_ = false;
  Tensors inputs_;
  // The inputs, and what the pieces hand to one another.
  std::map<std::string, Tensor> named_;
  // By value of the source; nothing where it agrees.
  std::map<ValueId, std::optional<Divergence>> compared_;
};

}  // namespace

void CheckExpansion(const Model& source, const std::vector<const Graph*>& chain,
                    const std::vector<std::string>& input_files) {
  Check(source, chain).Run(input_files);
  fmt::print(stderr, "check: the source and the result agree\n");
}

}  // namespace expander::cli
