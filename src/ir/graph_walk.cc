#include "ir/graph_walk.h"

#include <algorithm>

#include "support/strings.h"

namespace expander {

std::vector<ValueId> Roots(const Graph& graph) {
  std::vector<ValueId> roots = graph.body.results;
  for (const Update& update : graph.updates) roots.push_back(update.value);
  return roots;
}

const Block& BlockNamed(const Operation& node, std::string_view name) {
  const auto found = std::ranges::find(node.blocks, name, &Block::name);
  Require(found != node.blocks.end(), "the block ", name, " is required");
  return *found;
}

std::string ChainOf(const Provenance* provenance, std::string op) {
  for (; provenance != nullptr && provenance->parent; provenance = provenance->parent.get()) {
    op = Text(provenance->step, " -> ", op);
  }
  return op;
}

std::string Describe(const Operation& node) {
  if (!node.provenance) return node.op;
  return Text("node ", Quoted(node.provenance->source()), " (",
              ChainOf(node.provenance.get(), node.op), ")");
}

}  // namespace expander
