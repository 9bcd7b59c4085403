// What a model holds besides its graph: versions, descriptions and functions. `Graph::metadata`
// carries it from the reader to the writer.
#ifndef EXPANDER_ONNX_MODEL_HEADER_H_
#define EXPANDER_ONNX_MODEL_HEADER_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "expander/attr.h"
#include "onnx/opsets.h"
#include "onnx/wire.h"

namespace expander::onnx_io {

// The domain as op names spell it.
std::string_view DomainName(const std::string& domain);
Opsets ReadOpsets(const google::protobuf::RepeatedPtrField<pb::OperatorSetIdProto>& imports);

// A model-local function.
struct Function {
  pb::FunctionProto proto;
  Opsets opsets;
  std::map<std::string, pb::AttributeProto> defaults;
};
// By the op name of their calls.
using Functions = std::map<std::string, Function, std::less<>>;
Functions ReadFunctions(const pb::ModelProto& model);
std::string OpNameOf(const pb::NodeProto& node, const Functions& functions);

// `file` is what `model` was parsed from.
Attrs ReadMetadata(const pb::ModelProto& model, std::string_view file);

// The serialised fields of a `ModelProto`, all but the graph, and those of its `GraphProto`.
// `used` holds the domains of the graph's nodes, and `ops` their op names.
std::string WriteModelHeader(const Attrs& metadata, Opsets used,
                             const std::vector<std::string>& ops);
std::string WriteGraphHeader(const Attrs& metadata);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_MODEL_HEADER_H_
