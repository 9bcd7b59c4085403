// The meta-ops that move elements in terms of one another, for a target that lacks some.
#include <algorithm>
#include <cstdint>
#include <numeric>

#include "expanders/substitutes/axis_groups.h"
#include "expanders/support/axes.h"
#include "expanders/support/matrices.h"

namespace expander {
namespace {

// Past this many pieces, an op is not worth writing as one slice for each.
constexpr int64_t kMaxPieces = 1024;

REG_EXPANDER_FUNC("BroadcastTo").SetBody(BODYFUNC(ib) {
  const auto shape = ib->attr<Dims>("shape");
  NodePtr x = ib->input(0);
  x = ib->Reshape(x, Joined({Dims(shape.size() - x->rank(), 1), x->shape()}));
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (x->dim(axis) == shape[axis]) continue;
    x = ib->Gather(x, ib->Iota(shape[axis]) * (1 - IsEqual(x->dim(axis), 1)), axis);
  }
  return {x};
});

// The ones span only the axes that grow, and only as many of those at once as keeps them small.
REG_EXPANDER_FUNC("BroadcastTo").AsForm("as Mul").SetOrder(kBorrowed).SetBody(BODYFUNC(ib) {
  constexpr int64_t kMostOnes = 4096;
  const auto shape = ib->attr<Dims>("shape");
  NodePtrList x = ib->inputs();
  const DType dtype = x.front()->dtype();
  if (!IsFixed(shape) || dtype == DType::kBool || IsStorageOnly(dtype)) return {};
  const Dims own = Joined({Dims(shape.size() - x.front()->rank(), 1), x.front()->shape()});
  Dims ones(shape.size(), 1);
  const auto multiply = [&] {
    if (!x.empty()) x = ib->EmitWhole("Mul", {x.front(), Filled(ib, ones, 1, dtype)});
    ones.assign(shape.size(), 1);
  };
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (own[axis] == shape[axis]) continue;
    if (Product(ones) != 1 && (Product(ones) * shape[axis]).constant() > kMostOnes) multiply();
    ones[axis] = shape[axis];
  }
  multiply();
  return x;
});

REG_EXPANDER_FUNC("BroadcastTo").AsAlternative("copies").SetOrder(1).SetBody(BODYFUNC(ib) {
  const auto shape = ib->attr<Dims>("shape");
  NodePtr x = ib->input(0);
  x = ib->Reshape(x, Joined({Dims(shape.size() - x->rank(), 1), x->shape()}));
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (x->dim(axis) == shape[axis]) continue;
    const int64_t count = ib->StaticSize(shape[axis]);
    if (count == 0 || count > kMaxPieces) return ib->Decline("there would be too many copies");
    x = ib->Concat(NodePtrList(count, x), axis);
  }
  return {x};
});

REG_EXPANDER_FUNC("BroadcastTo").AsAlternative("times ones").SetBody(BODYFUNC(ib) {
  const auto shape = ib->attr<Dims>("shape");
  const DType dtype = ib->input(0)->dtype();
  NodePtr x = ib->Cast(ib->input(0), dtype == DType::kBool ? DType::kI32 : dtype);
  for (int64_t i = 1; i <= std::ssize(shape); ++i) {
    const SymInt& size = shape.end()[-i];
    if (i <= x->rank() && x->dim(-i) == size) continue;
    x = x * WithTrailingAxes(ib, ib->Cast(ib->Iota(size) > -1, x->dtype()), i - 1);
  }
  return {ib->Cast(x, dtype)};
});

REG_EXPANDER_FUNC("Transpose").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto perm = ib->attr<ShapeVector>("perm");
  NodePtr offsets;
  for (int64_t i = 0; i < x->rank(); ++i) {
    const NodePtr steps = ib->Iota(x->dim(perm[i])) * Product(DimsFrom(x, perm[i] + 1));
    offsets = offsets ? ib->Unsqueeze(offsets, -1) + steps : steps;
  }
  return {ib->Gather(Flattened(ib, x), offsets, 0)};
});

// A bound of a slice as a position in [0, size].
SymInt PositionOf(const SymInt& bound, const SymInt& size) {
  return Max(Min(bound, size), -size) + size * IsLess(bound, 0);
}

REG_EXPANDER_FUNC("StridedSlice").SetBody(BODYFUNC(ib) {
  NodePtr x = ib->input(0);
  const auto begin = ib->attr<Dims>("begin");
  const auto strides = ib->attr<ShapeVector>("strides");
  // Only its type is used, so it need not be legal.
  const Dims shape = ib->Apply("StridedSlice", {x}, ib->attrs())->shape();
  for (int64_t axis = 0; axis < std::ssize(begin); ++axis) {
    const SymInt size = x->dim(axis);
    if (shape[axis] == size && strides[axis] == 1) continue;
    const SymInt start = Min(PositionOf(begin[axis], size), size - 1);
    x = ib->Gather(x, ib->Iota(shape[axis]) * strides[axis] + start, axis);
  }
  return {x};
});

// What is cut off each end is a part that goes unused.
REG_EXPANDER_FUNC("StridedSlice").AsForm("as Split").SetOrder(kBorrowed).SetBody(BODYFUNC(ib) {
  NodePtr x = ib->input(0);
  const auto begin = ib->attr<Dims>("begin");
  if (!IsFixed(x->shape())) return {};
  for (int64_t axis = 0; axis < std::ssize(begin); ++axis) {
    const SymInt start = PositionOf(begin[axis], x->dim(axis));
    const SymInt stop = PositionOf(ib->attr<Dims>("end")[axis], x->dim(axis));
    if (ib->attr<ShapeVector>("strides")[axis] != 1 || (stop - start).min() <= 0) return {};
    if (stop - start == x->dim(axis)) continue;
    Dims sizes = {start, stop - start, x->dim(axis) - stop};
    std::erase(sizes, 0);
    const NodePtrList parts = ib->EmitWhole("Split", {x}, {{"axis", axis}, {"sizes", sizes}});
    if (parts.empty()) return {};
    x = parts[start == 0 ? 0 : 1];
  }
  return {x};
});

// How many windows the op being expanded gives.
SymInt UnfoldedCount(const IrBuilder* ib) {
  const SymInt span = (ib->attr<SymInt>("size") - 1) * ib->attr<int64_t>("dilation") + 1;
  return FloorDiv(ib->input(0)->dim(ib->attr<int64_t>("axis")) - span,
                  ib->attr<int64_t>("stride")) +
         1;
}

// Windows that do not overlap are a view.
REG_EXPANDER_FUNC("Unfold").AsForm("as a slice").SetOrder(kBorrowed).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto axis = ib->attr<int64_t>("axis");
  const auto size = ib->attr<SymInt>("size");
  const auto stride = ib->attr<int64_t>("stride");
  if (size != 1 && (size != stride || ib->attr<int64_t>("dilation") != 1)) return {};
  const SymInt count = UnfoldedCount(ib);
  return {ib->Reshape(ib->Slice(x, axis, 0, count * stride, size == 1 ? stride : 1),
                      Joined({DimsBefore(x, axis), {count, size}, DimsFrom(x, axis + 1)}))};
});

REG_EXPANDER_FUNC("Unfold").SetBody(BODYFUNC(ib) {
  const NodePtr starts = ib->Iota(UnfoldedCount(ib)) * ib->attr<int64_t>("stride");
  const NodePtr taps = ib->Iota(ib->attr<SymInt>("size")) * ib->attr<int64_t>("dilation");
  return {ib->Gather(ib->input(0), ib->Unsqueeze(starts, 1) + taps, ib->attr<int64_t>("axis"))};
});

REG_EXPANDER_FUNC("Unfold").AsAlternative("slices").SetBody(BODYFUNC(ib) {
  const auto axis = ib->attr<int64_t>("axis");
  const auto stride = ib->attr<int64_t>("stride");
  const int64_t size = ib->StaticSize(ib->attr<SymInt>("size"));
  if (size > kMaxPieces) return ib->Decline("the window is too long");
  const SymInt count = UnfoldedCount(ib);
  NodePtrList taps;
  for (int64_t tap = 0; tap < size; ++tap) {
    const int64_t start = tap * ib->attr<int64_t>("dilation");
    const NodePtr slice = ib->Slice(ib->input(0), axis, start, start + count * stride, stride);
    taps.push_back(ib->Reshape(
        slice, Joined({DimsBefore(slice, axis), {count, 1}, DimsFrom(slice, axis + 1)})));
  }
  return {ib->Concat(taps, axis + 1)};
});

// Cropping comes after padding, since it may reach into the padding of the other side.
REG_EXPANDER_FUNC("Pad").SetBody(BODYFUNC(ib) {
  NodePtr x = ib->input(0);
  const auto& value = ib->input(1);
  const auto before = ib->attr<Dims>("before");
  const auto after = ib->attr<Dims>("after");
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (before[axis].min() < 0 || after[axis].min() < 0) {
      const SymInt size = before[axis] + x->dim(axis) + after[axis];
      const SymInt start = Max(-before[axis], 0);
      x = PadAlong(ib, x, axis, Max(before[axis], 0), Max(after[axis], 0), value);
      x = WithSize(ib, ib->Slice(x, axis, start, start + size), axis, size);
      continue;
    }
    NodePtrList parts = {x};
    const auto filling = [&](const SymInt& n) {
      return ib->BroadcastTo(value, ShapeWith(x, axis, n));
    };
    if (before[axis] != 0) parts.insert(parts.begin(), filling(before[axis]));
    if (after[axis] != 0) parts.push_back(filling(after[axis]));
    x = ib->Concat(parts, axis);
  }
  return {x};
});

// Each operand where it lies in the result, with zeros around it.
NodePtrList PlacedParts(const IrBuilder* ib, int64_t axis) {
  SymInt total = 0;
  for (const NodePtr& part : ib->inputs()) total = total + part->dim(axis);
  NodePtrList placed;
  SymInt start = 0;
  for (const NodePtr& part : ib->inputs()) {
    placed.push_back(PadAlong(ib, part, axis, start, total - start - part->dim(axis), 0));
    start = start + part->dim(axis);
  }
  return placed;
}

REG_EXPANDER_FUNC("Concat").SetBody(BODYFUNC(ib) {
  const auto axis = ib->attr<int64_t>("axis");
  const NodePtrList parts = PlacedParts(ib, axis);
  NodePtr joined = parts.front();
  SymInt start = 0;
  for (size_t i = 1; i < parts.size(); ++i) {
    start = start + ib->input(i - 1)->dim(axis);
    joined = ib->Select(IndexAlong(ib, joined, axis) < start, joined, parts[i]);
  }
  return {joined};
});

REG_EXPANDER_FUNC("Concat").AsPlain().SetBody(BODYFUNC(ib) {
  const auto axis = ib->attr<int64_t>("axis");
  if (ib->input(0)->dtype() == DType::kBool) return {};
  const NodePtrList parts = PlacedParts(ib, axis);
  return {std::accumulate(parts.begin() + 1, parts.end(), parts.front())};
});

Dims GatheredShape(const NodePtr& x, const NodePtr& indices, int64_t axis) {
  return Joined({DimsBefore(x, axis), indices->shape(), DimsFrom(x, axis + 1)});
}

// Known indices, as one slice for each run of them, or as a broadcast if they only repeat.
REG_EXPANDER_FUNC("Gather").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto axis = ib->attr<int64_t>("axis");
  if (!ib->input(1)->GetValue()) return ib->Decline("the indices are not known");
  const ShapeVector indices = ib->IntsIn(ib->input(1));
  if (const int64_t times = RepeatsOf(indices, x->dim(axis)); times > 1) {
    const NodePtr spaced = ib->Unsqueeze(x, axis + 1);
    return {ib->Reshape(ib->BroadcastTo(spaced, ShapeWith(spaced, axis + 1, times)),
                        GatheredShape(x, ib->input(1), axis))};
  }
  NodePtrList runs;
  for (const auto& [first, count, step] : RunsOf(indices)) {
    if (std::ssize(runs) == kMaxPieces) return ib->Decline("the indices are too scattered");
    const int64_t last = first + (count - 1) * step;
    runs.push_back(ib->Slice(x, axis, first, last == -1 ? x->dim(axis) : SymInt(last) + 1, step));
  }
  if (runs.empty()) runs.push_back(ib->Slice(x, axis, 0, 0));
  return {ib->Reshape(ib->Concat(runs, axis), GatheredShape(x, ib->input(1), axis))};
});

// The maximum of an element and the lowest value is that element, even NaN or -0.
REG_EXPANDER_FUNC("Gather").AsAlternative("compared").SetBody(BODYFUNC(ib) {
  const DType dtype = ib->input(0)->dtype();
  const auto axis = ib->attr<int64_t>("axis");
  const NodePtr x = ib->Cast(ib->input(0), dtype == DType::kBool ? DType::kI32 : dtype);
  const NodePtr choices = ib->Unsqueeze(x, axis);
  const NodePtr index =
      AlignedAt(ib, Flattened(ib, ib->Cast(ib->input(1), DType::kI64)), axis, choices->rank());
  const NodePtr chosen = ib->Equal(ib->Select(index < 0, index + x->dim(axis), index),
                                   IndexAlong(ib, choices, axis + 1));
  const NodePtr masked = ib->Select(chosen, choices, ib->Scalar(-kInfinity, x->dtype()));
  return {ib->Cast(
      ib->Reshape(ib->ReduceMax(masked, axis + 1, false), GatheredShape(x, ib->input(1), axis)),
      dtype)};
});

}  // namespace
}  // namespace expander
