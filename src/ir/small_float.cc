#include "ir/small_float.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/dtype_table.h"

namespace expander {
namespace {

using enum FloatFormat::Specials;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr uint32_t kE8M0Nan = 0xFF;

// f8e8m0 is a bare exponent, with no sign, zero or subnormals. Halfway cases go up.
uint32_t EncodeE8M0(float value) {
  if (!std::isfinite(value) || value < 0) return kE8M0Nan;
  if (value == 0) return 0;
  const int exponent = std::ilogb(value) + (std::ldexp(value, -std::ilogb(value)) >= 1.5F ? 1 : 0);
  return static_cast<uint32_t>(std::max(exponent + 127, 0));
}

}  // namespace

uint32_t SignBit(const FloatFormat& format) {
  return 1U << (format.exponent_bits + format.mantissa_bits);
}

uint32_t LargestFinite(const FloatFormat& format) {
  const uint32_t all_ones = SignBit(format) - 1;
  if (format.specials == kIeee) return all_ones - (1U << format.mantissa_bits);
  return format.specials == kNanAtTop ? all_ones - 1 : all_ones;
}

float DecodeSmallFloat(DType dtype, uint32_t bits) {
  if (dtype == DType::kF8E8M0) {
    return bits == kE8M0Nan ? kNan : std::ldexp(1.0F, static_cast<int>(bits) - 127);
  }
  const FloatFormat& format = InfoOf(dtype).format;
  if (format.specials == kNanAtNegZero && bits == SignBit(format)) return kNan;
  const float sign = (bits & SignBit(format)) != 0 ? -1.0F : 1.0F;
  const uint32_t magnitude = bits & (SignBit(format) - 1);
  if (magnitude > LargestFinite(format)) {
    const bool infinite = format.specials == kIeee && magnitude == LargestFinite(format) + 1;
    return std::copysign(infinite ? std::numeric_limits<float>::infinity() : kNan, sign);
  }
  const int exponent = std::max(static_cast<int>(magnitude >> format.mantissa_bits), 1);
  const uint32_t significand = magnitude - ((exponent - 1) << format.mantissa_bits);
  return sign *
         std::ldexp(static_cast<float>(significand), exponent - format.bias - format.mantissa_bits);
}

uint32_t EncodeSmallFloat(DType dtype, float value) {
  if (dtype == DType::kF8E8M0) return EncodeE8M0(value);
  const FloatFormat& format = InfoOf(dtype).format;
  const uint32_t sign = std::signbit(value) ? SignBit(format) : 0;
  const uint32_t largest = LargestFinite(format);
  uint32_t magnitude = largest + 1;
  if (std::isfinite(value)) {
    // A significand that rounds up to the next power of two carries into the exponent by itself.
    const int exponent = std::max(std::ilogb(value), 1 - format.bias);
    const float significand =
        std::nearbyint(std::ldexp(std::abs(value), format.mantissa_bits - exponent));
    magnitude = static_cast<uint32_t>(((exponent + format.bias - 1) << format.mantissa_bits) +
                                      static_cast<int>(significand));
  }
  if (format.specials == kNanAtNegZero && magnitude == 0) return 0;
  if (magnitude <= largest) return sign | magnitude;
  switch (format.specials) {
    case kIeee:
      return sign | (largest + 1) | (std::isnan(value) ? 1U << (format.mantissa_bits - 1) : 0);
    case kNanAtTop:
      return sign | (largest + 1);
    case kNanAtNegZero:
      return SignBit(format);
    case kNone:
      break;
  }
  return std::isnan(value) ? SignBit(format) : sign | largest;
}

}  // namespace expander
