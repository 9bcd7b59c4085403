// The circular functions and their inverses.
#include <array>
#include <numbers>

#include "expanders/support/float_maths.h"

namespace expander {
namespace {

using std::numbers::pi;

// Pi/2 as a sum of pieces of `bits` bits each, so that a product with an integer as short is exact.
struct HalfPiPieces {
  int bits;
  std::array<double, 6> pieces;
};
constexpr HalfPiPieces kHalfPiF32 = {
    12, {0x1.922p+0, -0x1.28p-18, -0x1.778p-25, 0x1.69p-39, -0x1.ee8p-50, 0x1.313198p-61}};
constexpr HalfPiPieces kHalfPiF64 = {26,
                                     {0x1.921fb58p+0, -0x1.dde974p-27, 0x1.1a6264p-54,
                                      -0x1.9d747fp-79, -0x1.1f1976p-106, -0x1.6fdb1f7759834p-131}};

// x = quadrant pi/2 + angle, up to whole turns.
struct Reduced {
  NodePtr quadrant;
  NodePtr angle;
};

// Cody and Waite's reduction with the multiple of pi/2 in two halves, which is accurate up to
// |x| = 2^24 in f32 and 2^52 in f64. Past that, where neighbouring floats are over a radian apart,
// the clamp still gives a point on the unit circle.
Reduced ReduceAngle(const IrBuilder* ib, const NodePtr& x) {
  const auto& [bits, pieces] = x->dtype() == DType::kF64 ? kHalfPiF64 : kHalfPiF32;
  const auto high = ib->Round(x * (2 / pi / TwoTo(bits))) * TwoTo(bits);
  // Halving keeps the product finite for the largest x.
  const auto rest = 2 * ib->Fma(high, -pieces[0] / 2, 0.5 * x);
  const auto low = ib->Round(ib->Fma(high, -pieces[1] - pieces[2], rest) * (2 / pi));
  // The products of one magnitude, whose sum is exact.
  const auto level = [&low, &high, &pieces = pieces, ib](size_t k) {
    return ib->Fma(low, pieces[k], high * pieces[k + 1]);
  };
  const auto exact = rest - level(0) - level(1);
  const auto rounded = exact - level(2);
  const auto angle = rounded + (exact - rounded - level(2) - level(3)) - level(4);
  return {low, ib->Clamp(angle, -0.8, 0.8)};
}

// sin(quadrant pi/2 + angle).
NodePtr SineIn(const IrBuilder* ib, const NodePtr& quadrant, const NodePtr& angle) {
  const auto value = ib->Select(IsOdd(ib, quadrant), Horner(ib, kCosSeries, angle * angle),
                                OddSeries(ib, kSinSeries, angle));
  return ib->Select(IsOdd(ib, quadrant * 0.5), -value, value);
}

REG_EXPANDER_FUNC("Sin").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto [quadrant, angle] = ReduceAngle(ib, x);
  // A tiny x is its own sine, with its sign and its subnormal bits.
  return {ib->Select(ib->Abs(x) < 1e-10, x, SineIn(ib, quadrant, angle))};
});

// The turns come off first: adding 1 to a huge quadrant would change nothing.
REG_EXPANDER_FUNC("Cos").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto [quadrant, angle] = ReduceAngle(ib, ib->input(0));
  return {SineIn(ib, ib->Fma(ib->Floor(quadrant * 0.25), -4, quadrant) + 1, angle)};
});

REG_EXPANDER_FUNC("Tan").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  return {ib->Sin(x) / ib->Cos(x)};
});

// The series serves up to 1/2. Past that it gives asin sqrt((1 - a) / 2), which is acos(a) / 2.
NodePtr FoldedArcsine(const IrBuilder* ib, const NodePtr& a) {
  return OddSeries(ib, kAsinSeries, ib->Select(a > 0.5, ib->Sqrt(ib->Fma(a, -0.5, 0.5)), a));
}

REG_EXPANDER_FUNC("Asin").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto a = ib->Abs(x);
  const auto folded = FoldedArcsine(ib, a);
  return {OddFrom(ib, ib->Select(a > 0.5, ib->Fma(folded, -2, pi / 2), folded), x)};
});

REG_EXPANDER_FUNC("Acos").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto a = ib->Abs(x);
  const auto folded = FlipSign(ib, FoldedArcsine(ib, a), x);
  const auto near_an_end = ib->Select(x < 0, ib->Fma(folded, 2, pi), 2 * folded);
  return {ib->Select(a > 0.5, near_an_end, pi / 2 - folded)};
});

// The angle of the point (x, y) in the first quadrant, given the smaller over the larger of them.
NodePtr AngleOfSlope(const IrBuilder* ib, const NodePtr& slope, const NodePtr& steep) {
  const auto angle = OddSeries(ib, kAtanSeries, slope);
  return ib->Select(steep, pi / 2 - angle, angle);
}

REG_EXPANDER_FUNC("Atan").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto a = ib->Abs(x);
  const auto steep = a > 1;
  return {OddFrom(ib, AngleOfSlope(ib, ib->Select(steep, ib->Reciprocal(a), a), steep), x)};
});

REG_EXPANDER_FUNC("Atan2").Takes("y, x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& y = FloatInput(ib);
  const auto& x = ib->input(1);
  const auto rise = ib->Abs(y);
  const auto run = ib->Abs(x);
  const auto steep = rise > run;
  // 0/0 counts as 0, and infinity/infinity as 1.
  const auto slope = ib->Select(ib->Equal(rise, run), ib->Select(rise > 0, 1, rise),
                                ib->Select(steep, run, rise) / ib->Select(steep, rise, run));
  const auto acute = AngleOfSlope(ib, slope, steep);
  const auto angle = ib->Select(SignBit(ib, x), pi - acute, acute);
  return {ib->Select(SignBit(ib, y), -angle, angle)};
});

}  // namespace
}  // namespace expander
