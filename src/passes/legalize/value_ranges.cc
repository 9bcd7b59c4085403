#include "passes/legalize/value_ranges.h"

#include <algorithm>

#include "emitter/targets/onnx_conventions.h"
#include "ir/graph_walk.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/legalize/facts.h"
#include "passes/legalize/isolated_node.h"

namespace expander {
namespace {

std::vector<Range> RangesByDType(const Graph& graph) {
  std::vector<Range> ranges;
  ranges.reserve(graph.values.size());
  for (const ValueInfo& value : graph.values) ranges.push_back(RangeOf(value.type.dtype));
  return ranges;
}

// Sets the range of the first result of a canonical node.
void Transfer(const Graph& graph, const Operation& node, std::vector<Range>& ranges) {
  if (node.op == kConstantOp) {
    ranges[node.results.front()] = RangeOf(AttrOf<Tensor>(node, "value"));
    return;
  }
  std::vector<Range> operands;
  for (const ValueId id : node.operands) {
    if (id != kAbsent && !graph.type(id).is_known()) return;
    operands.push_back(id == kAbsent ? Range() : ranges[id]);
  }
  if (node.results.empty() || !graph.type(node.results.front()).is_known()) return;
  ranges[node.results.front()] = ResultRange(graph, node, operands);
}

}  // namespace

ValueRanges::ValueRanges(const Graph& graph, int64_t onnx_opset)
    : graph_(graph),
      onnx_opset_(onnx_opset),
      ranges_(RangesByDType(graph)),
      constants_(graph.values.size()) {
  // A caller may well pass an additive mask.
  for (const ValueId id : graph.body.arguments)
    ranges_[id].expects_infinity = IsFloat(graph.type(id).dtype);
  Walk(graph.body);
}

void ValueRanges::Walk(const Block& block) {
  ForEachNode(block, [&](const Operation& node) {
    if (node.op == kConstantOp) constants_[node.results.front()] = node.attrs.at("value");
    if (!node.blocks.empty()) return;
    if (IsCanonical(node.op)) {
      Transfer(graph_, node, ranges_);
    } else {
      WalkDefinition(node);
    }
  });
}

void ValueRanges::WalkDefinition(const Operation& node) {
  const std::optional<Graph>& definition = DefinitionOf(node);
  if (!definition) return;
  std::vector<Range> inner = RangesByDType(*definition);
  auto argument = definition->body.arguments.begin();
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (node.operands[i] != kAbsent && !IsParameter(node, i))
      inner[*argument++] = ranges_[node.operands[i]];
  }
  for (const Operation& step : definition->body.nodes) Transfer(*definition, step, inner);
  for (const auto& [result, found] : llvm::zip(node.results, definition->body.results))
    ranges_[result] = inner[found];
}

const Operation* ValueRanges::CanonicalOf(const Operation& node) {
  if (IsCanonical(node.op)) return &node;
  const std::optional<Graph>& definition = DefinitionOf(node);
  if (!definition || definition->body.nodes.size() != 1) return nullptr;
  const Operation& only = definition->body.nodes.front();
  return only.operands == definition->body.arguments ? &only : nullptr;
}

bool ValueRanges::IsParameter(const Operation& node, size_t operand) const {
  return constants_[node.operands[operand]] && HasFixedDType(node.op, operand);
}

const std::optional<Graph>& ValueRanges::DefinitionOf(const Operation& node) {
  std::vector<IsolatedOperand> operands;
  std::string key = Text(node.op, " ", node.results.size());
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const ValueId id = node.operands[i];
    IsolatedOperand& operand = operands.emplace_back(IsolatedOperand{{DType::kNone}});
    if (id != kAbsent) operand = {graph_.type(id), IsParameter(node, i) ? constants_[id] : Attr()};
    key += Text(" ", operand.type, operand.value ? operand.value.ToString() : "");
  }
  for (const auto& [name, value] : node.attrs) key += Text(" ", name, "=", value);
  const auto [entry, added] = definitions_.try_emplace(key);
  if (added && node.blocks.empty()) {
    const Target canonical{.name = "canonical ops",
                           .is_legal = [](const Call& call) { return IsCanonical(call.op); }};
    entry->second = ExpandIsolated(node, operands, canonical, onnx_opset_);
  }
  return entry->second;
}

}  // namespace expander
