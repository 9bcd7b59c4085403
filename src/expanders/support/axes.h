// Reshapes and index tensors that single out one axis. Every `axis` here may be negative.
#ifndef EXPANDER_EXPANDERS_SUPPORT_AXES_H_
#define EXPANDER_EXPANDERS_SUPPORT_AXES_H_

#include <cstdint>
#include <string_view>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"

namespace expander {

// The shape of `x` with `size` along `axis`.
inline Dims ShapeWith(const NodePtr& x, int64_t axis, const SymInt& size) {
  Dims shape = x->shape();
  shape[NormalizeAxis(axis, x->rank())] = size;
  return shape;
}

// `x`, whose `axis` has to have `size`. What the symbols leave open is checked when the graph runs.
inline NodePtr WithSize(const IrBuilder* ib, const NodePtr& x, int64_t axis, const SymInt& size) {
  Require(!ProvablyDifferent(x->dim(axis), size), "expected size ", size, " along axis ", axis,
          ", but found ", x->type());
  // To Reshape, a size that turned out to be -1 would mean "whatever fits".
  return x->dim(axis) == size ? x : ib->Reshape(x, ShapeWith(x, axis, Max(size, 0)));
}

// Makes one axis of `axis` and the next.
inline NodePtr MergeWithNext(const IrBuilder* ib, const NodePtr& x, int64_t axis) {
  axis = NormalizeAxis(axis, x->rank());
  Dims shape = ShapeWith(x, axis, x->dim(axis) * x->dim(axis + 1));
  shape.erase(shape.begin() + axis + 1);
  return ib->Reshape(x, shape);
}

inline NodePtr Flattened(const IrBuilder* ib, const NodePtr& x) {
  return ib->Reshape(x, {Product(x->shape())});
}

// The axes before `axis` as rows, and the rest as columns. `axis` lies in [0, rank].
inline NodePtr AsMatrix(const IrBuilder* ib, const NodePtr& x, int64_t axis) {
  return ib->Reshape(x, {Product(DimsBefore(x, axis)), Product(DimsFrom(x, axis))});
}

inline NodePtr Reversed(const IrBuilder* ib, const NodePtr& x, int64_t axis) {
  return ib->Slice(x, axis, -1, INT64_MIN, -1);
}

inline NodePtr PadAlong(const IrBuilder* ib, const NodePtr& x, int64_t axis, const SymInt& before,
                        const SymInt& after, const Operand& value) {
  const auto only_there = [&](const SymInt& amount) {
    Dims amounts(x->rank(), 0);
    amounts[NormalizeAxis(axis, x->rank())] = amount;
    return amounts;
  };
  return ib->Pad(x, only_there(before), only_there(after), value);
}

// Takes each position on an endless line to one in [0, size), by "edge", "wrap", or mirrors that
// stand at the centres of the end elements ("reflect") or at their outer edges ("symmetric").
inline NodePtr FoldInto(const IrBuilder* ib, const NodePtr& position, const SymInt& size,
                        std::string_view mode) {
  if (mode == "edge") return ib->Clamp(position, 0, size - 1);
  if (mode == "wrap") return ib->Apply("FloorMod", {position, ib->Scalar(size, position->dtype())});
  const int64_t edge = mode == "symmetric" ? 1 : 0;
  const SymInt period = Max(2 * (size - 1 + edge), 1);
  const auto phase = ib->Rem(ib->Select(position < 0, -edge - position, position), period);
  return ib->Minimum(phase, period - edge - phase);
}

// Shapes `x` so that, broadcast against a tensor of `rank`, its first axis meets `axis`.
inline NodePtr AlignedAt(const IrBuilder* ib, const NodePtr& x, int64_t axis, int64_t rank) {
  const int64_t covered = rank - NormalizeAxis(axis, rank);
  Require(x->rank() <= covered, x->type(), " does not fit from axis ", axis, " of rank ", rank);
  return WithTrailingAxes(ib, x, covered - x->rank());
}

// Each element's index along `axis`, as an i64 tensor that broadcasts against `x`.
inline NodePtr IndexAlong(const IrBuilder* ib, const NodePtr& x, int64_t axis) {
  return AlignedAt(ib, ib->Iota(x->dim(axis)), axis, x->rank());
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUPPORT_AXES_H_
