// Targets for the expansions that come before the last. Each takes, besides what the device does,
// the canonical ops that a later step makes legal.
#ifndef EXPANDER_PASSES_LEGALIZE_DEFERRAL_H_
#define EXPANDER_PASSES_LEGALIZE_DEFERRAL_H_

#include "expander/target.h"

namespace expander {

// Also takes a `Reshape` from or to a rank that is too high. Every other op finds a form of lower
// rank between two of those, which then cancel against their neighbours'.
Target DeferringReshapes(const Target& target);

// Also takes the ops whose dtypes `ConvertDTypes` changes, and those that it writes them in.
Target DeferringDTypes(const Target& target);

}  // namespace expander

#endif  // EXPANDER_PASSES_LEGALIZE_DEFERRAL_H_
