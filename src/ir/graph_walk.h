// Traversals of a `Graph` that several passes need.
#ifndef EXPANDER_IR_GRAPH_WALK_H_
#define EXPANDER_IR_GRAPH_WALK_H_

#include <string>
#include <string_view>
#include <vector>

#include "expander/graph.h"

namespace expander {

// Visits each node of `block` and of the blocks nested in it, owners first.
template <typename BlockType, typename Visit>
void ForEachNode(BlockType& block, const Visit& visit) {
  for (auto& node : block.nodes) {
    visit(node);
    for (auto& nested : node.blocks) ForEachNode(nested, visit);
  }
}

// Visits each use of a value by `node`: its operands, and every use inside its blocks.
template <typename NodeType, typename Visit>
void ForEachUse(NodeType& node, const Visit& visit) {
  for (auto& operand : node.operands) {
    if (operand != kAbsent) visit(operand);
  }
  for (auto& block : node.blocks) {
    for (auto& inner : block.nodes) ForEachUse(inner, visit);
    for (auto& result : block.results) visit(result);
  }
}

// The outputs, then the new value of each updated input.
std::vector<ValueId> Roots(const Graph& graph);

// Throws `Error` if `node` has no such block.
const Block& BlockNamed(const Operation& node, std::string_view name);

// Such as `onnx.Erf -> Erf -> Exp`: the expanders that led to `op`, then `op`.
std::string ChainOf(const Provenance* provenance, std::string op);

// Such as `node "/encoder/Add" (onnx.Add -> Add)`, for messages.
std::string Describe(const Operation& node);

template <typename T>
T AttrOf(const Operation& node, std::string_view name) {
  const auto found = node.attrs.find(name);
  Require(found != node.attrs.end(), "the attribute ", name, " is required");
  return found->second.as<T>();
}

}  // namespace expander

#endif  // EXPANDER_IR_GRAPH_WALK_H_
