// ONNX ops that read, write or find elements by index.
#include <string>

#include "expander/ir_builder.h"
#include "expanders/onnx/operands.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// ---- Reading ----

REG_EXPANDER_FUNC("onnx.Gather").Takes("x, indices; axis=0").SetBody(SameAs("Gather"));
REG_EXPANDER_FUNC("onnx.GatherND").Takes("x, indices; batch_dims=0").SetBody(SameAs("GatherND"));
REG_EXPANDER_FUNC("onnx.GatherElements")
    .Takes("x, indices; axis=0")
    .SetBody(SameAs("GatherElements"));

// An absent `axis` means the one axis of the flattened input.
struct AxisOrFlat {
  explicit AxisOrFlat(const IrBuilder* ib)
      : x(ib->attr("axis") ? ib->input(0) : Flattened(ib, ib->input(0))),
        axis(ib->attr("axis") ? ib->attr<int64_t>("axis") : 0) {}

  NodePtr x;
  int64_t axis;
};

REG_EXPANDER_FUNC("onnx.Compress").Takes("x, condition; axis?").SetBody(BODYFUNC(ib) {
  const auto [x, axis] = AxisOrFlat(ib);
  Require(ib->input(1)->dtype() == DType::kBool, "the condition must be bool, but is ",
          ib->input(1)->type());
  // ONNX Runtime takes a condition of any rank and length.
  const NodePtr condition = ib->Slice(Flattened(ib, ib->input(1)), 0, 0, x->dim(axis));
  return {ib->Gather(x, ib->Squeeze(ib->Apply("NonZero", {condition}), 1), axis)};
});

// A vector with one entry per index along `axis` of `x`, as i64 that broadcasts against `x`.
NodePtr PerBatch(const IrBuilder* ib, const NodePtr& entries, const NodePtr& x, int64_t axis) {
  Require(IsInteger(entries->dtype()) && entries->rank() == 1,
          "expected a vector with an integer per batch, but found ", entries->type());
  return AlignedAt(ib, ib->Cast(WithSize(ib, entries, 0, x->dim(axis)), DType::kI64), axis,
                   x->rank());
}

REG_EXPANDER_FUNC("onnx.ReverseSequence")
    .Takes("x, sequence_lens; batch_axis=1, time_axis=0")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const auto batch_axis = ib->attr<int64_t>("batch_axis");
      const auto time_axis = ib->attr<int64_t>("time_axis");
      Require((batch_axis == 0 && time_axis == 1) || (batch_axis == 1 && time_axis == 0),
              "batch_axis and time_axis must be 0 and 1 in either order, but are ", batch_axis,
              " and ", time_axis);
      const NodePtr length = PerBatch(ib, ib->input(1), x, batch_axis);
      const NodePtr time = IndexAlong(ib, x, time_axis);
      const NodePtr source = ib->Select(time < length, length - 1 - time, time);
      return ib->Emit("GatherElements", {x, ib->BroadcastTo(source, x->shape())},
                      {{"axis", time_axis}});
    });

// ---- Writing ----

// Applies `scatter(x, updates, combine)` as the attribute "reduction" says. A mean takes in the old
// value too, and that of integers is rounded down.
template <typename Scatter>
NodePtrList Reduced(const IrBuilder* ib, const Scatter& scatter) {
  const auto& x = ib->input(0);
  const auto& updates = ib->input(2);
  const auto reduction = ChoiceOf(ib, "reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction != "mean") return {scatter(x, updates, reduction == "none" ? "assign" : reduction)};
  Require(x->dtype() != DType::kBool, "there is no mean of ", x->type());
  const DType integer = x->dtype() == DType::kU64 ? DType::kU64 : DType::kI64;
  const DType wide = IsFloat(x->dtype()) ? WorkingFloat(x->dtype()) : integer;
  const NodePtr sum = scatter(ib->Cast(x, wide), ib->Cast(updates, wide), "add");
  const NodePtr count =
      scatter(ib->Full(x->shape(), 1, wide), ib->Full(updates->shape(), 1, wide), "add");
  return {ib->Cast(ib->Apply(IsFloat(wide) ? "Div" : "FloorDiv", {sum, count}), x->dtype())};
}

REG_EXPANDER_FUNC("onnx.Scatter")
    .Takes("x, indices, updates; axis=0")
    .SetBody(SameAs("ScatterElements"));

REG_EXPANDER_FUNC("onnx.ScatterElements")
    .Takes(R"(x, indices, updates; axis=0, reduction="none")")
    .SetBody(BODYFUNC(ib) {
      return Reduced(ib, [&](const NodePtr& x, const NodePtr& updates, const std::string& combine) {
        return ib->Apply("ScatterElements", {x, ib->input(1), updates},
                         PassOn(ib, {"axis"}, {{"combine", combine}}));
      });
    });

REG_EXPANDER_FUNC("onnx.ScatterND")
    .Takes(R"(x, indices, updates; reduction="none")")
    .SetBody(BODYFUNC(ib) {
      const auto& indices = ib->input(1);
      const NodePtr tuples = WithSize(ib, indices, -1, ib->StaticSize(indices->dim(-1)));
      return Reduced(ib, [&](const NodePtr& x, const NodePtr& updates, const std::string& combine) {
        return ib->Scatter(x, tuples, updates, combine);
      });
    });

REG_EXPANDER_FUNC("onnx.TensorScatter")
    .Takes(R"(cache, update, write_indices?; axis=-2, mode="linear")")
    .SetBody(BODYFUNC(ib) {
      const auto& cache = ib->input(0);
      const auto& update = ib->input(1);
      const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), cache->rank());
      Require(axis != 0, "axis must not be the batch axis, 0");
      NodePtr slot = IndexAlong(ib, update, axis);
      if (ib->has_input(2)) slot = slot + PerBatch(ib, ib->input(2), update, 0);
      if (ChoiceOf(ib, "mode", {"linear", "circular"}) == "circular") {
        slot = ib->Apply("FloorMod", {slot, ib->Scalar(cache->dim(axis), DType::kI64)});
      }
      const NodePtr slots = ib->BroadcastTo(slot, ShapeWith(cache, axis, update->dim(axis)));
      return ib->Emit("ScatterElements", {cache, slots, update}, {{"axis", axis}});
    });

// Indices and depth may be floats. Negative indices count from the end since opset 11.
REG_EXPANDER_FUNC("onnx.OneHot").Takes("indices, depth, values; axis=-1").SetBody(BODYFUNC(ib) {
  const SymInt depth = SizeIn(ib, ib->Cast(ib->input(1), DType::kI64), "depth");
  NodePtr indices = ib->Cast(ib->input(0), DType::kI64);
  if (Opset(ib) >= 11) indices = ib->Select(indices < 0, indices + depth, indices);
  const NodePtr values = WithShape(ib, ib->input(2), "values", {2});
  const NodePtrList off_on = ib->Emit("Split", {values}, {{"axis", 0}, {"sizes", Dims{1, 1}}});
  return ib->Emit("OneHot", {indices, off_on[0], off_on[1]},
                  {{"depth", depth}, {"axis", ib->attr("axis")}});
});

REG_EXPANDER_FUNC("onnx.Trilu").Takes("x, k?; upper=1").SetBody(BODYFUNC(ib) {
  const SymInt k = ib->has_input(1) ? SizeIn(ib, ib->input(1), "k") : 0;
  return ib->Emit("Trilu", {ib->input(0)}, {{"k", k}, {"upper", ib->attr("upper")}});
});

// ---- Finding ----

// With `sorted` off any order will do, so that one does too.
REG_EXPANDER_FUNC("onnx.TopK")
    .Takes("x, k?; axis=-1, k?, largest=1, sorted=1")
    .SetBody(BODYFUNC(ib) {
      const Dims k = Required(SizesOperand(ib, 1, "k"), "k");
      Require(k.size() == 1, "k must be one integer, but is ", k);
      return ib->Emit("TopK", {ib->input(0)},
                      {{"k", k[0]}, {"axis", ib->attr("axis")}, {"largest", ib->attr("largest")}});
    });

REG_EXPANDER_FUNC("onnx.NonZero").Takes("x").SetBody(BODYFUNC(ib) {
  return {ib->Transpose(ib->Apply("NonZero", ib->inputs()), {1, 0})};
});

REG_EXPANDER_FUNC("onnx.Unique").Takes("x; axis?, sorted=1").SetBody(BODYFUNC(ib) {
  const auto [x, axis] = AxisOrFlat(ib);
  return ib->Emit("Unique", {x}, {{"axis", axis}, {"sorted", ib->attr("sorted")}});
});

}  // namespace
}  // namespace expander
