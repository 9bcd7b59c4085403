// A `ModelProto` to an untyped `Graph`. Nothing here depends on what an operator means.
#include <algorithm>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "expander/onnx.h"
#include "ir/shapes.h"
#include "onnx/attribute_proto.h"
#include "onnx/defaults.h"
#include "onnx/model_header.h"
#include "onnx/node_order.h"
#include "onnx/tensor_proto.h"
#include "onnx/type_proto.h"
#include "support/limits.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace onnx_io {
namespace {

// Functions that call each other can stand for exponentially many nodes, so these bound the count.
constexpr size_t kNodesPerByte = 4;
constexpr size_t kSpareNodes = 100'000;
// What each call copies besides counts as further nodes, by about the memory that it takes.
constexpr size_t kBytesPerNode = 512;
constexpr size_t kBytesPerName = 64;

struct Scope;

// An attribute's value, and the scope in which the names of its sub-graph are looked up.
struct BoundAttribute {
  const pb::AttributeProto* proto;
  const Scope* scope;
};
using BoundAttributes = std::map<std::string_view, BoundAttribute>;

// The names of one graph or function body.
struct Scope {
  const Scope* outer;
  const Opsets* opsets;
  // Those of the innermost function call, or null.
  const BoundAttributes* call_attributes;
  absl::flat_hash_map<std::string_view, ValueId> values;
  absl::flat_hash_map<std::string_view, const pb::TypeProto*> declared;

  ValueId Find(const std::string& name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      const auto found = scope->values.find(name);
      if (found != scope->values.end()) return found->second;
    }
    Fail("nothing defines the value ", Quoted(name));
  }
};

// Prefixes an error with the place at which it arose.
template <typename Work>
void Within(std::string_view kind, std::string_view name, const Work& work) {
  try {
    work();
  } catch (const Error&) {
    RethrowWithin(Text(kind, " ", Quoted(name)));
  }
}

BoundAttributes BindAttributes(const pb::NodeProto& node, const Scope& scope) {
  BoundAttributes bound;
  for (const pb::AttributeProto& attribute : node.attribute()) {
    BoundAttribute value{&attribute, &scope};
    if (!attribute.ref_attr_name().empty()) {
      Require(scope.call_attributes != nullptr, "the attribute ", Quoted(attribute.name()),
              " refers to that of a function, but lies outside any");
      const auto given = scope.call_attributes->find(attribute.ref_attr_name());
      if (given == scope.call_attributes->end()) continue;
      value = given->second;
    }
    Require(bound.emplace(attribute.name(), value).second, "the attribute ",
            Quoted(attribute.name()), " is given twice");
  }
  return bound;
}

// An empty list has no element type in the IR, and is written back as one of integers. To an op
// with operands it says the same as no attribute.
bool IsVacant(const pb::AttributeProto& attribute) {
  return (attribute.type() == pb::AttributeProto::FLOATS && attribute.floats().empty()) ||
         (attribute.type() == pb::AttributeProto::STRINGS && attribute.strings().empty());
}

size_t CopiedBytes(const pb::NodeProto& node) {
  size_t bytes = node.name().size() + node.domain().size() + node.op_type().size();
  for (const auto* names : {&node.input(), &node.output()}) {
    for (const std::string& name : *names) bytes += kBytesPerName + name.size();
  }
  for (const pb::AttributeProto& attribute : node.attribute())
    bytes += kBytesPerName + attribute.name().size();
  return bytes;
}

class Reader {
 public:
  Reader(const std::string& path, const FileBytes& file) : tensors_(path, file) {
    Parse(file.bytes, model_);
    Require(model_.has_graph() && model_.ir_version() > 0, "expected an ONNX model, but found no ",
            model_.has_graph() ? "IR version" : "graph",
            "; the file is truncated or in another format");
    Require(model_.ir_version() <= kNewestIrVersion, "IR version ", model_.ir_version(),
            " is newer than ", kNewestIrVersion, ", the newest that this version reads");
    opsets_ = ReadOpsets(model_.opset_import());
    // Opset imports came with IR version 3.
    if (model_.ir_version() < 3) opsets_.emplace(kOnnxDomain, 1);
    Require(!opsets_.empty(), "the model imports no opset; the file may be truncated");
    functions_ = ReadFunctions(model_);
    graph_.metadata = ReadMetadata(model_, file.bytes);
    max_nodes_ = kNodesPerByte * model_.ByteSizeLong() + kSpareNodes;
  }

  Graph Read() && {
    const pb::GraphProto& main = model_.graph();
    if (!main.name().empty()) graph_.name = main.name();
    graph_.body = ReadGraph(main, Scope{.opsets = &opsets_});
    MarkDefaults(main);
    for (const pb::ValueInfoProto& output : main.output()) {
      graph_.output_names.push_back(output.name());
    }
    for (const ValueId input : graph_.body.arguments) {
      Require(graph_.type(input).dtype != DType::kUnknown, "input ",
              Quoted(graph_.value(input).name), " has no type");
    }
    return std::move(graph_);
  }

 private:
  void MarkDefaults(const pb::GraphProto& main) {
    absl::flat_hash_map<std::string_view, int> positions;
    for (int i = 0; i < main.input_size(); ++i) positions.emplace(main.input(i).name(), i);
    for (Operation& node : graph_.body.nodes) {
      if (node.op != kConstantOp) continue;
      auto& [name, type] = graph_.values[node.results.front()];
      const auto found = positions.find(name);
      if (found == positions.end()) continue;
      node.attrs.emplace(kInputAttr, found->second);
      const absl::StatusOr<TensorType> declared =
          Catching([&] { return types_.Read(main.input(found->second).type()); });
      if (declared.ok() && declared->is_known() && MayBeSame(*declared, type)) type = *declared;
    }
    MarkListedWeights(graph_, model_.ir_version());
  }

  void CountNode(size_t copied_bytes) {
    num_nodes_ += 1 + copied_bytes / kBytesPerNode;
    Require(num_nodes_ <= max_nodes_, "the functions expand to more than ", max_nodes_, " nodes");
  }

  ValueId Define(const std::string& name, TensorType type, Scope& scope) {
    const ValueId id = graph_.AddValue({name, std::move(type)});
    if (!name.empty() && !scope.values.emplace(name, id).second) {
      Fail("the value ", Quoted(name), " is defined twice");
    }
    return id;
  }

  // A declaration that makes no sense is as stale as one that is merely wrong.
  TensorType Hint(const std::string& name, const Scope& scope) {
    const auto declared = scope.declared.find(name);
    if (declared == scope.declared.end()) return {};
    return Catching([&] { return types_.Read(*declared->second); }).value_or(TensorType());
  }

  auto Descend() {
    Require(depth_ <= kMaxNesting, "sub-graphs and functions nest deeper than ", kMaxNesting);
    ++depth_;
    return absl::MakeCleanup([this] { --depth_; });
  }

  Block ReadGraph(const pb::GraphProto& proto, const Scope& outer) {
    const auto ascend = Descend();
    if (!calls_.empty()) CountNode(proto.ByteSizeLong());
    Scope scope{&outer, outer.opsets, outer.call_attributes};
    for (const auto* infos : {&proto.value_info(), &proto.output()}) {
      for (const pb::ValueInfoProto& info : *infos) {
        if (info.has_type()) scope.declared[info.name()] = &info.type();
      }
    }
    Block block;
    ReadInitializers(proto, scope, block);
    const auto initializers = scope.values;
    for (const pb::ValueInfoProto& input : proto.input()) {
      if (initializers.contains(input.name())) continue;
      Require(!input.name().empty(), "an input has no name");
      Within("input", input.name(), [&] {
        block.arguments.push_back(Define(input.name(), types_.Read(input.type()), scope));
      });
    }
    ReadNodes(proto.node(), scope, block);
    for (const pb::ValueInfoProto& output : proto.output()) {
      Within("output", output.name(), [&] { block.results.push_back(scope.Find(output.name())); });
    }
    return block;
  }

  void ReadInitializers(const pb::GraphProto& proto, Scope& scope, Block& block) {
    const auto add = [&](const std::string& name, Operation node, TensorType type) {
      node.results = {Define(name, std::move(type), scope)};
      node.provenance = std::make_shared<Provenance>(Provenance{name});
      block.nodes.push_back(std::move(node));
    };
    const auto add_constant = [&](const std::string& name, const Tensor& value) {
      add(name, {.op = std::string(kConstantOp), .attrs = {{"value", value}}}, value.type());
    };
    for (const pb::TensorProto& tensor : proto.initializer()) {
      Within("initializer", tensor.name(), [&] {
        const DType dtype = DTypeWithId(tensor.data_type());
        if (IsNumeric(dtype)) return add_constant(tensor.name(), tensors_.Read(tensor));
        add(tensor.name(), OpaqueConstant(tensor, scope),
            {dtype, Dims(tensor.dims().begin(), tensor.dims().end())});
      });
    }
    for (const pb::SparseTensorProto& sparse : proto.sparse_initializer()) {
      const std::string& name = sparse.values().name();
      Within("initializer", name, [&] { add_constant(name, tensors_.Read(sparse)); });
    }
  }

  // Strings and complex numbers can only pass through.
  Operation OpaqueConstant(const pb::TensorProto& tensor, const Scope& scope) {
    pb::AttributeProto value;
    value.set_type(pb::AttributeProto::TENSOR);
    *value.mutable_t() = tensor;
    Operation node{.op = OpName(kOnnxDomain, kConstantOp),
                   .attrs = {{"value", ReadAttribute(value, tensors_)}}};
    const auto opset = scope.opsets->find(kOnnxDomain);
    if (opset != scope.opsets->end()) node.attrs.emplace(kOpsetAttr, opset->second);
    return node;
  }

  void ReadNodes(const NodeProtos& nodes, Scope& scope, Block& block) {
    for (const pb::NodeProto* node : InTopologicalOrder(nodes)) {
      Within("node", NameOfNode(*node), [&] { block.nodes.push_back(ReadNode(*node, scope)); });
    }
  }

  Operation ReadNode(const pb::NodeProto& proto, Scope& scope) {
    CountNode(CopiedBytes(proto));
    Require(!proto.op_type().empty(), "it names no operator");
    Operation node{.op = OpNameOf(proto, functions_),
                   .provenance = std::make_shared<Provenance>(Provenance{NameOfNode(proto)})};
    for (const std::string& input : proto.input()) {
      node.operands.push_back(input.empty() ? kAbsent : scope.Find(input));
    }
    while (!node.operands.empty() && node.operands.back() == kAbsent) node.operands.pop_back();

    const BoundAttributes attributes = BindAttributes(proto, scope);
    for (const auto& entry : attributes) ReadAttributeInto(node, entry.first, entry.second);
    const auto function = functions_.find(node.op);
    const auto opset = scope.opsets->find(DomainName(proto.domain()));
    // ONNX Runtime's own tools leave the import of its domain out, which has but one version.
    if (opset == scope.opsets->end() && function == functions_.end() &&
        proto.domain() != "com.microsoft") {
      Fail("the model does not import the domain ", Quoted(proto.domain()), " of ",
           proto.op_type());
    }
    if (node.attrs.contains(kOwnOpsetAttr))
      throw Unsupported(Text("an attribute named ", kOwnOpsetAttr, " is not supported"));
    if (auto own = node.attrs.extract(std::string(kOpsetAttr))) {
      Require(!InOnnxDomain(node.op), "no op of its domain has an attribute named ", kOpsetAttr);
      node.attrs.emplace(kOwnOpsetAttr, std::move(own.mapped()));
    }
    node.attrs.emplace(kOpsetAttr, opset != scope.opsets->end() ? opset->second : 1);
    if (function != functions_.end()) {
      node.blocks.push_back(ReadCall(function->second, node, attributes, proto.output_size()));
    }
    for (const std::string& output : proto.output()) {
      node.results.push_back(Define(output, Hint(output, scope), scope));
    }
    return node;
  }

  void ReadAttributeInto(Operation& node, std::string_view name, const BoundAttribute& value) {
    Within("attribute", name, [&] {
      if (value.proto->has_g()) {
        Require(name != kFunctionBlock, "a sub-graph cannot have this name");
        node.blocks.emplace_back(ReadGraph(value.proto->g(), *value.scope)).name = name;
      } else if (node.operands.empty() || !IsVacant(*value.proto)) {
        if (calls_.empty()) {
          node.attrs.emplace(name, ReadAttribute(*value.proto, tensors_));
          return;
        }
        Attr& shared = attributes_in_calls_[value.proto];
        if (!shared) shared = ReadAttribute(*value.proto, tensors_);
        node.attrs.emplace(name, shared);
      }
    });
  }

  // The function's body, for the operands and attributes of this one call.
  Block ReadCall(const Function& function, const Operation& call, BoundAttributes attributes,
                 int num_results) {
    const pb::FunctionProto& proto = function.proto;
    Require(std::ranges::count(calls_, &function) == 0, "the function ", call.op, " calls itself");
    Require(std::ssize(call.operands) <= proto.input_size() && num_results <= proto.output_size(),
            "the function ", call.op, " has ", proto.input_size(), " inputs and ",
            proto.output_size(), " outputs, but the call has ", call.operands.size(), " and ",
            num_results);
    const auto ascend = Descend();
    calls_.push_back(&function);
    Scope scope{nullptr, &function.opsets, &attributes};
    for (const auto& [name, value] : function.defaults) attributes.insert({name, {&value, &scope}});

    Block block{std::string(kFunctionBlock)};
    for (int i = 0; i < proto.input_size(); ++i) {
      const bool listed = i < std::ssize(call.operands);
      if (listed) block.arguments.push_back(Define(proto.input(i), {}, scope));
      if (!listed || call.operands[i] == kAbsent) scope.values[proto.input(i)] = kAbsent;
    }
    ReadNodes(proto.node(), scope, block);
    for (int i = 0; i < num_results; ++i) block.results.push_back(scope.Find(proto.output(i)));
    calls_.pop_back();
    return block;
  }

  pb::ModelProto model_;
  Opsets opsets_;
  Functions functions_;
  TensorReader tensors_;
  TypeReader types_;
  Graph graph_;
  std::vector<const Function*> calls_;
  absl::flat_hash_map<const pb::AttributeProto*, Attr> attributes_in_calls_;
  int depth_ = 0;
  size_t num_nodes_ = 0;
  size_t max_nodes_ = 0;
};

}  // namespace
}  // namespace onnx_io

absl::StatusOr<Graph> LoadOnnx(const std::string& path) {
  return Catching([&] {
    const FileBytes file = LoadFile(path);
    try {
      Graph graph = onnx_io::Reader(path, file).Read();
      ReleaseMappedPages(file.bytes);
      const absl::Status status = Verify(graph);
      Require(status.ok(), std::string(status.message()));
      return graph;
    } catch (const Error&) {
      RethrowWithin(path);
    }
  });
}

}  // namespace expander
