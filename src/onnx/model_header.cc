#include "onnx/model_header.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "expander/error.h"
#include "onnx/node_order.h"
#include "support/strings.h"

namespace expander::onnx_io {
namespace {

std::string LastField(const google::protobuf::MessageLite& message, int number) {
  const std::string bytes = message.SerializeAsString();
  const std::vector<std::string_view> fields = FieldsNumbered(bytes, number);
  return std::string(fields.empty() ? "" : fields.back());
}

template <typename Message>
std::vector<Message> MessagesNumbered(std::string_view bytes, int number) {
  std::vector<Message> messages;
  for (const std::string_view field : FieldsNumbered(bytes, number)) {
    Require(messages.emplace_back().ParseFromArray(field.data(), static_cast<int>(field.size())),
            "field ", number, " is damaged");
  }
  return messages;
}

template <typename Entries>
std::vector<Attr> Pairs(const Entries& entries) {
  std::vector<Attr> pairs;
  for (const auto& entry : entries) pairs.emplace_back(std::vector{entry.key(), entry.value()});
  return pairs;
}

// The names that the outputs give their dimensions, or nothing if none has a name.
std::vector<Attr> OutputDims(const pb::GraphProto& graph) {
  std::vector<Attr> outputs;
  bool any = false;
  for (const pb::ValueInfoProto& output : graph.output()) {
    std::vector<std::string> names;
    for (const auto& dim : output.type().tensor_type().shape().dim()) {
      names.push_back(dim.dim_param());
      any |= !names.back().empty();
    }
    outputs.emplace_back(names);
  }
  return any ? outputs : std::vector<Attr>();
}

using StringPairs = std::vector<std::vector<std::string>>;

std::string WriteProperties(int number, const StringPairs& pairs) {
  std::string fields;
  for (const std::vector<std::string>& pair : pairs) {
    Require(pair.size() == 2, "expected a key and a value as a property, but found ", pair);
    pb::StringStringEntryProto entry;
    entry.set_key(pair.front());
    entry.set_value(pair.back());
    fields += Field(number, entry.SerializeAsString());
  }
  return fields;
}

void AddOps(const NodeProtos& nodes, const Functions& functions, std::vector<std::string>& ops) {
  for (const pb::NodeProto& node : nodes) {
    ops.push_back(OpNameOf(node, functions));
    for (const pb::AttributeProto& attribute : node.attribute()) {
      AddOps(attribute.g().node(), functions, ops);
    }
  }
}

// The functions that `ops` call, at first hand or not, each after those that it calls.
void AddCalled(const std::vector<std::string>& ops, const Functions& functions,
               std::set<std::string>& seen, pb::ModelProto& model) {
  for (const std::string& op : ops) {
    const auto function = functions.find(op);
    if (function == functions.end() || !seen.insert(op).second) continue;
    std::vector<std::string> inner;
    AddOps(function->second.proto.node(), functions, inner);
    AddCalled(inner, functions, seen, model);
    *model.add_functions() = function->second.proto;
  }
}

// None if one may name a data file, which a saved model would lack. Export then inlines the calls.
std::vector<Attr> FunctionsToStore(std::string_view file) {
  const std::string location_key = Field(pb::StringStringEntryProto::kKeyFieldNumber, "location");
  std::vector<Attr> functions;
  for (const std::string_view bytes : FieldsNumbered(file, pb::ModelProto::kFunctionsFieldNumber)) {
    if (bytes.find(location_key) != std::string_view::npos) return {};
    functions.emplace_back(absl::Base64Escape({bytes.data(), bytes.size()}));
  }
  return functions;
}

Functions StoredFunctions(const Attrs& metadata) {
  pb::ModelProto model;
  for (const std::string& text : ValueOr<std::vector<std::string>>(metadata, "functions")) {
    std::string bytes;
    Require(absl::Base64Unescape(text, &bytes) && model.add_functions()->ParseFromString(bytes),
            "a function in the graph's metadata is damaged");
  }
  return ReadFunctions(model);
}

}  // namespace

std::string_view DomainName(const std::string& domain) {
  Require(domain != kOnnxDomain,
          "there is no domain \"onnx\"; the default one is \"\" or \"ai.onnx\"");
  return domain.empty() || domain == "ai.onnx" ? kOnnxDomain : domain;
}

Opsets ReadOpsets(const google::protobuf::RepeatedPtrField<pb::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const pb::OperatorSetIdProto& entry : imports) {
    const std::string_view domain = DomainName(entry.domain());
    if (domain == kOnnxDomain) {
      Require(entry.version() > 0, "there is no opset ", entry.version());
      Require(entry.version() <= kNewestOpset, "opset ", entry.version(), " is newer than ",
              kNewestOpset, ", the newest that this version reads");
    }
    int64_t& version = opsets[std::string(domain)];
    version = std::max(version, entry.version());
  }
  return opsets;
}

Functions ReadFunctions(const pb::ModelProto& model) {
  Functions functions;
  for (const pb::FunctionProto& proto : model.functions()) {
    Function function{proto, ReadOpsets(proto.opset_import())};
    function.opsets.merge(ReadOpsets(model.opset_import()));
    for (const auto& attribute :
         MessagesNumbered<pb::AttributeProto>(proto.SerializeAsString(), kFunctionDefaultsField)) {
      function.defaults[attribute.name()] = attribute;
    }
    const std::string name =
        OpName(DomainName(proto.domain()), proto.name(), LastField(proto, kFunctionOverloadField));
    Require(functions.emplace(name, std::move(function)).second, "two functions are named ",
            Quoted(name));
  }
  return functions;
}

std::string OpNameOf(const pb::NodeProto& node, const Functions& functions) {
  const std::string_view domain = DomainName(node.domain());
  std::string name = OpName(domain, node.op_type());
  const auto next = functions.lower_bound(name + ':');
  const bool overloaded = next != functions.end() && next->first.starts_with(name + ':');
  return overloaded ? OpName(domain, node.op_type(), LastField(node, kNodeOverloadField)) : name;
}

Attrs ReadMetadata(const pb::ModelProto& model, std::string_view file) {
  std::vector<Attr> domains;
  Attr opset;
  for (const auto& [domain, version] : ReadOpsets(model.opset_import())) {
    if (domain == kOnnxDomain) {
      opset = version;
    } else {
      domains.emplace_back(domain);
    }
  }

  std::vector<pb::StringStringEntryProto> graph_properties;
  for (const std::string_view graph : FieldsNumbered(file, pb::ModelProto::kGraphFieldNumber)) {
    graph_properties = MessagesNumbered<pb::StringStringEntryProto>(graph, kGraphPropertiesField);
  }
  Attrs metadata = {
      {"opset", opset},
      {"domains", domains},
      {"ir_version", model.ir_version()},
      {"producer_name", model.producer_name()},
      {"producer_version", model.producer_version()},
      {"model_domain", model.domain()},
      {"model_version", model.model_version()},
      {"model_doc", model.doc_string()},
      {"model_properties", Pairs(model.metadata_props())},
      {"graph_doc", model.graph().doc_string()},
      {"graph_properties", Pairs(graph_properties)},
      {"output_dims", OutputDims(model.graph())},
      {"functions", FunctionsToStore(file)},
  };
  const std::vector<Attr> blanks = {Attr(), 0, "", std::vector<Attr>()};
  std::erase_if(metadata,
                [&](auto& entry) { return std::ranges::count(blanks, entry.second) > 0; });
  return metadata;
}

std::string WriteModelHeader(const Attrs& metadata, Opsets used,
                             const std::vector<std::string>& ops) {
  const int64_t opset = used.at(std::string(kOnnxDomain));
  pb::ModelProto model;
  std::set<std::string> seen;
  AddCalled(ops, StoredFunctions(metadata), seen, model);
  for (pb::FunctionProto& function : *model.mutable_functions()) {
    used.emplace(DomainName(function.domain()), 1);
    for (pb::OperatorSetIdProto& entry : *function.mutable_opset_import()) {
      entry.set_version(used.emplace(DomainName(entry.domain()), entry.version()).first->second);
    }
  }
  const auto import = [&](const std::string& domain, int64_t version) {
    pb::OperatorSetIdProto& entry = *model.add_opset_import();
    entry.set_domain(domain);
    entry.set_version(version);
  };
  import("", opset);
  for (const auto& [domain, version] : used) {
    if (domain != kOnnxDomain) import(domain, version);
  }
  model.set_ir_version(
      std::max(ValueOr(metadata, "ir_version", IrVersionFor(opset)), kOldestWrittenIrVersion));
  model.set_producer_name(ValueOr<std::string>(metadata, "producer_name"));
  model.set_producer_version(ValueOr<std::string>(metadata, "producer_version"));
  model.set_domain(ValueOr<std::string>(metadata, "model_domain"));
  model.set_model_version(ValueOr<int64_t>(metadata, "model_version"));
  model.set_doc_string(ValueOr<std::string>(metadata, "model_doc"));
  return model.SerializeAsString() +
         WriteProperties(pb::ModelProto::kMetadataPropsFieldNumber,
                         ValueOr<StringPairs>(metadata, "model_properties"));
}

std::string WriteGraphHeader(const Attrs& metadata) {
  const auto doc = ValueOr<std::string>(metadata, "graph_doc");
  return (doc.empty() ? "" : Field(pb::GraphProto::kDocStringFieldNumber, doc)) +
         WriteProperties(kGraphPropertiesField, ValueOr<StringPairs>(metadata, "graph_properties"));
}

}  // namespace expander::onnx_io
