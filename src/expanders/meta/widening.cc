// Element-wise meta-ops on a dtype that the target takes them for only in a wider one.
#include <string>

#include "expander/ir_builder.h"

namespace expander {
namespace {

constexpr int kAfterOtherForms = 1000;

// The next dtype that holds every value of `dtype`, else `dtype` itself.
DType NextWider(DType dtype) {
  if (IsStorageOnly(dtype) || BitWidth(dtype) == 64) return dtype;
  if (IsInteger(dtype)) return BitWidth(dtype) < 32 ? DType::kI32 : DType::kI64;
  return IsFloat(dtype) ? DType::kF32 : dtype;
}

// Narrowing the result rounds or wraps it just as the narrow op would have.
NodePtrList InWiderDType(const DefaultIrBuilder* ib) {
  const DType narrow = ib->inputs().back()->dtype();
  if (NextWider(narrow) == narrow || !ib->TargetHolds(NextWider(narrow)))
    return ib->Decline(Text("nothing widens ", narrow));
  NodePtrList operands;
  for (const NodePtr& x : ib->inputs()) operands.push_back(ib->Cast(x, NextWider(x->dtype())));
  const auto result = ib->Apply(ib->name(), operands);
  return {result->dtype() == DType::kBool ? result : ib->Cast(result, narrow)};
}

// A form is tried before the definition: a target's own f32 Exp beats a polynomial.
[[maybe_unused]] const bool kWideningRegistered = [] {
  using enum MetaOp;
  for (const MetaOp op :
       {Abs,  Neg,       Floor,  Round, Reciprocal, Sqrt,      Rsqrt,      Exp,     Log,
        Erf,  Sin,       Cos,    Tanh,  Sinh,       Cosh,      IsInf,      IsNan,   Add,
        Sub,  Mul,       Div,    Rem,   Maximum,    Minimum,   Equal,      Greater, GreaterEqual,
        Less, LessEqual, BitAnd, BitOr, BitXor,     ShiftLeft, ShiftRight, Fma,     Select}) {
    IrBuilderRegistry::RegHelper(std::string(MetaOpStr[op]), EXPANDER_REGISTRATION_ORIGIN)
        .AsForm("wider dtype")
        .SetOrder(kAfterOtherForms)
        .SetBody(InWiderDType);
  }
  return true;
}();

}  // namespace
}  // namespace expander
