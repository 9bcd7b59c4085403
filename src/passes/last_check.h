// What `CheckLegal` can tell before any work is done.
#ifndef EXPANDER_PASSES_LAST_CHECK_H_
#define EXPANDER_PASSES_LAST_CHECK_H_

#include "expander/expander.h"

namespace expander {

// Throws `Unsupported`, with the flags to give, if the target needs fixed sizes and `options`
// leaves one of an input open.
void RequireFixedInputs(const Graph& source, const Target& target, const ExpandOptions& options);

}  // namespace expander

#endif  // EXPANDER_PASSES_LAST_CHECK_H_
