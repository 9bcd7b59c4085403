#include <optional>
#include <utility>

#include "passes/passes.h"
#include "support/strings.h"

namespace expander {

absl::StatusOr<Graph> Expand(const Graph& graph, const Target& target,
                             const ExpandOptions& options) {
  return Catching([&] {
    ThrowUnlessOk(Verify(graph));
    std::optional<Graph> current;
    const auto take = [&] { return current ? *std::move(current) : Graph(graph); };
    for (const std::string& pass : options.passes) {
      if (pass == "expand") {
        current = ExpandOps(current ? *current : graph, target, options);
      } else if (pass == "simplify") {
        current = Simplify(take());
      } else {
        Fail("there is no pass ", Quoted(pass), "; there are expand, simplify and fuse");
      }
      if (options.after_pass) options.after_pass(pass, *current);
    }
    return take();
  });
}

}  // namespace expander
