// Conversions to and from narrow dtypes. Scales and zero points simply broadcast.
#include <cmath>
#include <map>
#include <string>
#include <utility>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

// 16-bit floats cannot hold the integers that quantisation passes through.
NodePtr Widened(const IrBuilder* ib, const NodePtr& x) {
  return ib->Cast(x, WorkingFloat(x->dtype()));
}

std::pair<double, double> FiniteRange(DType dtype) {
  if (IsInteger(dtype)) {
    const double count = std::ldexp(1.0, BitWidth(dtype));
    return IsUnsigned(dtype) ? std::pair(0.0, count - 1) : std::pair(-count / 2, count / 2 - 1);
  }
  const std::map<DType, double> largest = {{DType::kF8E4M3FN, 448}, {DType::kF8E4M3FNUZ, 240},
                                           {DType::kF8E5M2, 57344}, {DType::kF8E5M2FNUZ, 57344},
                                           {DType::kF4E2M1, 6},     {DType::kF6E2M3, 7.5},
                                           {DType::kF6E3M2, 28}};
  Require(largest.contains(dtype), "expected an integer or a signed float of at most 8 bits as the",
          " dtype, but found ", dtype);
  return {-largest.at(dtype), largest.at(dtype)};
}

// A Cast that takes what is out of range, infinities too, to the nearest finite value.
REG_EXPANDER_FUNC("SaturatingCast").Takes("x; dtype").SetBody(BODYFUNC(ib) {
  const auto dtype = ib->attr<DType>("dtype");
  const auto [lowest, highest] = FiniteRange(dtype);
  return {ib->Cast(ib->Clamp(Widened(ib, ib->input(0)), lowest, highest), dtype)};
});

// Rounds a magnitude "up", "down" or to the "nearest" power of two, as an f8e8m0. Past the dtype's
// range it saturates or else gives NaN.
REG_EXPANDER_FUNC("CastToExponent")
    .Takes(R"(x; round_mode="up", saturate=true)")
    .SetBody(BODYFUNC(ib) {
      const auto rounding = ChoiceOf(ib, "round_mode", {"up", "down", "nearest"});
      const NodePtr magnitude = ib->Abs(Widened(ib, ib->input(0)));
      const NodePtr x = ib->Clamp(magnitude, 0x1p-127, 0x1p127);
      NodePtr power = ib->Cast(ib->Cast(x, DType::kF8E8M0), x->dtype());
      if (rounding == "up") power = ib->Select(power < x, power * 2, power);
      if (rounding == "down") power = ib->Select(power > x, power / 2, power);
      if (!ib->attr<bool>("saturate")) power = ib->Select(ib->Equal(x, magnitude), power, NAN);
      return {ib->Cast(power, DType::kF8E8M0)};
    });

// x/scale + zero_point, with ties to even. The division is done in the dtype of `x` and `scale`.
// Only a float dtype can do without saturation.
REG_EXPANDER_FUNC("Quantize")
    .Takes("x, scale, zero_point?; dtype, saturate=true")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      RequireFloat(x);
      const auto dtype = ib->attr<DType>("dtype");
      NodePtr steps = Widened(ib, x / ib->input(1));
      if (IsInteger(dtype)) steps = ib->Round(steps);
      if (ib->has_input(2)) steps = steps + ib->Cast(ib->input(2), steps->dtype());
      if (IsFloat(dtype) && !ib->attr<bool>("saturate")) return {ib->Cast(steps, dtype)};
      return ib->Emit("SaturatingCast", {steps}, {{"dtype", dtype}});
    });

// (q - zero_point)*scale, in the dtype of `scale`.
REG_EXPANDER_FUNC("Dequantize").Takes("q, scale, zero_point?").SetBody(BODYFUNC(ib) {
  const DType dtype = ib->input(1)->dtype();
  Require(IsFloat(dtype), "expected a float scale, but found ", ib->input(1)->type());
  const NodePtr scale = Widened(ib, ib->input(1));
  NodePtr steps = ib->Cast(ib->input(0), scale->dtype());
  if (ib->has_input(2)) steps = steps - ib->Cast(ib->input(2), scale->dtype());
  return {ib->Cast(steps * scale, dtype)};
});

// Quantises to u8 over the range of `x`, stretched to hold 0. Gives q, scale and zero point.
REG_EXPANDER_FUNC("QuantizeToOwnRange").Takes("x").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const NodePtr low = ib->Minimum(ib->ReduceMin(x, ShapeVector{}, false), 0);
  const NodePtr high = ib->Maximum(ib->ReduceMax(x, ShapeVector{}, false), 0);
  const NodePtr step =
      ib->Select(ib->IsInf(high - low), high / 255 - low / 255, (high - low) / 255);
  const NodePtr scale = ib->Select(ib->Equal(high, low), 1, step);
  const Attrs to_bytes = {{"dtype", DType::kU8}};
  const NodePtr zero_point = ib->Apply("Quantize", {-low, scale}, to_bytes);
  return {ib->Apply("Quantize", {x, scale, zero_point}, to_bytes), scale, zero_point};
});

}  // namespace
}  // namespace expander
