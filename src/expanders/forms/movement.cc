// The ONNX forms of the meta-ops that move elements, and of control flow.
#include <algorithm>
#include <cstdint>
#include <optional>

#include "expanders/forms/onnx_form.h"
#include "expanders/support/conventions.h"

namespace expander::onnx_forms {
namespace {

bool MayBeZero(const SymInt& size) { return size.min() <= 0; }

// The axes of `longer` that it has beyond `shorter`, if they all have size 1.
std::optional<ShapeVector> ExtraUnitAxes(const Dims& longer, const Dims& shorter) {
  ShapeVector axes;
  auto next = shorter.begin();
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (next != shorter.end() && *next == longer[axis]) {
      ++next;
    } else if (longer[axis] == 1) {
      axes.push_back(axis);
    } else {
      return {};
    }
  }
  return next == shorter.end() ? std::optional(axes) : std::nullopt;
}

// These need no arithmetic on sizes.
REG_EXPANDER_FUNC("Reshape").AsForm("onnx, of unit axes").SetOrder(-1).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto shape = ib->attr<Dims>("shape");
  const bool grows = std::ssize(shape) > x->rank();
  const auto axes = grows ? ExtraUnitAxes(shape, x->shape()) : ExtraUnitAxes(x->shape(), shape);
  if (!axes) return ib->Decline("it does more than add or drop axes of size 1");
  return Instead(ib, WithAxes(ib, {grows ? "Unsqueeze" : "Squeeze", x->dtype(), {x}}, *axes, 13));
});

// `x` with rank and zeros as in `shape`, so that a 0 in that shape copies a 0.
NodePtr WithZerosOf(const IrBuilder* ib, const NodePtr& x, const Dims& shape) {
  Dims sizes(shape.size(), 1);
  sizes[0] = Product(x->shape());
  const NodePtr column = ib->Reshape(x, sizes);
  for (size_t i = 1; i < shape.size(); ++i) sizes[i] = MayBeZero(shape[i]) ? Min(shape[i], 1) : 1;
  return ib->BroadcastTo(column, sizes);
}

// In ONNX's shape, 0 copies the input's size unless `allowzero` is set, and -1 is inferred, which
// is impossible beside a size of 0. Both save arithmetic where they are safe.
EXPANDER_META_FORM(Reshape, [](const IrBuilder* ib, const NodePtrList& operands) {
  const NodePtr& x = operands[0];
  const auto shape = ib->attr<Dims>("shape");
  const auto reshape = [&](const NodePtr& input, const Dims& sizes, Attrs attrs = {}) {
    return Instead(ib, {"Reshape", x->dtype(), {input, ib->Sizes(sizes)}, std::move(attrs)});
  };
  Dims coded = shape;
  std::vector<size_t> open;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i].is_constant() && shape[i] != 0) continue;
    if (i < x->shape().size() && x->shape()[i] == shape[i]) {
      coded[i] = 0;
    } else {
      open.push_back(i);
    }
  }
  const auto may_be_zero = [&](size_t i) { return MayBeZero(shape[i]); };
  if (open.size() == 1 &&
      std::ranges::count_if(shape, MayBeZero) == std::ranges::count_if(open, may_be_zero)) {
    coded[open.front()] = -1;
    return reshape(x, coded);
  }
  if (std::ranges::none_of(open, may_be_zero)) return reshape(x, coded);
  if (ib->onnx_opset() >= 14) return reshape(x, shape, {{"allowzero", 1}});
  return reshape(WithZerosOf(ib, x, shape), shape);
});

// Expand broadcasts both ways, so 1 stands for any size that stays.
EXPANDER_META_FORM(BroadcastTo, [](const IrBuilder* ib, const NodePtrList& operands) {
  const NodePtr& x = operands[0];
  auto shape = ib->attr<Dims>("shape");
  for (int64_t i = 1; i <= x->rank(); ++i) {
    if (shape.end()[-i] == x->dim(-i)) shape.end()[-i] = 1;
  }
  return Instead(ib, {"Expand", x->dtype(), {x, ib->Sizes(shape)}});
});

EXPANDER_META_FORM(Transpose, [](const IrBuilder* ib, const NodePtrList& operands) {
  return Instead(ib, {"Transpose", operands[0]->dtype(), operands, ib->attrs()});
});

EXPANDER_META_FORM(Concat, [](const IrBuilder* ib, const NodePtrList& operands) {
  return Instead(ib, {"Concat", operands[0]->dtype(), operands, ib->attrs()});
});

EXPANDER_META_FORM(StridedSlice, [](const IrBuilder* ib, const NodePtrList& operands) {
  // Past any size, yet not one of the limits to which ONNX Runtime gives a meaning of its own.
  constexpr int64_t kFar = int64_t{1} << 48;
  const auto tamed = [&](const SymInt& bound) {
    return bound.is_constant() ? std::clamp(bound.constant(), -kFar, kFar) : bound;
  };
  const NodePtr& x = operands[0];
  const auto begin = ib->attr<Dims>("begin");
  const auto end = ib->attr<Dims>("end");
  const auto strides = ib->attr<ShapeVector>("strides");
  Dims starts;
  Dims ends;
  ShapeVector axes;
  ShapeVector steps;
  for (int64_t i = 0; i < std::ssize(begin); ++i) {
    SymInt stop = end[i] == x->dim(i) || end[i] == INT32_MAX ? kFar : tamed(end[i]);
    if (begin[i] == 0 && stop == kFar && strides[i] == 1) continue;
    // Going backwards from before the first element, ONNX takes that element. An end of 0 stops it.
    if (strides[i] < 0 && begin[i].min() < -1)
      stop = stop * (1 - IsLess(tamed(begin[i]) + x->dim(i), 0));
    starts.push_back(tamed(begin[i]));
    ends.push_back(stop);
    axes.push_back(i);
    steps.push_back(std::clamp(strides[i], -kFar, kFar));
  }
  if (axes.empty()) return ib->inputs();
  return Instead(ib,
                 {"Slice",
                  x->dtype(),
                  {x, ib->Sizes(starts), ib->Sizes(ends), ib->Tensor(axes), ib->Tensor(steps)}});
});

EXPANDER_META_FORM(Pad, [](const IrBuilder* ib, const NodePtrList& operands) {
  const Dims pads = Joined({ib->attr<Dims>("before"), ib->attr<Dims>("after")});
  for (size_t i = 0; i < pads.size(); ++i) {
    const SymInt& size = operands[0]->dim(i % operands[0]->rank());
    if (pads[i].max() >= 0 || ProvablyLessEqual(-pads[i], size)) continue;
    return ib->Decline("ONNX does not say what cropping more than there is gives");
  }
  return Instead(ib, {"Pad", operands[0]->dtype(), {operands[0], ib->Sizes(pads), operands[1]}});
});

EXPANDER_META_FORM(Gather, [](const IrBuilder* ib, const NodePtrList& operands) {
  const std::optional<Dims> known = operands[1]->contents();
  const bool from_start =
      known && std::ranges::all_of(*known, [](auto& i) { return i.min() >= 0; });
  if (ib->onnx_opset() < 11 && !from_start) return ib->Decline("negative indices need opset 11");
  return Instead(
      ib,
      {"Gather", operands[0]->dtype(), {operands[0], Indices(ib, operands[1], true)}, ib->attrs()});
});

EXPANDER_META_FORM(Shape, [](const IrBuilder* ib, const NodePtrList& operands) {
  return Instead(ib, {"Shape", operands[0]->dtype(), operands});
});

REG_EXPANDER_FUNC("Iota").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const auto scalar = [&](const Attr& value) { return ib->Scalar(value, DType::kI64); };
  return Instead(ib, {"Range", DType::kI64, {scalar(0), scalar(ib->attr("size")), scalar(1)}});
});

REG_EXPANDER_FUNC("If").AsForm("onnx").SetBody(BODYFUNC(ib) {
  return Instead(ib, {"If", DType::kBool, ib->inputs(), ib->attrs()});
});

// After no trips a runtime cannot know the symbolic sizes of what it stacks, so they are set again.
REG_EXPANDER_FUNC("Loop").AsForm("onnx").SetBody(BODYFUNC(ib) {
  NodePtrList results = Instead(ib, {"Loop", DType::kBool, ib->inputs(), ib->attrs()});
  for (size_t i = ib->inputs().size() - 2; i < results.size(); ++i) {
    const NodePtr stack = results[i];
    if (!MayBeZero(stack->dim(0)) || Product(DimsFrom(stack, 1)).is_constant()) continue;
    results[i] = ib->Reshape(ib->Reshape(stack, {-1}), stack->shape());
  }
  return results;
});

}  // namespace
}  // namespace expander::onnx_forms
