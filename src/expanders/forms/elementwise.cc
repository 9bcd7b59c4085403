// The ONNX forms of the element-wise meta-ops.
#include <cmath>

#include "expanders/forms/onnx_form.h"
#include "expanders/support/axes.h"

namespace expander::onnx_forms {
namespace {

// The ONNX op that means the same on the same operands.
MetaForm Plainly(const char* op) {
  return [op](const IrBuilder* ib, const NodePtrList& operands) {
    return Instead(ib, {op, operands.back()->dtype(), operands});
  };
}

EXPANDER_META_FORM(Abs, Plainly("Abs"));
EXPANDER_META_FORM(Neg, Plainly("Neg"));
EXPANDER_META_FORM(Floor, Plainly("Floor"));
EXPANDER_META_FORM(Round, Plainly("Round"));
EXPANDER_META_FORM(Reciprocal, Plainly("Reciprocal"));
EXPANDER_META_FORM(Sqrt, Plainly("Sqrt"));
EXPANDER_META_FORM(Exp, Plainly("Exp"));
EXPANDER_META_FORM(Log, Plainly("Log"));
EXPANDER_META_FORM(Erf, Plainly("Erf"));
EXPANDER_META_FORM(Sin, Plainly("Sin"));
EXPANDER_META_FORM(Cos, Plainly("Cos"));
EXPANDER_META_FORM(Tanh, Plainly("Tanh"));
EXPANDER_META_FORM(Sinh, Plainly("Sinh"));
EXPANDER_META_FORM(Cosh, Plainly("Cosh"));
EXPANDER_META_FORM(IsInf, Plainly("IsInf"));
EXPANDER_META_FORM(IsNan, Plainly("IsNaN"));
EXPANDER_META_FORM(LogicalNot, Plainly("Not"));
EXPANDER_META_FORM(Add, Plainly("Add"));
EXPANDER_META_FORM(Sub, Plainly("Sub"));
EXPANDER_META_FORM(Mul, Plainly("Mul"));
EXPANDER_META_FORM(Maximum, Plainly("Max"));
EXPANDER_META_FORM(Minimum, Plainly("Min"));
EXPANDER_META_FORM(Equal, Plainly("Equal"));
EXPANDER_META_FORM(Greater, Plainly("Greater"));
EXPANDER_META_FORM(GreaterEqual, Plainly("GreaterOrEqual"));
EXPANDER_META_FORM(Less, Plainly("Less"));
EXPANDER_META_FORM(LessEqual, Plainly("LessOrEqual"));
EXPANDER_META_FORM(LogicalAnd, Plainly("And"));
EXPANDER_META_FORM(LogicalOr, Plainly("Or"));
EXPANDER_META_FORM(BitAnd, Plainly("BitwiseAnd"));
EXPANDER_META_FORM(BitOr, Plainly("BitwiseOr"));
EXPANDER_META_FORM(BitXor, Plainly("BitwiseXor"));
EXPANDER_META_FORM(Select, Plainly("Where"));

EXPANDER_META_FORM(Div, [](const IrBuilder* ib, const NodePtrList& operands) {
  return Division(ib, {"Div", operands[0]->dtype(), operands}, 0);
});

// For a target that cannot choose: a divisor of 0 becomes 1, and its quotient is multiplied by 0.
REG_EXPANDER_FUNC("Div").AsForm("onnx, guarded by arithmetic").SetOrder(3).SetBody(BODYFUNC(ib) {
  const auto& b = ib->input(1);
  if (!IsInteger(b->dtype())) return {};
  const NodePtr nonzero = ib->Abs(ib->Apply("Sign", {b}));
  const NodePtrList y = Instead(ib, {"Div", b->dtype(), {ib->input(0), b + (1 - nonzero)}});
  return y.empty() ? y : NodePtrList{y.front() * nonzero};
});

EXPANDER_META_FORM(Rem, [](const IrBuilder* ib, const NodePtrList& operands) {
  const DType dtype = operands[0]->dtype();
  if (IsInteger(dtype) && BitWidth(dtype) == 64) {
    return ib->Decline("ONNX Runtime takes this remainder in f64, which loses bits");
  }
  return Division(ib, {"Mod", dtype, operands, {{"fmod", 1}}}, ib->input(0));
});

// Before opset 28, ONNX does not say what a shift past the width gives.
MetaForm Shifting(const char* direction) {
  return [direction](const IrBuilder* ib, const NodePtrList& operands) -> NodePtrList {
    const DType dtype = operands[0]->dtype();
    NodePtrList shifted = Instead(ib, {"BitShift", dtype, operands, {{"direction", direction}}});
    if (shifted.empty() || ib->onnx_opset() >= 28) return shifted;
    return {ib->Select(operands[1] < BitWidth(dtype), shifted.front(), 0)};
  };
}

EXPANDER_META_FORM(ShiftLeft, Shifting("LEFT"));
EXPANDER_META_FORM(ShiftRight, Shifting("RIGHT"));

// ONNX leaves open what NaN and a float out of range become.
NodePtr Saturated(const IrBuilder* ib, const NodePtr& x, const NodePtr& converted) {
  const DType dtype = converted->dtype();
  const auto [low, high] = RangeOf(ib, dtype);
  const double limit = std::ldexp(1, BitWidth(dtype) - (IsUnsigned(dtype) ? 0 : 1));
  const NodePtr beyond = ib->Select(x > 0, high, ib->Select(x < 0, low, 0));
  return ib->Select(IsUnsigned(dtype) ? (x > -1) & (x < limit) : ib->Abs(x) < limit, converted,
                    beyond);
}

NodePtrList BareCast(const IrBuilder* ib) {
  const auto& x = ib->input(0);
  const auto dtype = ib->attr<DType>("dst_type");
  const bool available = IsAvailable("Cast", x->dtype(), ib->onnx_opset());
  OnnxNode node{"Cast", available ? dtype : x->dtype(), {x}, {{"to", static_cast<int64_t>(dtype)}}};
  if (IsFloat(dtype) && BitWidth(dtype) == 8) node.attrs["saturate"] = 0;
  if (dtype == DType::kF8E8M0) node.attrs["round_mode"] = "nearest";
  return Instead(ib, node);
}

REG_EXPANDER_FUNC("Cast").AsPlain().SetBody(BODYFUNC(ib) {
  if (IsStorageOnly(ib->attr<DType>("dst_type"))) return ib->Decline("ONNX would round");
  return BareCast(ib);
});

// Another rank is found only for forms, which the plain cast is not.
REG_EXPANDER_FUNC("Cast").AsPlain().SetOrder(1).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  if (x->rank() <= 2 || !IsFloat(x->dtype()) || !IsInteger(ib->attr<DType>("dst_type"))) return {};
  return {ib->Reshape(ib->Cast(AsMatrix(ib, x, x->rank() - 1), ib->attr("dst_type")), x->shape())};
});

REG_EXPANDER_FUNC("Cast").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto dtype = ib->attr<DType>("dst_type");
  NodePtrList converted = BareCast(ib);
  if (converted.empty() || !IsFloat(x->dtype()) || !IsInteger(dtype)) return converted;
  if (IsStorageOnly(x->dtype())) return {ib->Cast(ib->Cast(x, DType::kF32), dtype)};
  if (!IsStorageOnly(dtype)) return {Saturated(ib, x, converted.front())};
  // To these ONNX rounds, where Cast truncates.
  const auto [low, high] = RangeOf(ib, dtype);
  const NodePtr whole = ib->Cast(x, DType::kI32);
  return {
      ib->Cast(ib->Clamp(whole, ib->Cast(low, DType::kI32), ib->Cast(high, DType::kI32)), dtype)};
});

REG_EXPANDER_FUNC("Bitcast").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto dtype = ib->attr<DType>("dst_type");
  const bool available = IsAvailable("BitCast", x->dtype(), ib->onnx_opset());
  return Instead(
      ib, {"BitCast", available ? dtype : x->dtype(), {x}, {{"to", static_cast<int64_t>(dtype)}}});
});

}  // namespace
}  // namespace expander::onnx_forms
