#include "audit/ulp.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace expander {
namespace {

template <typename T>
FloatLimits LimitsOfType() {
  using Limits = std::numeric_limits<T>;
  return {Limits::epsilon(), Limits::min(), Limits::max()};
}

}  // namespace

FloatLimits LimitsOf(DType dtype) {
  if (dtype == DType::kF16) return {0x1p-10, 0x1p-14, 0x1.ffcp15};
  if (dtype == DType::kBF16) return {0x1p-7, 0x1p-126, 0x1.fep127};
  return dtype == DType::kF32 ? LimitsOfType<float>() : LimitsOfType<double>();
}

double UlpAt(double value, DType dtype) {
  if (!IsArithmeticFloat(dtype)) return 1;
  const FloatLimits limits = LimitsOf(dtype);
  const double size = std::clamp(std::abs(value), limits.smallest_normal, limits.largest);
  return std::ldexp(limits.epsilon, std::ilogb(size));
}

double UlpError(double actual, long double expected, DType dtype) {
  constexpr double kInfinite = std::numeric_limits<double>::infinity();
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  if (std::isnan(actual) || std::isnan(expected)) return kInfinite;
  const double ulp = UlpAt(static_cast<double>(expected), dtype);
  if (!IsArithmeticFloat(dtype)) return static_cast<double>(std::abs(actual - expected));

  const FloatLimits limits = LimitsOf(dtype);
  // Leaves room for a product such as x e^x, whose exponential flushes first.
  const double near_underflow = 8 * (std::ilogb(limits.largest) + 1) * limits.smallest_normal;
  const bool flushed = actual == 0 && std::abs(expected) < near_underflow;
  if (flushed && dtype != DType::kF16) return 0;
  if (std::isfinite(actual)) return static_cast<double>(std::abs(actual - expected) / ulp);
  // An infinity counts as the value after the largest, if the exact result is that close.
  const long double towards = actual > 0 ? expected : -expected;
  const auto error = static_cast<double>(std::max(0.0L, (limits.largest - towards) / ulp + 1));
  return error < 64 ? error : kInfinite;
}

}  // namespace expander
