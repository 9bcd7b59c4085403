// Reads ONNX operands, many of which were attributes in earlier opsets.
#ifndef EXPANDER_EXPANDERS_ONNX_OPERANDS_H_
#define EXPANDER_EXPANDERS_ONNX_OPERANDS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"

namespace expander {

inline int64_t Opset(const IrBuilder* ib) { return ib->attr<int64_t>("opset"); }

inline SymInt SizeIn(const IrBuilder* ib, const NodePtr& x, std::string_view name) {
  return ib->SizesIn(AsScalar(ib, x, name))[0];
}

// Whether an integer tensor's elements are known as plain numbers.
inline bool IsKnown(const NodePtr& x) {
  const std::optional<Dims> contents = x->contents();
  return contents && std::ranges::all_of(*contents, &SymInt::is_constant);
}

// Each of these reads operand `i` or else the attribute `name`, and is empty if both are absent.

inline NodePtr ScalarOperand(const IrBuilder* ib, size_t i, std::string_view name, DType dtype) {
  if (HasOperandFor(ib, i, name)) return AsScalar(ib, ib->input(i), name);
  return ib->attr(name) ? ib->Scalar(ib->attr(name), dtype) : nullptr;
}

inline std::optional<Dims> SizesOperand(const IrBuilder* ib, size_t i, std::string_view name) {
  if (HasOperandFor(ib, i, name)) return ib->SizesIn(ib->input(i));
  return ib->attr(name) ? std::optional(ib->attr<Dims>(name)) : std::nullopt;
}

inline std::optional<ShapeVector> IntsOperand(const IrBuilder* ib, size_t i,
                                              std::string_view name) {
  if (!HasOperandFor(ib, i, name)) {
    return ib->attr(name) ? std::optional(ib->attr<ShapeVector>(name)) : std::nullopt;
  }
  const auto& operand = ib->input(i);
  Require(IsInteger(operand->dtype()), name, " must be integers, but are ", operand->type());
  return Product(operand->shape()) == 0 ? ShapeVector{} : ib->IntsIn(operand);
}

// For an operand that is required in one of its two spellings.
template <typename T>
T Required(std::optional<T> value, std::string_view name) {
  if (!value) Fail(name, " is required, as an operand or an attribute");
  return *std::move(value);
}

// Applies `formula`, which needs floats, to `x`. Integers go through f64 and are truncated.
template <typename Formula>
NodePtr ThroughFloats(const IrBuilder* ib, const NodePtr& x, const Formula& formula) {
  if (!IsInteger(x->dtype())) return formula(x);
  return ib->Cast(formula(ib->Cast(x, DType::kF64)), x->dtype());
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_ONNX_OPERANDS_H_
