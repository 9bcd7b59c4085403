#include "passes/partition/cutter.h"

#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "ir/graph_walk.h"
#include "llvm/ADT/STLExtras.h"

namespace expander::partitioning {
namespace {

// The sizes of an input must be numbers or names, so each expression gets a name.
void NameSizes(TensorType& type, std::map<std::string, SymInt>& names) {
  if (!type.shape) return;
  for (SymInt& dim : *type.shape) {
    const bool named = dim.kind() == SymInt::Kind::kSymbol && !dim.name().starts_with('$');
    if (dim.is_constant() || named) continue;
    dim =
        names.try_emplace(dim.ToString(), SymInt::Symbol(Text("?cut", names.size()))).first->second;
  }
}

// Gives `piece` those values of `source` that it mentions, and no others.
void CopyValues(const Graph& source, Graph& piece) {
  std::unordered_map<ValueId, ValueId> ids = {{kAbsent, kAbsent}};
  const auto renumber = [&](std::vector<ValueId>& list) {
    for (ValueId& id : list) {
      const auto [entry, is_new] = ids.try_emplace(id);
      if (is_new) entry->second = piece.AddValue(source.value(id));
      id = entry->second;
    }
  };
  renumber(piece.body.arguments);
  ForEachNode(piece.body, [&](Operation& node) {
    renumber(node.operands);
    renumber(node.results);
    for (Block& block : node.blocks) {
      renumber(block.arguments);
      renumber(block.results);
    }
  });
  renumber(piece.body.results);
}

}  // namespace

Cutter::Cutter(const Graph& graph, const std::vector<Stage>& stages)
    : graph_(graph),
      stages_(stages),
      stage_of_(graph.values.size(), kNowhere),
      names_(graph.values.size()),
      crosses_(graph.values.size()),
      is_outer_(graph.values.size()),
      constants_(graph.values.size()),
      outputs_(stages.size()) {
  std::unordered_set<std::string> taken(graph.output_names.begin(), graph.output_names.end());
  for (const ValueId id : graph.body.arguments) {
    taken.insert(names_[id] = graph.value(id).name);
    is_outer_[id] = true;
  }
  for (const Operation& node : graph.body.nodes) {
    for (const ValueId id : node.results) is_outer_[id] = true;
    if (node.op == kConstantOp) constants_[node.results.front()] = &node;
  }
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    for (const size_t i : stages[stage].nodes) {
      ForEachUse(graph.body.nodes[i], [&](ValueId id) {
        if (stage_of_[id] != kNowhere && stage_of_[id] != stage) crosses_[id] = true;
      });
      for (const ValueId id : graph.body.nodes[i].results) stage_of_[id] = stage;
    }
  }
  // An output that no node computes comes from the last piece.
  for (const auto& [name, id] : llvm::zip(graph.output_names, graph.body.results)) {
    outputs_[stage_of_[id] == kNowhere ? stages.size() - 1 : stage_of_[id]].emplace_back(name, id);
    if (names_[id].empty()) names_[id] = name;
  }
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (!crosses_[id] || !names_[id].empty()) continue;
    std::string name = graph.value(id).name.empty() ? Text("value_", id) : graph.value(id).name;
    while (!taken.insert(name).second) name += Text("_", id);
    outputs_[stage_of_[id]].emplace_back(names_[id] = name, id);
  }
}

Graph Cutter::Cut(size_t stage) const {
  Graph piece{.name = graph_.name, .metadata = graph_.metadata};
  // It describes the outputs of the whole by their positions.
  if (stages_.size() > 1) piece.metadata.erase("output_dims");
  std::set<ValueId> borrowed;
  const auto borrow = [&](ValueId id) {
    if (is_outer_[id] && stage_of_[id] != stage) borrowed.insert(id);
  };
  for (const size_t i : stages_[stage].nodes) ForEachUse(graph_.body.nodes[i], borrow);
  for (const auto& [name, id] : outputs_[stage]) {
    borrow(id);
    piece.output_names.push_back(name);
    piece.body.results.push_back(id);
  }
  std::vector<std::string> input_names;
  for (const ValueId id : borrowed) {
    if (constants_[id] != nullptr) {
      piece.body.nodes.push_back(*constants_[id]);
    } else {
      piece.body.arguments.push_back(id);
      input_names.push_back(names_[id]);
    }
  }
  for (const size_t i : stages_[stage].nodes) piece.body.nodes.push_back(graph_.body.nodes[i]);
  CopyValues(graph_, piece);
  std::map<std::string, SymInt> size_names;
  for (const auto& [name, id] : llvm::zip(input_names, piece.body.arguments)) {
    piece.values[id].name = name;
    NameSizes(piece.values[id].type, size_names);
  }
  return piece;
}

}  // namespace expander::partitioning
