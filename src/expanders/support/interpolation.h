// Interpolation filters.
#ifndef EXPANDER_EXPANDERS_SUPPORT_INTERPOLATION_H_
#define EXPANDER_EXPANDERS_SUPPORT_INTERPOLATION_H_

#include <cstdint>

#include "expander/ir_builder.h"

namespace expander {

// The tent, or Keys' cubic with slope `cubic_a` at distance 1.
struct InterpolationFilter {
  bool cubic = false;
  double cubic_a = -0.75;

  // The distance from which weights are 0.
  int64_t radius() const { return cubic ? 2 : 1; }

  // The cubics are factored, so that a sample at a whole distance weighs exactly 0 or 1.
  NodePtr Weight(const IrBuilder* ib, const NodePtr& offset) const {
    const auto d = ib->Minimum(ib->Abs(offset), radius());
    if (!cubic) return 1 - d;
    return (d - 1) *
           ib->Select(d <= 1, ((cubic_a + 2) * d - 1) * d - 1, cubic_a * (d - 2) * (d - 2));
  }
};

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUPPORT_INTERPOLATION_H_
