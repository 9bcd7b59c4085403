// Seeing a tensor in another rank, by merging neighbouring axes that an op treats alike.
#ifndef EXPANDER_EXPANDERS_SUBSTITUTES_AXIS_GROUPS_H_
#define EXPANDER_EXPANDERS_SUBSTITUTES_AXIS_GROUPS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "expander/ir_builder.h"

namespace expander {

// The order of a form that restates an op on other shapes: after the op's own forms.
inline constexpr int kRestated = 10;
// That of a form which uses another op in its place.
inline constexpr int kBorrowed = 20;

// Neighbours of one kind may merge, and an axis of size 1 merges with any.
using AxisKinds = std::vector<int64_t>;
inline constexpr int64_t kUnitAxis = 0;
inline constexpr int64_t kPlainAxis = 1;
// The kind of an axis that merges with no other.
inline int64_t OwnKind(int64_t axis) { return -1 - axis; }

// Every axis is plain, but for those in `apart`.
AxisKinds KindsWith(const Dims& shape, const ShapeVector& apart);
// Neighbours are alike if the same ones of `shapes` stretch along them to `whole`.
AxisKinds BroadcastKinds(const std::vector<Dims>& shapes, const Dims& whole);

class AxisGroups {
 public:
  // Merges from the front, and no more than it must; or adds leading axes. Nothing if the kinds do
  // not come down to `rank`.
  static std::optional<AxisGroups> Of(const AxisKinds& kinds, int64_t rank);

  int64_t rank() const { return rank_; }
  int64_t GroupOf(int64_t axis) const { return groups_[axis]; }
  // `shape` is aligned on the right.
  Dims Merged(const Dims& shape) const;
  NodePtr Merged(const IrBuilder* ib, const NodePtr& x) const {
    return ib->Reshape(x, Merged(x->shape()));
  }

 private:
  ShapeVector groups_;
  int64_t rank_ = 0;
};

inline constexpr std::array<int64_t, 3> kUsualRanks = {4, 3, 2};

// The first results that `attempt(groups)` gives for a usual rank other than that of `kinds`.
template <typename Attempt>
NodePtrList InOtherRank(const AxisKinds& kinds, const Attempt& attempt) {
  for (const int64_t rank : kUsualRanks) {
    if (rank == std::ssize(kinds)) continue;
    const std::optional<AxisGroups> groups = AxisGroups::Of(kinds, rank);
    if (NodePtrList results = groups ? attempt(*groups) : NodePtrList(); !results.empty())
      return results;
  }
  return {};
}

// The same, with the own rank first.
template <typename Attempt>
NodePtrList InAnyRank(const AxisKinds& kinds, const Attempt& attempt) {
  NodePtrList results = attempt(*AxisGroups::Of(kinds, std::ssize(kinds)));
  return results.empty() ? InOtherRank(kinds, attempt) : results;
}

// The first of `results` in `shape`, if there is one.
inline NodePtrList ReshapedTo(const IrBuilder* ib, const NodePtrList& results, const Dims& shape) {
  return results.empty() ? results : NodePtrList{ib->Reshape(results.front(), shape)};
}

// The attributes of the op being expanded, with some replaced.
inline Attrs AttrsWith(const IrBuilder* ib, Attrs changed) {
  changed.insert(ib->attrs().begin(), ib->attrs().end());
  return changed;
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUBSTITUTES_AXIS_GROUPS_H_
