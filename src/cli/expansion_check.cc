#include "cli/expansion_check.h"

#include <cmath>
#include <optional>
#include <span>

#include "cli/comparison.h"
#include "cli/inputs.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

using Results = absl::StatusOr<std::vector<Tensor>>;

Results Interpret(const Graph& graph, const std::vector<Tensor>& inputs) {
  const absl::StatusOr<Executable> executable = Compile(graph, Backend::kInterp);
  return executable.ok() ? executable->Run(inputs) : executable.status();
}

// Two right formulas round differently, and by an amount that goes with the size of the terms
// rather than of their sum. The tensor's mean magnitude stands in for that.
std::optional<std::string> DifferenceBeyondRounding(const Tensor& actual, const Tensor& expected) {
  const int bits = BitWidth(expected.dtype());
  const double rtol = bits == 64 ? 1e-6 : bits == 32 ? 1e-4 : 2e-2;
  double mean = 0;
  for (const double value : expected.ToDoubles()) {
    if (std::isfinite(value)) mean += std::abs(value) / static_cast<double>(expected.size());
  }
  return Difference(actual, expected, {rtol, rtol * mean});
}

// Finds a wrong node by making the results of nodes the graph's outputs.
class NodeSearch {
 public:
  NodeSearch(const Graph& source, const std::vector<Tensor>& inputs, const Expansion& expand)
      : source_(source), inputs_(inputs), expand_(expand) {}

  std::optional<std::string> FirstDifference(std::span<const Operation> nodes) const {
    const Graph probe = Exposing(nodes);
    const absl::StatusOr<Graph> expanded = expand_(probe);
    const Results actual = expanded.ok() ? Interpret(*expanded, inputs_) : expanded.status();
    const Results expected = Interpret(probe, inputs_);
    if (actual.ok() && expected.ok()) return FirstDifference(nodes, *actual, *expected);
    // Some results, such as sequences, cannot be outputs. Close in on them and pass them over.
    if (nodes.size() <= 1) return std::nullopt;
    const std::optional<std::string> found = FirstDifference(nodes.first(nodes.size() / 2));
    return found ? found : FirstDifference(nodes.subspan(nodes.size() / 2));
  }

 private:
  Graph Exposing(std::span<const Operation> nodes) const {
    Graph probe = source_;
    probe.body.results.clear();
    probe.output_names.clear();
    for (const Operation& node : nodes) {
      for (const ValueId result : node.results) {
        probe.body.results.push_back(result);
        probe.output_names.push_back(Text("probe_", result));
      }
    }
    return probe;
  }

  static std::optional<std::string> FirstDifference(std::span<const Operation> nodes,
                                                    const std::vector<Tensor>& actual,
                                                    const std::vector<Tensor>& expected) {
    size_t i = 0;
    for (const Operation& node : nodes) {
      for (const size_t end = i + node.results.size(); i < end; ++i) {
        if (const auto difference = DifferenceBeyondRounding(actual[i], expected[i])) {
          return Text("node ", Quoted(node.provenance ? node.provenance->source() : ""), " (",
                      node.op, "): ", *difference);
        }
      }
    }
    return std::nullopt;
  }

  const Graph& source_;
  const std::vector<Tensor>& inputs_;
  const Expansion& expand_;
};

}  // namespace

void CheckExpansion(const Model& source, const Graph& result,
                    const std::vector<std::string>& input_files, const Expansion& expand) {
  const Executable reference = source.Must(Compile(source.graph, Backend::kInterp));
  Results expected;
  const auto run = [&](const std::vector<Tensor>& inputs) {
    expected = reference.Run(inputs);
    return expected.status();
  };
  // Small sizes are quick, but a model that halves its image several times needs larger ones.
  const auto found = FindInputsThatRun(source.graph, source.bindings, input_files, {3, 16, 1}, run);
  const std::vector<Tensor> inputs = source.Must(found).tensors;
  const std::vector<Tensor> actual = source.Must(Interpret(result, inputs));
  Require(actual.size() == expected->size(), source.path, ": check failed: expected ",
          expected->size(), " outputs, but found ", actual.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    const auto difference = DifferenceBeyondRounding(actual[i], (*expected)[i]);
    if (!difference) continue;
    const auto node =
        NodeSearch(source.graph, inputs, expand).FirstDifference(source.graph.body.nodes);
    Fail(source.path, ": check failed: output ", i, ": ", *difference,
         node ? "\n  the first to differ is " + *node : "");
  }
}

}  // namespace expander::cli
