// Basic arithmetic, comparisons and logic in terms of one another, for a target that lacks some.
// Each keeps NaN, infinities and the sign of zero.
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

const NodePtr& Lhs(const IrBuilder* ib) { return ib->input(0); }
const NodePtr& Rhs(const IrBuilder* ib) { return ib->input(1); }
bool OnFloats(const IrBuilder* ib) { return IsFloat(Lhs(ib)->dtype()); }
NodePtr Truth(const IrBuilder* ib, bool value) { return ib->Scalar(value, DType::kBool); }

// ---- Arithmetic ----

// 0 - x, unlike -x, turns both zeros into +0.
REG_EXPANDER_FUNC("Abs").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {IsUnsigned(x->dtype()) ? x : ib->Select(x > 0, x, 0 - x)};
});

REG_EXPANDER_FUNC("Neg").SetBody(BODYFUNC(ib) { return {-0.0 - ib->input(0)}; });

REG_EXPANDER_FUNC("Neg").AsAlternative("product").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {x * ib->Cast(ib->Scalar(-1, DType::kI64), x->dtype())};
});

REG_EXPANDER_FUNC("Add").SetBody(BODYFUNC(ib) { return {Lhs(ib) - -Rhs(ib)}; });

REG_EXPANDER_FUNC("Sub").SetBody(BODYFUNC(ib) { return {Lhs(ib) + -Rhs(ib)}; });

REG_EXPANDER_FUNC("Fma").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->input(0) * ib->input(1) + ib->input(2)};
});

REG_EXPANDER_FUNC("Reciprocal").SetBody(BODYFUNC(ib) { return {1 / ib->input(0)}; });

// The reciprocal of a subnormal divisor would overflow, so both operands are scaled first.
REG_EXPANDER_FUNC("Div").ComputeInF32().SetBody(BODYFUNC(ib) {
  if (!OnFloats(ib)) return ib->Decline("an integer quotient has no exact substitute");
  const auto& b = Rhs(ib);
  const FloatLayout layout = LayoutOf(b);
  const auto scale = ib->Select(ib->Abs(b) < TwoTo(1 - layout.max_exponent),
                                TwoTo(layout.fraction_bits), ib->Scalar(1, b->dtype()));
  return {Lhs(ib) * scale * ib->Reciprocal(b * scale)};
});

// The second operand where it beats the first or is NaN.
NodePtrList Winner(const IrBuilder* ib, const NodePtr& second_wins) {
  return {
      ib->Select(OnFloats(ib) ? second_wins | ib->IsNan(Rhs(ib)) : second_wins, Rhs(ib), Lhs(ib))};
}

REG_EXPANDER_FUNC("Maximum").SetBody(BODYFUNC(ib) { return Winner(ib, Rhs(ib) > Lhs(ib)); });

REG_EXPANDER_FUNC("Minimum").SetBody(BODYFUNC(ib) { return Winner(ib, Rhs(ib) < Lhs(ib)); });

// Reverses the order of the numbers. For integers -x would not do: the lowest is its own negative.
NodePtr Mirrored(const IrBuilder* ib, const NodePtr& x) { return OnFloats(ib) ? -x : -x - 1; }

REG_EXPANDER_FUNC("Maximum").AsAlternative("mirrored").SetBody(BODYFUNC(ib) {
  return {Mirrored(ib, ib->Minimum(Mirrored(ib, Lhs(ib)), Mirrored(ib, Rhs(ib))))};
});

REG_EXPANDER_FUNC("Minimum").AsAlternative("mirrored").SetBody(BODYFUNC(ib) {
  return {Mirrored(ib, ib->Maximum(Mirrored(ib, Lhs(ib)), Mirrored(ib, Rhs(ib))))};
});

// ---- Comparisons. With NaN all are false, so none is the negation of another. ----

REG_EXPANDER_FUNC("Less").SetBody(BODYFUNC(ib) { return {Rhs(ib) > Lhs(ib)}; });

REG_EXPANDER_FUNC("Greater").SetBody(BODYFUNC(ib) { return {Rhs(ib) < Lhs(ib)}; });

REG_EXPANDER_FUNC("Greater").AsAlternative("from GreaterEqual").SetBody(BODYFUNC(ib) {
  return {(Lhs(ib) >= Rhs(ib)) & ~(Rhs(ib) >= Lhs(ib))};
});

REG_EXPANDER_FUNC("LessEqual").SetBody(BODYFUNC(ib) { return {Rhs(ib) >= Lhs(ib)}; });

REG_EXPANDER_FUNC("GreaterEqual").SetBody(BODYFUNC(ib) { return {Rhs(ib) <= Lhs(ib)}; });

REG_EXPANDER_FUNC("GreaterEqual").AsAlternative("from Greater").SetBody(BODYFUNC(ib) {
  if (!OnFloats(ib)) return {~(Rhs(ib) > Lhs(ib))};
  return {(Lhs(ib) > Rhs(ib)) | ib->Equal(Lhs(ib), Rhs(ib))};
});

REG_EXPANDER_FUNC("Equal").SetBody(BODYFUNC(ib) {
  const auto& a = Lhs(ib);
  const auto& b = Rhs(ib);
  if (a->dtype() == DType::kBool) return {ib->Select(a, b, ~b)};
  const auto neither_greater = ~((a > b) | (b > a));
  return {OnFloats(ib) ? neither_greater & ~(ib->IsNan(a) | ib->IsNan(b)) : neither_greater};
});

REG_EXPANDER_FUNC("IsNan").SetBody(BODYFUNC(ib) {
  return {ib->NotEqual(ib->input(0), ib->input(0))};
});

REG_EXPANDER_FUNC("IsNan").AsAlternative("unordered").SetBody(BODYFUNC(ib) {
  return {~((ib->input(0) > 0) | (ib->input(0) < 1))};
});

REG_EXPANDER_FUNC("IsInf").SetBody(BODYFUNC(ib) {
  return {ib->Equal(ib->Abs(ib->input(0)), kInfinity)};
});

// ---- Logic ----

REG_EXPANDER_FUNC("LogicalNot").SetBody(BODYFUNC(ib) {
  return {ib->Select(ib->input(0), Truth(ib, false), Truth(ib, true))};
});

REG_EXPANDER_FUNC("LogicalNot").AsAlternative("compared").SetBody(BODYFUNC(ib) {
  return {ib->Cast(ib->input(0), DType::kF32) < 0.5};
});

// The operands, counted as 0 or 1, add up to more than `threshold`.
NodePtrList CountExceeds(const IrBuilder* ib, double threshold) {
  return {ib->Cast(Lhs(ib), DType::kF32) + ib->Cast(Rhs(ib), DType::kF32) > threshold};
}

REG_EXPANDER_FUNC("LogicalAnd").SetBody(BODYFUNC(ib) {
  return {ib->Select(Lhs(ib), Rhs(ib), Truth(ib, false))};
});

REG_EXPANDER_FUNC("LogicalAnd").AsAlternative("counted").SetBody(BODYFUNC(ib) {
  return CountExceeds(ib, 1.5);
});

REG_EXPANDER_FUNC("LogicalOr").SetBody(BODYFUNC(ib) {
  return {ib->Select(Lhs(ib), Truth(ib, true), Rhs(ib))};
});

REG_EXPANDER_FUNC("LogicalOr").AsAlternative("counted").SetBody(BODYFUNC(ib) {
  return CountExceeds(ib, 0.5);
});

// Floats are chosen by their bits: multiplying by a mask would let the unused side's NaN through.
REG_EXPANDER_FUNC("Select").SetBody(BODYFUNC(ib) {
  const auto& cond = ib->input(0);
  const auto& a = ib->input(1);
  const auto& b = ib->input(2);
  if (a->dtype() == DType::kBool) return {(cond & a) | (~cond & b)};
  if (IsStorageOnly(a->dtype())) return ib->Decline(Text(a->dtype(), " has no arithmetic"));
  const auto blend = [&](const NodePtr& p, const NodePtr& q) {
    return q + ib->Cast(cond, p->dtype()) * (p - q);
  };
  if (IsInteger(a->dtype())) return {blend(a, b)};
  const DType bits = LayoutOf(a).bits;
  return {ib->Bitcast(blend(ib->Bitcast(a, bits), ib->Bitcast(b, bits)), a->dtype())};
});

REG_EXPANDER_FUNC("Cast").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto dtype = ib->attr<DType>("dst_type");
  if (x->dtype() == DType::kBool)
    return {ib->Select(x, ib->Scalar(1, dtype), ib->Scalar(0, dtype))};
  if (dtype == DType::kBool && !IsStorageOnly(x->dtype())) return {ib->NotEqual(x, 0)};
  return ib->Decline("only a conversion to or from bool has a substitute");
});

}  // namespace
}  // namespace expander
