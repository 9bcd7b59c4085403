// MindSpore's element-wise ops: activations and their gradients, arithmetic, and complex numbers.
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "expander/ir_builder.h"
#include "expanders/ms/operands.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// ---- Activations ----

// An optional scalar operand, in the dtype of the first. It may change from run to run.
NodePtr ScalarInput(const IrBuilder* ib, size_t i, double fallback) {
  const auto& x = ib->input(0);
  RequireFloat(x);
  if (!ib->has_input(i)) return ib->Scalar(fallback, x->dtype());
  return ib->Cast(AsScalar(ib, ib->input(i), Text("operand ", i)), x->dtype());
}

REG_EXPANDER_FUNC("ms.AcoshExt").Takes("x").SetBody(SameAs("Acosh"));
REG_EXPANDER_FUNC("ms.AsinhExt").Takes("x").SetBody(SameAs("Asinh"));
REG_EXPANDER_FUNC("ms.Cosh").Takes("x").SetBody(SameAs("Cosh"));
REG_EXPANDER_FUNC("ms.Sinh").Takes("x").SetBody(SameAs("Sinh"));
REG_EXPANDER_FUNC("ms.Tanh").Takes("x").SetBody(SameAs("Tanh"));
REG_EXPANDER_FUNC("ms.Erf").Takes("x").SetBody(SameAs("Erf"));
REG_EXPANDER_FUNC("ms.Erfc").Takes("x").SetBody(SameAs("Erfc"));
REG_EXPANDER_FUNC("ms.ReLU").Takes("x").SetBody(SameAs("Relu"));
REG_EXPANDER_FUNC("ms.SiLU").Takes("x").SetBody(SameAs("Silu"));
REG_EXPANDER_FUNC("ms.HSwish").Takes("x").SetBody(SameAs("HardSwish"));
REG_EXPANDER_FUNC("ms.Softplus").Takes("x").SetBody(SameAs("Softplus"));
REG_EXPANDER_FUNC("ms.Softsign").Takes("x").SetBody(SameAs("Softsign"));
REG_EXPANDER_FUNC("ms.FastGeLU").Takes("x").SetBody(SameAs("QuickGelu"));
REG_EXPANDER_FUNC("ms.FastGelu").Takes("x").SetBody(SameAs("QuickGelu"));

REG_EXPANDER_FUNC("ms.Sigmoid").Takes("x").SetBody(BODYFUNC(ib) {
  return {ib->Sigmoid(ib->Cast(ib->input(0), RealDType(ib->input(0)->dtype())))};
});

REG_EXPANDER_FUNC("ms.GeLU").Takes("x").SetBody(BODYFUNC(ib) {
  return ib->Emit("Gelu", ib->inputs(), {{"approximate", "tanh"}});
});

REG_EXPANDER_FUNC("ms.HSigmoid").Takes("x").SetBody(BODYFUNC(ib) {
  return ib->Emit("HardSigmoid", ib->inputs(), {{"alpha", 1.0 / 6}, {"beta", 0.5}});
});

REG_EXPANDER_FUNC("ms.HShrink").Takes("x, lambd?").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {ib->Select(ib->Abs(x) <= ScalarInput(ib, 1, 0.5), 0, x)};
});

REG_EXPANDER_FUNC("ms.LeakyReLUExt")
    .Takes("x, negative_slope?")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      return {ib->Select(x < 0, ScalarInput(ib, 1, 0.01) * x, x)};
    });

REG_EXPANDER_FUNC("ms.EluExt").Takes("x, alpha?").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {ib->Select(x > 0, x, ScalarInput(ib, 1, 1) * ib->Expm1(x))};
});

REG_EXPANDER_FUNC("ms.SoftplusExt")
    .Takes("x, beta?, threshold?")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const auto beta = ScalarInput(ib, 1, 1);
      return {ib->Select(beta * x > ScalarInput(ib, 2, 20), x,
                         ib->Apply("Softplus", {beta * x}) / beta)};
    });

REG_EXPANDER_FUNC("ms.Activation").Takes("x; activation_type=0").SetBody(BODYFUNC(ib) {
  return Activated(ib, ib->input(0), kAnyActivation);
});

// ---- Their gradients ----

REG_EXPANDER_FUNC("ms.ReluGrad").Takes("dy, x").SetBody(SameAs("ReluGrad"));
REG_EXPANDER_FUNC("ms.SiLUGrad").Takes("dy, x").SetBody(SameAs("SiluGrad"));
REG_EXPANDER_FUNC("ms.SoftplusGrad").Takes("dy, x").SetBody(SameAs("SoftplusGrad"));
REG_EXPANDER_FUNC("ms.FastGeLUGrad").Takes("dy, x").SetBody(SameAs("QuickGeluGrad"));
REG_EXPANDER_FUNC("ms.FastGeluGrad").Takes("dy, x").SetBody(SameAs("QuickGeluGrad"));
REG_EXPANDER_FUNC("ms.GeLUGrad").Takes("dy, x, y?").SetBody(Reordered("GeluTanhGrad", {0, 1}));
REG_EXPANDER_FUNC("ms.SigmoidGrad").Takes("y, dy").SetBody(Reordered("SigmoidGrad", {1, 0}));
REG_EXPANDER_FUNC("ms.TanhGrad").Takes("y, dy").SetBody(Reordered("TanhGrad", {1, 0}));
REG_EXPANDER_FUNC("ms.SqrtGrad").Takes("y, dy").SetBody(Reordered("SqrtGrad", {1, 0}));
REG_EXPANDER_FUNC("ms.RsqrtGrad").Takes("y, dy").SetBody(Reordered("RsqrtGrad", {1, 0}));

// dy goes to a where `a_wins`, ties included, and else to b.
ExpandFunc ChoiceGrad(std::string a_wins) {
  return [a_wins = std::move(a_wins)](const DefaultIrBuilder* ib) -> NodePtrList {
    if (!ib->attr<bool>("grad_x") && !ib->attr<bool>("grad_y")) {
      return ib->Decline("grad_x and grad_y are both false");
    }
    const auto to_a = ib->Apply(a_wins, {ib->input(0), ib->input(1)});
    const auto& dy = ib->input(2);
    return {ib->Apply("BroadcastGrad", {ib->Select(to_a, dy, 0), ib->input(0)}),
            ib->Apply("BroadcastGrad", {ib->Select(to_a, 0, dy), ib->input(1)})};
  };
}

constexpr char kChoiceGrad[] = "a, b, dy; grad_x=true, grad_y=true";
REG_EXPANDER_FUNC("ms.MaximumGrad").Takes(kChoiceGrad).SetBody(ChoiceGrad("GreaterEqual"));
REG_EXPANDER_FUNC("ms.MinimumGrad").Takes(kChoiceGrad).SetBody(ChoiceGrad("LessEqual"));

// ---- Dropout ----

double KeepProbability(const IrBuilder* ib) {
  const auto probability = ib->attr<double>("keep_prob");
  Require(0 < probability && probability <= 1, "keep_prob must lie in (0, 1], but is ",
          probability);
  return probability;
}

REG_EXPANDER_FUNC("ms.DropoutGrad")
    .Takes("dy, mask; keep_prob")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) { return {ib->input(0) * ib->input(1) / KeepProbability(ib)}; });

REG_EXPANDER_FUNC("ms.GkDropout").Takes("x, uniform; keep_prob").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto uniform = ib->Cast(WithShape(ib, ib->input(1), "samples", x->shape()), x->dtype());
  const auto mask = ib->Cast(uniform <= KeepProbability(ib), x->dtype());
  return {ib->Apply("ms.DropoutGrad", {x, mask}, ib->attrs()), mask};
});

// ---- Arithmetic ----

REG_EXPANDER_FUNC("ms.AddExt").Takes("x, y, alpha").SetBody(SameAs("AddScaled"));
REG_EXPANDER_FUNC("ms.SubExt").Takes("x, y, alpha").SetBody(SameAs("SubScaled"));
REG_EXPANDER_FUNC("ms.SquaredDifference").Takes("x, y").SetBody(SameAs("SquaredDifference"));
REG_EXPANDER_FUNC("ms.Square").Takes("x").SetBody(Reordered("Mul", {0, 0}));
REG_EXPANDER_FUNC("ms.ExpFusion").Takes("x").SetBody(SameAs("Exp"));

REG_EXPANDER_FUNC("ms.AddN").Takes("x, y, more...").ComputeInF32().SetBody(LeftFold("Add"));

REG_EXPANDER_FUNC("ms.Addcmul").Takes("x, a, b, value").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const DType dtype = IsFloat(x->dtype()) ? x->dtype() : ib->input(3)->dtype();
  return {x + ib->Cast(ib->input(3), dtype) * (ib->input(1) * ib->input(2))};
});

REG_EXPANDER_FUNC("ms.FusedMulAdd").Takes("x, y, z").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->input(0) * ib->input(1) + ib->input(2)};
});

// The scalar's dtype wins if it ranks higher in bool < integers < 16-bit floats < wider floats.
REG_EXPANDER_FUNC("ms.Muls").Takes("x, s").SetBody(BODYFUNC(ib) {
  const auto standing = [](DType dtype) {
    return std::pair(CategoryOf(dtype), IsFloat(dtype) && BitWidth(dtype) > 16);
  };
  const auto& x = ib->input(0);
  const auto s = AsScalar(ib, ib->input(1), "s");
  const DType dtype = standing(s->dtype()) > standing(x->dtype()) ? s->dtype() : x->dtype();
  if (dtype == DType::kBool) return {x & s};
  const DType working = s->dtype() == dtype ? dtype : WideDType(dtype);
  return {ib->Cast(ib->Cast(x, working) * ib->Cast(s, working), dtype)};
});

REG_EXPANDER_FUNC("ms.DivMod").Takes("x, y, rounding_mode?").SetBody(BODYFUNC(ib) {
  const NodePtrList operands = {ib->input(0), ib->input(1)};
  if (!ib->has_input(2))
    return ib->Emit("Div", CastAll(ib, operands, RealDType(operands[0]->dtype())));
  const auto mode = KnownInput(ib, 2).as<int64_t>();
  Require(mode == 1 || mode == 2, "rounding_mode must be 1 (trunc) or 2 (floor), but is ", mode);
  return ib->Emit(mode == 1 ? "TruncDiv" : "FloorDiv", operands);
});

REG_EXPANDER_FUNC("ms.LogicalXor").Takes("x, y").SetBody(BODYFUNC(ib) {
  Require(ib->input(0)->dtype() == DType::kBool, "expected a bool operand, but found ",
          ib->input(0)->type());
  return {ib->NotEqual(ib->input(0), ib->input(1))};
});

// `unused` would stand under the root only where the root is not chosen.
REG_EXPANDER_FUNC("ms.ClipByNormNoDivSum")
    .Takes("s, threshold, unused, floor")
    .SetBody(BODYFUNC(ib) {
      const auto& s = ib->input(0);
      return {ib->Maximum(ib->Select(s > ib->input(1), ib->Sqrt(s), s), ib->input(3))};
    });

ExpandFunc WithoutActivation(std::string op) {
  return [op = std::move(op)](const DefaultIrBuilder* ib) {
    return Activated(ib, ib->Apply(op, ib->inputs()));
  };
}

constexpr char kFusedBinary[] = "x, y; activation_type=0";
REG_EXPANDER_FUNC("ms.AddFusion").Takes(kFusedBinary).SetBody(WithoutActivation("Add"));
REG_EXPANDER_FUNC("ms.SubFusion").Takes(kFusedBinary).SetBody(WithoutActivation("Sub"));
REG_EXPANDER_FUNC("ms.MulFusion").Takes(kFusedBinary).SetBody(WithoutActivation("Mul"));
REG_EXPANDER_FUNC("ms.DivFusion").Takes(kFusedBinary).SetBody(WithoutActivation("Div"));

REG_EXPANDER_FUNC("ms.ScaleFusion")
    .Takes("x, scale, offset; axis, activation_type=0")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const Dims shape = DimsFrom(x, NormalizeAxis(ib->attr<int64_t>("axis"), x->rank()));
      return Activated(ib, x * WithShape(ib, ib->input(1), "a scale", shape) + ib->input(2));
    });

// ---- Complex numbers ----

// Which operand is real, or -1.
int64_t RealOperand(const IrBuilder* ib) {
  if (!ib->attr("real_operand")) return -1;
  const auto which = ib->attr<int64_t>("real_operand");
  Require(which == 0 || which == 1, "real_operand must be 0 or 1, but is ", which);
  return which;
}

// Operand `i` with a last axis for the two parts. A real operand has only the first.
NodePtr WithParts(const IrBuilder* ib, int64_t i) {
  const auto& x = ib->input(i);
  return RealOperand(ib) == i ? ib->Unsqueeze(x, -1) : ComplexOperand(ib, x);
}

NodePtr AsComplex(const IrBuilder* ib, int64_t i) {
  return PadAlong(ib, WithParts(ib, i), -1, 0, RealOperand(ib) == i ? 1 : 0, 0);
}

constexpr char kComplexBinary[] = "x, y; real_operand?";

REG_EXPANDER_FUNC("ms.CAbs").Takes("x").SetBody(SameAs("ComplexAbs"));

REG_EXPANDER_FUNC("ms.CAdd").Takes(kComplexBinary).SetBody(BODYFUNC(ib) {
  return {AsComplex(ib, 0) + AsComplex(ib, 1)};
});

REG_EXPANDER_FUNC("ms.CSub").Takes(kComplexBinary).SetBody(BODYFUNC(ib) {
  return {AsComplex(ib, 0) - AsComplex(ib, 1)};
});

REG_EXPANDER_FUNC("ms.CMul").Takes(kComplexBinary).SetBody(BODYFUNC(ib) {
  return ib->Emit(RealOperand(ib) < 0 ? "ComplexMul" : "Mul", {WithParts(ib, 0), WithParts(ib, 1)});
});

REG_EXPANDER_FUNC("ms.CDiv").Takes(kComplexBinary).SetBody(BODYFUNC(ib) {
  return ib->Emit(RealOperand(ib) == 1 ? "Div" : "ComplexDiv",
                  {AsComplex(ib, 0), WithParts(ib, 1)});
});

REG_EXPANDER_FUNC("ms.CRealDiv").Takes(kComplexBinary).SetBody(SameAs("ms.CDiv"));

}  // namespace
}  // namespace expander
