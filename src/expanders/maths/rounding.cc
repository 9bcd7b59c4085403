// Rounding to integers, signs, and division with a remainder.

#include "expanders/support/float_maths.h"

namespace expander {
namespace {

// From 2^fraction_bits up every float is an integer, so adding that much rounds, ties to even.
REG_EXPANDER_FUNC("Round").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  if (BitWidth(x->dtype()) == 16) return ib->Decline("a runtime may not round each 16-bit sum");
  const double shifter = TwoTo(LayoutOf(x).fraction_bits);
  const auto a = ib->Abs(x);
  return {ib->Select(a < shifter, OddFrom(ib, a + shifter - shifter, x), x)};
});

REG_EXPANDER_FUNC("Floor").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto nearest = ib->Round(x);
  return {ib->Select(nearest > x, nearest - 1, nearest)};
});

REG_EXPANDER_FUNC("Ceil").Takes("x").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {IsInteger(x->dtype()) ? x : -ib->Floor(-x)};
});

REG_EXPANDER_FUNC("Trunc").Takes("x").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {IsInteger(x->dtype()) ? x : ib->Select(x < 0, -ib->Floor(-x), ib->Floor(x))};
});

// A zero and NaN stay as they are.
REG_EXPANDER_FUNC("Sign").Takes("x").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto rest = IsUnsigned(x->dtype()) ? x : ib->Select(x < 0, -1, x);
  return {ib->Select(x > 0, 1, rest)};
});

// a - b trunc(a/b) is off by up to a whole b once the quotient is rounded. With integer mantissas,
// |a| = A 2^(e + gap) and |b| = B 2^e, the remainder is (A 2^gap mod B) 2^e, by square and
// multiply.
NodePtr FloatRemainder(const IrBuilder* ib, const NodePtr& a, const NodePtr& b) {
  const FloatLayout layout = LayoutOf(a);
  const int precision = layout.fraction_bits + 1;
  const auto dividend = ib->Emit("SplitExponent", {ib->Abs(a)});
  const auto divisor = ib->Emit("SplitExponent", {ib->Abs(b)});
  const auto integer = [&](const NodePtr& x) { return ib->Cast(x, DType::kI64); };
  const auto real = [&](const NodePtr& n) { return ib->Cast(n, a->dtype()); };
  const auto modulus = ib->Maximum(integer(divisor[0] * TwoTo(precision)), 1);
  const auto product = [&](const NodePtr& p, const NodePtr& q) {
    if (2 * precision < 60) return ib->Rem(p * q, modulus);
    // A quotient that is nearly right leaves a small difference, even though the products wrap.
    return ib->Rem(p * q - integer(real(p) * real(q) / real(modulus)) * modulus, modulus);
  };

  const auto gap = dividend[1] - divisor[1];
  auto power = ib->Scalar(1, DType::kI64);
  for (int bit = 2 * (layout.max_exponent + 1); bit > 0; bit /= 2) {
    const auto doubles = IsOdd(ib, gap * (1.0 / bit));
    power = product(power, ib->Select(doubles, power + power, power));
  }
  const auto residue = product(power, integer(dividend[0] * TwoTo(precision)));
  const auto size = ib->Apply(
      "Ldexp", {real(ib->Select(residue < 0, residue + modulus, residue)), divisor[1] - precision});
  const auto defined = (ib->Abs(a) < kInfinity) & (ib->Abs(b) > 0);
  return ib->Select(ib->Abs(a) < ib->Abs(b), a, ib->Select(defined, FlipSign(ib, size, a), kNan));
}

REG_EXPANDER_FUNC("Rem").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& a = ib->input(0);
  const auto& b = ib->input(1);
  return {IsFloat(a->dtype()) ? FloatRemainder(ib, a, b) : a - a / b * b};
});

// Where the truncated quotient is one above the floored one.
NodePtr SignsDiffer(const NodePtr& remainder, const NodePtr& b) {
  return ((remainder < 0) & (b > 0)) | ((remainder > 0) & (b < 0));
}

// The remainder with the divisor's sign, as Python's %.
REG_EXPANDER_FUNC("FloorMod").Takes("a, b").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& b = ib->input(1);
  const auto remainder = ib->Rem(ib->input(0), b);
  if (IsUnsigned(b->dtype())) return {remainder};
  const auto floored = ib->Select(SignsDiffer(remainder, b), remainder + b, remainder);
  return {IsFloat(b->dtype()) ? FlipSign(ib, ib->Abs(floored), b) : floored};
});

// Python's //. floor(a/b) is wrong where the quotient rounds up to an integer, as 1 / 0.1 does.
REG_EXPANDER_FUNC("FloorDiv").Takes("a, b").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& a = ib->input(0);
  const auto& b = ib->input(1);
  const auto quotient = a / b;
  if (IsUnsigned(a->dtype())) return {quotient};
  const auto remainder = ib->Rem(a, b);
  const auto truncated = IsFloat(a->dtype()) ? ib->Round((a - remainder) / b) : quotient;
  const auto floored = ib->Select(SignsDiffer(remainder, b), truncated - 1, truncated);
  if (!IsFloat(a->dtype())) return {floored};
  const auto signed_zero = quotient * 0;
  return {ib->Select(ib->Equal(b, 0), quotient,
                     ib->Select(ib->Equal(floored, 0), signed_zero, floored))};
});

}  // namespace
}  // namespace expander
