// ONNX ops that reshape, cut, join and pad.
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "expander/ir_builder.h"
#include "expanders/onnx/operands.h"
#include "expanders/support/arguments.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// Distinct axes as positions, in the order given.
ShapeVector ListedAxes(ShapeVector axes, int64_t rank) {
  NormalizeAxes(axes, rank);
  for (int64_t& axis : axes) axis = NormalizeAxis(axis, rank);
  return axes;
}

template <typename List>
void RequirePerAxis(const List& list, std::string_view name, const ShapeVector& axes) {
  Require(list.size() == axes.size(), name, " needs an entry for each of the axes ", axes,
          ", but is ", list);
}

// ---- Reshapes ----

// The sizes meant by a `shape` that arrives only in the run. Its 0s and its -1 are resolved before
// it is read, so that each size is a plain symbol and not a choice among all the others.
Dims ResolvedInRun(const IrBuilder* ib, const NodePtr& x, NodePtr shape) {
  Dims own = x->shape();
  const int64_t rank = ib->StaticSize(shape->dim(0));
  constexpr int64_t kPastAnyRank = 1024;
  Require(rank < kPastAnyRank, "a shape cannot have ", rank, " sizes");
  own.resize(rank, 0);
  if (!ib->attr<bool>("allowzero")) shape = ib->Select(ib->Equal(shape, 0), ib->Sizes(own), shape);
  const NodePtr is_open = ib->Equal(shape, -1);
  const NodePtr others = ib->Maximum(ib->ReduceProd(ib->Select(is_open, 1, shape), 0, false), 1);
  return ExtentsIn(ib, ib->Select(is_open, Product(x->shape()) / others, shape), "shape",
                   own.size());
}

// A 0 copies the input's size. Where a size taken from a tensor happens to be 0, an empty result is
// meant: allowing for a copy there would put a choice into every size of an exported model.
REG_EXPANDER_FUNC("onnx.Reshape").Takes("x, shape; allowzero=0").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  Require(IsInteger(ib->input(1)->dtype()), "shape must hold integers, but is ",
          ib->input(1)->type());
  const NodePtr given = Flattened(ib, ib->Cast(ib->input(1), DType::kI64));
  if (!given->contents()) return {ib->Reshape(x, ResolvedInRun(ib, x, given))};
  Dims shape = ib->SizesIn(given);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 0 || ib->attr<bool>("allowzero")) continue;
    Require(axis < x->rank(), "the shape ", shape, " copies axis ", axis, ", which ", x->type(),
            " lacks");
    shape[axis] = x->dim(axis);
  }
  return {ib->Reshape(x, shape)};
});

REG_EXPANDER_FUNC("onnx.Flatten").Takes("x; axis=1").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto axis = ib->attr<int64_t>("axis");
  return {AsMatrix(ib, x, axis == x->rank() ? axis : NormalizeAxis(axis, x->rank()))};
});

// Without axes the result's rank depends on which sizes are 1, so those have to be real values.
REG_EXPANDER_FUNC("onnx.Squeeze").Takes("x, axes?; axes?").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const ShapeVector axes =
      ListedAxes(IntsOperand(ib, 1, "axes").value_or(ShapeVector{}), x->rank());
  Dims shape;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const SymInt& size = x->dim(axis);
    const bool dropped = axes.empty() ? IsOne(ib, size) : std::ranges::count(axes, axis) > 0;
    Require(!dropped || !ProvablyDifferent(size, 1), "axis ", axis, " of ", x->type(),
            " must have size 1");
    if (!dropped) shape.push_back(size);
  }
  return {ib->Reshape(x, shape)};
});

REG_EXPANDER_FUNC("onnx.Unsqueeze").Takes("x, axes?; axes?").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  ShapeVector axes = Required(IntsOperand(ib, 1, "axes"), "axes");
  axes = ListedAxes(axes, x->rank() + std::ssize(axes));
  std::ranges::sort(axes);
  Dims shape = x->shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return {ib->Reshape(x, shape)};
});

REG_EXPANDER_FUNC("onnx.Transpose").Takes("x; perm?").SetBody(BODYFUNC(ib) {
  ShapeVector reversed = AxesBetween(0, ib->input(0)->rank());
  std::ranges::reverse(reversed);
  return {ib->Transpose(ib->input(0), ib->attr("perm") ? ib->attr("perm") : Attr(reversed))};
});

ExpandFunc InBlocks(const char* op) {
  return [op](const DefaultIrBuilder* ib) {
    return ib->Emit(op, ib->inputs(),
                    {{"block", ib->attr("blocksize")}, {"mode", ib->attr("mode")}});
  };
}

constexpr const char* kInBlocks = R"(x; blocksize, mode="DCR")";
REG_EXPANDER_FUNC("onnx.DepthToSpace").Takes(kInBlocks).SetBody(InBlocks("DepthToSpace"));
REG_EXPANDER_FUNC("onnx.SpaceToDepth").Takes(kInBlocks).SetBody(InBlocks("SpaceToDepth"));

// ---- Repeating and joining ----

// Unlike BroadcastTo, a 1 in `shape` keeps the input's size.
REG_EXPANDER_FUNC("onnx.Expand").Takes("x, shape").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {ib->BroadcastTo(x, BroadcastShapes(x->shape(), ib->SizesIn(ib->input(1))))};
});

REG_EXPANDER_FUNC("onnx.Tile").Takes("x, repeats").SetBody(BODYFUNC(ib) {
  const Dims repeats = ib->SizesIn(ib->input(1));
  RequirePerAxis(repeats, "repeats", AxesBetween(0, ib->input(0)->rank()));
  return ib->Emit("Tile", {ib->input(0)}, {{"repeats", repeats}});
});

REG_EXPANDER_FUNC("onnx.Concat").Takes("x, rest...; axis").SetBody(SameAs("Concat"));

// ---- Cutting ----

// From opset 18 the last part may be smaller; before, an uneven split is an error.
Dims EvenParts(const IrBuilder* ib, const SymInt& total) {
  const auto results = static_cast<int64_t>(ib->num_results());
  const int64_t count = ib->attr("num_outputs") ? ib->attr<int64_t>("num_outputs") : results;
  Require(count > 0 && count == results, "cannot make ", count, " parts for ", results, " outputs");
  const SymInt part = CeilDiv(total, count);
  Dims sizes;
  for (int64_t i = 0; i < count; ++i) {
    sizes.push_back(Opset(ib) < 18 ? part : Max(Min(total - part * i, part), 0));
  }
  return sizes;
}

REG_EXPANDER_FUNC("onnx.Split")
    .Takes("x, split?; axis=0, split?, num_outputs?")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const auto axis = ib->attr<int64_t>("axis");
      Dims sizes = SizesOperand(ib, 1, "split").value_or(Dims{});
      Require(sizes.empty() || !ib->attr("num_outputs"),
              "split and num_outputs exclude each other");
      if (sizes.empty()) sizes = EvenParts(ib, x->dim(axis));
      Require(sizes.size() == ib->num_results(), "the split ", sizes, " does not fit ",
              ib->num_results(), " outputs");
      return ib->Emit("Split", {x}, {{"axis", axis}, {"sizes", sizes}});
    });

REG_EXPANDER_FUNC("onnx.Slice")
    .Takes("x, starts?, ends?, axes?, steps?; starts?, ends?, axes?")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const Dims starts = Required(SizesOperand(ib, 1, "starts"), "starts");
      const Dims ends = Required(SizesOperand(ib, 2, "ends"), "ends");
      const ShapeVector axes = ListedAxes(
          IntsOperand(ib, 3, "axes").value_or(AxesBetween(0, std::ssize(starts))), x->rank());
      const ShapeVector steps = IntsOperand(ib, 4, "steps").value_or(ShapeVector(axes.size(), 1));
      RequirePerAxis(starts, "starts", axes);
      RequirePerAxis(ends, "ends", axes);
      RequirePerAxis(steps, "steps", axes);

      Dims begin(x->rank(), 0);
      Dims end = x->shape();
      ShapeVector strides(x->rank(), 1);
      for (size_t i = 0; i < axes.size(); ++i) {
        // Going backward from before the first element, ONNX takes that element; Python does not.
        const bool may_undershoot = steps[i] < 0 && starts[i].min() < -1;
        begin[axes[i]] = may_undershoot ? Max(starts[i], -x->dim(axes[i])) : starts[i];
        end[axes[i]] = ends[i];
        strides[axes[i]] = steps[i];
      }
      return {ib->StridedSlice(x, begin, end, strides)};
    });

// ---- Padding ----

REG_EXPANDER_FUNC("onnx.Pad")
    .Takes(R"(x, pads?, value?, axes?; mode="constant", pads?, value?)")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const Dims pads = Required(SizesOperand(ib, 1, "pads"), "pads");
      const ShapeVector axes =
          ListedAxes(IntsOperand(ib, 3, "axes").value_or(AxesBetween(0, x->rank())), x->rank());
      Require(pads.size() == 2 * axes.size(), "pads needs two entries for each of the axes ", axes,
              ", but is ", pads);
      Dims before(x->rank(), 0);
      Dims after(x->rank(), 0);
      for (size_t i = 0; i < axes.size(); ++i) {
        before[axes[i]] = pads[i];
        after[axes[i]] = pads[axes.size() + i];
      }
      if (ChoiceOf(ib, "mode", {"constant", "edge", "reflect", "wrap"}) != "constant") {
        return ib->Emit("PadWithSelf", {x},
                        {{"before", before}, {"after", after}, {"mode", ib->attr("mode")}});
      }
      const NodePtr value = ScalarOperand(ib, 2, "value", x->dtype());
      return {ib->Pad(x, before, after, value ? value : ib->Scalar(0, x->dtype()))};
    });

// Of an odd amount to add or to cut, the larger half goes to the end.
REG_EXPANDER_FUNC("onnx.CenterCropPad").Takes("x, shape; axes?").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const Dims sizes = ib->SizesIn(ib->input(1));
  const ShapeVector axes = ib->attr("axes") ? ListedAxes(ib->attr<ShapeVector>("axes"), x->rank())
                                            : AxesBetween(0, x->rank());
  RequirePerAxis(sizes, "shape", axes);
  Dims before(x->rank(), 0);
  Dims after(x->rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const SymInt growth = sizes[i] - x->dim(axes[i]);
    before[axes[i]] = FloorDiv(growth + IsLess(growth, 0), 2);
    after[axes[i]] = growth - before[axes[i]];
  }
  return {ib->Pad(x, before, after, 0)};
});

}  // namespace
}  // namespace expander
