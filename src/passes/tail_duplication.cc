#include "passes/tail_duplication.h"

#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "ir/graph_walk.h"
#include "llvm/ADT/STLExtras.h"

namespace expander {
namespace {

bool IsIf(const Operation& node) {
  return node.operands.size() == 1 && node.operands[0] != kAbsent && node.blocks.size() == 2 &&
         std::ranges::all_of(node.blocks, [&](const Block& block) {
           return (block.name == "then_branch" || block.name == "else_branch") &&
                  block.results.size() == node.results.size();
         });
}

// Copies nodes, and gives what they define new values.
class Cloner {
 public:
  explicit Cloner(Graph& graph) : graph_(graph) {}

  void Map(ValueId from, ValueId to) { copies_[from] = to; }

  void Use(std::vector<ValueId>& ids) const {
    for (ValueId& id : ids) {
      if (const auto found = copies_.find(id); found != copies_.end()) id = found->second;
    }
  }

  Operation Clone(Operation node) {
    Use(node.operands);
    for (Block& block : node.blocks) {
      Define(block.arguments);
      for (Operation& nested : block.nodes) nested = Clone(std::move(nested));
      Use(block.results);
    }
    Define(node.results);
    return node;
  }

 private:
  void Define(std::vector<ValueId>& ids) {
    for (ValueId& id : ids) id = copies_[id] = graph_.AddValue(ValueInfo(graph_.value(id)));
  }

  Graph& graph_;
  std::unordered_map<ValueId, ValueId> copies_;
};

class TailDuplication {
 public:
  TailDuplication(Graph& graph, const FoundTypes& found) : graph_(graph), found_(found) {}

  // Takes the first `If` that needs it, the innermost first. `roots` are what is used after
  // `block`.
  bool Run(Block& block, const std::vector<ValueId>& roots) {
    for (size_t i = 0; i < block.nodes.size(); ++i) {
      for (Block& nested : block.nodes[i].blocks) {
        if (Run(nested, nested.results)) return true;
      }
      if (DiffersInRank(block.nodes[i]) && Sink(block, i, roots)) return true;
    }
    return false;
  }

 private:
  bool DiffersInRank(const Operation& node) {
    if (!IsIf(node) || found_.will_be_constant(node.operands[0])) return false;
    bool differs = false;
    for (const auto& [id, a, b] :
         llvm::zip(node.results, node.blocks[0].results, node.blocks[1].results)) {
      const TensorType* one = found_.type_of(a);
      const TensorType* other = found_.type_of(b);
      if (one == nullptr || other == nullptr) continue;
      const bool ranked = one->shape && other->shape;
      if (ranked ? one->shape->size() == other->shape->size()
                 : !unranked_.contains(a) && !unranked_.contains(b))
        continue;
      unranked_.insert(id);
      differs = true;
    }
    return differs;
  }

  bool Sink(Block& block, size_t position, const std::vector<ValueId>& roots) {
    Operation branch = block.nodes[position];
    std::unordered_set<ValueId> follows(branch.results.begin(), branch.results.end());
    std::vector<Operation> tail;
    std::vector<Operation> before(block.nodes.begin(),
                                  block.nodes.begin() + static_cast<int64_t>(position));
    for (const Operation& node : llvm::drop_begin(block.nodes, position + 1)) {
      bool depends = false;
      ForEachUse(node, [&](ValueId id) { depends |= follows.contains(id); });
      if (depends) follows.insert(node.results.begin(), node.results.end());
      (depends ? tail : before).push_back(node);
    }
    if (tail.empty()) return false;

    std::vector<ValueId> results;
    std::ranges::copy_if(roots, std::back_inserter(results),
                         [&](ValueId id) { return follows.erase(id) > 0; });
    for (Block& side : branch.blocks) {
      Cloner cloner(graph_);
      for (const auto& [from, to] : llvm::zip(branch.results, side.results)) cloner.Map(from, to);
      for (const Operation& node : tail) side.nodes.push_back(cloner.Clone(node));
      cloner.Use(side.results = results);
    }
    branch.results = std::move(results);
    before.push_back(std::move(branch));
    block.nodes = std::move(before);
    return true;
  }

  Graph& graph_;
  const FoundTypes& found_;
  // The results that lack a rank because of an `If` that has no tail in its own block.
  std::unordered_set<ValueId> unranked_;
};

}  // namespace

std::optional<Graph> DuplicateTail(const Graph& graph, const FoundTypes& found) {
  bool has_branches = false;
  ForEachNode(graph.body, [&](const Operation& node) { has_branches |= IsIf(node); });
  if (!has_branches) return {};
  Graph result = graph;
  if (!TailDuplication(result, found).Run(result.body, Roots(graph))) return {};
  return result;
}

}  // namespace expander
