// PyTorch's element-wise ops, with its type promotion.
#include <algorithm>
#include <string>
#include <utility>

#include "expander/ir_builder.h"
#include "expanders/aten/result_type.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

// ---- Unary ----

// Integers and bools become f32.
ExpandFunc RealValued(std::string op) {
  return [op = std::move(op)](const DefaultIrBuilder* ib) {
    return ib->Emit(op, CastAll(ib, ib->inputs(), RealDType(ib->input(0)->dtype())));
  };
}

// Integers are whole already.
ExpandFunc Rounding(std::string op) {
  return [op = std::move(op)](const DefaultIrBuilder* ib) {
    return IsInteger(ib->input(0)->dtype()) ? ib->inputs() : ib->Emit(op, ib->inputs());
  };
}

// False for all but floats.
ExpandFunc FloatTest(std::string op) {
  return [op = std::move(op)](const DefaultIrBuilder* ib) -> NodePtrList {
    const auto& x = ib->input(0);
    return {IsFloat(x->dtype()) ? ib->Apply(op, {x}) : ib->Full(x->shape(), false, DType::kBool)};
  };
}

REG_EXPANDER_FUNC("aten.exp").Takes("x").SetBody(RealValued("Exp"));
REG_EXPANDER_FUNC("aten.exp2").Takes("x").SetBody(RealValued("Exp2"));
REG_EXPANDER_FUNC("aten.log").Takes("x").SetBody(RealValued("Log"));
REG_EXPANDER_FUNC("aten.log2").Takes("x").SetBody(RealValued("Log2"));
REG_EXPANDER_FUNC("aten.log10").Takes("x").SetBody(RealValued("Log10"));
REG_EXPANDER_FUNC("aten.reciprocal").Takes("x").SetBody(RealValued("Reciprocal"));
REG_EXPANDER_FUNC("aten.sqrt").Takes("x").SetBody(RealValued("Sqrt"));
REG_EXPANDER_FUNC("aten.rsqrt").Takes("x").SetBody(RealValued("Rsqrt"));
REG_EXPANDER_FUNC("aten.erf").Takes("x").SetBody(RealValued("Erf"));
REG_EXPANDER_FUNC("aten.special_ndtr").Takes("x").SetBody(RealValued("NormCdf"));
REG_EXPANDER_FUNC("aten.sigmoid").Takes("x").SetBody(RealValued("Sigmoid"));
REG_EXPANDER_FUNC("aten.sin").Takes("x").SetBody(RealValued("Sin"));
REG_EXPANDER_FUNC("aten.cos").Takes("x").SetBody(RealValued("Cos"));
REG_EXPANDER_FUNC("aten.tan").Takes("x").SetBody(RealValued("Tan"));
REG_EXPANDER_FUNC("aten.asin").Takes("x").SetBody(RealValued("Asin"));
REG_EXPANDER_FUNC("aten.acos").Takes("x").SetBody(RealValued("Acos"));
REG_EXPANDER_FUNC("aten.atan").Takes("x").SetBody(RealValued("Atan"));
REG_EXPANDER_FUNC("aten.sinh").Takes("x").SetBody(RealValued("Sinh"));
REG_EXPANDER_FUNC("aten.cosh").Takes("x").SetBody(RealValued("Cosh"));
REG_EXPANDER_FUNC("aten.tanh").Takes("x").SetBody(RealValued("Tanh"));
REG_EXPANDER_FUNC("aten.asinh").Takes("x").SetBody(RealValued("Asinh"));
REG_EXPANDER_FUNC("aten.acosh").Takes("x").SetBody(RealValued("Acosh"));
REG_EXPANDER_FUNC("aten.atanh").Takes("x").SetBody(RealValued("Atanh"));

REG_EXPANDER_FUNC("aten.floor").Takes("x").SetBody(Rounding("Floor"));
REG_EXPANDER_FUNC("aten.ceil").Takes("x").SetBody(Rounding("Ceil"));
REG_EXPANDER_FUNC("aten.round").Takes("x").SetBody(Rounding("Round"));

REG_EXPANDER_FUNC("aten.isnan").Takes("x").SetBody(FloatTest("IsNan"));
REG_EXPANDER_FUNC("aten.isinf").Takes("x").SetBody(FloatTest("IsInf"));

REG_EXPANDER_FUNC("aten.abs").Takes("x").SetBody(SameAs("Abs"));
REG_EXPANDER_FUNC("aten.neg").Takes("x").SetBody(SameAs("Neg"));
REG_EXPANDER_FUNC("aten.relu").Takes("x").SetBody(SameAs("Relu"));
REG_EXPANDER_FUNC("aten.gelu").Takes(R"(x; approximate="none")").SetBody(SameAs("Gelu"));

REG_EXPANDER_FUNC("aten.leaky_relu").Takes("x; negative_slope=0.01").SetBody(BODYFUNC(ib) {
  return ib->Emit("LeakyRelu", ib->inputs(), {{"alpha", ib->attr<double>("negative_slope")}});
});

REG_EXPANDER_FUNC("aten.sign").Takes("x").SetBody(BODYFUNC(ib) {
  return ib->input(0)->dtype() == DType::kBool ? ib->inputs() : ib->Emit("Sign", ib->inputs());
});

REG_EXPANDER_FUNC("aten.bitwise_not").Takes("x").SetBody(BODYFUNC(ib) { return {~ib->input(0)}; });

REG_EXPANDER_FUNC("aten.logical_not").Takes("x").SetBody(BODYFUNC(ib) {
  return {~ib->Cast(ib->input(0), DType::kBool)};
});

REG_EXPANDER_FUNC("aten.to").Takes("x; dtype").SetBody(BODYFUNC(ib) {
  return {ib->Cast(ib->input(0), ib->attr<DType>("dtype"))};
});

REG_EXPANDER_FUNC("aten.hardtanh").Takes("x; min_val=-1, max_val=1").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto bound = [&](const char* name) {
    return NumberAs(ib, name, ib->attr(name), x->dtype());
  };
  return {ib->Clamp(x, bound("min_val"), bound("max_val"))};
});

REG_EXPANDER_FUNC("aten.clamp").Takes("x; min?, max?").SetBody(BODYFUNC(ib) {
  const Attrs bounds = PassOn(ib, {"min", "max"});
  Require(!bounds.empty(), "expected at least one of min and max");
  NodePtr x = ib->input(0);
  for (const auto& [name, bound] : bounds) {
    if (CategoryOf(DefaultDType(bound)) > CategoryOf(x->dtype()))
      x = ib->Cast(x, DefaultDType(bound));
  }
  if (const Attr low = ib->attr("min")) x = ib->Maximum(x, NumberAs(ib, "min", low, x->dtype()));
  if (const Attr high = ib->attr("max")) x = ib->Minimum(x, NumberAs(ib, "max", high, x->dtype()));
  return {x};
});

// ---- Binary ----

// Bools have no arithmetic, so they go through integers and come back as "not zero".
DType NumberDType(DType dtype) { return dtype == DType::kBool ? DType::kI32 : dtype; }

// A scalar keeps its f32 value beside a 16-bit tensor, so that x / 1e5 is not x / inf.
NodePtr ComputeAs(const IrBuilder* ib, DType result, const std::string& op,
                  const NodePtrList& operands) {
  const bool foreign_scalar = std::ranges::any_of(
      operands, [&](const NodePtr& x) { return x->rank() == 0 && x->dtype() != result; });
  const DType dtype = NumberDType(foreign_scalar ? WideDType(result) : result);
  return ib->Cast(ib->Apply(op, CastAll(ib, operands, dtype)), result);
}

ExpandFunc Arithmetic(std::string op) {
  return [op = std::move(op)](const DefaultIrBuilder* ib) -> NodePtrList {
    return {ComputeAs(ib, ResultDType(ib->inputs()), op, ib->inputs())};
  };
}

// Here a scalar is first rounded to the result's dtype, like any other operand.
ExpandFunc Promoting(std::string op) {
  return [op = std::move(op)](const DefaultIrBuilder* ib) -> NodePtrList {
    return {ComputeAs(ib, ResultDType(ib->inputs()), op, Promote(ib, ib->inputs()))};
  };
}

NodePtr Compare(const IrBuilder* ib, const std::string& op) {
  const NodePtrList operands = Promote(ib, ib->inputs());
  return ib->Apply(op, CastAll(ib, operands, NumberDType(operands[0]->dtype())));
}

ExpandFunc Comparison(std::string op) {
  return [op = std::move(op)](const DefaultIrBuilder* ib) { return NodePtrList{Compare(ib, op)}; };
}

// `plain` serves alpha = 1, and `scaled` takes alpha as a third operand.
NodePtr WithAlpha(const IrBuilder* ib, const std::string& plain, const std::string& scaled) {
  const DType result = ResultDType(ib->inputs());
  const Attr alpha = ib->attr("alpha");
  if (alpha == 1 || alpha == 1.0) return ComputeAs(ib, result, plain, ib->inputs());
  Require(IsFloat(result) || alpha.kind() != Attr::Kind::kFloat, "alpha must be an integer for ",
          result, ", but is ", alpha);
  return ComputeAs(ib, result, scaled,
                   {ib->input(0), ib->input(1), NumberAs(ib, "alpha", alpha, WideDType(result))});
}

REG_EXPANDER_FUNC("aten.add").Takes("a, b; alpha=1").SetBody(BODYFUNC(ib) {
  return {WithAlpha(ib, "Add", "AddScaled")};
});

REG_EXPANDER_FUNC("aten.sub").Takes("a, b; alpha=1").SetBody(BODYFUNC(ib) {
  Require(ib->input(0)->dtype() != DType::kBool && ib->input(1)->dtype() != DType::kBool,
          "cannot subtract with a bool operand");
  return {WithAlpha(ib, "Sub", "SubScaled")};
});

// PyTorch refuses an integer division by zero.
NodePtr Divisor(const IrBuilder* ib, DType result) {
  const auto& b = ib->input(1);
  return IsFloat(result) ? b : ib->Apply("RequireNonZeroDivisor", {ib->Cast(b, result)});
}

ExpandFunc Remainder(std::string op) {
  return [op = std::move(op)](const DefaultIrBuilder* ib) -> NodePtrList {
    const DType result = ResultDType(ib->inputs());
    return {ComputeAs(ib, result, op, CastAll(ib, {ib->input(0), Divisor(ib, result)}, result))};
  };
}

REG_EXPANDER_FUNC("aten.div").Takes(R"(a, b; rounding_mode="none")").SetBody(BODYFUNC(ib) {
  const auto mode = ChoiceOf(ib, "rounding_mode", {"none", "trunc", "floor"});
  const DType result = ResultDType(ib->inputs());
  if (mode == "none") return {ComputeAs(ib, RealDType(result), "Div", ib->inputs())};
  return {ComputeAs(ib, result, mode == "trunc" ? "TruncDiv" : "FloorDiv",
                    {ib->input(0), Divisor(ib, result)})};
});

REG_EXPANDER_FUNC("aten.mul").Takes("a, b").SetBody(Arithmetic("Mul"));
REG_EXPANDER_FUNC("aten.pow").Takes("a, b").SetBody(Arithmetic("Pow"));
REG_EXPANDER_FUNC("aten.fmod").Takes("a, b").SetBody(Remainder("Rem"));
REG_EXPANDER_FUNC("aten.remainder").Takes("a, b").SetBody(Remainder("FloorMod"));
REG_EXPANDER_FUNC("aten.minimum").Takes("a, b").SetBody(Promoting("Minimum"));
REG_EXPANDER_FUNC("aten.bitwise_and").Takes("a, b").SetBody(Promoting("BitAnd"));
REG_EXPANDER_FUNC("aten.bitwise_or").Takes("a, b").SetBody(Promoting("BitOr"));
REG_EXPANDER_FUNC("aten.bitwise_xor").Takes("a, b").SetBody(Promoting("BitXor"));

REG_EXPANDER_FUNC("aten.eq").Takes("a, b").SetBody(Comparison("Equal"));
REG_EXPANDER_FUNC("aten.ne").Takes("a, b").SetBody(BODYFUNC(ib) {
  return {~Compare(ib, "Equal")};
});
REG_EXPANDER_FUNC("aten.ge").Takes("a, b").SetBody(Comparison("GreaterEqual"));
REG_EXPANDER_FUNC("aten.gt").Takes("a, b").SetBody(Comparison("Greater"));
REG_EXPANDER_FUNC("aten.le").Takes("a, b").SetBody(Comparison("LessEqual"));
REG_EXPANDER_FUNC("aten.lt").Takes("a, b").SetBody(Comparison("Less"));

REG_EXPANDER_FUNC("aten.where").Takes("condition, a, b").SetBody(BODYFUNC(ib) {
  const NodePtrList cases = Promote(ib, {ib->input(1), ib->input(2)});
  return {ib->Select(ib->Cast(ib->input(0), DType::kBool), cases[0], cases[1])};
});

}  // namespace
}  // namespace expander
