// The reference meaning of each meta-op, on tensors. Floats are computed in double and rounded
// once.
#ifndef EXPANDER_INTERPRETER_EVALUATE_H_
#define EXPANDER_INTERPRETER_EVALUATE_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "expander/attr.h"
#include "expander/meta_op.h"

namespace expander {

// Any meta-op but `If` and `Loop`. `attrs` must hold no symbols. Throws `Error`.
Tensor Evaluate(MetaOp op, const std::vector<Tensor>& operands, Attrs attrs = {});

// What follows is shared by the files that implement `Evaluate`.

struct Evaluation {
  MetaOp op;
  const std::vector<Tensor>& operands;
  const Attrs& attrs;
  // Uninitialised, of the result's type.
  Tensor result;

  template <typename T>
  T attr(std::string_view name) const {
    return attrs.find(name)->second.as<T>();
  }
};

void EvaluateElementwise(Evaluation& e);
void EvaluateMovement(Evaluation& e);
void EvaluateCombining(Evaluation& e);

double FloatOp(MetaOp op, double a, double b);
// On integers of `dtype`; the caller wraps the result to its width.
int64_t IntOp(MetaOp op, DType dtype, int64_t a, int64_t b);

void CopyElement(Tensor& to, int64_t i, const Tensor& from, int64_t j);

// A negative index counts from the end; one out of range throws.
int64_t CheckedIndex(const Tensor& indices, int64_t i, int64_t size);

// Calls `visit(position, index)` for each element of `shape` in row-major order.
template <typename Visit>
void ForEachIndex(const ShapeVector& shape, const Visit& visit) {
  for (const int64_t dim : shape) {
    if (dim == 0) return;
  }
  ShapeVector index(shape.size());
  for (int64_t position = 0;; ++position) {
    visit(position, index);
    size_t axis = shape.size();
    for (; axis > 0 && ++index[axis - 1] == shape[axis - 1]; --axis) index[axis - 1] = 0;
    if (axis == 0) return;
  }
}

// The position of `index` in `shape`, aligned on the right; an axis of size 1 ignores its index.
inline int64_t PositionIn(const ShapeVector& shape, const ShapeVector& index) {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1)
      position = position * shape[axis] + index[index.size() - shape.size() + axis];
  }
  return position;
}

}  // namespace expander

#endif  // EXPANDER_INTERPRETER_EVALUATE_H_
