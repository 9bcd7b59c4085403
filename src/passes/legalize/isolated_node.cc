#include "passes/legalize/isolated_node.h"

#include <string>
#include <utility>

#include "emitter/dialects.h"
#include "passes/passes.h"

namespace expander {

std::optional<Graph> ExpandIsolated(const Operation& node,
                                    const std::vector<IsolatedOperand>& operands,
                                    const Target& target, int64_t onnx_opset) {
  Graph graph;
  Operation copy{.op = node.op, .attrs = node.attrs};
  for (const auto& [type, value] : operands) {
    if (type.dtype == DType::kNone) {
      copy.operands.push_back(kAbsent);
      continue;
    }
    const ValueId id = graph.AddValue({Text("operand", copy.operands.size()), type});
    copy.operands.push_back(id);
    if (value) {
      graph.body.nodes.push_back({std::string(kConstantOp), {}, {id}, {{"value", value}}});
    } else {
      graph.body.arguments.push_back(id);
    }
  }
  for (size_t i = 0; i < node.results.size(); ++i) {
    copy.results.push_back(graph.AddValue({}));
    graph.output_names.push_back(Text("result", i));
  }
  graph.body.results = copy.results;
  graph.body.nodes.push_back(std::move(copy));
  ExpandOptions options;
  options.onnx_opset = onnx_opset;
  try {
    return ExpandOps(graph, target, options);
  } catch (const Error&) {
    return {};
  }
}

int64_t OnnxOpsetOf(const Graph& graph, const ExpandOptions& options) {
  return Dialects::Of(graph.metadata, options.onnx_opset).VersionOf("onnx");
}

}  // namespace expander
