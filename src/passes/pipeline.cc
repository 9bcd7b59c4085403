#include <algorithm>
#include <optional>
#include <utility>

#include "expander/obstacle.h"
#include "passes/last_check.h"
#include "passes/legalize/facts.h"
#include "passes/legalize/legalize.h"
#include "passes/passes.h"
#include "passes/random_keys.h"
#include "support/strings.h"

namespace expander {
namespace {

// With canonical attributes and no fused groups, but with the same ops.
Graph Typed(const Graph& graph, const Bindings& bindings, bool partial) {
  ExpandOptions options{bindings};
  options.partial = partial;
  return ExpandOps(graph, {"any op", "", [](const Call& /*call*/) { return true; }}, options);
}

}  // namespace

absl::StatusOr<Graph> Expand(const Graph& graph, const Target& target,
                             const ExpandOptions& options) {
  return Catching([&] {
    ThrowUnlessOk(Verify(graph));
    if (!options.partial) RequireFixedInputs(graph, target, options);
    std::optional<Graph> current;
    const auto first =
        std::ranges::find_if(options.passes, [](auto& pass) { return pass != "raise"; });
    if (first != options.passes.end() && *first == "expand") {
      current = WithFixedRandomKeys(graph, options.seed, target, options.keep);
      if (current && options.note)
        options.note("random ops are expanded, and draw the same in every run");
    }
    const auto take = [&] { return current ? *std::move(current) : Graph(graph); };
    bool typed = false;
    bool canonical = false;
    for (const std::string& pass : options.passes) {
      const Bindings unapplied = typed ? Bindings() : Bindings(options);
      if (pass == "raise") {
        std::optional<Graph> raised = Raise(current ? *current : graph, target, options);
        typed &= !raised;
        if (raised) current = std::move(raised);
      } else if (pass == "expand") {
        current = ExpandAndLegalize(current ? *current : graph, target, options);
      } else if (pass == "simplify") {
        // Only the walk that types a graph finds out which of its ops have effects.
        current = SimplifyToTheEnd(typed ? take() : Typed(graph, unapplied, /*partial=*/true),
                                   WithKeptOps(WithinFacts(target), options.keep), options);
      } else if (pass == "fuse") {
        current =
            Fuse(canonical ? take() : Typed(take(), unapplied, /*partial=*/false), options.explain);
      } else {
        Fail("there is no pass ", Quoted(pass), "; there are raise, expand, simplify and fuse");
      }
      typed |= pass != "raise";
      // An op that is stuck stays as the source wrote it.
      canonical = pass == "expand" ? !options.partial : pass == "simplify" && canonical;
      if (options.after_pass) options.after_pass(pass, current ? *current : graph);
    }
    if (options.partial && options.obstacle && current) {
      CheckLegal(*current, target, options).IgnoreError();
    }
    return take();
  });
}

}  // namespace expander
