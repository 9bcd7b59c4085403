// PyTorch's choice of a result's dtype.
#ifndef EXPANDER_EXPANDERS_ATEN_RESULT_TYPE_H_
#define EXPANDER_EXPANDERS_ATEN_RESULT_TYPE_H_

#include <cmath>
#include <cstdint>
#include <string_view>

#include "expander/ir_builder.h"
#include "expanders/support/promotion.h"

namespace expander {

// An operand of rank 0 counts only if its category is higher than that of the others.
inline DType ResultDType(const NodePtrList& operands) {
  DType tensors = DType::kBool;
  DType scalars = DType::kBool;
  for (const NodePtr& x : operands) {
    DType& dtype = x->rank() == 0 ? scalars : tensors;
    dtype = CommonDType(dtype, x->dtype());
  }
  return CategoryOf(scalars) > CategoryOf(tensors) ? scalars : tensors;
}

// Bools have no arithmetic, so they go through integers and come back as "not zero".
inline DType NumberDType(DType dtype) { return dtype == DType::kBool ? DType::kI32 : dtype; }

inline NodePtrList Promote(const IrBuilder* ib, const NodePtrList& operands) {
  return CastAll(ib, operands, ResultDType(operands));
}

// The dtype of a tensor made from a Python number.
inline DType DefaultDType(const Attr& number) {
  if (number.kind() == Attr::Kind::kBool) return DType::kBool;
  return number.kind() == Attr::Kind::kInt ? DType::kI64 : DType::kF32;
}

// A Python number as a scalar of `dtype`. An integer dtype truncates it, but must not overflow.
inline NodePtr NumberAs(const IrBuilder* ib, std::string_view name, const Attr& number,
                        DType dtype) {
  if (number.kind() == Attr::Kind::kInt && !number.as<SymInt>().is_constant()) {
    return ib->Cast(ib->Scalar(number, DType::kI64), dtype);
  }
  const Tensor value = number.kind() == Attr::Kind::kInt
                           ? Tensor::FromInts(dtype, {}, {number.as<int64_t>()})
                           : Tensor::FromDoubles(dtype, {}, {number.as<double>()});
  Require(!IsInteger(dtype) || value.GetDouble(0) == std::trunc(number.as<double>()), name,
          " does not fit ", dtype, ": it is ", number);
  return ib->Value(value);
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_ATEN_RESULT_TYPE_H_
