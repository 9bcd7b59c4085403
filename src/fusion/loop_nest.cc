#include "fusion/loop_nest.h"

#include <algorithm>
#include <utility>

#include "llvm/ADT/STLExtras.h"

namespace expander {
namespace {

constexpr size_t kMaxSplitAxes = 24;

std::optional<SymInt> ExactQuotient(const SymInt& a, const SymInt& b) {
  const SymInt quotient = FloorDiv(a, b);
  return b != 0 && quotient * b == a ? std::optional(quotient) : std::nullopt;
}

}  // namespace

Dims LoopNest::IndexInto(const Dims& sizes, bool reduced) const {
  Dims index;
  Dims extents;
  for (const Axis& axis : group.axes) {
    if (axis.reduced != reduced) continue;
    index.push_back(axis.index);
    extents.push_back(axis.extent);
  }
  return ReshapeIndex(index, extents, sizes);
}

void LoopNest::MakeReduced(AxisSet axes) {
  for (size_t i = 0; i < group.axes.size(); ++i) group.axes[i].reduced |= (axes & AxisBit(i)) != 0;
}

bool LoopNest::SpansScores(const Access& access) const {
  if (!group.chain) return false;
  const Dims& result =
      std::ranges::find(group.members, Dims{group.chain->keys.index}, &Group::Member::inner)->index;
  const auto moves_with = [&](const SymInt& symbol) {
    return symbol.name().starts_with(kIndexPrefix) &&
           std::ranges::any_of(access.index, [&](const SymInt& i) { return i.Uses(symbol); });
  };
  return moves_with(group.chain->keys.index) &&
         std::ranges::any_of(result.end()[-2].symbols(), moves_with);
}

void LoopNest::AddRead(ValueId value, Read read) {
  std::vector<Read>& list = reads[value];
  const auto same = std::ranges::find(list, read.access, &Read::access);
  if (same == list.end()) {
    list.push_back(std::move(read));
    return;
  }
  same->repeats |= read.repeats;
  same->feeds_product |= read.feeds_product;
  same->depth = std::max(same->depth, read.depth);
}

void LoopNest::SplitAxesFor(ValueId value) {
  const auto split_once = [&] {
    for (const Read& read : reads[value]) {
      // A split rewrites the index, so it has to be a copy.
      for (const SymInt& index : Dims(read.access.index)) {
        if (SplitAxisFor(index)) return true;
      }
    }
    return false;
  };
  while (group.axes.size() < kMaxSplitAxes && split_once()) {
  }
  for (Read& read : std::exchange(reads[value], {})) AddRead(value, std::move(read));
}

bool LoopNest::SplitAxisFor(const SymInt& index) {
  const Dims operands = index.operands();
  if (std::ranges::any_of(operands, [&](const SymInt& operand) { return SplitAxisFor(operand); }))
    return true;
  if (index.kind() != SymInt::Kind::kFloorDiv && index.kind() != SymInt::Kind::kMod) return false;
  for (size_t axis = 0; axis < group.axes.size(); ++axis) {
    const SymInt& extent = group.axes[axis].extent;
    if (group.chain &&
        (group.axes[axis].reduced || group.axes[axis].index == group.chain->columns.index)) {
      continue;
    }
    const std::optional<SymInt> stride = StrideOf(operands[0], group.axes[axis].index);
    const std::optional<SymInt> factor =
        stride ? ExactQuotient(operands[1], *stride) : std::nullopt;
    if (!factor || *factor == 1 || *factor == extent || factor->max() <= 0) continue;
    if (!ExactQuotient(extent, *factor)) continue;
    Split(axis, *factor);
    return true;
  }
  return false;
}

void LoopNest::Split(size_t axis, const SymInt& factor) {
  const Axis whole = group.axes[axis];
  const SymInt count = FloorDiv(whole.extent, factor);
  const Axis outer{NewIndex(count), count, whole.reduced};
  const Axis inner{NewIndex(factor), factor, whole.reduced};
  group.axes[axis] = inner;
  group.axes.insert(group.axes.begin() + static_cast<ptrdiff_t>(axis), outer);
  const auto rewrite = [&](Dims& values) {
    for (SymInt& value : values)
      value = Replace(value, whole.index, outer.index * factor + inner.index);
  };
  for (Group::Member& member : group.members) {
    rewrite(member.index);
    rewrite(member.inner);
  }
  for (std::vector<Read>& list : llvm::make_second_range(reads)) {
    for (Read& read : list) {
      rewrite(read.access.index);
      rewrite(read.access.guards);
    }
  }
}

}  // namespace expander
