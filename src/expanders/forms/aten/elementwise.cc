// The ATen forms of the element-wise ops.
#include <string>
#include <utility>

#include "expanders/forms/aten/aten_form.h"

namespace expander::aten_forms {
namespace {

// Ours, and the ATen op that means the same on floats.
constexpr std::pair<const char*, const char*> kFloatFunctions[] = {{"Floor", "floor"},
                                                                   {"Round", "round"},
                                                                   {"Ceil", "ceil"},
                                                                   {"Trunc", "trunc"},
                                                                   {"Reciprocal", "reciprocal"},
                                                                   {"Sqrt", "sqrt"},
                                                                   {"Rsqrt", "rsqrt"},
                                                                   {"Exp", "exp"},
                                                                   {"Exp2", "exp2"},
                                                                   {"Expm1", "expm1"},
                                                                   {"Log", "log"},
                                                                   {"Log1p", "log1p"},
                                                                   {"Log2", "log2"},
                                                                   {"Log10", "log10"},
                                                                   {"Erf", "erf"},
                                                                   {"Erfc", "erfc"},
                                                                   {"Sin", "sin"},
                                                                   {"Cos", "cos"},
                                                                   {"Tan", "tan"},
                                                                   {"Asin", "asin"},
                                                                   {"Acos", "acos"},
                                                                   {"Atan", "atan"},
                                                                   {"Atan2", "atan2"},
                                                                   {"Sinh", "sinh"},
                                                                   {"Cosh", "cosh"},
                                                                   {"Tanh", "tanh"},
                                                                   {"Asinh", "asinh"},
                                                                   {"Acosh", "acosh"},
                                                                   {"Atanh", "atanh"},
                                                                   {"IsInf", "isinf"},
                                                                   {"IsNan", "isnan"},
                                                                   {"Sigmoid", "sigmoid"},
                                                                   {"Silu", "silu"},
                                                                   {"Mish", "mish"},
                                                                   {"HardSwish", "hardswish"}};

// Those that do so on integers too.
constexpr std::pair<const char*, const char*> kFunctions[] = {
    {"Abs", "abs"}, {"Neg", "neg"}, {"Relu", "relu"}};

// Those with the overloads Tensor and Scalar.
constexpr std::pair<const char*, const char*> kOperators[] = {
    {"Add", "add"},          {"Sub", "sub"},
    {"Mul", "mul"},          {"Rem", "fmod"},
    {"Equal", "eq"},         {"Less", "lt"},
    {"LessEqual", "le"},     {"Greater", "gt"},
    {"GreaterEqual", "ge"},  {"BitAnd", "bitwise_and"},
    {"BitOr", "bitwise_or"}, {"BitXor", "bitwise_xor"}};

// A constant is passed as a number. Only arithmetic converts one where its schema says Tensor.
NodePtrList Operator(const IrBuilder* ib, const std::string& name, const std::string& suffix = "",
                     const Attrs& attrs = {}) {
  if (const Attr number = NumberIn(ib->input(1))) {
    Attrs with_number = attrs;
    with_number["other"] = number;
    const bool converts = name == "add" || name == "sub" || name == "mul" || name == "div";
    NodePtrList results =
        FirstOf(ib, {name + (converts ? ".Tensor" : ".Scalar") + suffix, name + ".Scalar" + suffix},
                {ib->input(0)}, with_number);
    if (!results.empty()) return results;
  }
  return FirstOf(ib, {name + ".Tensor" + suffix}, ib->inputs(), attrs);
}

[[maybe_unused]] const bool kTablesRegistered = [] {
  for (const auto& [op, name] : kFloatFunctions) {
    FormOf(op).SetBody([aten = Text(name, ".default")](const IrBuilder* ib) {
      return IsFloat(ib->input(0)->dtype()) ? FirstOf(ib, {aten}, ib->inputs()) : NodePtrList();
    });
  }
  for (const auto& [op, name] : kFunctions) {
    FormOf(op).SetBody([aten = Text(name, ".default")](const IrBuilder* ib) {
      return FirstOf(ib, {aten}, ib->inputs());
    });
  }
  for (const auto& [op, name] : kOperators) {
    FormOf(op).SetBody([aten = name](const IrBuilder* ib) { return Operator(ib, aten); });
  }
  return true;
}();

// PyTorch raises an error for an integer divisor of 0, as it would have in the source.
REG_ATEN_FORM("Div").SetBody(BODYFUNC(ib) {
  if (IsFloat(ib->input(0)->dtype())) return Operator(ib, "div");
  return Operator(ib, "div", "_mode", {{"rounding_mode", "trunc"}});
});

REG_ATEN_FORM("Pow").SetBody(BODYFUNC(ib) {
  const auto& a = ib->input(0);
  if (!IsFloat(a->dtype()) || a->dtype() != ib->input(1)->dtype()) return {};
  const NodePtrList results = FirstOf(ib, {"pow.Tensor_Tensor"}, ib->inputs());
  const Attr exponent = NumberIn(ib->input(1));
  if (!results.empty() || !exponent) return results;
  return FirstOf(ib, {"pow.Tensor_Scalar"}, {a}, {{"exponent", exponent}});
});

NodePtrList Bound(const IrBuilder* ib, const char* op, const char* side) {
  const NodePtrList results = FirstOf(ib, {op}, ib->inputs());
  const Attr number = NumberIn(ib->input(1));
  if (!results.empty() || !number) return results;
  return FirstOf(ib, {"clamp.default"}, {ib->input(0)}, {{side, number}});
}

REG_ATEN_FORM("Maximum").SetBody(BODYFUNC(ib) { return Bound(ib, "maximum.default", "min"); });
REG_ATEN_FORM("Minimum").SetBody(BODYFUNC(ib) { return Bound(ib, "minimum.default", "max"); });

REG_ATEN_FORM("LogicalNot").SetBody(BODYFUNC(ib) {
  return FirstOf(ib, {"logical_not.default", "bitwise_not.default"}, ib->inputs());
});

REG_ATEN_FORM("LogicalAnd").SetBody(BODYFUNC(ib) {
  return FirstOf(ib, {"logical_and.default", "bitwise_and.Tensor", "mul.Tensor"}, ib->inputs());
});

REG_ATEN_FORM("LogicalOr").SetBody(BODYFUNC(ib) {
  return FirstOf(ib, {"logical_or.default", "bitwise_or.Tensor", "add.Tensor"}, ib->inputs());
});

REG_ATEN_FORM("ShiftLeft").SetBody(BODYFUNC(ib) {
  return FirstOf(ib, {"bitwise_left_shift.Tensor"}, ib->inputs());
});

REG_ATEN_FORM("ShiftRight").SetBody(BODYFUNC(ib) {
  return FirstOf(ib, {"bitwise_right_shift.Tensor"}, ib->inputs());
});

REG_ATEN_FORM("Select").SetBody(BODYFUNC(ib) { return FirstOf(ib, {"where.self"}, ib->inputs()); });

// PyTorch leaves open what NaN and a float out of range become as integers.
REG_ATEN_FORM("Cast").SetBody(BODYFUNC(ib) {
  return FirstOf(ib, {"_to_copy.default", "to.dtype"}, ib->inputs(),
                 {{"dtype", ib->attr<DType>("dst_type")}});
});

REG_ATEN_FORM("Bitcast").SetBody(BODYFUNC(ib) {
  return FirstOf(ib, {"view.dtype"}, ib->inputs(), {{"dtype", ib->attr<DType>("dst_type")}});
});

REG_ATEN_FORM("Gelu").SetBody(BODYFUNC(ib) {
  return FirstOf(ib, {"gelu.default"}, ib->inputs(), ib->attrs());
});

}  // namespace
}  // namespace expander::aten_forms
