// From a trace to the host's IR.
#ifndef EXPANDER_DRIVER_REPLAY_H_
#define EXPANDER_DRIVER_REPLAY_H_

#include <cstddef>
#include <vector>

#include "driver/trace.h"

namespace expander {

// Sends `host` the steps that are marked live, and sets `TraceNode::host` for their results.
void Replay(std::vector<Step>& steps, Emitter& host);

// The host's node for one that has been replayed, or for a constant.
NodePtr HostNode(const NodePtr& node, Emitter& host);
// What a host is given for a constant or an absent operand.
Attr ConstantOf(const TraceNode& node);

// Throws `Error` if a host gave too few.
void RequireHostNodes(const NodePtrList& given, size_t count);

}  // namespace expander

#endif  // EXPANDER_DRIVER_REPLAY_H_
