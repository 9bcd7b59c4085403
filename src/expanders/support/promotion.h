// The rules by which the front ends bring operands of several dtypes to one.
#ifndef EXPANDER_EXPANDERS_SUPPORT_PROMOTION_H_
#define EXPANDER_EXPANDERS_SUPPORT_PROMOTION_H_

#include <utility>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"

namespace expander {

enum class DTypeCategory { kBool, kInteger, kFloat };

inline DTypeCategory CategoryOf(DType dtype) {
  Require(IsNumeric(dtype) && !IsStorageOnly(dtype),
          "expected a float, integer or bool operand, but found ", dtype);
  if (IsFloat(dtype)) return DTypeCategory::kFloat;
  return IsInteger(dtype) ? DTypeCategory::kInteger : DTypeCategory::kBool;
}

// The dtype of the higher category; within one, the narrowest that holds both.
inline DType CommonDType(DType a, DType b) {
  if (a == b) return a;
  if (CategoryOf(a) != CategoryOf(b)) return CategoryOf(a) > CategoryOf(b) ? a : b;
  const auto [narrow, wide] = BitWidth(a) < BitWidth(b) ? std::pair(a, b) : std::pair(b, a);
  if (IsFloat(a)) return BitWidth(a) == BitWidth(b) ? DType::kF32 : wide;
  if (IsUnsigned(a) == IsUnsigned(b)) return wide;
  const DType unsigned_one = IsUnsigned(a) ? a : b;
  for (const DType dtype : {DType::kI16, DType::kI32, DType::kI64}) {
    if (BitWidth(dtype) > BitWidth(unsigned_one) && BitWidth(dtype) >= BitWidth(wide)) return dtype;
  }
  Fail("no dtype holds both ", a, " and ", b);
}

// The dtype of a real-valued result, such as a root or a true quotient.
inline DType RealDType(DType dtype) {
  return CategoryOf(dtype) == DTypeCategory::kFloat ? dtype : DType::kF32;
}

// f32 for a 16-bit float. For bodies that `ComputeInF32` does not suit, because they assign to an
// operand or have results of several dtypes.
inline DType WideDType(DType dtype) {
  return dtype == DType::kF16 || dtype == DType::kBF16 ? DType::kF32 : dtype;
}

// Absent operands stay absent.
inline NodePtrList CastAll(const IrBuilder* ib, NodePtrList nodes, DType dtype) {
  for (NodePtr& node : nodes) {
    if (node->dtype() != DType::kNone) node = ib->Cast(node, dtype);
  }
  return nodes;
}

// Every operand in the dtype in which the first one, a float, is computed.
inline NodePtrList Widen(const IrBuilder* ib, const NodePtrList& nodes) {
  RequireFloat(nodes.front());
  return CastAll(ib, nodes, WideDType(nodes.front()->dtype()));
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUPPORT_PROMOTION_H_
