// A permutation of many axes as permutations of few. Axes that stay neighbours move as one block.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "expanders/substitutes/axis_groups.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

// The axes that are not of size 1, as they lie now. `places` says where each has to go.
struct Layout {
  Dims sizes;
  ShapeVector places;

  // Merges the neighbours that are in their final order.
  Layout Coalesced() const {
    Layout merged;
    for (size_t i = 0; i < places.size(); ++i) {
      if (i > 0 && places[i] == places[i - 1] + 1) {
        merged.sizes.back() = merged.sizes.back() * sizes[i];
      } else {
        merged.sizes.push_back(sizes[i]);
        merged.places.push_back(places[i]);
      }
    }
    const ShapeVector gapped = merged.places;
    for (int64_t& place : merged.places)
      place = std::ranges::count_if(gapped, [&](int64_t other) { return other < place; });
    return merged;
  }
};

// Cuts the axes into blocks, which begin at `starts`, and lays those out in the order `perm`.
struct Move {
  ShapeVector starts;
  ShapeVector perm;

  template <typename List>
  List Block(const List& list, int64_t i) const {
    const bool last = i + 1 == std::ssize(starts);
    return {list.begin() + starts[i], last ? list.end() : list.begin() + starts[i + 1]};
  }
  template <typename List>
  List Applied(const List& list) const {
    List moved;
    for (const int64_t i : perm) {
      const List block = Block(list, i);
      moved.insert(moved.end(), block.begin(), block.end());
    }
    return moved;
  }
};

// How many axes, and ends, are next to one that they must not stay next to.
int64_t Breakpoints(const ShapeVector& places) {
  int64_t count = 0;
  int64_t last = -1;
  for (const int64_t place : places) count += std::exchange(last, place) + 1 != place ? 1 : 0;
  return count + (last + 1 != std::ssize(places) ? 1 : 0);
}

// Of the moves of at most `rank` blocks, the one that leaves the fewest breakpoints. With three
// blocks there is always one that leaves fewer than before.
Move BestMove(const ShapeVector& places, int64_t rank) {
  Move best;
  int64_t fewest = INT64_MAX;
  Move move{{0}};
  const std::function<void()> cut_further = [&] {
    move.perm = AxesBetween(0, std::ssize(move.starts));
    while (std::ranges::next_permutation(move.perm).found) {
      const int64_t left = Breakpoints(move.Applied(places));
      if (left < fewest || (left == fewest && move.starts.size() < best.starts.size())) best = move;
      fewest = std::min(fewest, left);
    }
    if (std::ssize(move.starts) == rank) return;
    for (int64_t start = move.starts.back() + 1; start < std::ssize(places); ++start) {
      move.starts.push_back(start);
      cut_further();
      move.starts.pop_back();
    }
  };
  cut_further();
  return best;
}

// Also with leading axes of size 1, for a device that transposes images only.
NodePtrList Moved(const IrBuilder* ib, const NodePtr& x, const Layout& layout, const Move& move) {
  Dims shape;
  for (int64_t i = 0; i < std::ssize(move.starts); ++i)
    shape.push_back(Product(move.Block(layout.sizes, i)));
  ShapeVector perm = move.perm;
  for (;;) {
    NodePtrList moved = ib->EmitWhole("Transpose", {ib->Reshape(x, shape)}, {{"perm", perm}});
    if (!moved.empty() || std::ssize(shape) >= kUsualRanks.front()) return moved;
    shape.insert(shape.begin(), 1);
    for (int64_t& axis : perm) ++axis;
    perm.insert(perm.begin(), 0);
  }
}

NodePtrList InMoves(const IrBuilder* ib, Layout layout, int64_t rank) {
  NodePtrList x = {ib->input(0)};
  while (!x.empty() && layout.places.size() > 1) {
    const Move move = BestMove(layout.places, rank);
    x = Moved(ib, x.front(), layout, move);
    layout = Layout{move.Applied(layout.sizes), move.Applied(layout.places)}.Coalesced();
  }
  return x;
}

REG_EXPANDER_FUNC("Transpose").AsForm("in a lower rank").SetOrder(kRestated).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  auto perm = ib->attr<ShapeVector>("perm");
  Dims shape;
  for (const int64_t axis : perm) shape.push_back(x->dim(axis));
  std::erase_if(perm, [&](int64_t axis) { return x->dim(axis) == 1; });
  Layout layout;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (x->dim(axis) == 1) continue;
    layout.sizes.push_back(x->dim(axis));
    layout.places.push_back(std::ranges::find(perm, axis) - perm.begin());
  }
  NodePtrList moved = InMoves(ib, layout.Coalesced(), 4);
  if (moved.empty()) moved = InMoves(ib, layout.Coalesced(), 3);
  return ReshapedTo(ib, moved, shape);
});

}  // namespace
}  // namespace expander
