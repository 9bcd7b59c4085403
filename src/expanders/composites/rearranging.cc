// Composites that cut, repeat, extend or mask a tensor by position alone.
#include <algorithm>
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

// What leaves at the end of the axis comes in at its start.
REG_EXPANDER_FUNC("Roll").Takes("x; axis, shift").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto axis = ib->attr<int64_t>("axis");
  const SymInt& size = x->dim(axis);
  const SymInt cut = Mod(-ib->attr<SymInt>("shift"), size);
  if (cut == 0) return {x};
  const auto rolled = ib->Concat({ib->Slice(x, axis, cut, size), ib->Slice(x, axis, 0, cut)}, axis);
  return {WithSize(ib, rolled, axis, size)};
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

// x[.., i, .., i + offset, ..] of the two `axes`, along a new last axis.
REG_EXPANDER_FUNC("Diagonal").Takes("x; offset=0, axes=[-2, -1]").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto axes = ib->attr<ShapeVector>("axes");
  Require(axes.size() == 2, "expected 2 axes, but found ", axes);
  const ShapeVector both = NormalizeAxes(axes, x->rank());
  ShapeVector order = AxesBetween(0, x->rank());
  std::erase_if(order, [&](int64_t axis) { return std::ranges::count(both, axis) > 0; });
  order.insert(order.end(), axes.begin(), axes.end());
  const NodePtr matrices = ib->Transpose(x, order);
  const auto offset = ib->attr<SymInt>("offset");
  const SymInt row = Max(-offset, 0);
  const SymInt column = Max(offset, 0);
  const SymInt width = matrices->dim(-1);
  const NodePtr steps = ib->Iota(Max(Min(matrices->dim(-2) - row, width - column), 0));
  return {ib->Gather(MergeWithNext(ib, matrices, -2), steps * (width + 1) + (row * width + column),
                     -1)};
});

// The elements that lie `strides` apart from `offset` on, in the row-major order of x.
REG_EXPANDER_FUNC("StridedView").Takes("x; shape, strides, offset=0").SetBody(BODYFUNC(ib) {
  const auto shape = ib->attr<Dims>("shape");
  const auto strides = ib->attr<Dims>("strides");
  const auto offset = ib->attr<SymInt>("offset");
  Require(shape.size() == strides.size(), "the shape ", shape, " and the strides ", strides,
          " differ in rank");
  Require(offset.max() >= 0, "the offset must not be negative, but is ", offset);
  NodePtr positions = ib->Scalar(offset, DType::kI64);
  for (size_t i = 0; i < shape.size(); ++i) {
    Require(strides[i].max() >= 0, "the strides ", strides, " must not be negative");
    positions = ib->Unsqueeze(positions, -1) + ib->Iota(shape[i]) * strides[i];
  }
  return {ib->Gather(Flattened(ib, ib->input(0)), positions, 0)};
});

// A copy of x with `part` in place of Python's begin:end:stride along `axis`.
REG_EXPANDER_FUNC("SliceScatter")
    .Takes("x, part; axis, begin, end, stride=1")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), x->rank());
      const int64_t stride = PositiveAttr(ib, "stride");
      const auto begin = ib->attr<SymInt>("begin");
      const NodePtr old = ib->Slice(x, axis, begin, ib->attr<SymInt>("end"), stride);
      const NodePtr part = WithShape(ib, ib->input(1), "a part", old->shape());
      if (old->shape() == x->shape()) return {part};
      const NodePtr head = ib->Slice(x, axis, 0, begin);
      const SymInt& start = head->dim(axis);
      const SymInt& count = part->dim(axis);
      if (stride == 1) {
        const NodePtr tail = ib->Slice(x, axis, start + count, x->dim(axis));
        return {WithSize(ib, ib->Concat({head, part, tail}, axis), axis, x->dim(axis))};
      }
      // The spare element at the end is there to be read when the part is empty.
      const NodePtr spare = PadAlong(ib, part, axis, 0, 1, ib->Scalar(0, x->dtype()));
      const NodePtr distance = ib->Iota(x->dim(axis)) - start;
      const NodePtr source = ib->Clamp(distance / stride, 0, count);
      const NodePtr taken = ib->Equal(source * stride, distance) & (source < count);
      return {
          ib->Select(AlignedAt(ib, taken, axis, x->rank()), ib->Gather(spare, source, axis), x)};
    });

// What lies above the diagonal of a square matrix, row by row. The rest goes to one spare slot.
REG_EXPANDER_FUNC("UpperTriangle").Takes("x").SetBody(BODYFUNC(ib) {
  RequireRank(ib->input(0), "a matrix", 2);
  const SymInt n = ib->input(0)->dim(0);
  const NodePtr x = WithSize(ib, ib->input(0), 1, n);
  const NodePtr i = IndexAlong(ib, x, 0);
  const NodePtr j = IndexAlong(ib, x, 1);
  const NodePtr slots = ib->Select(j > i, i * (2 * n - 1 - i) / 2 + (j - i), 0);
  const SymInt count = FloorDiv(n * Max(n - 1, 0), 2);
  const NodePtr packed =
      ib->Scatter(ib->Full({count + 1}, 0, x->dtype()), ib->Unsqueeze(slots, -1), x, "assign");
  return {ib->Slice(packed, 0, 1, count + 1)};
});

}  // namespace
}  // namespace expander
