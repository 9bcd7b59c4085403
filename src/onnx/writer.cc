// Nodes are serialised one by one, and weights go from where they lie straight to the file, so no
// `ModelProto` of the whole is ever held. Nothing here depends on what an operator means.
#include "onnx/writer.h"

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "ir/graph_walk.h"
#include "llvm/ADT/STLExtras.h"
#include "onnx/attribute_proto.h"
#include "onnx/defaults.h"
#include "onnx/model_header.h"
#include "onnx/naming.h"
#include "onnx/tensor_proto.h"
#include "onnx/type_proto.h"
#include "support/file_writing.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander::onnx_io {
namespace {

namespace fs = std::filesystem;

// Shape inference reads only the constants that are inside the model, and in the node's own graph.
constexpr size_t kMinWeightBytes = 1024;
// Lets a reader map external weights.
constexpr size_t kExternalAlignment = 4096;

struct Weight {
  std::string name;
  Tensor value;
};

// A `.xir` file may well spell a float as 1.
Attr AsFloats(const Attr& value) {
  return value.kind() == Attr::Kind::kList ? Attr(value.as<std::vector<double>>())
                                           : Attr(value.as<double>());
}

// The fields of a message, which go to a sink in pieces.
class Fields {
 public:
  explicit Fields(const ByteSink& sink) : sink_(sink) {}

  void Add(int number, std::string_view contents) {
    AppendField(piece_, number, contents);
    if (piece_.size() >= kPieceBytes) Flush();
  }
  void AddEncoded(std::string_view fields) { piece_.append(fields); }
  void Flush() {
    sink_(piece_);
    piece_.clear();
  }

 private:
  static constexpr size_t kPieceBytes = size_t{1} << 16;

  const ByteSink& sink_;
  std::string piece_;
};

// Serialises all of a graph but its weights, which it collects.
class GraphWriter {
 public:
  explicit GraphWriter(const Graph& graph)
      : graph_(graph),
        naming_(graph),
        domains_(ValueOr<std::vector<std::string>>(graph.metadata, "domains")),
        opsets_{{std::string(kOnnxDomain), ValueOr(graph.metadata, kOpsetAttr, kDefaultOpset)}} {}

  void WriteGraph(const ByteSink& sink) {
    const std::string name = graph_.name.empty() ? "main" : graph_.name;
    Fields fields(sink);
    WriteBlock(graph_.body, name, fields);
    fields.AddEncoded(WriteGraphHeader(graph_.metadata));
    const auto declared =
        ValueOr<std::vector<std::vector<std::string>>>(graph_.metadata, "output_dims");
    for (const auto [i, root] : llvm::enumerate(Roots(graph_))) {
      Require(graph_.type(root).dtype != DType::kUnknown, "the type of the output ",
              Quoted(naming_.OfValue(root)), " is unknown");
      pb::ValueInfoProto info = InfoFor(root);
      if (i < declared.size()) RestoreDimNames(declared[i], info);
      fields.Add(pb::GraphProto::kOutputFieldNumber, info.SerializeAsString());
    }
    fields.Flush();
  }

  // These are complete once the graph is written.
  std::string WriteHeader() const {
    std::vector<std::string> ops;
    ops.reserve(ops_.size());
    for (const auto& [op, spelling] : ops_) ops.push_back(op);
    std::ranges::sort(ops);
    return WriteModelHeader(graph_.metadata, opsets_, ops);
  }
  const std::vector<Weight>& weights() const { return weights_; }

 private:
  struct OpSpelling {
    bool standard = false;
    // Its type, domain and overload.
    std::string fields;
  };

  static void RestoreDimNames(const std::vector<std::string>& names, pb::ValueInfoProto& info) {
    if (names.empty() || info.type().tensor_type().shape().dim_size() != std::ssize(names)) return;
    auto& dims = *info.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim();
    for (auto [dim, name] : llvm::zip(dims, names)) {
      if (!name.empty() && !dim.has_dim_value()) dim.set_dim_param(name);
    }
  }

  pb::ValueInfoProto InfoFor(ValueId id) {
    pb::ValueInfoProto info;
    info.set_name(std::string(naming_.OfValue(id)));
    if (graph_.type(id).dtype != DType::kUnknown) *info.mutable_type() = ToProto(graph_.type(id));
    return info;
  }

  void AddInfo(Fields& fields, int number, ValueId id) {
    fields.Add(number, InfoFor(id).SerializeAsString());
  }

  // All but the outputs.
  void WriteBlock(const Block& block, const std::string& name, Fields& fields) {
    fields.Add(pb::GraphProto::kNameFieldNumber, name);
    for (const ValueId argument : block.arguments) {
      naming_.NameArgument(argument);
      AddInfo(fields, pb::GraphProto::kInputFieldNumber, argument);
    }
    // Used for one node after another, which spares its allocations.
    std::string encoded;
    for (const Operation& node : block.nodes) {
      try {
        if (node.op == kConstantOp) {
          AddConstant(node, fields);
        } else {
          AddNode(node, encoded, fields);
        }
        if (&block == &graph_.body && IsMeantToBeOverridden(node))
          AddInfo(fields, pb::GraphProto::kInputFieldNumber, node.results.front());
      } catch (const Error&) {
        RethrowWithin(Describe(node));
      }
    }
  }

  void AddConstant(const Operation& node, Fields& fields) {
    naming_.NameNode(node);
    Weight constant{std::string(naming_.OfValue(node.results.front())),
                    AttrOf<Tensor>(node, "value")};
    if (constant.name.empty()) return;
    if (RawSize(constant.value) >= kMinWeightBytes) return weights_.push_back(std::move(constant));
    fields.Add(pb::GraphProto::kInitializerFieldNumber,
               ToProto(constant.value, constant.name).SerializeAsString());
  }

  // Both a domain and an op type may hold dots, so the source's domains have the first say.
  std::string_view DomainOf(std::string_view op) const {
    std::string_view found = InOnnxDomain(op) ? kOnnxDomain : "";
    for (const std::string& domain : domains_) {
      if (domain.size() > found.size() && op.starts_with(domain + '.')) found = domain;
    }
    return found.empty() ? op.substr(0, op.rfind('.')) : found;
  }

  const OpSpelling& SpellingOf(const Operation& node) {
    if (const auto found = ops_.find(node.op); found != ops_.end()) return found->second;
    const std::string_view domain = DomainOf(node.op);
    Require(domain != node.op, "it has no ONNX form, and its name has no domain");
    opsets_.emplace(domain, ValueOr<int64_t>(node.attrs, kOpsetAttr, 1));
    const std::string type = node.op.substr(domain.size() + 1);
    const size_t colon = type.find(':');
    OpSpelling op{domain == kOnnxDomain,
                  Field(pb::NodeProto::kOpTypeFieldNumber, type.substr(0, colon))};
    if (!op.standard) AppendField(op.fields, pb::NodeProto::kDomainFieldNumber, domain);
    if (colon != std::string::npos)
      AppendField(op.fields, kNodeOverloadField, type.substr(colon + 1));
    return ops_[node.op] = std::move(op);
  }

  void AddNode(const Operation& node, std::string& encoded, Fields& fields) {
    const OpSpelling& op = SpellingOf(node);
    const bool standard = op.standard;
    const std::string& name = naming_.NameNode(node);
    encoded.clear();
    for (const ValueId id : node.operands)
      AppendField(encoded, pb::NodeProto::kInputFieldNumber, naming_.OfValue(id));
    // Its trip count and its condition are optional, but have to be listed.
    for (size_t i = node.operands.size(); i < 2 && node.op == "onnx.Loop"; ++i)
      AppendField(encoded, pb::NodeProto::kInputFieldNumber, "");
    for (const ValueId id : node.results)
      AppendField(encoded, pb::NodeProto::kOutputFieldNumber, naming_.OfValue(id));
    AppendField(encoded, pb::NodeProto::kNameFieldNumber, name);
    encoded += op.fields;
    for (const auto& [key, value] : node.attrs) {
      if (key == kOpsetAttr || !value) continue;
      const bool floats = standard && IsFloatAttribute(key);
      AppendField(encoded, pb::NodeProto::kAttributeFieldNumber,
                  ToProto(floats ? AsFloats(value) : value,
                          key == kOwnOpsetAttr ? std::string(kOpsetAttr) : key)
                      .SerializeAsString());
    }
    // Writing a sub-graph names other nodes.
    const std::string owner = node.blocks.empty() ? "" : name;
    for (const Block& block : node.blocks) {
      if (block.name == kFunctionBlock) continue;
      AppendField(encoded, pb::NodeProto::kAttributeFieldNumber, WriteSubGraph(block, owner));
    }
    fields.Add(pb::GraphProto::kNodeFieldNumber, encoded);
    // A reader can work out the types of standard ops by itself.
    for (const ValueId result : node.results) {
      if (standard || graph_.type(result).dtype == DType::kUnknown) continue;
      if (naming_.OfValue(result).empty()) continue;
      AddInfo(fields, pb::GraphProto::kValueInfoFieldNumber, result);
    }
  }

  std::string WriteSubGraph(const Block& block, const std::string& owner) {
    std::string encoded;
    const ByteSink append = [&](std::string_view piece) { encoded += piece; };
    Fields fields(append);
    WriteBlock(block, Text(owner, "/", block.name), fields);
    for (const ValueId result : block.results) {
      AddInfo(fields, pb::GraphProto::kOutputFieldNumber, result);
    }
    fields.Flush();
    pb::AttributeProto attribute;
    attribute.set_name(block.name);
    attribute.set_type(pb::AttributeProto::GRAPH);
    return attribute.SerializeAsString() + Field(pb::AttributeProto::kGFieldNumber, encoded);
  }

  const Graph& graph_;
  Naming naming_;
  std::vector<std::string> domains_;
  Opsets opsets_;
  absl::flat_hash_map<std::string, OpSpelling> ops_;
  std::vector<Weight> weights_;
};

// All of an initializer's field that precedes its raw data.
std::string InitializerPrefix(const Weight& weight) {
  const size_t size = RawSize(weight.value);
  const std::string header = TensorHeader(weight.value, weight.name).SerializeAsString() +
                             FieldHeader(pb::TensorProto::kRawDataFieldNumber, size);
  return FieldHeader(pb::GraphProto::kInitializerFieldNumber, header.size() + size) + header;
}

size_t InlineSize(const std::vector<Weight>& weights) {
  size_t size = 0;
  for (const Weight& weight : weights) {
    size += InitializerPrefix(weight).size() + RawSize(weight.value);
  }
  return size;
}

// Some model, such as the one being replaced, may depend on a file that is already there.
fs::path UnusedDataPath(const std::string& model) {
  fs::path path = model + ".data";
  for (int n = 1; fs::exists(fs::symlink_status(path)); ++n) path = Text(model, ".", n, ".data");
  return path;
}

// Returns the initializers that refer to the file.
std::string WriteExternalData(const std::vector<Weight>& weights, const fs::path& path) {
  std::string initializers;
  WriteFileAtomically(path, [&](const ByteSink& sink) {
    size_t offset = 0;
    for (const auto& [name, value] : weights) {
      const std::string padding(-offset % kExternalAlignment, '\0');
      sink(padding);
      offset += padding.size();
      WriteRawData(value, sink);
      pb::TensorProto proto = TensorHeader(value, name);
      proto.set_data_location(pb::TensorProto::EXTERNAL);
      AddExternalEntry(proto, "location", path.filename());
      AddExternalEntry(proto, "offset", Text(offset));
      AddExternalEntry(proto, "length", Text(RawSize(value)));
      initializers += Field(pb::GraphProto::kInitializerFieldNumber, proto.SerializeAsString());
      offset += RawSize(value);
    }
  });
  return initializers;
}

// A graph's length precedes it in the file. So its fields are held until that is known, or if they
// take more than `most_held` bytes, counted and later encoded again.
class EncodedModel {
 public:
  EncodedModel(const Graph& graph, size_t most_held) : graph_(graph) {
    GraphWriter writer(graph);
    writer.WriteGraph([&](std::string_view piece) {
      graph_bytes_ += piece.size();
      if (graph_bytes_ > most_held) return pieces_.clear();
      pieces_.emplace_back(piece);
    });
    header_ = writer.WriteHeader();
    weights_ = writer.weights();
  }

  size_t size_without_weights() const { return header_.size() + graph_bytes_; }
  const std::vector<Weight>& weights() const { return weights_; }

  // `initializers` takes `bytes`, and ends the graph.
  void Write(const std::string& path, size_t bytes,
             llvm::function_ref<void(const ByteSink&)> initializers) const {
    Require(size_without_weights() + bytes < kMaxMessageBytes,
            "even without its weights the model is past protobuf's limit of 2 GiB");
    WriteFileAtomically(path, [&](const ByteSink& sink) {
      sink(header_ + FieldHeader(pb::ModelProto::kGraphFieldNumber, graph_bytes_ + bytes));
      if (pieces_.empty()) GraphWriter(graph_).WriteGraph(sink);
      for (const std::string& piece : pieces_) sink(piece);
      initializers(sink);
    });
  }

 private:
  const Graph& graph_;
  std::string header_;
  std::vector<Weight> weights_;
  std::vector<std::string> pieces_;
  size_t graph_bytes_ = 0;
};

}  // namespace

void WriteModel(const Graph& graph, const std::string& path, size_t max_file_bytes) {
  // By default 32 MiB, which is some 300,000 nodes.
  const EncodedModel model(graph, max_file_bytes / 64);
  const size_t inline_size = InlineSize(model.weights());
  if (model.size_without_weights() + inline_size <= max_file_bytes) {
    return model.Write(path, inline_size, [&](const ByteSink& sink) {
      for (const Weight& weight : model.weights()) {
        sink(InitializerPrefix(weight));
        WriteRawData(weight.value, sink);
      }
    });
  }
  const fs::path data_path = UnusedDataPath(path);
  const std::string references = WriteExternalData(model.weights(), data_path);
  auto discard = absl::MakeCleanup([&] {
    std::error_code ignored;
    fs::remove(data_path, ignored);
  });
  model.Write(path, references.size(), [&](const ByteSink& sink) { sink(references); });
  std::move(discard).Cancel();
}

}  // namespace expander::onnx_io
