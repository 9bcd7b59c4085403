// Composites that read, write or find elements by index.
#include <string>

#include "expander/ir_builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

NodePtr AsIndices(const IrBuilder* ib, const NodePtr& indices) {
  Require(IsInteger(indices->dtype()), "indices must be integers, but are ", indices->type());
  return ib->Cast(indices, DType::kI64);
}

// Indices as positions in [0, size). Once folded into a flat offset, an index out of range would
// land in another row; this Gather makes it an error first.
NodePtr Positions(const IrBuilder* ib, const NodePtr& indices, const SymInt& size) {
  return ib->Gather(ib->Iota(size), indices, 0);
}

// The row-major offset of the given positions along the leading axes of `x`.
NodePtr OffsetIn(const NodePtr& x, const NodePtrList& positions) {
  NodePtr offset = positions.front();
  for (int64_t i = 1; i < std::ssize(positions); ++i) offset = offset * x->dim(i) + positions[i];
  return offset;
}

// Returns `axis` as a position, given that `indices` has one entry per element to pick from `x`.
int64_t ElementAxis(const NodePtr& x, const NodePtr& indices, int64_t axis) {
  RequireRank(indices, "indices", x->rank());
  axis = NormalizeAxis(axis, x->rank());
  for (int64_t other = 0; other < x->rank(); ++other) {
    Require(other == axis || !ProvablyLessEqual(x->dim(other) + 1, indices->dim(other)),
            "the indices ", indices->type(), " reach past ", x->type(), " along axis ", other);
  }
  return axis;
}

// out[i, j] = x[indices[i, j], j] for axis 0.
REG_EXPANDER_FUNC("GatherElements").Takes("x, indices; axis").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto& indices = ib->input(1);
  const int64_t axis = ElementAxis(x, indices, ib->attr<int64_t>("axis"));
  NodePtrList positions;
  for (int64_t i = 0; i < x->rank(); ++i) {
    const NodePtr index = i == axis ? indices : IndexAlong(ib, indices, i);
    const bool fits = i != axis && ProvablyLessEqual(indices->dim(i), x->dim(i));
    positions.push_back(fits ? index : Positions(ib, index, x->dim(i)));
  }
  return {ib->Gather(Flattened(ib, x), OffsetIn(x, positions), 0)};
});

// The last axis of `indices` holds coordinates into the axes of `x` that follow the batch axes.
REG_EXPANDER_FUNC("GatherND").Takes("x, indices; batch_dims=0").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  NodePtr indices = ib->input(1);
  const auto batch_dims = ib->attr<int64_t>("batch_dims");
  Require(0 <= batch_dims && batch_dims < x->rank() && batch_dims < indices->rank(),
          "batch_dims must lie below the ranks of ", x->type(), " and ", indices->type(),
          ", but is ", batch_dims);
  const int64_t indexed = batch_dims + ib->StaticSize(indices->dim(-1));
  Require(batch_dims < indexed && indexed <= x->rank(), "the indices ", indices->type(),
          " address ", indexed, " axes of ", x->type());
  NodePtrList positions;
  for (int64_t i = 0; i < batch_dims; ++i) {
    indices = WithSize(ib, indices, i, x->dim(i));
    positions.push_back(IndexAlong(ib, indices, i));
  }
  for (int64_t i = 0; i < indexed - batch_dims; ++i) {
    positions.push_back(Positions(ib, ib->Slice(indices, -1, i, i + 1), x->dim(batch_dims + i)));
  }
  const Dims rows = Joined({{Product(DimsBefore(x, indexed))}, DimsFrom(x, indexed)});
  return {ib->Gather(ib->Reshape(x, rows), ib->Squeeze(OffsetIn(x, positions), -1), 0)};
});

// out[indices[i, j], j] takes in updates[i, j], for axis 0.
REG_EXPANDER_FUNC("ScatterElements")
    .Takes(R"(x, indices, updates; axis, combine="assign")")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const NodePtr indices = AsIndices(ib, ib->input(1));
      const int64_t axis = ElementAxis(x, indices, ib->attr<int64_t>("axis"));
      NodePtrList coordinates;
      for (int64_t i = 0; i < x->rank(); ++i) {
        const NodePtr index = i == axis ? indices : IndexAlong(ib, indices, i);
        coordinates.push_back(ib->Unsqueeze(ib->BroadcastTo(index, indices->shape()), -1));
      }
      return {ib->Scatter(x, ib->Concat(coordinates, -1), ib->input(2),
                          ib->attr<std::string>("combine"))};
    });

// As `ScatterElements`, by "add", "mul", "max", "min" or "mean". Without `include_self`, an element
// that takes in any update starts afresh. The mean of integers is rounded down.
REG_EXPANDER_FUNC("ScatterReduce")
    .Takes("x, indices, updates; axis, combine, include_self=true")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& updates = ib->input(2);
      const auto combine = ChoiceOf(ib, "combine", {"add", "mul", "max", "min", "mean"});
      const auto scatter = [&](const NodePtr& x, const NodePtr& values, const std::string& how) {
        return ib->Apply("ScatterElements", {x, ib->input(1), values},
                         PassOn(ib, {"axis"}, {{"combine", how}}));
      };
      NodePtr x = ib->input(0);
      const bool include_self = ib->attr<bool>("include_self");
      if (!include_self) {
        // Any of its updates is a neutral start for a maximum or a minimum.
        const bool picks = combine == "max" || combine == "min";
        x = scatter(x, picks ? updates : ib->Full(updates->shape(), combine == "mul", x->dtype()),
                    "assign");
      }
      if (combine != "mean") return {scatter(x, updates, combine)};
      const NodePtr counts = scatter(ib->Full(x->shape(), include_self, DType::kI64),
                                     ib->Full(updates->shape(), 1, DType::kI64), "add");
      return ib->Emit(IsFloat(x->dtype()) ? "Div" : "FloorDiv",
                      {scatter(x, updates, "add"), ib->Cast(ib->Maximum(counts, 1), x->dtype())});
    });

// Where `mask` holds, x takes the elements of `source` in turn. To run out of them is an error.
REG_EXPANDER_FUNC("MaskedScatter").Takes("x, mask, source").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const NodePtr mask =
      ib->BroadcastTo(ib->input(1), BroadcastShapes(x->shape(), ib->input(1)->shape()));
  const NodePtr turns = ib->Cumulate(ib->Cast(Flattened(ib, mask), DType::kI64), 0, "add");
  const NodePtr queue = ib->Pad(Flattened(ib, ib->input(2)), {1}, {0}, ib->Scalar(0, x->dtype()));
  return {ib->Select(mask, ib->Gather(queue, ib->Reshape(turns, mask->shape()), 0), x)};
});

// Adds an axis of `depth` that is `on` at each index. An index outside [0, depth) is on nowhere.
REG_EXPANDER_FUNC("OneHot").Takes("indices, off, on; depth, axis=-1").SetBody(BODYFUNC(ib) {
  const auto axis = ib->attr<int64_t>("axis");
  const NodePtr indices = ib->Unsqueeze(AsIndices(ib, ib->input(0)), axis);
  const NodePtr classes = AlignedAt(ib, ib->Iota(ib->attr<SymInt>("depth")), axis, indices->rank());
  return {ib->Select(ib->Equal(indices, classes), ib->input(2), ib->input(1))};
});

// Gives the values in order and their indices. Of equal values the earlier comes first.
REG_EXPANDER_FUNC("TopK").Takes("x; k, axis=-1, largest=true").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto k = ib->attr<SymInt>("k");
  const auto axis = ib->attr<int64_t>("axis");
  Require(k.max() >= 0 && !ProvablyLessEqual(x->dim(axis) + 1, k), "cannot take ", k,
          " elements along axis ", axis, " of ", x->type());
  const NodePtr order = ib->ArgSort(x, axis, ib->attr<bool>("largest"));
  const NodePtr indices = WithSize(ib, ib->Slice(order, axis, 0, k), axis, k);
  return {ib->Apply("GatherElements", {x, indices}, {{"axis", axis}}), indices};
});

// Where a bool vector is true. Every false entry is sent to one spare slot, which is cut off.
NodePtr TruePositions(const IrBuilder* ib, const NodePtr& mask) {
  const NodePtr ones = ib->Cast(mask, DType::kI64);
  const SymInt count = Max(ib->SizesIn(ib->ReduceSum(ones, 0, true))[0], 0);
  const NodePtr slots = ib->Select(mask, ib->Cumulate(ones, 0, "add"), 0);
  const NodePtr positions = ib->Scatter(ib->Full({count + 1}, 0, DType::kI64),
                                        ib->Unsqueeze(slots, 1), ib->Iota(mask->dim(0)), "assign");
  return ib->Slice(positions, 0, 1, count + 1);
}

// The coordinates [count, rank] of the elements that are not zero, in row-major order.
REG_EXPANDER_FUNC("NonZero").Takes("x").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const NodePtr offsets = TruePositions(ib, Flattened(ib, ib->Cast(x, DType::kBool)));
  Dims strides;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    strides.push_back(Product(DimsFrom(x, axis + 1)));
  }
  return {ib->Rem(ib->Unsqueeze(offsets, 1) / ib->Sizes(strides), ib->Sizes(x->shape()))};
});

// The stable dictionary order of a matrix's rows: a stable sort by each column, last one first.
NodePtr RowOrder(const IrBuilder* ib, const NodePtr& rows) {
  if (rows->dim(1) == 1) return ib->ArgSort(ib->Squeeze(rows, 1), 0, false);
  const auto sort_by_column = [&](const NodePtrList& args) -> NodePtrList {
    const NodePtr& order = args[2];
    const NodePtr keys = ib->Gather(ib->Gather(rows, -1 - args[0], 1), order, 0);
    return {args[1], ib->Gather(order, ib->ArgSort(keys, 0, false), 0)};
  };
  return ib->Loop(ib->Scalar(rows->dim(1), DType::kI64), ib->Scalar(true, DType::kBool),
                  {ib->Iota(rows->dim(0))}, sort_by_column)[0];
}

// Whether each row differs from the one before it. All NaNs count as one value.
NodePtr StartsRun(const IrBuilder* ib, const NodePtr& rows) {
  const NodePtr index = ib->Iota(rows->dim(0));
  const NodePtr previous = ib->Gather(rows, index - 1, 0);
  NodePtr same = ib->Equal(rows, previous);
  if (IsFloat(rows->dtype())) same = same | (ib->IsNan(rows) & ib->IsNan(previous));
  return ib->Equal(index, 0) | (ib->ReduceMax(ib->Cast(~same, DType::kI32), 1, false) > 0);
}

// Gives the distinct slices along `axis`, where each first occurs, which of them every slice is,
// and how often each occurs. Unless `sorted`, they keep the order of their first occurrences.
REG_EXPANDER_FUNC("Unique").Takes("x; axis=0, sorted=true").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto axis = ib->attr<int64_t>("axis");
  const NodePtr keys = x->dtype() == DType::kBool ? ib->Cast(x, DType::kI32) : x;
  const NodePtr rows = AsMatrix(ib, ib->MoveAxis(keys, axis, 0), 1);
  const NodePtr order = RowOrder(ib, rows);
  const NodePtr starts_run = StartsRun(ib, ib->Gather(rows, order, 0));
  const NodePtr starts = TruePositions(ib, starts_run);
  const NodePtr ends = ib->Pad(starts, {-1}, {1}, rows->dim(0));
  const NodePtr runs = ib->Cumulate(ib->Cast(starts_run, DType::kI64), 0, "add") - 1;

  NodePtr first = ib->Gather(order, starts, 0);
  NodePtr inverse = ib->Gather(runs, ib->ArgSort(order, 0, false), 0);
  NodePtr counts = ends - starts;
  if (!ib->attr<bool>("sorted")) {
    const NodePtr by_occurrence = ib->ArgSort(first, 0, false);
    first = ib->Gather(first, by_occurrence, 0);
    inverse = ib->Gather(ib->ArgSort(by_occurrence, 0, false), inverse, 0);
    counts = ib->Gather(counts, by_occurrence, 0);
  }
  return {ib->Gather(x, first, axis), first, inverse, counts};
});

}  // namespace
}  // namespace expander
