// Ways to write ops whose axes or steps arrive only when the graph runs. An executable can do
// better, by compiling once for each value, so they decline where it will.
#include <algorithm>
#include <cstdint>
#include <string>

#include "expander/ir_builder.h"
#include "expanders/onnx/operands.h"
#include "expanders/support/axes.h"
#include "expanders/support/guard.h"

namespace expander {
namespace {

bool ArrivesInRun(const IrBuilder* ib, size_t operand) {
  return ib->has_input(operand) && !ib->WillBeConstant(ib->input(operand));
}

// ---- Axes: a branch for each value that they can have ----

struct AxisCases {
  const IrBuilder* ib;
  std::string op;
  size_t operand;
  int64_t rank;
  // Within [0, rank).
  NodePtr axes;

  // `chosen` holds the first axes. The next is `lowest` or more.
  NodePtrList Emit(const ShapeVector& chosen, int64_t lowest) const {
    if (std::ssize(chosen) == axes->dim(0)) {
      NodePtrList operands = ib->inputs();
      operands[operand] = ib->Reshape(ib->Tensor(chosen), operands[operand]->shape());
      return ib->Emit(op, operands, ib->attrs());
    }
    ShapeVector left = AxesBetween(lowest, rank);
    std::erase_if(left, [&](int64_t axis) { return std::ranges::count(chosen, axis) > 0; });
    ShapeVector longer = chosen;
    longer.push_back(left.front());
    if (left.size() == 1) return Emit(longer, 0);
    const NodePtr next = ib->Gather(axes, ib->Scalar(std::ssize(chosen), DType::kI64), 0);
    return ib->If(
        ib->Equal(next, left.front()), [&] { return Emit(longer, 0); },
        [&] { return Emit(chosen, left[1]); });
  }
};

// With `adds_axes`, they are positions in the result.
ExpandFunc ByAxisCases(const char* op, size_t operand, bool adds_axes = false) {
  return [=](const DefaultIrBuilder* ib) {
    constexpr int64_t kMostCases = 64;
    if (!ArrivesInRun(ib, operand)) return ib->Decline("the axes are constants");
    const NodePtr given = Flattened(ib, ib->input(operand));
    const int64_t count = ib->StaticSize(given->dim(0));
    const int64_t rank = ib->input(0)->rank() + (adds_axes ? count : 0);
    int64_t cases = 1;
    for (int64_t i = 0; i < count && 0 < cases && cases <= kMostCases; ++i) cases *= rank - i;
    if (cases == 0 || cases > kMostCases)
      return ib->Decline("the axes can be chosen in too many ways");
    // The Gather counts negative axes from the end, and refuses those out of range.
    NodePtr axes = ib->Gather(ib->Iota(rank), given, 0);
    if (count > 1) {
      const NodePtr pairs = ib->Cast(ib->Equal(ib->Unsqueeze(axes, 1), axes), DType::kI64);
      axes = Unless(ib, ib->ReduceSum(pairs, ShapeVector{0, 1}, false) > count, axes);
    }
    return AxisCases{ib, op, operand, rank, axes}.Emit({}, 0);
  };
}

#define REG_AXIS_CASES(op, ...)                \
  REG_EXPANDER_FUNC(op)                        \
      .AsAlternative("a branch for each axis") \
      .SetOrder(2)                             \
      .SetBody(ByAxisCases(op, __VA_ARGS__))

REG_AXIS_CASES("onnx.CumProd", 1);
REG_AXIS_CASES("onnx.CumSum", 1);
REG_AXIS_CASES("onnx.Pad", 3);
REG_AXIS_CASES("onnx.ReduceL1", 1);
REG_AXIS_CASES("onnx.ReduceL2", 1);
REG_AXIS_CASES("onnx.ReduceLogSum", 1);
REG_AXIS_CASES("onnx.ReduceLogSumExp", 1);
REG_AXIS_CASES("onnx.ReduceMax", 1);
REG_AXIS_CASES("onnx.ReduceMean", 1);
REG_AXIS_CASES("onnx.ReduceMin", 1);
REG_AXIS_CASES("onnx.ReduceProd", 1);
REG_AXIS_CASES("onnx.ReduceSum", 1);
REG_AXIS_CASES("onnx.ReduceSumSquare", 1);
REG_AXIS_CASES("onnx.Slice", 3);
REG_AXIS_CASES("onnx.Squeeze", 1);
REG_AXIS_CASES("onnx.Unsqueeze", 1, /*adds_axes=*/true);

#undef REG_AXIS_CASES

// ---- Steps ----

NodePtr SliceByGather(const IrBuilder* ib, const NodePtr& x, int64_t axis, const NodePtr& start,
                      const NodePtr& end, NodePtr step) {
  const SymInt size = x->dim(axis);
  // No longer step selects anything else, and this one cannot overflow.
  step = ib->Clamp(step, -size - 1, size + 1);
  const NodePtr backward = ib->Cast(step < 0, DType::kI64);
  const auto position = [&](const NodePtr& bound, const Operand& lowest) {
    const NodePtr tame = ib->Clamp(bound, -size - 1, size);
    return ib->Clamp(ib->Select(tame < 0, tame + size, tame), lowest, size - backward);
  };
  const NodePtr first = position(start, 0);
  const NodePtr sign = 1 - 2 * backward;
  const NodePtr span = ib->Maximum((position(end, -backward) - first) * sign, 0);
  const NodePtr stride = Unless(ib, ib->Equal(step, 0), step * sign);
  const SymInt count = Max(SizeIn(ib, (span + stride - 1) / stride, "the length"), 0);
  return ib->Gather(x, first + ib->Iota(count) * step, axis);
}

REG_EXPANDER_FUNC("onnx.Slice").AsAlternative("gather").SetOrder(1).SetBody(BODYFUNC(ib) {
  if (!ArrivesInRun(ib, 4)) return ib->Decline("the steps are constants");
  NodePtr y = ib->input(0);
  const ShapeVector axes = ib->has_input(3)
                               ? ib->IntsIn(ib->input(3))
                               : AxesBetween(0, ib->StaticSize(Product(ib->input(4)->shape())));
  NormalizeAxes(axes, y->rank());
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const auto entry = [&](size_t operand) {
      const NodePtr list = ib->Reshape(ib->input(operand), {std::ssize(axes)});
      return ib->Gather(ib->Cast(list, DType::kI64), ib->Scalar(i, DType::kI64), 0);
    };
    const NodePtr start = entry(1);
    const NodePtr end = entry(2);
    y = SliceByGather(ib, y, axes[i], start, end, entry(4));
  }
  return {y};
});

}  // namespace
}  // namespace expander
