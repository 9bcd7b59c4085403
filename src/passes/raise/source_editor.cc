#include "passes/raise/source_editor.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/passes.h"
#include "support/status.h"

namespace expander {
namespace {

bool IsIsolated(const Operation* owner, const Block& block) {
  return owner == nullptr || owner->op == kFusedOp || block.name == kFunctionBlock;
}

}  // namespace

std::optional<Graph> CanonicalForm(const Graph& source, const Target& target,
                                   const ExpandOptions& options) {
  Graph numbered = source;
  for (size_t id = 0; id < numbered.values.size(); ++id)
    numbered.values[id].name = std::to_string(id);
  ExpandOptions quiet{options};
  quiet.explain = quiet.note = nullptr;
  quiet.partial = true;
  quiet.constants.clear();
  for (const ValueId id : source.body.arguments) {
    const auto bound = options.constants.find(source.value(id).name);
    if (bound != options.constants.end()) quiet.constants[numbered.value(id).name] = bound->second;
  }
  auto canonical =
      Catching([&] { return ExpandOps(numbered, PatternTarget(target.processor), quiet); });
  return canonical.ok() ? std::optional(*std::move(canonical)) : std::nullopt;
}

SourceEditor::SourceEditor(const Graph& source, const Terms& canonical)
    : source_(source), canonical_(canonical), places_(source.values.size()) {
  FindScopes(source.body, {}, scopes_);
  FindScopes(canonical.graph().body, {}, canonical_scopes_);
  size_t order = 0;
  FindPlaces(source.body, order);
}

void SourceEditor::FindScopes(const Block& block, Scope scope, Scopes& scopes) {
  scope.loops += static_cast<int>(!IsIsolated(scope.owner, block) && !block.arguments.empty());
  scopes[&block] = scope;
  for (const Operation& node : block.nodes) {
    for (const Block& nested : node.blocks)
      FindScopes(nested, {&node, &block, scope.loops}, scopes);
  }
}

void SourceEditor::FindPlaces(const Block& block, size_t& order) {
  for (const ValueId id : block.arguments) places_[id] = {&block, order++};
  for (const Operation& node : block.nodes) {
    for (const Block& nested : node.blocks) FindPlaces(nested, order);
    for (const ValueId id : node.results) places_[id] = {&block, order, &node};
    ++order;
  }
}

ValueId SourceEditor::SourceOf(ValueId canonical_value) const {
  ValueId id = kAbsent;
  return absl::SimpleAtoi(canonical_.graph().value(canonical_value).name, &id) ? id : kAbsent;
}

ValueId SourceEditor::SeenFrom(const Block* block, ValueId id) const {
  if (id == kAbsent || block == nullptr) return kAbsent;
  if (places_[id].block == block) return id;
  const Scope& scope = scopes_.at(block);
  const ValueId outer = SeenFrom(scope.parent, id);
  if (outer == kAbsent || !IsIsolated(scope.owner, *block)) return outer;
  for (const auto& [operand, argument] : llvm::zip(scope.owner->operands, block->arguments)) {
    if (operand == outer) return argument;
  }
  return kAbsent;
}

bool SourceEditor::Replace(ValueId root, const SpelledCall& call) {
  const ValueId result = SourceOf(root);
  if (result == kAbsent || places_[result].producer == nullptr) return false;
  const Place& place = places_[result];
  if (scopes_.at(place.block).loops !=
      canonical_scopes_.at(canonical_.counts().block(root)).loops) {
    return false;
  }
  const auto provenance = place.producer->provenance;
  std::vector<Operation> nodes;
  const auto add = [&](std::string_view op, std::vector<ValueId> operands, Attrs attrs) {
    nodes.push_back(
        {std::string(op), std::move(operands), {NewValue()}, std::move(attrs), {}, provenance});
    return nodes.back().results.front();
  };
  std::vector<ValueId> operands;
  for (const auto& [value, perm] : call.operands) {
    ValueId& id = operands.emplace_back(kAbsent);
    if (value == kAbsent) continue;
    id = SeenFrom(place.block, SourceOf(value));
    if (id == kAbsent || places_[id].order >= place.order) {
      const std::optional<Tensor> tensor = canonical_.ConstantOf(value);
      if (!tensor) return false;
      id = add(kConstantOp, {}, {{"value", *tensor}});
    }
    if (!perm.empty()) id = add("Transpose", {id}, {{"perm", perm}});
  }
  while (operands.back() == kAbsent) operands.pop_back();
  add(call.spelling->op, std::move(operands), call.attrs);
  replacements_[result] = std::move(nodes);
  return true;
}

std::optional<Graph> SourceEditor::Result() && {
  if (replacements_.empty()) return {};
  Graph graph = source_;
  graph.values.resize(graph.values.size() + added_values_);
  Apply(graph.body);
  return graph;
}

// The composite and the old producer swap results, which leaves the latter's unused.
void SourceEditor::Apply(Block& block) {
  std::vector<Operation> nodes;
  for (Operation& node : block.nodes) {
    for (Block& nested : node.blocks) Apply(nested);
    std::vector<Operation> after;
    for (ValueId& id : node.results) {
      const auto found = replacements_.find(id);
      if (found == replacements_.end()) continue;
      llvm::append_range(after, found->second);
      std::swap(id, after.back().results.front());
    }
    nodes.push_back(std::move(node));
    llvm::append_range(nodes, after);
  }
  block.nodes = std::move(nodes);
}

}  // namespace expander
