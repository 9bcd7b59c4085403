// The factors by which an axis is resized, as exact fractions.
#ifndef EXPANDER_EXPANDERS_SUPPORT_SCALE_FACTORS_H_
#define EXPANDER_EXPANDERS_SUPPORT_SCALE_FACTORS_H_

#include <array>
#include <cmath>
#include <cstdint>

#include "expander/ir_builder.h"

namespace expander {

struct ScaleFactor {
  SymInt top = 1;
  SymInt bottom = 1;
};

// The first convergent of its continued fraction that rounds to the same f32. A file can only hold
// 0.7 as 0.69999999, which taken at its word would resize 10 elements to 6.
inline ScaleFactor IntendedFraction(double value) {
  constexpr double kLimit = 1 << 24;
  Require(std::abs(value) < kLimit, "cannot resize with the value ", value);
  std::array<double, 2> top = {0, 1};
  std::array<double, 2> bottom = {1, 0};
  for (double rest = value;; rest = 1 / (rest - std::floor(rest))) {
    if (bottom[0] + std::floor(rest) * bottom[1] > kLimit) break;
    top = {top[1], top[0] + std::floor(rest) * top[1]};
    bottom = {bottom[1], bottom[0] + std::floor(rest) * bottom[1]};
    if (static_cast<float>(top[1] / bottom[1]) == static_cast<float>(value)) break;
  }
  return {static_cast<int64_t>(top[1]), static_cast<int64_t>(bottom[1])};
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUPPORT_SCALE_FACTORS_H_
