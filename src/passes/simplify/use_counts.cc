#include "passes/simplify/use_counts.h"

#include <algorithm>
#include <cstddef>

namespace expander {
namespace {

bool CanDie(const Operation& node) {
  return node.results.size() == 1 && node.blocks.empty() && !node.assigns;
}

}  // namespace

UseCounts::UseCounts(const Graph& graph) : values_(graph.values.size()) {
  Count(graph.body);
  for (const Update& update : graph.updates) ++values_[update.value].uses;
}

void UseCounts::Count(const Block& block) {
  for (const ValueId id : block.arguments) values_[id].block = &block;
  for (const Operation& node : block.nodes) {
    Add(node, block);
    for (const ValueId id : node.operands) {
      if (id != kAbsent) ++values_[id].uses;
    }
    for (const Block& nested : node.blocks) Count(nested);
  }
  for (const ValueId id : block.results) ++values_[id].uses;
}

void UseCounts::Add(const Operation& node, const Block& block) {
  for (const ValueId id : node.results) {
    values_.resize(std::max(values_.size(), static_cast<size_t>(id) + 1));
    values_[id] = {&node, &block};
  }
}

bool UseCounts::IsDead(const Operation& node) const {
  return CanDie(node) && uses(node.results.front()) == 0;
}

UseCounts::Change UseCounts::Move(ValueId from, ValueId to, int64_t count) {
  if (count == 0) return {};
  const int64_t born = Adjust(to, count);
  return {born, Adjust(from, -count)};
}

int64_t UseCounts::Adjust(ValueId id, int64_t by) {
  int64_t nodes = 0;
  for (pending_ = {id}; !pending_.empty(); by = by > 0 ? 1 : -1) {
    Value& value = values_[pending_.back()];
    pending_.pop_back();
    value.uses += by;
    const bool turns = value.uses == std::max<int64_t>(by, 0);
    if (!turns || value.producer == nullptr || !CanDie(*value.producer)) continue;
    nodes += static_cast<int>(value.producer->op != kConstantOp);
    for (const ValueId operand : value.producer->operands) {
      if (operand != kAbsent) pending_.push_back(operand);
    }
  }
  return nodes;
}

}  // namespace expander
