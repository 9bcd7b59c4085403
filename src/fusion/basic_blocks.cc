#include "fusion/basic_blocks.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "ir/shapes.h"
#include "llvm/ADT/iterator_range.h"

namespace expander {
namespace {

bool IsBarrier(const Graph& graph, const Operation& node) {
  const std::optional<MetaOp> op = MetaOpNamed(node.op);
  const auto typed = [&](ValueId id) { return graph.type(id).is_known(); };
  return !op || InfoOf(*op).op_class >= OpClass::kEffect || op == MetaOp::ArgSort ||
         op == MetaOp::Shape || !std::ranges::all_of(node.operands, typed) ||
         !std::ranges::all_of(node.results, typed);
}

}  // namespace

ValueFacts::ValueFacts(const Graph& graph)
    : use_counts_(graph.values.size()),
      constants_(graph.values.size()),
      follows_from_constants_(graph.values.size()),
      origins_(graph.values.size()) {
  for (const ValueId root : Roots(graph)) ++use_counts_[root];
  for (const Operation& node : graph.body.nodes)
    ForEachUse(node, [&](ValueId id) { ++use_counts_[id]; });
  ForEachNode(graph.body, [&](const Operation& node) {
    if (node.op == kConstantOp) constants_[node.results.front()] = &node.attrs.at("value");
    if (node.op == MetaOpStr[MetaOp::StridedSlice]) slices_.emplace(node.operands.front(), &node);
    bool constant = node.op == kConstantOp || !IsBarrier(graph, node);
    ForEachSymbolicSize(node.attrs, [&](const SymInt& /*size*/) { constant = false; });
    for (const ValueId operand : node.operands)
      constant = constant && follows_from_constants_[operand];
    for (const ValueId result : node.results) follows_from_constants_[result] = constant;
    if (constant) origins_[node.results.front()] = OriginOf(graph, node);
  });
}

ValueFacts::Origin ValueFacts::OriginOf(const Graph& graph, const Operation& node) const {
  constexpr int kMostOps = 16;
  const TensorType& type = graph.type(node.results.front());
  if (!type.is_known() || !IsNumeric(type.dtype)) return {};
  const auto elements = static_cast<double>(Product(*type.shape).min());
  const Origin stored{elements * static_cast<double>(ByteSize(type.dtype))};
  if (node.op == kConstantOp) return stored;
  const OpClass op_class = InfoOf(*MetaOpNamed(node.op)).op_class;
  if (op_class == OpClass::kView) {
    const Origin& whole = origins_[node.operands.front()];
    return {std::min(whole.bytes, stored.bytes), whole.ops};
  }
  if (op_class != OpClass::kElementwise || elements < kFewestNarrowElements) return stored;
  Origin origin{0, 1};
  for (const ValueId operand : std::set(node.operands.begin(), node.operands.end())) {
    origin.bytes += origins_[operand].bytes;
    origin.ops += origins_[operand].ops;
  }
  // With less than a bit for each element, it is a table that a formula fills.
  const bool is_weight = origin.bytes >= elements / 8;
  return is_weight && origin.bytes <= 0.75 * stored.bytes && origin.ops <= kMostOps ? origin
                                                                                    : stored;
}

int64_t ValueFacts::PrefixRead(ValueId id, size_t axis) const {
  if (std::cmp_not_equal(slices_.count(id), use_counts_[id])) return INT64_MAX;
  int64_t prefix = 0;
  for (const auto& [value, slice] : llvm::make_range(slices_.equal_range(id))) {
    const auto end = AttrOf<Dims>(*slice, "end");
    if (axis >= end.size() || end[axis].min() < 0 ||
        AttrOf<ShapeVector>(*slice, "strides")[axis] < 0)
      return INT64_MAX;
    prefix = std::max(prefix, end[axis].max());
  }
  return prefix;
}

std::vector<ValueId> ValueFacts::Escaping(const BasicBlock& run) const {
  std::unordered_map<ValueId, int> uses;
  for (const Operation* node : run.nodes) {
    for (const ValueId operand : node->operands) ++uses[operand];
  }
  std::vector<ValueId> escaping;
  for (const Operation* node : run.nodes) {
    const ValueId id = node->results.front();
    if (uses[id] < use_counts_[id]) escaping.push_back(id);
  }
  return escaping;
}

std::vector<BasicBlock> SplitAtBarriers(const Graph& graph, const Block& block) {
  std::vector<BasicBlock> runs(1);
  std::set<ValueId> pending;
  for (const Operation& node : block.nodes) {
    if (node.op == kConstantOp) continue;
    if (!IsBarrier(graph, node)) {
      runs.back().nodes.push_back(&node);
      pending.insert(node.results.front());
    } else if (node.op == MetaOpStr[MetaOp::ReadSizes] &&
               !pending.contains(node.operands.front())) {
      // Its operand is there before the run starts, so it need not cut the run in two.
      runs.insert(runs.end() - 1, {{}, &node});
    } else {
      runs.back().barrier = &node;
      runs.emplace_back();
      pending.clear();
    }
  }
  return runs;
}

}  // namespace expander
