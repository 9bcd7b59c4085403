// Powers and roots.
#include <cmath>
#include <cstdint>
#include <numbers>

#include "expanders/support/float_maths.h"

namespace expander {
namespace {

// The exponents that models use, in an op or two; null for any other.
NodePtr PowerByConstant(const IrBuilder* ib, const NodePtr& a, double b) {
  // Each product of floats adds a rounding error.
  const double most_factors = IsFloat(a->dtype()) ? 4 : 64;
  if (b == std::floor(b) && 0 <= b && b <= most_factors) {
    return RepeatedProduct(ib, a, static_cast<int64_t>(b));
  }
  if (!IsFloat(a->dtype())) return nullptr;
  if (b == -1) return ib->Reciprocal(a);
  if (std::abs(b) != 0.5) return nullptr;
  // Unlike a root, a power treats -0 and minus infinity as positive.
  const auto base = ib->Select((a < 0) & (a > -kInfinity), a, ib->Abs(a));
  return b > 0 ? ib->Sqrt(base) : ib->Rsqrt(base);
}

// Square and multiply, over every bit of the exponent, so that even a wrapped result is exact.
NodePtr IntegerPower(const IrBuilder* ib, const NodePtr& a, const NodePtr& b) {
  auto power = ib->Scalar(1, a->dtype());
  auto square = a;
  auto bits = b;
  for (int bit = 0; bit < BitWidth(a->dtype()); ++bit) {
    const auto half = bits / 2;
    power = ib->Select(ib->Equal(half + half, bits), power, power * square);
    square = square * square;
    bits = half;
  }
  if (IsUnsigned(a->dtype())) return power;
  return ib->Select((b < 0) & ib->NotEqual(ib->Abs(a), 1), 0, power);
}

// The upper half of the significand (Veltkamp). The product of two such halves is exact.
NodePtr UpperHalf(const NodePtr& x) {
  const auto scaled = x * (TwoTo(LayoutOf(x).fraction_bits / 2 + 1) + 1);
  return scaled - (scaled - x);
}

// A number to about one and a half times the precision, as a sum whose `high` is an upper half.
struct Extended {
  NodePtr high;
  NodePtr low;
};

// log(m 2^e) = e ln 2 + 2 atanh s, where s = (m - 1) / (m + 1) is refined by its exact residual.
Extended ExtendedLog(const IrBuilder* ib, const NodePtr& x) {
  const auto parts = ib->Emit("SplitExponent", {x});
  const auto f = parts[0] - 1;
  const auto f_high = UpperHalf(f);
  const auto s_high = UpperHalf(f / (f + 2));
  const auto s_low = (f - 2 * s_high - s_high * f_high - s_high * (f - f_high)) / (f + 2);
  const auto s = s_high + s_low;
  const auto square = s * s;
  const auto ln2 = Ln2For(x);
  const auto whole = parts[1] * ln2.high;
  const auto small = ib->Fma(2 * s * square, Horner(ib, kAtanhSeries, square),
                             ib->Fma(parts[1], ln2.low, 2 * s_low));
  const auto high = UpperHalf(whole + 2 * s_high + small);
  return {high, whole - high + 2 * s_high + small};
}

// e^(b log a) for a positive, finite a. The exponential turns the absolute error of b log a into a
// relative one, which would be 100 ULP without the extended precision.
NodePtr PositivePower(const IrBuilder* ib, const NodePtr& a, const NodePtr& b) {
  const Extended log = ExtendedLog(ib, a);
  const auto b_high = UpperHalf(b);
  const auto high = b_high * log.high;
  const auto low = ib->Fma(b - b_high, log.high, b * log.low);
  const auto n = ib->Round((high + low) * std::numbers::log2e);
  const auto ln2 = Ln2For(a);
  // The clamp matters only where 2^n overflows or underflows anyway.
  const auto r = ib->Clamp(ib->Fma(n, -ln2.high, high) + ib->Fma(n, -ln2.low, low), -1, 1);
  return ib->Apply("Ldexp", {ib->Exp(r), n});
}

// The special cases are those of C's pow.
NodePtr FloatPower(const IrBuilder* ib, const NodePtr& a, const NodePtr& exponent) {
  // Past this, every exponent is even and acts as an infinite one does.
  const double limit = TwoTo(LayoutOf(a).fraction_bits + 12);
  const auto b = ib->Clamp(exponent, -limit, limit);
  const auto size = ib->Abs(a);
  const auto regular = (size > 0) & (size < kInfinity);
  const auto extreme = ib->Select(b > 0, size, ib->Select(b < 0, ib->Reciprocal(size), b));
  auto power = ib->Select(regular, PositivePower(ib, size, b), extreme);

  // An integer to a natural power is an integer, so that 3^6 is never 728.99994.
  const auto whole = ib->Equal(ib->Floor(b), b);
  power = ib->Select(whole & (b > 0) & ib->Equal(ib->Floor(a), a), ib->Round(power), power);

  power = ib->Select(SignBit(ib, a) & whole & IsOdd(ib, b), -power, power);
  power = ib->Select(regular & (a < 0) & ~whole, kNan, power);
  return ib->Select(ib->Equal(b, 0) | ib->Equal(a, 1), 1, power);
}

// Integers are exact, and a negative integer exponent gives 0 unless the base is 1 or -1.
REG_EXPANDER_FUNC("Pow").Takes("a, b").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& a = ib->input(0);
  const auto& b = ib->input(1);
  Require(a->dtype() == b->dtype(), "the operands must share a dtype, but are ", a->type(), " and ",
          b->type());
  if (const auto known = KnownScalar(b)) {
    if (const auto power = PowerByConstant(ib, a, known->GetDouble(0))) {
      return {ib->BroadcastTo(power, BroadcastShapes(a->shape(), b->shape()))};
    }
  }
  return {IsFloat(a->dtype()) ? FloatPower(ib, a, b) : IntegerPower(ib, a, b)};
});

REG_EXPANDER_FUNC("Rsqrt").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->Reciprocal(ib->Sqrt(ib->input(0)))};
});

// Unlike x rsqrt(x), this is right at 0 and at infinity.
REG_EXPANDER_FUNC("Sqrt").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->Reciprocal(ib->Rsqrt(ib->input(0)))};
});

// Heron's rule on the mantissa: each step doubles the 4 correct bits of the first guess.
REG_EXPANDER_FUNC("Sqrt").AsAlternative("iteration").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto parts = ib->Emit("SplitExponent", {x});
  const auto half = ib->Floor(parts[1] * 0.5);
  const auto square = parts[0] * (parts[1] - 2 * half + 1);
  auto root = ib->Fma(square, 0.4, 0.6);
  for (int bits = 4; bits <= LayoutOf(x).fraction_bits; bits *= 2) {
    root = 0.5 * (root + square / root);
  }
  const auto special = ib->Select(x < 0, kNan, x);
  return {ib->Select((x > 0) & (x < kInfinity), ib->Apply("Ldexp", {root, half}), special)};
});

}  // namespace
}  // namespace expander
