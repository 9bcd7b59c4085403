#include "onnx/opset_fit.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "ir/graph_walk.h"
#include "onnx/opsets.h"
#include "onnx/schemas.h"
#include "support/status.h"

namespace expander::onnx_io {
namespace {

using Types = std::vector<const TensorType*>;

// What a `Call` and an `Operation` have in common. An absent operand is null.
struct NodeView {
  const std::string& op;
  const Attrs& attrs;
  Types operands;
  Types results;
};

bool Always(const NodeView& /*node*/) { return true; }
bool Wraps(const NodeView& node) { return ValueOr<std::string>(node.attrs, "mode") == "wrap"; }
bool RoundsUp(const NodeView& node) { return ValueOr<bool>(node.attrs, "ceil_mode"); }

bool IsSymmetric(const NodeView& node) {
  return ValueOr<std::string>(node.attrs, "coordinate_transformation_mode") ==
         "half_pixel_symmetric";
}

bool ReducesBeyondArithmetic(const NodeView& node) {
  const auto reduction = ValueOr<std::string>(node.attrs, "reduction", "none");
  return reduction != "none" && reduction != "add" && reduction != "mul";
}

bool HasSeveralScales(const NodeView& node) {
  const TensorType* scale = node.operands.size() > 1 ? node.operands[1] : nullptr;
  return scale == nullptr || !scale->shape || Product(*scale->shape) != 1;
}

// What versions added that their schemas do not show, and how to tell that a node may rely on it.
struct Addition {
  std::string_view op;
  int64_t opset;
  bool (*is_used_by)(const NodeView&);
};
constexpr auto kAdditions = std::to_array<Addition>({
    {"onnx.Attention", 24, Always},
    {"onnx.Attention", 25, Always},
    {"onnx.AveragePool", 22, RoundsUp},
    {"onnx.DequantizeLinear", 13, HasSeveralScales},
    {"onnx.Gather", 11, Always},
    {"onnx.GatherND", 29, Always},
    {"onnx.Gemm", 29, Always},
    {"onnx.Max", 8, Always},
    {"onnx.MaxPool", 22, RoundsUp},
    {"onnx.Mean", 8, Always},
    {"onnx.Min", 8, Always},
    {"onnx.Mod", 28, Always},
    {"onnx.Pad", 19, Wraps},
    {"onnx.QuantizeLinear", 13, HasSeveralScales},
    {"onnx.Resize", 19, IsSymmetric},
    {"onnx.ScatterElements", 18, ReducesBeyondArithmetic},
    {"onnx.ScatterElements", 29, ReducesBeyondArithmetic},
    {"onnx.ScatterND", 18, ReducesBeyondArithmetic},
    {"onnx.ScatterND", 29, ReducesBeyondArithmetic},
    {"onnx.Slice", 11, Always},
    {"onnx.Sum", 8, Always},
});
constexpr int64_t kFirstOpsetWithNegativeAxes = 11;

bool IsDefault(const std::string& op, const std::string& name, const Attr& value) {
  if (name == "dilations") {
    return std::ranges::all_of(value.as<ShapeVector>(), [](int64_t step) { return step == 1; });
  }
  return std::ranges::any_of(SchemasOf(op), [&](const Schema& schema) {
    const auto found = schema.attrs.find(name);
    if (found == schema.attrs.end() || !found->second) return false;
    if (found->second.kind() == Attr::Kind::kString) return found->second == value;
    return Catching([&] { return value.as<float>() == found->second.as<float>(); }).value_or(false);
  });
}

// Quantisation by one scale has no use for its axis.
bool IsIdle(const NodeView& node, const std::string& name) {
  return name == "axis" && node.op.ends_with("uantizeLinear") && !HasSeveralScales(node);
}

bool CountsFromTheEnd(const std::string& name, const Attr& value) {
  return (name.ends_with("axis") || name.ends_with("axes")) &&
         std::ranges::any_of(value.as<ShapeVector>(), [](int64_t axis) { return axis < 0; });
}

std::string LackingAttribute(const NodeView& node, const Schema& schema, int64_t opset) {
  for (const auto& [name, value] : node.attrs) {
    if (name == kOpsetAttr || !value || IsIdle(node, name)) continue;
    const bool lacking = schema.attrs.contains(name)
                             ? opset < kFirstOpsetWithNegativeAxes && CountsFromTheEnd(name, value)
                             : !IsDefault(node.op, name, value);
    if (lacking) return Text(node.op, " with ", name, "=", value);
  }
  return "";
}

bool HasRoomFor(const Types& types, const std::vector<Formal>& formals) {
  if (!formals.empty() && formals.back().variadic) return true;
  for (size_t i = 0; i < std::max(types.size(), formals.size()); ++i) {
    const bool given = i < types.size() && types[i] != nullptr;
    if (i < formals.size() ? !given && !formals[i].optional : given) return false;
  }
  return true;
}

std::string LackingDType(const NodeView& node, const Schema& schema) {
  std::array<DType, 128> bound{};
  const auto lacks = [&](const TensorType* type, const std::vector<Formal>& formals, size_t i) {
    if (type == nullptr || type->dtype == DType::kUnknown || formals.empty()) return false;
    if (i >= formals.size() && !formals.back().variadic) return false;
    const Formal& formal = formals[std::min(i, formals.size() - 1)];
    DType& shared = bound[static_cast<unsigned char>(formal.variable)];
    if (formal.variable == 0 || shared == DType::kUnknown) shared = type->dtype;
    return !formal.Takes(type->dtype) || shared != type->dtype;
  };
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (!lacks(node.operands[i], schema.operands, i)) continue;
    return Text(node.op, " for ", node.operands[i]->dtype, i == 0 ? "" : Text(" as operand ", i));
  }
  if (node.results.empty() || !lacks(node.results.front(), schema.results, 0)) return "";
  return Text(node.op, " to ", node.results.front()->dtype);
}

std::string Lacking(int64_t opset, const NodeView& node) {
  if (SchemasOf(node.op).empty()) return "";
  const int64_t own = ValueOr(node.attrs, kOpsetAttr, opset);
  const Schema* schema = SchemaOf(node.op, opset);
  if (schema == nullptr) return node.op;
  const auto this_form = [&] { return Text("this form of ", node.op); };
  if (own <= opset ? !KeepsItsMeaning(node.op, own, opset)
                   : IsRedefinedBetween(node.op, own, opset)) {
    return this_form();
  }
  if (own > opset) {
    const auto relied_on = [&](const Addition& addition) {
      return addition.op == node.op && opset < addition.opset && addition.opset <= own &&
             addition.is_used_by(node);
    };
    const bool too_many_results =
        node.results.size() > schema->results.size() && !schema->results.back().variadic;
    if (too_many_results || !HasRoomFor(node.operands, schema->operands) ||
        std::ranges::any_of(kAdditions, relied_on)) {
      return this_form();
    }
    if (std::string lacking = LackingAttribute(node, *schema, opset); !lacking.empty()) {
      return lacking;
    }
  }
  return LackingDType(node, *schema);
}

int64_t IrVersionOf(DType dtype) {
  // The first dtype of each IR version from 9 on.
  constexpr std::array kFirstDTypes = {DType::kF8E4M3FN, DType::kU4, DType::kF4E2M1,
                                       DType::kF8E8M0,   DType::kU2, DType::kF6E2M3};
  if (dtype < kFirstDTypes.front() || dtype > kLastOnnxDType) return kOldestWrittenIrVersion;
  return 8 + (std::ranges::upper_bound(kFirstDTypes, dtype) - kFirstDTypes.begin());
}

}  // namespace

std::string LackingIn(int64_t opset, const Call& call) {
  NodeView node{call.op, call.attrs};
  for (const NodePtr& operand : call.operands) {
    node.operands.push_back(operand->dtype() == DType::kNone ? nullptr : &operand->type());
  }
  for (const TensorType& type : call.result_types) node.results.push_back(&type);
  return Lacking(opset, node);
}

void MoveToOpset(Graph& graph, int64_t opset) {
  const auto types_of = [&](const std::vector<ValueId>& ids) {
    Types types;
    for (const ValueId id : ids) types.push_back(id == kAbsent ? nullptr : &graph.type(id));
    return types;
  };
  ForEachNode(graph.body, [&](Operation& node) {
    const Schema* schema = SchemaOf(node.op, opset);
    if (schema == nullptr || ValueOr(node.attrs, kOpsetAttr, opset) == opset) return;
    const NodeView view{node.op, node.attrs, types_of(node.operands), types_of(node.results)};
    if (!Lacking(opset, view).empty()) return;
    std::erase_if(node.attrs,
                  [&](const auto& attr) { return !schema->attrs.contains(attr.first); });
    node.attrs.emplace(kOpsetAttr, opset);
    while (node.operands.size() > schema->operands.size() && node.operands.back() == kAbsent) {
      node.operands.pop_back();
    }
  });
}

int64_t LeastIrVersion(const Graph& graph) {
  constexpr int64_t kFirstWithFunctions = 8;
  constexpr int64_t kFirstWithOverloads = 10;
  int64_t version = kOldestWrittenIrVersion;
  for (const ValueInfo& value : graph.values) {
    version = std::max(version, IrVersionOf(value.type.dtype));
  }
  ForEachNode(graph.body, [&](const Operation& node) {
    if (std::ranges::count(node.blocks, kFunctionBlock, &Block::name) == 0) return;
    const bool overloaded = node.op.find(':') != std::string::npos;
    version = std::max(version, overloaded ? kFirstWithOverloads : kFirstWithFunctions);
  });
  return version;
}

}  // namespace expander::onnx_io
