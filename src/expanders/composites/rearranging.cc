// Composites that cut, repeat, extend or mask a tensor by position alone.
#include <string>

#include "expander/ir_builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

REG_EXPANDER_FUNC("Split").Takes("x; axis, sizes").SetBody(BODYFUNC(ib) {
  const auto axis = ib->attr<int64_t>("axis");
  const auto sizes = ib->attr<Dims>("sizes");
  SymInt total = 0;
  for (const SymInt& size : sizes) {
    Require(size.max() >= 0, "the sizes ", sizes, " must not be negative");
    total = total + size;
  }
  Require(!sizes.empty() && !ProvablyDifferent(total, ib->input(0)->dim(axis)), "the sizes ", sizes,
          " do not add up to axis ", axis, " of ", ib->input(0)->type());
  const NodePtr x = WithSize(ib, ib->input(0), axis, total);
  NodePtrList parts;
  SymInt begin = 0;
  for (const SymInt& size : sizes) {
    parts.push_back(WithSize(ib, ib->Slice(x, axis, begin, begin + size), axis, size));
    begin = begin + size;
  }
  return parts;
});

// As in NumPy, the shorter of the shape and `repeats` gets leading 1s.
REG_EXPANDER_FUNC("Tile").Takes("x; repeats").SetBody(BODYFUNC(ib) {
  NodePtr x = ib->input(0);
  auto repeats = ib->attr<Dims>("repeats");
  while (x->rank() < std::ssize(repeats)) x = ib->Unsqueeze(x, 0);
  repeats.insert(repeats.begin(), x->rank() - std::ssize(repeats), 1);
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    Require(repeats[axis].max() >= 0, "the repeats ", repeats, " must not be negative");
    if (repeats[axis] == 1) continue;
    x = ib->Unsqueeze(x, axis);
    x = MergeWithNext(ib, ib->BroadcastTo(x, ShapeWith(x, axis, repeats[axis])), axis);
  }
  return {x};
});

// An image [N, C, H, W] whose channels are traded for squares of pixels, or the other way.
struct PixelBlocks {
  explicit PixelBlocks(const IrBuilder* ib)
      : x(ib->input(0)),
        side(PositiveAttr(ib, "block")),
        mode(ChoiceOf(ib, "mode", {"DCR", "CRD"})) {
    RequireRank(x, "an image", 4);
  }

  SymInt Divided(int64_t axis, const SymInt& divisor) const {
    Require(!ProvablyDifferent(Mod(x->dim(axis), divisor), 0), "axis ", axis, " of ", x->type(),
            " must be a multiple of ", divisor);
    return FloorDiv(x->dim(axis), divisor);
  }

  NodePtr x;
  int64_t side;
  // "CRD" keeps each square in adjacent channels; "DCR" keeps each pixel's channels adjacent.
  std::string mode;
};

REG_EXPANDER_FUNC("DepthToSpace").Takes(R"(x; block, mode="DCR")").SetBody(BODYFUNC(ib) {
  const PixelBlocks image(ib);
  const auto& [x, side, mode] = image;
  const SymInt c = image.Divided(1, SymInt(side) * side);
  const NodePtr squares =
      mode == "DCR"
          ? ib->Transpose(ib->Reshape(x, {x->dim(0), side, side, c, x->dim(2), x->dim(3)}),
                          {0, 3, 4, 1, 5, 2})
          : ib->Transpose(ib->Reshape(x, {x->dim(0), c, side, side, x->dim(2), x->dim(3)}),
                          {0, 1, 4, 2, 5, 3});
  return {ib->Reshape(squares, {x->dim(0), c, x->dim(2) * side, x->dim(3) * side})};
});

REG_EXPANDER_FUNC("SpaceToDepth").Takes(R"(x; block, mode="DCR")").SetBody(BODYFUNC(ib) {
  const PixelBlocks image(ib);
  const auto& [x, side, mode] = image;
  const SymInt h = image.Divided(2, side);
  const SymInt w = image.Divided(3, side);
  const NodePtr squares = ib->Reshape(x, {x->dim(0), x->dim(1), h, side, w, side});
  const Dims perm = mode == "DCR" ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4};
  return {ib->Reshape(ib->Transpose(squares, perm), {x->dim(0), x->dim(1) * side * side, h, w})};
});

// Pads with the tensor's own elements. A negative amount crops, and does so first.
REG_EXPANDER_FUNC("PadWithSelf").Takes("x; before, after, mode").SetBody(BODYFUNC(ib) {
  NodePtr x = ib->input(0);
  const auto before = ib->attr<Dims>("before");
  const auto after = ib->attr<Dims>("after");
  const auto mode = ChoiceOf(ib, "mode", {"edge", "reflect", "wrap"});
  Require(std::ssize(before) == x->rank() && std::ssize(after) == x->rank(),
          "expected one amount per axis of ", x->type(), ", but found ", before, " and ", after);
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    const SymInt size = before[axis] + x->dim(axis) + after[axis];
    x = ib->Slice(x, axis, Max(-before[axis], 0), Max(x->dim(axis) + Min(after[axis], 0), 0));
    Require(x->dim(axis) != 0 || size.min() <= 0, "axis ", axis, " has no element to pad with");
    const NodePtr position = ib->Iota(size) - Max(before[axis], 0);
    x = ib->Gather(x, FoldInto(ib, position, x->dim(axis), mode), axis);
  }
  return {x};
});

// Keeps what lies on or above (or below) the k-th diagonal of the last two axes.
REG_EXPANDER_FUNC("Trilu").Takes("x; k=0, upper=true").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  RequireRankAtLeast(x, "x", 2);
  const NodePtr diagonal = IndexAlong(ib, x, -1) - IndexAlong(ib, x, -2);
  const auto k = ib->attr<SymInt>("k");
  return {ib->Select(ib->attr<bool>("upper") ? diagonal >= k : diagonal <= k, x, 0)};
});

}  // namespace
}  // namespace expander
