#include "kernel/layout.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "fusion/access.h"
#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "llvm/ADT/STLExtras.h"

namespace expander {

Layouts::Layouts(const Graph& graph, const BasicBlock& run, const std::vector<ValueId>& row_major,
                 Rooms rooms)
    : graph_(graph), rooms_(std::move(rooms)) {
  const std::set<ValueId> fixed(row_major.begin(), row_major.end());
  for (const Operation* node : run.nodes) {
    if (fixed.contains(node->results.front())) continue;
    Ranks ranks = Derive(*node);
    if (!std::ranges::is_sorted(ranks)) ranks_[node->results.front()] = std::move(ranks);
  }
}

Layouts::Ranks Layouts::RanksOf(ValueId id) const {
  if (const auto found = ranks_.find(id); found != ranks_.end()) return found->second;
  Ranks ranks(graph_.type(id).shape->size());
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

// Empty for row-major.
Layouts::Ranks Layouts::Derive(const Operation& node) const {
  const MetaOp op = *MetaOpNamed(node.op);
  const Dims& shape = *graph_.type(node.results.front()).shape;
  if (node.operands.empty() || op == MetaOp::MatMul) return {};
  const Dims& operand_shape = *graph_.type(node.operands.front()).shape;
  Ranks operand = RanksOf(node.operands.front());
  Ranks ranks;
  if (op == MetaOp::Conv) {
    ranks.resize(shape.size());
    ranks[1] = 1;
  } else if (op == MetaOp::Transpose) {
    for (const int64_t axis : AttrOf<ShapeVector>(node, "perm")) ranks.push_back(operand[axis]);
  } else if (op == MetaOp::Reshape) {
    // A run of dimensions goes where the innermost of those that it is made from was.
    size_t axis = 0;
    for (const auto& [end, operand_end] : MatchingRuns(shape, operand_shape)) {
      int rank = 0;
      for (; axis < operand_end; ++axis)
        rank = std::max(rank, operand_shape[axis] == 1 ? 0 : operand[axis]);
      ranks.resize(end, rank);
    }
  } else if (op == MetaOp::Unfold) {
    const auto axis = AttrOf<int64_t>(node, "axis");
    ranks = operand;
    ranks.insert(ranks.begin() + axis, operand[axis]);
  } else if (op == MetaOp::Gather) {
    const auto axis = AttrOf<int64_t>(node, "axis");
    ranks = operand;
    ranks.insert(ranks.erase(ranks.begin() + axis), shape.size() + 1 - operand.size(),
                 operand[axis]);
  } else if (InfoOf(op).op_class == OpClass::kReduction && shape.size() < operand.size()) {
    ranks = operand;
    const auto axes = AttrOf<ShapeVector>(node, "axis");
    for (const int64_t axis : llvm::reverse(axes)) ranks.erase(ranks.begin() + axis);
  } else {
    // The operand that is broadcast least has the say, and among those one with a layout.
    std::pair<ptrdiff_t, bool> best(-1, false);
    for (const ValueId id : node.operands) {
      const Dims& dims = *graph_.type(id).shape;
      const std::pair weight(std::ssize(dims) - std::ranges::count(dims, SymInt(1)),
                             ranks_.contains(id));
      if (dims.size() != shape.size() || weight <= best) continue;
      best = weight;
      ranks = RanksOf(id);
    }
  }
  return ranks;
}

SymInt Layouts::OffsetOf(ValueId id, const Dims& index) const {
  const auto room = rooms_.find(id);
  const Dims& shape = room != rooms_.end() ? room->second : *graph_.type(id).shape;
  const Ranks ranks = RanksOf(id);
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t dim) { return std::pair(ranks[dim], dim); });
  SymInt offset;
  for (const size_t dim : order) {
    if (shape[dim] != 1) offset = offset * shape[dim] + index[dim];
  }
  return offset;
}

}  // namespace expander
