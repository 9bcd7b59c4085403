// Operands and sums with one element per channel, for any channel axis.
#ifndef EXPANDER_EXPANDERS_SUPPORT_CHANNELS_H_
#define EXPANDER_EXPANDERS_SUPPORT_CHANNELS_H_

#include <cstdint>
#include <string_view>

#include "expander/ir_builder.h"
#include "expanders/support/axes.h"

namespace expander {

// Lays `values` out to broadcast along `axis` of `x`.
inline NodePtr AlongChannels(const IrBuilder* ib, const NodePtr& values, const NodePtr& x,
                             int64_t axis, std::string_view name = "one value per channel") {
  return AlignedAt(ib, WithShape(ib, values, name, {x->dim(axis)}), axis, x->rank());
}

inline ShapeVector AxesOtherThan(int64_t axis, const NodePtr& x) {
  ShapeVector axes = AxesBetween(0, x->rank());
  axes.erase(axes.begin() + NormalizeAxis(axis, x->rank()));
  return axes;
}

// The number of elements in each channel, as a scalar of the dtype of `x`.
inline NodePtr ChannelSize(const IrBuilder* ib, const NodePtr& x, int64_t axis) {
  return CountAs(ib, Product(ShapeWith(x, axis, 1)), x->dtype());
}

// Unlike `ReduceSum`, sums nothing for an empty list.
inline NodePtr SumOver(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes) {
  return axes.empty() ? x : ib->ReduceSum(x, axes, false);
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUPPORT_CHANNELS_H_
