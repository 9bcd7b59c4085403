// `AttributeProto` to `Attr` and back. Sub-graphs are the business of the reader and the writer.
#ifndef EXPANDER_ONNX_ATTRIBUTE_PROTO_H_
#define EXPANDER_ONNX_ATTRIBUTE_PROTO_H_

#include <string>

#include "expander/attr.h"
#include "onnx/tensor_proto.h"
#include "onnx/wire.h"

namespace expander::onnx_io {

// What an `Attr` cannot hold, such as a type or a tensor of strings, is carried along unread as
// the list [opaque, "its base64"].
Attr ReadAttribute(const pb::AttributeProto& proto, TensorReader& tensors);

pb::AttributeProto ToProto(const Attr& value, const std::string& name);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_ATTRIBUTE_PROTO_H_
