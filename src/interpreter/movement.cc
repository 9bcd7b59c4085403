#include <algorithm>

#include "interpreter/evaluate.h"
#include "ir/shapes.h"

namespace expander {
namespace {

// Fills the result from the first operand. `locate` turns a result index into the operand's.
template <typename Locate>
void Move(Evaluation& e, const Locate& locate) {
  const Tensor& x = e.operands.front();
  ShapeVector source;
  ForEachIndex(e.result.shape(), [&](int64_t i, const ShapeVector& index) {
    source = index;
    locate(index, source);
    CopyElement(e.result, i, x, PositionIn(x.shape(), source));
  });
}

void EvaluateTranspose(Evaluation& e) {
  const auto perm = e.attr<ShapeVector>("perm");
  Move(e, [&](const ShapeVector& index, ShapeVector& source) {
    for (size_t axis = 0; axis < perm.size(); ++axis) source[perm[axis]] = index[axis];
  });
}

void EvaluateStridedSlice(Evaluation& e) {
  auto starts = e.attr<ShapeVector>("begin");
  const auto ends = e.attr<ShapeVector>("end");
  const auto strides = e.attr<ShapeVector>("strides");
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    const int64_t size = e.operands.front().shape()[axis];
    starts[axis] = ResolveSlice(size, starts[axis], ends[axis], strides[axis]).start.constant();
  }
  Move(e, [&](const ShapeVector& index, ShapeVector& source) {
    for (size_t axis = 0; axis < starts.size(); ++axis) {
      source[axis] = starts[axis] + index[axis] * strides[axis];
    }
  });
}

void EvaluateUnfold(Evaluation& e) {
  const auto axis = e.attr<int64_t>("axis");
  const auto stride = e.attr<int64_t>("stride");
  const auto dilation = e.attr<int64_t>("dilation");
  Move(e, [&](const ShapeVector& index, ShapeVector& source) {
    source[axis] = index[axis] * stride + index[axis + 1] * dilation;
    source.erase(source.begin() + axis + 1);
  });
}

void EvaluateGather(Evaluation& e) {
  const auto axis = e.attr<int64_t>("axis");
  const Tensor& indices = e.operands[1];
  ShapeVector inner;
  Move(e, [&](const ShapeVector& /*index*/, ShapeVector& source) {
    const auto first = source.begin() + axis;
    const auto last = first + std::ssize(indices.shape());
    inner.assign(first, last);
    const int64_t position = PositionIn(indices.shape(), inner);
    source.insert(source.erase(first, last),
                  CheckedIndex(indices, position, e.operands[0].shape()[axis]));
  });
}

// Copies the part of `x` that lands inside the result when it is moved by `shift`.
void Paste(Tensor& result, const Tensor& x, const ShapeVector& shift) {
  ShapeVector target(shift.size());
  ForEachIndex(x.shape(), [&](int64_t i, const ShapeVector& index) {
    for (size_t axis = 0; axis < index.size(); ++axis) {
      target[axis] = index[axis] + shift[axis];
      if (target[axis] < 0 || target[axis] >= result.shape()[axis]) return;
    }
    CopyElement(result, PositionIn(result.shape(), target), x, i);
  });
}

void EvaluatePad(Evaluation& e) {
  for (int64_t i = 0; i < e.result.size(); ++i) CopyElement(e.result, i, e.operands[1], 0);
  Paste(e.result, e.operands[0], e.attr<ShapeVector>("before"));
}

void EvaluateConcat(Evaluation& e) {
  const auto axis = e.attr<int64_t>("axis");
  ShapeVector shift(e.result.shape().size());
  for (const Tensor& operand : e.operands) {
    Paste(e.result, operand, shift);
    shift[axis] += operand.shape()[axis];
  }
}

void Fill(Evaluation& e, const ShapeVector& values) {
  for (int64_t i = 0; i < e.result.size(); ++i) e.result.SetInt(i, values[i]);
}

}  // namespace

void EvaluateMovement(Evaluation& e) {
  switch (e.op) {
    case MetaOp::Transpose:
      return EvaluateTranspose(e);
    case MetaOp::StridedSlice:
      return EvaluateStridedSlice(e);
    case MetaOp::Unfold:
      return EvaluateUnfold(e);
    case MetaOp::Gather:
      return EvaluateGather(e);
    case MetaOp::Pad:
      return EvaluatePad(e);
    case MetaOp::Concat:
      return EvaluateConcat(e);
    case MetaOp::Shape:
      return Fill(e, e.operands.front().shape());
    case MetaOp::Sizes:
      return Fill(e, e.attr<ShapeVector>("values"));
    case MetaOp::Iota:
      for (int64_t i = 0; i < e.result.size(); ++i) e.result.SetInt(i, i);
      return;
    default:
      return Move(e, [](const ShapeVector& /*index*/, ShapeVector& /*source*/) {});
  }
}

}  // namespace expander
