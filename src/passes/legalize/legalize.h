// Expansion for a target that lacks whole kinds of tensors.
#ifndef EXPANDER_PASSES_LEGALIZE_LEGALIZE_H_
#define EXPANDER_PASSES_LEGALIZE_LEGALIZE_H_

#include "expander/expander.h"

namespace expander {

// As `ExpandOps`, which is all that it does for a target that limits neither dtypes nor rank. Only
// an input or output, behind a cast, is left in a dtype that the target lacks.
Graph ExpandAndLegalize(const Graph& graph, const Target& target, const ExpandOptions& options);

}  // namespace expander

#endif  // EXPANDER_PASSES_LEGALIZE_LEGALIZE_H_
