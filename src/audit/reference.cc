#include "audit/reference.h"

#include <algorithm>
#include <string>
#include <unordered_set>
#include <utility>

#include "audit/ulp.h"
#include "ir/graph_walk.h"
#include "ir/size_bindings.h"
#include "support/status.h"

namespace expander {
namespace {

Target RetypableOps() {
  std::unordered_set<std::string> composites;
  for (const OpInfo& op : ListOps()) {
    if (op.is_built_in && op.name.find('.') == std::string::npos) composites.insert(op.name);
  }
  Target target = ValueOrThrow(BuiltInTarget("primitives"));
  target.is_legal = [composites = std::move(composites)](const Call& call) {
    if (MetaOpNamed(call.op)) return true;
    return composites.contains(call.op) &&
           std::ranges::all_of(call.operands, [](const NodePtr& operand) {
             return IsArithmeticFloat(operand->dtype()) || operand->dtype() == DType::kNone;
           });
  };
  return target;
}

DType Wide(DType dtype) { return IsArithmeticFloat(dtype) ? DType::kF64 : dtype; }

// Bits mean something only in their own dtype, so a Bitcast stays as it is, between two Casts.
void AppendFencedBitcast(Operation node, Graph& graph, std::vector<Operation>& nodes) {
  const auto cast = [&](ValueId from, ValueId to, DType dtype) {
    nodes.push_back({"Cast", {from}, {to}, {{"dst_type", dtype}}, {}, node.provenance});
  };
  const ValueId result = std::exchange(node.results[0], graph.AddValue({}));
  const ValueId operand = std::exchange(node.operands[0], graph.AddValue({}));
  cast(operand, node.operands[0], graph.type(operand).dtype);
  nodes.push_back(node);
  cast(node.results[0], result, Wide(graph.type(result).dtype));
}

void WidenNodes(Block& block, Graph& graph) {
  std::vector<Operation> nodes;
  for (Operation& node : block.nodes) {
    if (MetaOpNamed(node.op) == MetaOp::Bitcast) {
      AppendFencedBitcast(std::move(node), graph, nodes);
      continue;
    }
    for (auto& [name, value] : node.attrs) {
      if (value.kind() == Attr::Kind::kDType) value = Wide(value.as<DType>());
      if (value.kind() == Attr::Kind::kTensor) value = Widened(value.as<Tensor>());
    }
    for (Block& nested : node.blocks) WidenNodes(nested, graph);
    nodes.push_back(std::move(node));
  }
  block.nodes = std::move(nodes);
}

}  // namespace

Graph Retypable(const Graph& graph, const std::vector<Tensor>& inputs, const Bindings& bindings) {
  SizeBindings sizes;
  sizes.BindInputs(graph, inputs);
  ExpandOptions options{bindings};
  options.passes = {"expand"};
  // Any integer input may be one whose value an op needs, and the audit never changes them.
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = graph.value(graph.body.arguments[i]).name;
    if (IsInteger(inputs[i].dtype())) options.constants.emplace(name, inputs[i]);
  }
  options.dims.insert(sizes.values().begin(), sizes.values().end());
  return ValueOrThrow(Expand(graph, RetypableOps(), options));
}

Graph Widened(Graph graph) {
  WidenNodes(graph.body, graph);
  for (ValueInfo& value : graph.values) value.type.dtype = Wide(value.type.dtype);
  return graph;
}

Tensor Widened(const Tensor& tensor) {
  return IsArithmeticFloat(tensor.dtype()) ? tensor.Converted(DType::kF64) : tensor;
}

std::vector<Tensor> Widened(std::vector<Tensor> tensors) {
  for (Tensor& tensor : tensors) tensor = Widened(tensor);
  return tensors;
}

}  // namespace expander
