#include "expanders/substitutes/axis_groups.h"

#include <algorithm>

namespace expander {

AxisKinds KindsWith(const Dims& shape, const ShapeVector& apart) {
  AxisKinds kinds;
  for (const SymInt& size : shape) kinds.push_back(size == 1 ? kUnitAxis : kPlainAxis);
  for (const int64_t axis : apart) kinds[axis] = OwnKind(axis);
  return kinds;
}

AxisKinds BroadcastKinds(const std::vector<Dims>& shapes, const Dims& whole) {
  AxisKinds kinds;
  for (int64_t axis = 0; axis < std::ssize(whole); ++axis) {
    int64_t kind = kPlainAxis;
    bool settled = true;
    for (const Dims& shape : shapes) {
      const int64_t own = axis + std::ssize(shape) - std::ssize(whole);
      const SymInt size = own < 0 ? SymInt(1) : shape[own];
      kind = 2 * kind + static_cast<int64_t>(size == 1);
      settled &= size == 1 || size == whole[axis];
    }
    kinds.push_back(whole[axis] == 1 ? kUnitAxis : settled ? kind : OwnKind(axis));
  }
  return kinds;
}

std::optional<AxisGroups> AxisGroups::Of(const AxisKinds& kinds, int64_t rank) {
  AxisGroups result;
  result.rank_ = rank;
  int64_t excess = std::ssize(kinds) - rank;
  int64_t group = std::max<int64_t>(-excess, 0) - 1;
  int64_t open = kUnitAxis;
  for (const int64_t kind : kinds) {
    const bool alike = kind == open || kind == kUnitAxis || open == kUnitAxis;
    if (excess > 0 && !result.groups_.empty() && alike) {
      --excess;
      if (kind != kUnitAxis) open = kind;
    } else {
      ++group;
      open = kind;
    }
    result.groups_.push_back(group);
  }
  return excess > 0 ? std::nullopt : std::optional(result);
}

Dims AxisGroups::Merged(const Dims& shape) const {
  Dims merged(rank_, 1);
  auto group = groups_.end() - std::ssize(shape);
  for (const SymInt& size : shape) {
    merged[*group] = merged[*group] * size;
    ++group;
  }
  return merged;
}

}  // namespace expander
