// The two halves of `Verify`, for a reader that checks each node while it knows the node's place.
#ifndef EXPANDER_IR_VERIFIER_H_
#define EXPANDER_IR_VERIFIER_H_

#include "expander/graph.h"

namespace expander {

// Throws `Error` if a constant or a meta-op breaks its type rule. The node's values must exist.
void VerifyTypes(const Graph& graph, const Operation& node);
// Throws `Error` for any other fault.
void VerifyStructure(const Graph& graph);

}  // namespace expander

#endif  // EXPANDER_IR_VERIFIER_H_
