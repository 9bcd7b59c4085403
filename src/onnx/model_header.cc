#include "onnx/model_header.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "expander/error.h"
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
      domains.emplace_back(std::vector<Attr>{domain, version});
    }
  }
  std::vector<Attr> functions;
  for (const std::string_view bytes : FieldsNumbered(file, pb::ModelProto::kFunctionsFieldNumber)) {
    functions.emplace_back(absl::Base64Escape({bytes.data(), bytes.size()}));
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
      {"functions", functions},
  };
  const std::vector<Attr> blanks = {Attr(), 0, "", std::vector<Attr>()};
  std::erase_if(metadata,
                [&](auto& entry) { return std::ranges::count(blanks, entry.second) > 0; });
  return metadata;
}

}  // namespace expander::onnx_io
