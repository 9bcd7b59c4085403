// MindSpore's ops that make or rearrange tensors.
#include <cstddef>
#include <cstdint>

#include "expander/ir_builder.h"
#include "expanders/ms/operands.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// ---- Creation ----

REG_EXPANDER_FUNC("ms.OnesLike").Takes("x").SetBody(BODYFUNC(ib) {
  return {ib->Full(ib->input(0)->shape(), 1, ib->input(0)->dtype())};
});

REG_EXPANDER_FUNC("ms.ZerosLikeExt").Takes("x, dtype?").SetBody(BODYFUNC(ib) {
  return {ib->Full(ib->input(0)->shape(), 0, DTypeInput(ib, 1, ib->input(0)->dtype()))};
});

REG_EXPANDER_FUNC("ms.ZerosLike").Takes("x").SetBody(SameAs("ms.ZerosLikeExt"));

REG_EXPANDER_FUNC("ms.FillV2").Takes("shape, value").SetBody(BODYFUNC(ib) {
  return {ib->BroadcastTo(AsScalar(ib, ib->input(1), "value"), ib->SizesIn(ib->input(0)))};
});

REG_EXPANDER_FUNC("ms.ConstantOfShape").Takes("; shape, value, data_type").SetBody(BODYFUNC(ib) {
  return {ib->Full(ib->attr<Dims>("shape"), ib->attr("value"), ib->attr<DType>("data_type"))};
});

REG_EXPANDER_FUNC("ms.Shape").Takes("x").SetBody(SameAs("Shape"));

// ---- Rearranging ----

REG_EXPANDER_FUNC("ms.Identity").Takes("x").SetBody(BODYFUNC(ib) { return ib->inputs(); });
REG_EXPANDER_FUNC("ms.Transpose").Takes("x; perm").SetBody(SameAs("Transpose"));
REG_EXPANDER_FUNC("ms.Concat").Takes("xs...; axis").SetBody(SameAs("Concat"));
REG_EXPANDER_FUNC("ms.Gather").Takes("x, indices; axis").SetBody(SameAs("Gather"));

REG_EXPANDER_FUNC("ms.Reshape").Takes("x; shape").SetBody(BODYFUNC(ib) {
  auto shape = ib->attr<Dims>("shape");
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0) shape[axis] = ib->input(0)->dim(axis);
  }
  return {ib->Reshape(ib->input(0), shape)};
});

REG_EXPANDER_FUNC("ms.ExpandDims").Takes("x; axis").SetBody(BODYFUNC(ib) {
  NodePtr x = ib->input(0);
  for (const int64_t axis : ib->attr<ShapeVector>("axis")) x = ib->Unsqueeze(x, axis);
  return {x};
});

REG_EXPANDER_FUNC("ms.Unsqueeze").Takes("x; axis").SetBody(SameAs("ms.ExpandDims"));

REG_EXPANDER_FUNC("ms.Squeeze").Takes("x; axis").SetBody(BODYFUNC(ib) {
  const auto listed = ib->attr<ShapeVector>("axis");
  NodePtr x = ib->input(0);
  const ShapeVector axes = NormalizeAxes(listed, x->rank());
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (!listed.empty() || IsOne(ib, x->dim(*axis))) x = ib->Squeeze(x, *axis);
  }
  return {x};
});

REG_EXPANDER_FUNC("ms.Tile").Takes("x; dims").SetBody(BODYFUNC(ib) {
  return ib->Emit("Tile", ib->inputs(), {{"repeats", ib->attr("dims")}});
});

REG_EXPANDER_FUNC("ms.RepeatInterleaveInt")
    .Takes("x, repeats, dim, output_size?")
    .SetBody(BODYFUNC(ib) {
      const auto repeats = NumberArgument(ib, "repeats", 1).as<SymInt>();
      Require(repeats.max() >= 0, "repeats must not be negative, but is ", repeats);
      const int64_t axis = NormalizeAxis(KnownInput(ib, 2).as<int64_t>(), ib->input(0)->rank());
      const auto x = ib->Unsqueeze(ib->input(0), axis + 1);
      return {MergeWithNext(ib, ib->BroadcastTo(x, ShapeWith(x, axis + 1, repeats)), axis)};
    });

REG_EXPANDER_FUNC("ms.Slice").Takes("x; begin, size").SetBody(BODYFUNC(ib) {
  NodePtr x = ib->input(0);
  const auto begin = ib->attr<Dims>("begin");
  const auto size = ib->attr<Dims>("size");
  Require(std::ssize(begin) == x->rank() && std::ssize(size) == x->rank(),
          "begin and size need an entry for each axis of ", x->type());
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const SymInt end = begin[axis] + size[axis];
    Require(begin[axis].max() >= 0 && size[axis].max() >= 0 &&
                !ProvablyLessEqual(x->dim(axis) + 1, end),
            "begin ", begin, " and size ", size, " do not lie within ", ib->input(0)->type());
    x = WithSize(ib, ib->Slice(x, axis, begin[axis], end), axis, size[axis]);
  }
  return {x};
});

REG_EXPANDER_FUNC("ms.StridedSlice").Takes("x, begin, end, axes, strides").SetBody(BODYFUNC(ib) {
  NodePtr x = ib->input(0);
  const Dims begin = ib->SizesIn(ib->input(1));
  const Dims end = ib->SizesIn(ib->input(2));
  const ShapeVector axes = ib->IntsIn(ib->input(3));
  const ShapeVector strides = ib->IntsIn(ib->input(4));
  Require(begin.size() == axes.size() && end.size() == axes.size() && strides.size() == axes.size(),
          "begin, end and strides need an entry for each of the axes ", axes);
  NormalizeAxes(axes, x->rank());
  for (size_t i = 0; i < axes.size(); ++i) x = ib->Slice(x, axes[i], begin[i], end[i], strides[i]);
  return {x};
});

}  // namespace
}  // namespace expander
