// The ONNX forms of quantising and dequantising, so that a quantised model stays one.
#include <cstdint>
#include <optional>

#include "expanders/forms/onnx_form.h"
#include "expanders/support/conventions.h"

namespace expander::onnx_forms {
namespace {

// The first opset that converts to and from the dtype.
std::optional<int64_t> FirstOpsetOf(DType dtype) {
  using enum DType;
  if (dtype == kI8 || dtype == kU8) return 10;
  if (IsFloat(dtype) && BitWidth(dtype) == 8 && dtype != kF8E8M0) return 19;
  if (dtype == kI16 || dtype == kU16 || dtype == kI4 || dtype == kU4) return 21;
  return {};
}

// The zero point in the quantised dtype, which is how ONNX is told that dtype; null if it may not
// fit.
NodePtr ZeroPoint(const IrBuilder* ib, DType dtype) {
  if (!ib->has_input(2)) return ib->Scalar(0, dtype);
  const auto& given = ib->input(2);
  if (given->dtype() == dtype) return given;
  if (!given->GetValue()) return nullptr;
  const auto tensor = given->GetValue().as<Tensor>();
  const Tensor narrow = tensor.Converted(dtype);
  return narrow.ToDoubles() == tensor.ToDoubles() ? ib->Value(narrow) : nullptr;
}

// ONNX takes one scale and zero point, or a list of each along one axis.
NodePtrList Conversion(const IrBuilder* ib, const char* op, DType quantized, int64_t since,
                       Attrs attrs) {
  const auto& x = ib->input(0);
  NodePtrList operands = {x, ib->input(1), ZeroPoint(ib, quantized)};
  if (!operands[2]) return ib->Decline("the zero point may not fit the quantised dtype");
  const DType real = operands[1]->dtype();
  if (real != DType::kF32 && (real != DType::kF16 || ib->onnx_opset() < 19)) {
    return ib->Decline(Text("this opset has no scale of ", real));
  }
  const Dims joint = BroadcastShapes(operands[1]->shape(), operands[2]->shape());
  if (std::ssize(joint) > x->rank()) return ib->Decline("the scale adds axes");
  Dims list;
  for (int64_t back = 1; back <= std::ssize(joint); ++back) {
    if (joint.end()[-back] == 1) continue;
    if (!list.empty() || joint.end()[-back] != x->dim(-back) || ib->onnx_opset() < 13) {
      return ib->Decline("this opset has no scale of that shape");
    }
    list = {x->dim(-back)};
    attrs["axis"] = x->rank() - back;
  }
  if (ib->onnx_opset() < since) return ib->Decline(Text(quantized, " needs opset ", since));
  for (const size_t i : {1, 2})
    operands[i] = ib->Reshape(ib->BroadcastTo(operands[i], joint), list);
  if (quantized == DType::kI32) operands.pop_back();
  return ib->EmitInstead(op, operands, attrs);
}

REG_EXPANDER_FUNC("Quantize").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const auto dtype = ib->attr<DType>("dtype");
  const std::optional<int64_t> since = FirstOpsetOf(dtype);
  if (!since) return ib->Decline(Text("ONNX does not quantise to ", dtype));
  Attrs attrs;
  if (IsFloat(dtype)) attrs["saturate"] = ib->attr<int64_t>("saturate");
  return Conversion(ib, "onnx.QuantizeLinear", dtype, *since, attrs);
});

// An i32, which is what a bias is quantised to, has no zero point in ONNX.
REG_EXPANDER_FUNC("Dequantize").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const DType dtype = ib->input(0)->dtype();
  const Attr zero_point = ib->input(2)->GetValue();
  const auto is_zero = [](const Tensor& x) { return x == Tensor(x.dtype(), x.shape()); };
  const bool is_bias = dtype == DType::kI32 &&
                       (!ib->has_input(2) || (zero_point && is_zero(zero_point.as<Tensor>())));
  const std::optional<int64_t> since = FirstOpsetOf(is_bias ? DType::kI8 : dtype);
  if (!since) return ib->Decline(Text("ONNX does not dequantise this ", dtype));
  return Conversion(ib, "onnx.DequantizeLinear", dtype, *since, {});
});

}  // namespace
}  // namespace expander::onnx_forms
