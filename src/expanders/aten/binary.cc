// Core ATen's element-wise ops of several operands, any of which may be a Python number.
#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "expanders/aten/builder.h"

namespace expander {
namespace {

using ArgumentNames = std::initializer_list<std::string_view>;

DType Promoted(const AtenBuilder* ib) { return ib->ResultDType({"self", "other"}); }

// Whether an argument is a number, or a tensor without axes, that `dtype` might round.
bool IsFinerScalar(const AtenBuilder* ib, std::string_view name, DType dtype) {
  const AtenArgument& given = ib->argument(name);
  if (given.tensor) return given.tensor->rank() == 0 && given.tensor->dtype() != dtype;
  const Attr rounded = ib->As(name, dtype)->GetValue();
  return !rounded || !ib->Is(name, rounded.as<double>());
}

// A scalar keeps its f32 value beside a 16-bit tensor, so that x / 1e5 is not x / inf.
NodePtr ComputeAs(const AtenBuilder* ib, DType result, const std::string& op,
                  ArgumentNames names = {"self", "other"}) {
  const bool widens =
      WideDType(result) != result && std::ranges::any_of(names, [&](std::string_view name) {
        return IsFinerScalar(ib, name, result);
      });
  const DType dtype = widens ? WideDType(result) : result;
  NodePtrList operands;
  for (const std::string_view name : names) operands.push_back(ib->As(name, dtype));
  return ib->Cast(ib->Apply(op, CastAll(ib, operands, NumberDType(dtype))), result);
}

// Here a scalar is first rounded to the promoted dtype, like any other operand.
NodePtrList BothAs(const AtenBuilder* ib, DType dtype) {
  return {ib->As("self", dtype), ib->As("other", dtype)};
}

NodePtr OnNumbers(const AtenBuilder* ib, const std::string& op) {
  const DType dtype = Promoted(ib);
  return ib->Apply(op, CastAll(ib, BothAs(ib, dtype), NumberDType(dtype)));
}

// ---- Arithmetic ----

// `plain` serves alpha = 1, and `scaled` takes alpha as a third operand.
NodePtr WithAlpha(const AtenBuilder* ib, const std::string& plain, const std::string& scaled) {
  const DType result = Promoted(ib);
  if (ib->Is("alpha", 1)) return ComputeAs(ib, result, plain);
  Require(IsFloat(result) || !IsFloat(ib->ResultDType({"alpha"})), "alpha must be an integer for ",
          result);
  return ComputeAs(ib, result, scaled, {"self", "other", "alpha"});
}

NodePtrList Addition(const AtenBuilder* ib) { return {WithAlpha(ib, "Add", "AddScaled")}; }

NodePtrList Subtraction(const AtenBuilder* ib) {
  Require(ib->ResultDType({"self"}) != DType::kBool && ib->ResultDType({"other"}) != DType::kBool,
          "cannot subtract with a bool operand");
  return {WithAlpha(ib, "Sub", "SubScaled")};
}

NodePtrList Multiplication(const AtenBuilder* ib) { return {ComputeAs(ib, Promoted(ib), "Mul")}; }

// PyTorch refuses an integer division by zero.
AtenBody DividingBy(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) -> NodePtrList {
    const DType result = Promoted(ib);
    NodePtrList operands = CastAll(ib, BothAs(ib, result), NumberDType(result));
    if (!IsFloat(result)) operands[1] = ib->Apply("RequireNonZeroDivisor", {operands[1]});
    return {ib->Cast(ib->Apply(op, operands), result)};
  };
}

NodePtrList Division(const AtenBuilder* ib) {
  const DType result = Promoted(ib);
  if (!ib->has("rounding_mode")) return {ComputeAs(ib, RealDType(result), "Div")};
  const bool truncates = ChoiceOf(ib, "rounding_mode", {"trunc", "floor"}) == "trunc";
  const std::string op = truncates ? "TruncDiv" : "FloorDiv";
  return IsFloat(result) ? NodePtrList{ComputeAs(ib, result, op)} : DividingBy(op)(ib);
}

REG_ATEN("add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1)").SetBody(Addition);
REG_ATEN("add.Scalar(Tensor self, Scalar other, Scalar alpha=1)").SetBody(Addition);
REG_ATEN("sub.Tensor(Tensor self, Tensor other, *, Scalar alpha=1)").SetBody(Subtraction);
REG_ATEN("sub.Scalar(Tensor self, Scalar other, Scalar alpha=1)").SetBody(Subtraction);
REG_ATEN("mul.Tensor(Tensor self, Tensor other)").SetBody(Multiplication);
REG_ATEN("mul.Scalar(Tensor self, Scalar other)").SetBody(Multiplication);
REG_ATEN("div.Tensor(Tensor self, Tensor other)").SetBody(Division);
REG_ATEN("div.Scalar(Tensor self, Scalar other)").SetBody(Division);
REG_ATEN("div.Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode)").SetBody(Division);
REG_ATEN("div.Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode)").SetBody(Division);
REG_ATEN("fmod.Tensor(Tensor self, Tensor other)").SetBody(DividingBy("Rem"));
REG_ATEN("fmod.Scalar(Tensor self, Scalar other)").SetBody(DividingBy("Rem"));
REG_ATEN("remainder.Tensor(Tensor self, Tensor other)").SetBody(DividingBy("FloorMod"));
REG_ATEN("remainder.Scalar(Tensor self, Scalar other)").SetBody(DividingBy("FloorMod"));

NodePtrList Power(const AtenBuilder* ib) {
  return {ComputeAs(ib, ib->ResultDType({"self", "exponent"}), "Pow", {"self", "exponent"})};
}

REG_ATEN("pow.Tensor_Tensor(Tensor self, Tensor exponent)").SetBody(Power);
REG_ATEN("pow.Scalar(Scalar self, Tensor exponent)").SetBody(Power);

// PyTorch takes a root for a half, which differs from the power at -0 and minus infinity.
REG_ATEN("pow.Tensor_Scalar(Tensor self, Scalar exponent)").SetBody(ATEN_BODY(ib) {
  if (ib->Is("exponent", 0.5)) return ib->Forward("aten.sqrt.default");
  if (ib->Is("exponent", -0.5)) return ib->Forward("aten.rsqrt.default");
  const Attr exponent = ib->attr("exponent");
  Require(!exponent || IsFloat(ib->ResultDType({"self", "exponent"})) ||
              exponent.as<SymInt>().max() >= 0,
          "an integer has no negative integer power, but the exponent is ", exponent);
  return Power(ib);
});

REG_ATEN("atan2(Tensor self, Tensor other)").SetBody(ATEN_BODY(ib) {
  return ib->Emit("Atan2", BothAs(ib, RealDType(Promoted(ib))));
});

REG_ATEN("atan2.out(Tensor self, Tensor other, *, Tensor(a!) out)").SetBody(ATEN_BODY(ib) {
  RequireFloat(ib->tensor("out"));
  return CastAll(ib, ib->Forward("aten.atan2.default"), ib->tensor("out")->dtype());
});

// ---- Choices ----

AtenBody Choosing(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) -> NodePtrList {
    return {ib->Cast(OnNumbers(ib, op), Promoted(ib))};
  };
}

REG_ATEN("maximum(Tensor self, Tensor other)").SetBody(Choosing("Maximum"));
REG_ATEN("minimum(Tensor self, Tensor other)").SetBody(Choosing("Minimum"));

// A bound past its own end of an integer's range does nothing; past the other end it is an error.
bool Bounds(const AtenBuilder* ib, std::string_view name, DType dtype, bool from_below) {
  const Attr number = ib->attr(name);
  const bool symbolic = number.kind() == Attr::Kind::kInt && !number.as<SymInt>().is_constant();
  if (!number || symbolic || !IsInteger(dtype)) return ib->has(name);
  const auto value = number.as<double>();
  const double nearest = Tensor::FromDoubles(dtype, {}, {value}).GetDouble(0);
  return from_below ? nearest <= std::trunc(value) : nearest >= std::trunc(value);
}

NodePtrList Between(const AtenBuilder* ib, std::string_view low, std::string_view high,
                    DType result) {
  const DType dtype = NumberDType(result);
  NodePtr x = ib->As("self", dtype);
  if (Bounds(ib, low, dtype, true)) x = ib->Maximum(x, ib->Fitted(low, dtype));
  if (Bounds(ib, high, dtype, false)) x = ib->Minimum(x, ib->Fitted(high, dtype));
  return {ib->Cast(x, result)};
}

NodePtrList Clamping(const AtenBuilder* ib) {
  Require(ib->has("min") || ib->has("max"), "expected at least one of min and max");
  return Between(ib, "min", "max", ib->ResultDType({"self", "min", "max"}));
}

REG_ATEN("hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1)").SetBody(ATEN_BODY(ib) {
  return Between(ib, "min_val", "max_val", ib->self()->dtype());
});

REG_ATEN("clamp(Tensor self, Scalar? min=None, Scalar? max=None)").SetBody(Clamping);
REG_ATEN("clamp.Tensor(Tensor self, Tensor? min=None, Tensor? max=None)").SetBody(Clamping);

REG_ATEN("where.self(Tensor condition, Tensor self, Tensor other)").SetBody(ATEN_BODY(ib) {
  const NodePtrList cases = BothAs(ib, Promoted(ib));
  return {ib->Select(ib->As("condition", DType::kBool), cases[0], cases[1])};
});

// ---- Comparisons ----

AtenBody Ordering(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) { return NodePtrList{OnNumbers(ib, op)}; };
}

NodePtrList Equality(const AtenBuilder* ib) { return ib->Emit("Equal", BothAs(ib, Promoted(ib))); }
NodePtrList Inequality(const AtenBuilder* ib) { return {~Equality(ib).front()}; }

REG_ATEN("eq.Tensor(Tensor self, Tensor other)").SetBody(Equality);
REG_ATEN("eq.Scalar(Tensor self, Scalar other)").SetBody(Equality);
REG_ATEN("ne.Tensor(Tensor self, Tensor other)").SetBody(Inequality);
REG_ATEN("ne.Scalar(Tensor self, Scalar other)").SetBody(Inequality);
REG_ATEN("lt.Tensor(Tensor self, Tensor other)").SetBody(Ordering("Less"));
REG_ATEN("lt.Scalar(Tensor self, Scalar other)").SetBody(Ordering("Less"));
REG_ATEN("le.Tensor(Tensor self, Tensor other)").SetBody(Ordering("LessEqual"));
REG_ATEN("le.Scalar(Tensor self, Scalar other)").SetBody(Ordering("LessEqual"));
REG_ATEN("gt.Tensor(Tensor self, Tensor other)").SetBody(Ordering("Greater"));
REG_ATEN("gt.Scalar(Tensor self, Scalar other)").SetBody(Ordering("Greater"));
REG_ATEN("ge.Tensor(Tensor self, Tensor other)").SetBody(Ordering("GreaterEqual"));
REG_ATEN("ge.Scalar(Tensor self, Scalar other)").SetBody(Ordering("GreaterEqual"));

// ---- Logic ----

NodePtrList LogicalXor(const AtenBuilder* ib) {
  return {~ib->Apply("Equal", BothAs(ib, DType::kBool))};
}

AtenBody Logical(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) {
    return ib->Emit(op, BothAs(ib, DType::kBool));
  };
}

AtenBody Bitwise(std::string op, AtenBody on_bools) {
  return [op = std::move(op), on_bools = std::move(on_bools)](const AtenBuilder* ib) {
    const DType dtype = Promoted(ib);
    return dtype == DType::kBool ? on_bools(ib) : ib->Emit(op, BothAs(ib, dtype));
  };
}

REG_ATEN("logical_and(Tensor self, Tensor other)").SetBody(Logical("LogicalAnd"));
REG_ATEN("logical_or(Tensor self, Tensor other)").SetBody(Logical("LogicalOr"));
REG_ATEN("logical_xor(Tensor self, Tensor other)").SetBody(LogicalXor);

REG_ATEN("bitwise_and.Tensor(Tensor self, Tensor other)")
    .SetBody(Bitwise("BitAnd", Logical("LogicalAnd")));
REG_ATEN("bitwise_and.Scalar(Tensor self, Scalar other)")
    .SetBody(Bitwise("BitAnd", Logical("LogicalAnd")));
REG_ATEN("bitwise_or.Tensor(Tensor self, Tensor other)")
    .SetBody(Bitwise("BitOr", Logical("LogicalOr")));
REG_ATEN("bitwise_or.Scalar(Tensor self, Scalar other)")
    .SetBody(Bitwise("BitOr", Logical("LogicalOr")));
REG_ATEN("bitwise_xor.Tensor(Tensor self, Tensor other)").SetBody(Bitwise("BitXor", LogicalXor));
REG_ATEN("bitwise_xor.Scalar(Tensor self, Scalar other)").SetBody(Bitwise("BitXor", LogicalXor));

}  // namespace
}  // namespace expander
