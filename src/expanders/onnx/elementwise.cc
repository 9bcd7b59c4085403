// ONNX's element-wise arithmetic, logic and activations.
#include <string>
#include <utility>

#include "expander/ir_builder.h"
#include "expanders/onnx/operands.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// ---- One operand ----

REG_EXPANDER_FUNC("onnx.Abs").Takes("x").SetBody(SameAs("Abs"));
REG_EXPANDER_FUNC("onnx.Acos").Takes("x").SetBody(SameAs("Acos"));
REG_EXPANDER_FUNC("onnx.Acosh").Takes("x").SetBody(SameAs("Acosh"));
REG_EXPANDER_FUNC("onnx.Asin").Takes("x").SetBody(SameAs("Asin"));
REG_EXPANDER_FUNC("onnx.Asinh").Takes("x").SetBody(SameAs("Asinh"));
REG_EXPANDER_FUNC("onnx.Atan").Takes("x").SetBody(SameAs("Atan"));
REG_EXPANDER_FUNC("onnx.Atanh").Takes("x").SetBody(SameAs("Atanh"));
REG_EXPANDER_FUNC("onnx.Ceil").Takes("x").SetBody(SameAs("Ceil"));
REG_EXPANDER_FUNC("onnx.Cos").Takes("x").SetBody(SameAs("Cos"));
REG_EXPANDER_FUNC("onnx.Cosh").Takes("x").SetBody(SameAs("Cosh"));
REG_EXPANDER_FUNC("onnx.Exp").Takes("x").SetBody(SameAs("Exp"));
REG_EXPANDER_FUNC("onnx.Expm1").Takes("x").SetBody(SameAs("Expm1"));
REG_EXPANDER_FUNC("onnx.Floor").Takes("x").SetBody(SameAs("Floor"));
REG_EXPANDER_FUNC("onnx.Log").Takes("x").SetBody(SameAs("Log"));
REG_EXPANDER_FUNC("onnx.Log1p").Takes("x").SetBody(SameAs("Log1p"));
REG_EXPANDER_FUNC("onnx.Neg").Takes("x").SetBody(SameAs("Neg"));
REG_EXPANDER_FUNC("onnx.Not").Takes("x").SetBody(SameAs("LogicalNot"));
REG_EXPANDER_FUNC("onnx.Reciprocal").Takes("x").SetBody(SameAs("Reciprocal"));
REG_EXPANDER_FUNC("onnx.Round").Takes("x").SetBody(SameAs("Round"));
REG_EXPANDER_FUNC("onnx.Sign").Takes("x").SetBody(SameAs("Sign"));
REG_EXPANDER_FUNC("onnx.Sin").Takes("x").SetBody(SameAs("Sin"));
REG_EXPANDER_FUNC("onnx.Sinh").Takes("x").SetBody(SameAs("Sinh"));
REG_EXPANDER_FUNC("onnx.Sqrt").Takes("x").SetBody(SameAs("Sqrt"));
REG_EXPANDER_FUNC("onnx.Tan").Takes("x").SetBody(SameAs("Tan"));
REG_EXPANDER_FUNC("onnx.Tanh").Takes("x").SetBody(SameAs("Tanh"));

REG_EXPANDER_FUNC("onnx.Erf").Takes("x").SetBody(BODYFUNC(ib) {
  return {ThroughFloats(ib, ib->input(0), [&](const NodePtr& x) { return ib->Erf(x); })};
});

REG_EXPANDER_FUNC("onnx.BitwiseNot").Takes("x").SetBody(BODYFUNC(ib) { return {~ib->input(0)}; });

// The 8-bit floats can be classified, although they have no arithmetic.
NodePtr Classifiable(const IrBuilder* ib, const NodePtr& x) {
  return IsFloat(x->dtype()) && IsStorageOnly(x->dtype()) ? ib->Cast(x, DType::kF32) : x;
}

REG_EXPANDER_FUNC("onnx.IsNaN").Takes("x").SetBody(BODYFUNC(ib) {
  return {ib->IsNan(Classifiable(ib, ib->input(0)))};
});

REG_EXPANDER_FUNC("onnx.IsInf")
    .Takes("x; detect_negative=1, detect_positive=1")
    .SetBody(BODYFUNC(ib) {
      const NodePtr x = Classifiable(ib, ib->input(0));
      NodePtr detected = ib->IsInf(x);
      if (!ib->attr<bool>("detect_negative")) detected = detected & (x > 0);
      if (!ib->attr<bool>("detect_positive")) detected = detected & (x < 0);
      return {detected};
    });

// ---- Activations ----

REG_EXPANDER_FUNC("onnx.HardSwish").Takes("x").SetBody(SameAs("HardSwish"));
REG_EXPANDER_FUNC("onnx.Mish").Takes("x").SetBody(SameAs("Mish"));
REG_EXPANDER_FUNC("onnx.Relu").Takes("x").SetBody(SameAs("Relu"));
REG_EXPANDER_FUNC("onnx.Sigmoid").Takes("x").SetBody(SameAs("Sigmoid"));
REG_EXPANDER_FUNC("onnx.Softplus").Takes("x").SetBody(SameAs("Softplus"));
REG_EXPANDER_FUNC("onnx.Softsign").Takes("x").SetBody(SameAs("Softsign"));
REG_EXPANDER_FUNC("onnx.Celu").Takes("x; alpha=1.0").SetBody(SameAs("Celu"));
REG_EXPANDER_FUNC("onnx.Elu").Takes("x; alpha=1.0").SetBody(SameAs("Elu"));
REG_EXPANDER_FUNC("onnx.Gelu").Takes(R"(x; approximate="none")").SetBody(SameAs("Gelu"));
REG_EXPANDER_FUNC("onnx.LeakyRelu").Takes("x; alpha=0.01").SetBody(SameAs("LeakyRelu"));
REG_EXPANDER_FUNC("onnx.HardSigmoid")
    .Takes("x; alpha=0.2, beta=0.5")
    .SetBody(SameAs("HardSigmoid"));
REG_EXPANDER_FUNC("onnx.Selu")
    .Takes("x; alpha=1.6732631921768188, gamma=1.0507010221481323")
    .SetBody(SameAs("Selu"));

REG_EXPANDER_FUNC("onnx.Swish").Takes("x; alpha=1.0").SetBody(BODYFUNC(ib) {
  if (ib->attr<double>("alpha") == 1) return ib->Emit("Silu", ib->inputs());
  return ib->Emit("QuickGelu", ib->inputs(), PassOn(ib, {"alpha"}));
});

NodePtrList Gated(const IrBuilder* ib, std::string activation, Attrs attrs) {
  const NodePtr gate = ib->Apply(std::move(activation), {ib->input(0)}, std::move(attrs));
  return {gate * WithShape(ib, ib->input(1), "B", gate->shape())};
}

REG_EXPANDER_FUNC("onnx.SwiGLU").Takes("A, B; alpha=1.0").ComputeInF32().SetBody(BODYFUNC(ib) {
  return Gated(ib, "onnx.Swish", PassOn(ib, {"alpha", "opset"}));
});

REG_EXPANDER_FUNC("onnx.GeGLU")
    .Takes(R"(A, B; approximate="none")")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) { return Gated(ib, "Gelu", PassOn(ib, {"approximate"})); });

REG_EXPANDER_FUNC("onnx.ThresholdedRelu")
    .Takes("x; alpha=1.0")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      return {ib->Select(x > ib->attr<double>("alpha"), x, 0)};
    });

REG_EXPANDER_FUNC("onnx.Shrink")
    .Takes("x; bias=0.0, lambd=0.5")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto bias = ib->attr<double>("bias");
      const auto threshold = ib->attr<double>("lambd");
      return {ThroughFloats(ib, ib->input(0), [&](const NodePtr& x) {
        return ib->Select(x < -threshold, x + bias, ib->Select(x > threshold, x - bias, 0));
      })};
    });

REG_EXPANDER_FUNC("onnx.PRelu").Takes("x, slope").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  NodePtr slope = ib->input(1);
  const bool per_channel = Opset(ib) < 7 && slope->rank() == 1 && x->rank() > 1;
  if (per_channel) slope = AlignedAt(ib, slope, 1, x->rank());
  return ib->Emit("PRelu", {x, slope});
});

REG_EXPANDER_FUNC("onnx.Clip").Takes("x, min?, max?; min?, max?").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return ib->Emit("Clip", {x, ScalarOperand(ib, 1, "min", x->dtype()),
                           ScalarOperand(ib, 2, "max", x->dtype())});
});

// ---- Two operands ----

constexpr const char* kAlignable = "a, b; axis?, broadcast?";

// Before opset 7 only `b` stretches, and it may line up with any axis of `a`.
NodePtrList AlignedOperands(const IrBuilder* ib) {
  const auto& a = ib->input(0);
  NodePtr b = ib->input(1);
  if (Opset(ib) >= 7) {
    Require(!ib->attr("axis") && !ib->attr("broadcast"),
            "the attributes axis and broadcast end with opset 6, but this is opset ", Opset(ib));
    return {a, b};
  }
  if (ib->attr("axis") && Product(b->shape()) != 1) {
    b = AlignedAt(ib, b, ib->attr<int64_t>("axis"), a->rank());
  }
  return {a, b};
}

ExpandFunc Aligned(std::string op) {
  return [op = std::move(op)](const DefaultIrBuilder* ib) {
    return ib->Emit(op, AlignedOperands(ib));
  };
}

REG_EXPANDER_FUNC("onnx.Add").Takes(kAlignable).SetBody(Aligned("Add"));
REG_EXPANDER_FUNC("onnx.Sub").Takes(kAlignable).SetBody(Aligned("Sub"));
REG_EXPANDER_FUNC("onnx.Mul").Takes(kAlignable).SetBody(Aligned("Mul"));
REG_EXPANDER_FUNC("onnx.Div").Takes(kAlignable).SetBody(Aligned("Div"));
REG_EXPANDER_FUNC("onnx.Equal").Takes(kAlignable).SetBody(Aligned("Equal"));
REG_EXPANDER_FUNC("onnx.Greater").Takes(kAlignable).SetBody(Aligned("Greater"));
REG_EXPANDER_FUNC("onnx.Less").Takes(kAlignable).SetBody(Aligned("Less"));
REG_EXPANDER_FUNC("onnx.And").Takes(kAlignable).SetBody(Aligned("LogicalAnd"));
REG_EXPANDER_FUNC("onnx.Or").Takes(kAlignable).SetBody(Aligned("LogicalOr"));
REG_EXPANDER_FUNC("onnx.GreaterOrEqual").Takes("a, b").SetBody(SameAs("GreaterEqual"));
REG_EXPANDER_FUNC("onnx.LessOrEqual").Takes("a, b").SetBody(SameAs("LessEqual"));
REG_EXPANDER_FUNC("onnx.BitwiseAnd").Takes("a, b").SetBody(SameAs("BitAnd"));
REG_EXPANDER_FUNC("onnx.BitwiseOr").Takes("a, b").SetBody(SameAs("BitOr"));
REG_EXPANDER_FUNC("onnx.BitwiseXor").Takes("a, b").SetBody(SameAs("BitXor"));

REG_EXPANDER_FUNC("onnx.Xor").Takes(kAlignable).SetBody(BODYFUNC(ib) {
  const NodePtrList operands = AlignedOperands(ib);
  return {ib->Equal(operands[0], ib->LogicalNot(operands[1]))};
});

REG_EXPANDER_FUNC("onnx.BitShift").Takes("a, b; direction").SetBody(BODYFUNC(ib) {
  const auto direction = ChoiceOf(ib, "direction", {"LEFT", "RIGHT"});
  return ib->Emit(direction == "LEFT" ? "ShiftLeft" : "ShiftRight", ib->inputs());
});

REG_EXPANDER_FUNC("onnx.Mod").Takes("a, b; fmod=0").SetBody(BODYFUNC(ib) {
  const auto fmod = ib->attr<int64_t>("fmod");
  Require(fmod == 0 || fmod == 1, "fmod must be 0 or 1, but is ", fmod);
  return ib->Emit(fmod == 1 ? "Rem" : "FloorMod", ib->inputs());
});

// Whether this is an integer that may lose its last bit as an f32.
bool MayRoundToEven(const NodePtr& x) {
  const auto is_exact = [](const SymInt& n) { return -(1 << 24) <= n.min() && n.max() <= 1 << 24; };
  const std::optional<Dims> contents = x->contents();
  return IsInteger(x->dtype()) && BitWidth(x->dtype()) >= 32 &&
         !(contents && std::ranges::all_of(*contents, is_exact));
}

// The exponent may have any dtype; the result has that of the base.
REG_EXPANDER_FUNC("onnx.Pow").Takes(kAlignable).SetBody(BODYFUNC(ib) {
  const NodePtrList operands = AlignedOperands(ib);
  const NodePtr& base = operands[0];
  const NodePtr& exponent = operands[1];
  if (base->dtype() == exponent->dtype()) return ib->Emit("Pow", operands);
  const auto power_in = [&](DType dtype) {
    return ib->Cast(ib->Apply("Pow", {ib->Cast(base, dtype), ib->Cast(exponent, dtype)}),
                    base->dtype());
  };
  if (IsFloat(base->dtype())) {
    const NodePtr power =
        power_in(base->dtype() == DType::kF64 ? DType::kF64 : WorkingFloat(exponent->dtype()));
    if (!MayRoundToEven(exponent)) return {power};
    const NodePtr is_odd = ib->NotEqual(ib->Rem(exponent, 2), 0);
    return {ib->Select(is_odd & (base < 0), -ib->Abs(power), power)};
  }
  if (!IsFloat(exponent->dtype())) return {power_in(DType::kI64)};
  // A float power that falls just short of a whole number would be truncated to the one below.
  const NodePtr is_whole = ib->Equal(ib->Floor(exponent), exponent);
  return {ib->Select(is_whole, power_in(DType::kI64), power_in(DType::kF64))};
});

// ---- More operands ----

REG_EXPANDER_FUNC("onnx.Where").Takes("condition, x, y").SetBody(SameAs("Select"));

REG_EXPANDER_FUNC("onnx.Max").Takes("x, rest...").SetBody(LeftFold("Maximum"));
REG_EXPANDER_FUNC("onnx.Min").Takes("x, rest...").SetBody(LeftFold("Minimum"));
REG_EXPANDER_FUNC("onnx.Sum").Takes("x, rest...").ComputeInF32().SetBody(LeftFold("Add"));
REG_EXPANDER_FUNC("onnx.Mean").Takes("x, rest...").SetBody(SameAs("Average"));

}  // namespace
}  // namespace expander
