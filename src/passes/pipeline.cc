#include <optional>
#include <utility>

#include "passes/passes.h"
#include "support/strings.h"

namespace expander {
namespace {

// With canonical attributes and no fused groups, but with the same ops.
Graph Typed(const Graph& graph) {
  return ExpandOps(graph, {"any op", "", [](const Call& /*call*/) { return true; }}, {});
}

}  // namespace

absl::StatusOr<Graph> Expand(const Graph& graph, const Target& target,
                             const ExpandOptions& options) {
  return Catching([&] {
    ThrowUnlessOk(Verify(graph));
    std::optional<Graph> current;
    const auto take = [&] { return current ? *std::move(current) : Graph(graph); };
    bool typed = false;
    for (const std::string& pass : options.passes) {
      if (pass == "expand") {
        current = ExpandOps(current ? *current : graph, target, options);
      } else if (pass == "simplify") {
        current = Simplify(take(), target);
      } else if (pass == "fuse") {
        current = Fuse(typed ? take() : Typed(take()), options.explain);
      } else {
        Fail("there is no pass ", Quoted(pass), "; there are expand, simplify and fuse");
      }
      typed = pass == "expand" || (pass == "simplify" && typed);
      if (options.after_pass) options.after_pass(pass, *current);
    }
    return take();
  });
}

}  // namespace expander
