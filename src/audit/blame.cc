#include "audit/blame.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "audit/reference.h"
#include "audit/ulp.h"
#include "interpreter/evaluate.h"
#include "ir/graph_walk.h"
#include "support/status.h"

namespace expander {
namespace {

// By value id; empty for all but the floats that top-level nodes compute.
using FloatValues = std::vector<std::optional<Tensor>>;

FloatValues Trace(Graph graph, const std::vector<Tensor>& inputs, Backend backend,
                  const CompileOptions& options) {
  std::vector<ValueId>& traced = graph.body.results;
  traced.clear();
  graph.output_names.clear();
  for (const Operation& node : graph.body.nodes) {
    for (const ValueId id : node.results) {
      if (node.op == kConstantOp || !IsArithmeticFloat(graph.type(id).dtype)) continue;
      traced.push_back(id);
      graph.output_names.push_back(Text(id));
    }
  }
  const auto tensors = ValueOrThrow(ValueOrThrow(Compile(graph, backend, options)).Run(inputs));
  FloatValues values(graph.values.size());
  for (size_t i = 0; i < traced.size(); ++i) values[traced[i]] = tensors[i];
  return values;
}

// `graph` with the results of its first `count` nodes replaced by their traced values.
Graph Spliced(Graph graph, const FloatValues& traced, size_t count) {
  std::vector<Operation> nodes = std::exchange(graph.body.nodes, {});
  for (size_t i = 0; i < nodes.size(); ++i) {
    std::vector<Operation> constants;
    for (ValueId& id : nodes[i].results) {
      if (i >= count || !traced[id]) continue;
      constants.push_back({std::string(kConstantOp), {}, {id}, {{"value", *traced[id]}}});
      id = graph.AddValue(graph.value(id));
    }
    graph.body.nodes.push_back(std::move(nodes[i]));
    graph.body.nodes.insert(graph.body.nodes.end(), constants.begin(), constants.end());
  }
  return graph;
}

}  // namespace

// Comparing each node with its reference would blame errors that never reach the output, and miss
// a rounding that is harmless until a later node cancels. So a bisection finds the shortest start
// of the graph whose rounding gives the error although all the rest is computed in f64.
void Blame(const Graph& graph, size_t output, Backend backend, const CompileOptions& options,
           AuditFinding& finding) {
  const std::vector<Operation>& nodes = graph.body.nodes;
  const std::vector<Tensor> wide_inputs = Widened(finding.inputs);
  const int64_t position = PositionIn(finding.shape, finding.index);
  const DType dtype = graph.type(Roots(graph)[output]).dtype;
  const FloatValues narrow = Trace(graph, finding.inputs, backend, options);
  const auto keeps_accuracy = [&](const Operation& last_narrow) {
    const Graph spliced = Widened(Spliced(graph, narrow, &last_narrow - nodes.data() + 1));
    const auto results =
        ValueOrThrow(ValueOrThrow(Compile(spliced, Backend::kInterp)).Run(wide_inputs));
    const double value = results[output].Converted(dtype).GetDouble(position);
    return UlpError(value, finding.expected, dtype) < finding.plain_ulp / 2;
  };
  const auto culprit = std::partition_point(nodes.begin(), nodes.end(), keeps_accuracy);
  if (culprit == nodes.end()) return;
  finding.lost_in = Describe(*culprit);

  // The loss can be followed as far as elements keep their place.
  const FloatValues wide = Trace(Widened(graph), wide_inputs, Backend::kInterp, {});
  const auto shows_loss = [&](ValueId id) {
    return narrow[id] && narrow[id]->shape() == finding.shape &&
           UlpError(narrow[id]->GetDouble(position), wide[id]->GetDouble(position),
                    narrow[id]->dtype()) >= std::max(finding.plain_ulp / 4, 1.0);
  };
  const auto witness = std::find_if(culprit, nodes.end(), [&](const Operation& node) {
    return std::ranges::any_of(node.results, shows_loss);
  });
  if (witness != culprit && witness != nodes.end()) finding.shows_in = Describe(*witness);
}

}  // namespace expander
