#include "expanders/forms/onnx_form.h"
#include "expanders/support/conventions.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

namespace expander::onnx_forms {
namespace {

constexpr int kAfterFormsInOwnDType = 500;

bool IsNeverZero(const NodePtr& x) {
  if (const std::optional<Dims> sizes = x->contents()) {
    return std::ranges::all_of(*sizes, [](const SymInt& n) { return ProvablyDifferent(n, 0); });
  }
  const Attr value = x->GetValue();
  return value.kind() == Attr::Kind::kTensor &&
         std::ranges::count(value.as<Tensor>().ToInts(), 0) == 0;
}

// The position of the operand whose dtype the op works on, and whether operand `i` shares it.
size_t DataOperand(MetaOp op) { return op == MetaOp::Select ? 1 : 0; }
bool IsData(MetaOp op, size_t i) {
  const bool indexes =
      op == MetaOp::Gather || op == MetaOp::Scatter || op == MetaOp::TensorScatterAdd;
  return i >= DataOperand(op) && !(indexes && i == 1);
}

// Whether the op gives the same bits for u64 as for i64.
bool IgnoresSign(MetaOp op) {
  using enum MetaOp;
  constexpr std::array kOps = {Neg,       Add,        Sub,    Mul,      Equal, Select,
                               ReduceSum, ReduceProd, MatMul, Cumulate, Conv};
  return std::ranges::count(kOps, op) > 0;
}

// A dtype in which `op` gives what it does in `dtype`, once cast back; `dtype` itself if none.
DType Wider(MetaOp op, DType dtype) {
  if (dtype == DType::kU32 || (dtype == DType::kU64 && IgnoresSign(op))) return DType::kI64;
  if (BitWidth(dtype) >= 32) return dtype;
  return IsFloat(dtype) ? DType::kF32 : DType::kI32;
}

NodePtrList InWiderDType(const IrBuilder* ib, MetaOp op) {
  NodePtrList operands = ib->inputs();
  const DType dtype = operands[DataOperand(op)]->dtype();
  const DType wide = Wider(op, dtype);
  if (wide == dtype || !ib->TargetHolds(wide))
    return ib->Decline(Text("no wider dtype stands in for ", dtype));
  for (size_t i = 0; i < operands.size(); ++i) {
    if (IsData(op, i)) operands[i] = ib->Cast(operands[i], wide);
  }
  NodePtrList results = ib->EmitWhole(std::string(MetaOpStr[op]), operands, ib->attrs());
  const bool gives_indices = op == MetaOp::ArgSort || op == MetaOp::Shape;
  if (results.empty() || gives_indices || results.front()->dtype() != wide) return results;
  NodePtr result = results.front();
  if (IsInteger(dtype) && (op == MetaOp::ReduceMax || op == MetaOp::ReduceMin)) {
    // Over no elements, these give an end of the dtype's range.
    const auto [low, high] = RangeOf(ib, dtype);
    result = ib->Clamp(result, ib->Cast(low, wide), ib->Cast(high, wide));
  }
  return {ib->Cast(result, dtype)};
}

}  // namespace

NodePtrList Instead(const IrBuilder* ib, OnnxNode node) {
  if (!IsAvailable(node.op, node.dtype, ib->onnx_opset())) {
    return ib->Decline(
        Text("onnx.", node.op, " does not run on ", node.dtype, " in opset ", ib->onnx_opset()));
  }
  return ib->EmitInstead("onnx." + node.op, std::move(node.operands), std::move(node.attrs));
}

NodePtrList WithOwnResults(const IrBuilder* ib, const OnnxNode& node) {
  if (Instead(ib, node).empty()) return {};
  return ib->Emit("onnx." + node.op, node.operands, node.attrs);
}

OnnxNode WithAxes(const IrBuilder* ib, OnnxNode node, const ShapeVector& axes, int64_t since) {
  if (ib->onnx_opset() >= since) {
    node.operands.push_back(ib->Tensor(axes));
  } else {
    node.attrs["axes"] = axes;
  }
  return node;
}

NodePtrList Reduction(const IrBuilder* ib, const std::string& op, const NodePtr& x) {
  const ShapeVector axes = NormalizeAxes(ib->attr<ShapeVector>("axis"), x->rank());
  OnnxNode node{op, x->dtype(), {x}, {{"keepdims", ib->attr<int64_t>("keepdims")}}};
  return Instead(ib, axes.empty() ? node : WithAxes(ib, node, axes, op == "ReduceSum" ? 13 : 18));
}

NodePtrList Division(const IrBuilder* ib, OnnxNode node, const Operand& by_zero) {
  const NodePtr divisor = node.operands[1];
  if (IsFloat(node.dtype) || IsNeverZero(divisor)) return Instead(ib, std::move(node));
  const NodePtr is_zero = ib->Equal(divisor, 0);
  node.operands[1] = ib->Select(is_zero, 1, divisor);
  const NodePtrList results = Instead(ib, std::move(node));
  return results.empty() ? results : NodePtrList{ib->Select(is_zero, by_zero, results.front())};
}

NodePtr Indices(const IrBuilder* ib, const NodePtr& indices, bool allow_i32) {
  Require(IsInteger(indices->dtype()), "indices must be integers, but are ", indices->type());
  return allow_i32 && indices->dtype() == DType::kI32 ? indices : ib->Cast(indices, DType::kI64);
}

std::pair<NodePtr, NodePtr> RangeOf(const IrBuilder* ib, DType dtype) {
  return {ib->Scalar(-kInfinity, dtype), ib->Scalar(kInfinity, dtype)};
}

bool RegisterMetaForm(MetaOp op, const MetaForm& form) {
  const auto named = [op] {
    return IrBuilderRegistry::RegHelper(std::string(MetaOpStr[op]), EXPANDER_REGISTRATION_ORIGIN);
  };
  named().AsForm("onnx").SetBody([form](const IrBuilder* ib) { return form(ib, ib->inputs()); });
  named()
      .AsForm("onnx, in a wider dtype")
      .SetOrder(kAfterFormsInOwnDType)
      .SetBody([op](const IrBuilder* ib) { return InWiderDType(ib, op); });
  return true;
}

}  // namespace expander::onnx_forms
