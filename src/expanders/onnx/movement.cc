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

// Whether `size` is 0 only where `count` is.
bool EmptiesOnlyWith(const SymInt& size, const SymInt& count) {
  if (size.kind() != SymInt::Kind::kProduct) return Mod(count, size) == 0;
  return std::ranges::all_of(size.operands(), [&](const SymInt& factor) {
    return factor.is_constant() || Mod(count, factor) == 0;
  });
}

// Whether a symbolic entry of `shape` has to allow for being 0, and so copying. That puts a choice
// into the size, which exporters' usual reshapes are spared: those where a 0 means that `x` is
// empty, and those that only regroup the sizes of `x`, where a 0 fails the check of the element
// count.
bool MayCopy(const NodePtr& x, Dims shape, int64_t axis) {
  const SymInt size = shape[axis];
  const SymInt count = Product(x->shape());
  if (axis >= x->rank() || size == x->dim(axis) || ProvablyDifferent(size, 0) ||
      EmptiesOnlyWith(size, x->dim(axis)) || EmptiesOnlyWith(size, count)) {
    return false;
  }
  shape[axis] = x->dim(axis);
  const auto is_own = [&](const SymInt& symbol) { return count.Uses(symbol); };
  return std::ranges::count(shape, SymInt(-1)) + std::ranges::count(shape, SymInt(0)) > 0 ||
         Product(shape) == count || !std::ranges::all_of(size.symbols(), is_own);
}

// A 0 copies the input's size.
REG_EXPANDER_FUNC("onnx.Reshape").Takes("x, shape; allowzero=0").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  Require(IsInteger(ib->input(1)->dtype()), "shape must hold integers, but is ",
          ib->input(1)->type());
  const NodePtr given = Flattened(ib, ib->Cast(ib->input(1), DType::kI64));
  if (!given->contents()) return {ib->Reshape(x, ResolvedInRun(ib, x, given))};
  const Dims sizes = ib->SizesIn(given);
  Dims shape = sizes;
  for (int64_t axis = 0; axis < std::ssize(shape) && !ib->attr<bool>("allowzero"); ++axis) {
    if (sizes[axis] != 0 && !MayCopy(x, sizes, axis)) continue;
    Require(axis < x->rank(), "the shape ", sizes, " copies axis ", axis, ", which ", x->type(),
            " lacks");
    shape[axis] = sizes[axis] + IsEqual(sizes[axis], 0) * x->dim(axis);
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

// From opset 18 the last parts may be smaller; before, an uneven split is an error.
NodePtrList EvenParts(const IrBuilder* ib, const NodePtr& x, int64_t axis) {
  const auto results = static_cast<int64_t>(ib->num_results());
  const int64_t count = ib->attr("num_outputs") ? ib->attr<int64_t>("num_outputs") : results;
  Require(count > 0 && count == results, "cannot make ", count, " parts for ", results, " outputs");
  const SymInt total = x->dim(axis);
  if (Opset(ib) < 18 || Mod(total, count) == 0) {
    return ib->Emit("Split", {x}, {{"axis", axis}, {"sizes", Dims(count, FloorDiv(total, count))}});
  }
  // Each slice stops at the end by itself, whereas the sum of such sizes would grow with each part.
  const SymInt part = CeilDiv(total, count);
  NodePtrList parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(ib->Slice(x, axis, part * i, part * (i + 1)));
  return parts;
}

REG_EXPANDER_FUNC("onnx.Split")
    .Takes("x, split?; axis=0, split?, num_outputs?")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const auto axis = ib->attr<int64_t>("axis");
      const Dims sizes = SizesOperand(ib, 1, "split").value_or(Dims{});
      Require(sizes.empty() || !ib->attr("num_outputs"),
              "split and num_outputs exclude each other");
      if (sizes.empty()) return EvenParts(ib, x, axis);
      Require(sizes.size() == ib->num_results(), "the split ", sizes, " does not fit ",
              ib->num_results(), " outputs");
      return ib->Emit("Split", {x}, {{"axis", axis}, {"sizes", sizes}});
    });

// The starts or ends. Where their number is symbolic, as when they are themselves a slice, the
// other operands tell it. Failing that, `whole` stands in for the axes that they turn out not to
// reach.
Dims SliceBounds(const IrBuilder* ib, size_t operand, std::string_view name, int64_t whole) {
  if (!HasOperandFor(ib, operand, name) || Product(ib->input(operand)->shape()).is_constant()) {
    return Required(SizesOperand(ib, operand, name), name);
  }
  const NodePtr bounds = ib->Cast(Flattened(ib, ib->input(operand)), DType::kI64);
  for (size_t other = 1; other < ib->inputs().size(); ++other) {
    if (!ib->has_input(other)) continue;
    const SymInt count = Product(ib->input(other)->shape());
    if (count.is_constant()) return ib->SizesIn(WithSize(ib, bounds, 0, count));
  }
  if (ib->has_input(3) || ib->has_input(4)) return ib->SizesIn(bounds);
  return ib->SizesIn(PadAlong(ib, bounds, 0, 0, ib->input(0)->rank() - bounds->dim(0), whole));
}

REG_EXPANDER_FUNC("onnx.Slice")
    .Takes("x, starts?, ends?, axes?, steps?; starts?, ends?, axes?")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const Dims starts = SliceBounds(ib, 1, "starts", 0);
      const Dims ends = SliceBounds(ib, 2, "ends", INT64_MAX);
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
