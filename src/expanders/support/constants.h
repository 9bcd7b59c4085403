// Constants that a body makes itself, at any size. The driver folds only small ones, and a device
// may take an operand only if it is a constant.
#ifndef EXPANDER_EXPANDERS_SUPPORT_CONSTANTS_H_
#define EXPANDER_EXPANDERS_SUPPORT_CONSTANTS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "expander/ir_builder.h"

namespace expander {

inline bool IsConstant(const NodePtr& x) { return x->GetValue().kind() == Attr::Kind::kTensor; }

inline bool IsFixed(const Dims& shape) { return std::ranges::all_of(shape, &SymInt::is_constant); }

// As `IrBuilder::Full`, but stored whole where the sizes are numbers.
inline NodePtr Filled(const IrBuilder* ib, const Dims& shape, double value, DType dtype) {
  if (!IsFixed(shape)) return ib->Full(shape, value, dtype);
  const std::vector<double> values(Product(shape).constant(), value);
  return ib->Value(Tensor::FromDoubles(dtype, Attr(shape).as<ShapeVector>(), values));
}

// A constant of `shape`, each of whose elements is 0 or one of the constant `x`. `find` turns the
// index of an element, in place, into its index in `x`, and returns false for a 0.
template <typename Find>
NodePtr Rearranged(const IrBuilder* ib, const NodePtr& x, const ShapeVector& shape,
                   const Find& find) {
  const Tensor from = ib->ConstantIn(x);
  Tensor to(from.dtype(), shape);
  const size_t bytes = ByteSize(from.dtype());
  ShapeVector own(shape.size());
  ShapeVector index;
  for (int64_t i = 0; i < to.size(); ++i) {
    index = own;
    if (find(index)) {
      int64_t offset = 0;
      for (size_t axis = 0; axis < index.size(); ++axis)
        offset = offset * from.shape()[axis] + index[axis];
      std::copy_n(from.data() + offset * bytes, bytes, to.mutable_data() + i * bytes);
    }
    for (size_t axis = own.size(); axis > 0 && ++own[axis - 1] == shape[axis - 1]; --axis)
      own[axis - 1] = 0;
  }
  return ib->Value(to);
}

// `x` with its last two axes swapped, still as a constant if it is one.
inline NodePtr TransposedMatrices(const IrBuilder* ib, const NodePtr& x) {
  if (!IsConstant(x)) return ib->MoveAxis(x, -1, -2);
  ShapeVector shape = x->GetShape();
  const auto swap = [](ShapeVector& list) {
    std::swap(list.end()[-1], list.end()[-2]);
    return true;
  };
  swap(shape);
  return Rearranged(ib, x, shape, swap);
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUPPORT_CONSTANTS_H_
