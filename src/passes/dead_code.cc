#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/graph_walk.h"
#include "ir/shapes.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/passes.h"

namespace expander {
namespace {

class DeadCodeRemoval {
 public:
  explicit DeadCodeRemoval(Graph& graph)
      : graph_(graph), live_(graph.values.size()), numbers_(graph.values.size(), kAbsent) {}

  void Run() {
    FindDefiners(graph_.body);
    for (const ValueId root : Roots(graph_)) live_[root] = true;
    Sweep(graph_.body);
    Renumber(graph_.body);
    for (Update& update : graph_.updates) update = {numbers_[update.input], numbers_[update.value]};
    Reorder();
  }

 private:
  void NoteDefiner(const Dims& sizes, ValueId id) {
    for (const SymInt& size : sizes) {
      if (size.kind() == SymInt::Kind::kSymbol) definers_.try_emplace(size.name(), id);
    }
  }

  void FindDefiners(const Block& block) {
    const auto note_shapes = [&](const std::vector<ValueId>& ids) {
      for (const ValueId id : ids) {
        if (const std::optional<Dims>& shape = graph_.type(id).shape) NoteDefiner(*shape, id);
      }
    };
    note_shapes(block.arguments);
    for (const Operation& node : block.nodes) {
      for (const Block& nested : node.blocks) FindDefiners(nested);
      if (node.op == MetaOpStr[MetaOp::ReadSizes] && node.attrs.contains("symbols")) {
        NoteDefiner(AttrOf<Dims>(node, "symbols"), node.results.front());
      }
      note_shapes(node.results);
    }
  }

  // A node that uses a size needs the node that defines its symbols.
  void KeepDefiners(const SymInt& size) {
    if (size.is_constant()) return;
    for (const SymInt& symbol : size.symbols()) {
      const auto found = definers_.find(symbol.name());
      if (found != definers_.end()) live_[found->second] = true;
    }
  }

  void Sweep(Block& block) {
    const auto is_dead = [&](const Operation& node) {
      return !node.assigns &&
             std::ranges::none_of(node.results, [&](ValueId id) { return live_[id]; });
    };
    for (const ValueId result : block.results) live_[result] = true;
    for (Operation& node : llvm::reverse(block.nodes)) {
      if (is_dead(node)) continue;
      for (const ValueId operand : node.operands) {
        if (operand != kAbsent) live_[operand] = true;
      }
      for (Block& nested : node.blocks) Sweep(nested);
      ForEachSymbolicSize(node.attrs, [&](const SymInt& size) { KeepDefiners(size); });
      if (node.blocks.empty() || !MetaOpNamed(node.op)) continue;
      for (const ValueId result : node.results) {
        for (const SymInt& dim : graph_.type(result).shape.value_or(Dims())) KeepDefiners(dim);
      }
    }
    std::erase_if(block.nodes, is_dead);
  }

  void Renumber(std::vector<ValueId>& ids) {
    for (ValueId& id : ids) {
      if (id == kAbsent) continue;
      if (numbers_[id] == kAbsent) numbers_[id] = count_++;
      id = numbers_[id];
    }
  }

  void Renumber(Block& block) {
    Renumber(block.arguments);
    for (Operation& node : block.nodes) {
      Renumber(node.operands);
      for (Block& nested : node.blocks) Renumber(nested);
      Renumber(node.results);
    }
    Renumber(block.results);
  }

  // In place, since the values may take a large share of the memory.
  void Reorder() {
    for (ValueId id = 0; id < std::ssize(numbers_); ++id) {
      for (ValueId to = 0; (to = numbers_[id]) != kAbsent && to != id;) {
        std::swap(graph_.values[id], graph_.values[to]);
        std::swap(numbers_[id], numbers_[to]);
      }
    }
    graph_.values.resize(count_);
  }

  Graph& graph_;
  absl::flat_hash_map<std::string, ValueId> definers_;
  std::vector<bool> live_;
  std::vector<ValueId> numbers_;
  ValueId count_ = 0;
};

}  // namespace

Graph RemoveDeadCode(Graph graph) {
  DeadCodeRemoval(graph).Run();
  return graph;
}

}  // namespace expander
