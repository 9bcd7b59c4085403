// Ops that stay as they are. They have no type rules, so their definitions type them.
#ifndef EXPANDER_DRIVER_KEPT_OPS_H_
#define EXPANDER_DRIVER_KEPT_OPS_H_

#include <cstddef>
#include <optional>

#include "driver/tracer.h"

namespace expander {

// An op's results, found by running its definition and dropping the steps.
struct Typed {
  NodePtrList results;
  // Whether a sub-graph was inlined, which rules out keeping the op.
  bool inlines = false;
  bool assigns = false;
};

// Also gives each region among `regions` the argument types that the definition calls it with. If
// the definition declines, `needs` gets what would help it.
std::optional<Typed> TypeByDefinition(Tracer& tracer, Call call, size_t num_results, Attrs& regions,
                                      Facts* needs = nullptr);

// Shape arithmetic that has come down to constants goes, even where it is legal.
bool FoldsAway(const Call& call, const Typed& typed);

// Adds the op as a step. Its `result_types` serve where `typed` does not know better.
NodePtrList Keep(Tracer& tracer, Call call, const std::optional<Typed>& typed);

}  // namespace expander

#endif  // EXPANDER_DRIVER_KEPT_OPS_H_
