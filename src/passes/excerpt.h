// One node of a graph, expanded as a graph of its own. This is how a pass learns what a node means,
// and how it finds the target's way to write a node that it has made.
#ifndef EXPANDER_PASSES_EXCERPT_H_
#define EXPANDER_PASSES_EXCERPT_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "expander/expander.h"

namespace expander {

// What an excerpt may know of the graph around its node.
struct Surroundings {
  // A value's tensor, or its elements as a list of sizes; null for a value that is an input.
  std::function<Attr(ValueId)> contents;
  // A value that has the symbol as a size, or `kAbsent`. Without this, symbols get stand-ins.
  std::function<ValueId(const std::string& symbol)> definer;
  // The opset of forms.
  int64_t opset = 0;
};

struct Excerpt {
  Graph graph;
  // For each of its inputs, the value of the whole graph; `kAbsent` for a stand-in.
  std::vector<ValueId> inputs;
};

// The operands of `node` are values of `graph`. So are its results, unless they are `kAbsent`.
// Empty if the node has no way to the target.
std::optional<Excerpt> ExpandAlone(const Graph& graph, const Operation& node, const Target& target,
                                   const Surroundings& surroundings);

// The opset in which `options` has the forms of `graph` written, or 0.
int64_t OpsetOfForms(const Graph& graph, const ExpandOptions& options);

// How many nodes are not constants, in sub-graphs too.
int64_t CountOps(const Graph& graph);

}  // namespace expander

#endif  // EXPANDER_PASSES_EXCERPT_H_
