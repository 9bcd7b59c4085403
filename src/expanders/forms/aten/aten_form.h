// What the ATen forms share. Most targets take no ATen op, so each form asks for its op before it
// emits anything else.
#ifndef EXPANDER_EXPANDERS_FORMS_ATEN_ATEN_FORM_H_
#define EXPANDER_EXPANDERS_FORMS_ATEN_ATEN_FORM_H_

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "expander/ir_builder.h"

namespace expander::aten_forms {

// After ONNX's own forms, and before those that restate an op or borrow another.
inline constexpr int kOrder = 5;

inline IrBuilderRegistry::RegHelper FormOf(std::string op) {
  IrBuilderRegistry::RegHelper form(std::move(op), EXPANDER_REGISTRATION_ORIGIN);
  form.AsForm("aten").SetOrder(kOrder);
  return form;
}

// PyTorch has few kernels for the other dtypes.
inline bool IsUsable(const NodePtr& x) {
  return !IsStorageOnly(x->dtype()) && (!IsUnsigned(x->dtype()) || x->dtype() == DType::kU8);
}

// The results of the first of `ops`, named without "aten.", that the target takes; else nothing.
inline NodePtrList FirstOf(const IrBuilder* ib, std::initializer_list<std::string_view> ops,
                           const NodePtrList& operands, const Attrs& attrs = {}) {
  if (!std::ranges::all_of(operands, IsUsable)) return {};
  for (const std::string_view op : ops) {
    NodePtrList results = ib->EmitWhole(Text("aten.", op), operands, attrs);
    if (!results.empty()) return results;
  }
  return {};
}

// One element at this rank, with which to ask for an op whose real operands take work to make.
inline NodePtr Sample(const IrBuilder* ib, DType dtype, int64_t rank) {
  return ib->Value(Tensor(dtype, ShapeVector(rank, 1)));
}

// A constant of one element and rank 0 as a Python number, or else null.
inline Attr NumberIn(const NodePtr& x) {
  const Attr value = x->rank() == 0 ? x->GetValue() : Attr();
  if (!value) return {};
  if (x->dtype() == DType::kBool) return value.as<bool>();
  return IsFloat(x->dtype()) ? Attr(value.as<double>()) : Attr(value.as<int64_t>());
}

}  // namespace expander::aten_forms

#define REG_ATEN_FORM(op) \
  [[maybe_unused]] const auto EXPANDER_UNIQUE_NAME(aten_form_, __COUNTER__) = FormOf(op)

#endif  // EXPANDER_EXPANDERS_FORMS_ATEN_ATEN_FORM_H_
