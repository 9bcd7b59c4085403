// The passes behind `Expand`. Each throws `Error`, and leaves its caller's graph as it was.
#ifndef EXPANDER_PASSES_PASSES_H_
#define EXPANDER_PASSES_PASSES_H_

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "expander/expander.h"
#include "support/status.h"

namespace expander {

// Expansion cannot go on without more `Bindings`.
class NeedsBindings : public Unsupported {
 public:
  struct Names {
    std::set<std::string> constants;
    std::set<std::string> dims;
    // Inputs whose rank is not declared.
    std::set<std::string> shapes;
  };
  NeedsBindings(const std::string& message, Names names)
      : Unsupported(message), names_(std::make_shared<Names>(std::move(names))) {}
  const Names& names() const { return *names_; }

 private:
  std::shared_ptr<const Names> names_;
};

// `target` and the ops to `keep`. It refers to both.
Target WithKeptOps(const Target& target, const std::vector<std::string>& keep);

// The untyped graph with composites in place of their spellings, where that serves the target.
// Empty if there is none.
std::optional<Graph> Raise(const Graph& graph, const Target& target, const ExpandOptions& options);

// Types, folds and expands in one forward walk.
Graph ExpandOps(const Graph& graph, const Target& target, const ExpandOptions& options);

// Merges equal nodes and drops those that undo each other. No value changes, and a graph that is
// legal for `target` stays so.
Graph Simplify(Graph graph, const Target& target);
// That and more, for a graph that goes to another's device: it folds constants of any size, shares
// equal weights, sinks transpositions and looks into ops of every set. Under plain formulas it also
// folds scales into weights, which changes how they round.
Graph SimplifyToTheEnd(Graph graph, const Target& target, const ExpandOptions& options);
// `ExpandOps` and `Simplify`, for a backend.
Graph ExpandToRun(const Graph& graph, const Target& target, const Bindings& bindings);

// Wraps each fused group in a `Fused` node. `graph` is typed.
Graph Fuse(const Graph& graph, const std::function<void(std::string_view)>& explain);

// Drops what no output or update needs, and renumbers the values.
Graph RemoveDeadCode(Graph graph);

}  // namespace expander

#endif  // EXPANDER_PASSES_PASSES_H_
