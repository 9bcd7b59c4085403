// ONNX asks for nodes in topological order, but files are saved without it.
#ifndef EXPANDER_ONNX_NODE_ORDER_H_
#define EXPANDER_ONNX_NODE_ORDER_H_

#include <string>
#include <vector>

#include "onnx/wire.h"

namespace expander::onnx_io {

using NodeProtos = google::protobuf::RepeatedPtrField<pb::NodeProto>;

// Each node after those whose results it uses, and otherwise as given. Throws `Error` for a cycle.
std::vector<const pb::NodeProto*> InTopologicalOrder(const NodeProtos& nodes);

// The node's own name or, without one, that of its first result.
const std::string& NameOfNode(const pb::NodeProto& node);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_NODE_ORDER_H_
