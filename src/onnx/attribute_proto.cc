#include "onnx/attribute_proto.h"

#include <algorithm>
#include <vector>

#include "absl/strings/escaping.h"
#include "expander/error.h"
#include "onnx/type_proto.h"

namespace expander::onnx_io {
namespace {

using Proto = pb::AttributeProto;

template <typename Values>
Attr ListOf(const Values& values) {
  return std::vector<Attr>(values.begin(), values.end());
}

Attr Opaque(const Proto& proto) {
  return std::vector<Attr>{DType::kOpaque, absl::Base64Escape(proto.SerializeAsString())};
}

// The earliest files leave the type out.
Proto::AttributeType TypeOf(const Proto& proto) {
  if (proto.type() != Proto::UNDEFINED) return proto.type();
  if (proto.has_f()) return Proto::FLOAT;
  if (proto.has_i()) return Proto::INT;
  if (proto.has_s()) return Proto::STRING;
  if (proto.has_t()) return Proto::TENSOR;
  if (proto.floats_size() > 0) return Proto::FLOATS;
  if (proto.ints_size() > 0) return Proto::INTS;
  Require(proto.strings_size() > 0, "it has no type and no value");
  return Proto::STRINGS;
}

void WriteList(const std::vector<Attr>& items, Proto& proto) {
  const auto holds = [&](Attr::Kind kind) {
    return std::ranges::count(items, kind, &Attr::kind) > 0;
  };
  if (items.size() == 2 && items.front() == Attr(DType::kOpaque)) {
    std::string bytes;
    Require(absl::Base64Unescape(items.back().as<std::string>(), &bytes) &&
                proto.ParseFromString(bytes),
            "its opaque value is damaged");
  } else if (holds(Attr::Kind::kString)) {
    proto.set_type(Proto::STRINGS);
    for (const Attr& item : items) proto.add_strings(item.as<std::string>());
  } else if (holds(Attr::Kind::kTensor)) {
    proto.set_type(Proto::TENSORS);
    for (const Attr& item : items) *proto.add_tensors() = ToProto(item.as<Tensor>(), "");
  } else if (holds(Attr::Kind::kFloat)) {
    proto.set_type(Proto::FLOATS);
    for (const Attr& item : items) proto.add_floats(item.as<float>());
  } else {
    proto.set_type(Proto::INTS);
    for (const Attr& item : items) proto.add_ints(item.as<int64_t>());
  }
}

}  // namespace

Attr ReadAttribute(const Proto& proto, TensorReader& tensors) {
  switch (TypeOf(proto)) {
    case Proto::FLOAT:
      return proto.f();
    case Proto::INT:
      return proto.i();
    case Proto::STRING:
      return proto.s();
    case Proto::FLOATS:
      return ListOf(proto.floats());
    case Proto::INTS:
      return ListOf(proto.ints());
    case Proto::STRINGS:
      return ListOf(proto.strings());
    case Proto::TENSOR: {
      if (IsNumeric(DTypeWithId(proto.t().data_type()))) return tensors.Read(proto.t());
      Proto copy = proto;
      *copy.mutable_t() = tensors.SelfContained(proto.t());
      return Opaque(copy);
    }
    case Proto::SPARSE_TENSOR:
      return tensors.Read(proto.sparse_tensor());
    case Proto::TENSORS: {
      std::vector<Attr> items;
      for (const pb::TensorProto& tensor : proto.tensors())
        items.emplace_back(tensors.Read(tensor));
      return items;
    }
    case Proto::GRAPH:
    case Proto::GRAPHS:
      Fail("expected one sub-graph, but found ", proto.graphs_size());
    default:
      return Opaque(proto);
  }
}

Proto ToProto(const Attr& value, const std::string& name) {
  Proto proto;
  switch (value.kind()) {
    case Attr::Kind::kFloat:
      proto.set_type(Proto::FLOAT);
      proto.set_f(value.as<float>());
      break;
    case Attr::Kind::kString:
      proto.set_type(Proto::STRING);
      proto.set_s(value.as<std::string>());
      break;
    case Attr::Kind::kTensor:
      proto.set_type(Proto::TENSOR);
      *proto.mutable_t() = ToProto(value.as<Tensor>(), "");
      break;
    case Attr::Kind::kList:
      WriteList(value.as<std::vector<Attr>>(), proto);
      break;
    default:
      proto.set_type(Proto::INT);
      proto.set_i(value.as<int64_t>());
  }
  proto.set_name(name);
  return proto;
}

}  // namespace expander::onnx_io
