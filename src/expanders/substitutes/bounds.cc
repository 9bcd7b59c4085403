// Maxima, minima and rectifiers in terms of one another, and what can be made of them on a device
// that cannot compare or choose.
#include <cmath>
#include <optional>

#include "expanders/substitutes/axis_groups.h"
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

bool OnFloats(const IrBuilder* ib) { return IsFloat(ib->input(0)->dtype()); }

bool IsScalar(const NodePtr& x, double value) {
  const std::optional<Tensor> known = KnownScalar(x);
  return known && x->rank() == 0 && known->GetDouble(0) == value;
}

// The bounds are scalars. `high` wins over `low`, and NaN stays.
REG_EXPANDER_FUNC("Clip").Takes("x, low?, high?").SetBody(BODYFUNC(ib) {
  NodePtr x = ib->input(0);
  if (ib->has_input(1)) x = ib->Maximum(x, AsScalar(ib, ib->input(1), "the lower bound"));
  if (ib->has_input(2)) x = ib->Minimum(x, AsScalar(ib, ib->input(2), "the upper bound"));
  return {x};
});

// ---- Maximum and Minimum ----

// The operands, with a constant one last.
std::pair<NodePtr, NodePtr> ConstantLast(const IrBuilder* ib) {
  const bool swap = KnownScalar(ib->input(0)).has_value();
  return {ib->input(swap ? 1 : 0), ib->input(swap ? 0 : 1)};
}

NodePtrList AsRelu(const DefaultIrBuilder* ib) {
  const auto [x, bound] = ConstantLast(ib);
  return IsScalar(bound, 0) ? ib->EmitWhole("Relu", {x}) : NodePtrList();
}

// An absent bound would stand for the largest finite number.
NodePtrList AsClip(const DefaultIrBuilder* ib) {
  const auto [x, bound] = ConstantLast(ib);
  if (bound->rank() != 0 || !KnownScalar(bound) || std::isnan(KnownScalar(bound)->GetDouble(0)))
    return {};
  const NodePtr open = ib->Scalar(ib->name() == "Maximum" ? kInfinity : -kInfinity, x->dtype());
  return ib->EmitWhole(
      "Clip", ib->name() == "Maximum" ? NodePtrList{x, bound, open} : NodePtrList{x, open, bound});
}

NodePtrList AsOpposite(const DefaultIrBuilder* ib) {
  if (!OnFloats(ib)) return {};
  const NodePtrList opposite = ib->EmitWhole(ib->name() == "Maximum" ? "Minimum" : "Maximum",
                                             {-ib->input(0), -ib->input(1)});
  return opposite.empty() ? opposite : NodePtrList{-opposite.front()};
}

// max(x, 0) by whichever the target has; null if neither.
NodePtr Rectified(const IrBuilder* ib, const NodePtr& x) {
  if (const NodePtrList y = ib->EmitWhole("Relu", {x}); !y.empty()) return y.front();
  const NodePtrList size = OnFloats(ib) ? ib->EmitWhole("Abs", {x}) : NodePtrList();
  return size.empty() ? nullptr : (x + size.front()) * 0.5;
}

// The result is one operand, moved by the excess of the other. Starting from the bound keeps an
// infinity right, but a large bound would swallow the digits of every other value.
NodePtrList ByExcess(const DefaultIrBuilder* ib) {
  constexpr double kLargeBound = 256;
  auto [other, start] = ConstantLast(ib);
  const std::optional<Tensor> bound = KnownScalar(start);
  if (bound && std::abs(bound->GetDouble(0)) > kLargeBound) std::swap(other, start);
  const bool upward = ib->name() == "Maximum";
  const NodePtr excess = Rectified(ib, upward ? other - start : start - other);
  if (!excess) return ib->Decline("the target has neither Relu nor Abs");
  return {upward ? start + excess : start - excess};
}

REG_EXPANDER_FUNC("Maximum").AsForm("as Relu").SetOrder(kBorrowed).SetBody(AsRelu);
REG_EXPANDER_FUNC("Maximum").AsForm("as Clip").SetOrder(kBorrowed + 1).SetBody(AsClip);
REG_EXPANDER_FUNC("Minimum").AsForm("as Clip").SetOrder(kBorrowed + 1).SetBody(AsClip);
REG_EXPANDER_FUNC("Maximum").AsForm("as Minimum").SetOrder(kBorrowed + 2).SetBody(AsOpposite);
REG_EXPANDER_FUNC("Minimum").AsForm("as Maximum").SetOrder(kBorrowed + 2).SetBody(AsOpposite);
REG_EXPANDER_FUNC("Maximum").AsPlain().SetBody(ByExcess);
REG_EXPANDER_FUNC("Minimum").AsPlain().SetBody(ByExcess);

REG_EXPANDER_FUNC("Abs").AsPlain().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  if (IsUnsigned(x->dtype())) return {x};
  if (NodePtrList size = ib->EmitWhole("Maximum", {x, -x}); !size.empty()) return size;
  return {ib->Apply("Relu", {x}) + ib->Apply("Relu", {-x})};
});

// ---- Leaky rectifiers ----

REG_EXPANDER_FUNC("PRelu").Takes("x, slope").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {ib->Select(x < 0, x * ib->BroadcastTo(ib->input(1), x->shape()), x)};
});

REG_EXPANDER_FUNC("PRelu").AsPlain().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {ib->Apply("Relu", {x}) + ib->Minimum(x, 0) * ib->input(1)};
});

REG_EXPANDER_FUNC("PRelu").AsForm("as LeakyRelu").SetOrder(kBorrowed).SetBody(BODYFUNC(ib) {
  const std::optional<Tensor> slope = KnownScalar(ib->input(1));
  if (!slope || !OnFloats(ib)) return {};
  return ib->EmitWhole("LeakyRelu", {ib->input(0)}, {{"alpha", slope->GetDouble(0)}});
});

REG_EXPANDER_FUNC("LeakyRelu").AsForm("as PRelu").SetOrder(kBorrowed).SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  return ib->EmitWhole("PRelu", {x, ib->Scalar(ib->attr("alpha"), x->dtype())});
});

// ---- Masks ----

// Two factors take even the least positive number past 1, and neither overflows.
NodePtr Amplified(const IrBuilder* ib, double low) {
  const auto& x = FloatInput(ib);
  const double huge = TwoTo(LayoutOf(x).max_exponent);
  return ib->Apply("Clip",
                   {x * huge * huge, ib->Scalar(low, x->dtype()), ib->Scalar(1, x->dtype())});
}

// 1 where x > 0, and 0 elsewhere but at NaN.
REG_EXPANDER_FUNC("Step").Takes("x").SetBody(BODYFUNC(ib) { return {Amplified(ib, 0)}; });

REG_EXPANDER_FUNC("Step").AsForm("by Sign").SetOrder(kBorrowed).SetBody(BODYFUNC(ib) {
  const NodePtrList sign = ib->EmitWhole("Sign", ib->inputs());
  return sign.empty() ? sign : ib->Emit("Relu", sign);
});

REG_EXPANDER_FUNC("Sign").AsPlain().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {OnFloats(ib) ? Amplified(ib, -1) : ib->Clamp(x, IsUnsigned(x->dtype()) ? 0 : -1, 1)};
});

// `a` where the mask is 1, and `b` where it is 0, unless the other is NaN.
REG_EXPANDER_FUNC("Blend").Takes("mask, a, b").SetBody(BODYFUNC(ib) {
  return {ib->Select(FloatInput(ib) > 0.5, ib->input(1), ib->input(2))};
});

// The mask becomes an infinite bound, which lets one case through and sinks the other.
REG_EXPANDER_FUNC("Blend").AsForm("by bounds").SetOrder(kBorrowed).SetBody(BODYFUNC(ib) {
  const NodePtr gate = (FloatInput(ib) - 0.5) * kInfinity;
  NodePtrList sunk;
  for (const size_t i : {1, 2}) {
    if (IsScalar(ib->input(i), -kInfinity) && !(i == 2 && sunk.empty())) continue;
    const NodePtrList part = ib->EmitWhole("Minimum", {ib->input(i), i == 1 ? gate : -gate});
    if (part.empty()) return ib->Decline("the target has no true minimum");
    sunk.push_back(part.front());
  }
  return sunk.size() == 1 ? sunk : ib->EmitWhole("Maximum", sunk);
});

REG_EXPANDER_FUNC("Select").AsPlain().SetBody(BODYFUNC(ib) {
  const DType dtype = ib->input(1)->dtype();
  if (!IsFloat(dtype) || IsStorageOnly(dtype)) return {};
  for (const size_t i : {1, 2}) {
    const std::optional<Tensor> known = KnownScalar(ib->input(i));
    if (known && std::isnan(known->GetDouble(0))) return ib->Decline("the NaN would always win");
  }
  return ib->EmitWhole("Blend", {ib->Cast(ib->input(0), dtype), ib->input(1), ib->input(2)});
});

// ---- Rounding ----

// Runtimes that compute 16-bit floats in f32 skip the roundings in between, but not a cast to an
// integer. Twice the fraction reaches 1 past a half, or, beside an odd number, at a half.
REG_EXPANDER_FUNC("Round").AsPlain().SetOrder(-1).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  if (BitWidth(x->dtype()) > 16) return {};
  const auto truncated = [&](const NodePtr& y) {
    return ib->Cast(ib->Cast(y, DType::kI32), x->dtype());
  };
  const NodePtr whole = truncated(x);
  const NodePtr even = 1 - ib->Abs(whole - 2 * truncated(whole * 0.5));
  return {whole + truncated((x - whole) * (2 - even * TwoTo(-LayoutOf(x).fraction_bits)))};
});

// Around this number, floats are one apart.
REG_EXPANDER_FUNC("Round").AsPlain().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  if (BitWidth(x->dtype()) == 16) return {};
  const double shifter = 1.5 * TwoTo(LayoutOf(x).fraction_bits);
  return {x + shifter - shifter};
});

REG_EXPANDER_FUNC("Trunc").AsPlain().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {OnFloats(ib) ? ib->Apply("Sign", {x}) * ib->Floor(ib->Abs(x)) : x};
});

REG_EXPANDER_FUNC("Floor").AsPlain().SetBody(BODYFUNC(ib) {
  const NodePtr nearest = ib->Round(ib->input(0));
  return {nearest - ib->Apply("Step", {nearest - ib->input(0)})};
});

}  // namespace
}  // namespace expander
