// Ops on quantised tensors: ONNX's products and convolutions, and those that ONNX Runtime's
// quantiser writes into the `com.microsoft` domain.
#include <string>
#include <utility>

#include "expander/ir_builder.h"
#include "expanders/onnx/sliding_window.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

// A scale or zero point: one for the tensor, or a vector along the axis before the last `trailing`.
NodePtr Parameter(const IrBuilder* ib, size_t operand, int64_t trailing) {
  const auto& values = ib->input(operand);
  if (!ib->has_input(operand)) return values;
  if (Product(values->shape()) == 1) return ib->Reshape(values, Dims{});
  return values->rank() == 1 ? WithTrailingAxes(ib, values, trailing) : values;
}

// An 8-bit operand less its zero point, in the type in which products are summed.
NodePtr Centered(const IrBuilder* ib, size_t operand, size_t zero_point, int64_t trailing) {
  const auto& q = ib->input(operand);
  Require(BitWidth(q->dtype()) == 8 && q->dtype() != DType::kBool,
          "expected an 8-bit operand, but found ", q->type());
  const DType dtype = IsFloat(q->dtype()) ? DType::kF32 : DType::kI32;
  const auto wide = ib->Cast(q, dtype);
  if (!ib->has_input(zero_point)) return wide;
  Require(ib->input(zero_point)->dtype() == q->dtype(), "the zero point ",
          ib->input(zero_point)->type(), " differs in dtype from its operand ", q->type());
  return wide - ib->BroadcastTo(ib->Cast(Parameter(ib, zero_point, trailing), dtype), q->shape());
}

// For the QLinear ops, whose operands are (a, scale, zero, b, scale, zero, scale, zero).
NodePtr Requantized(const IrBuilder* ib, const NodePtr& sums, int64_t a_trailing,
                    int64_t b_trailing) {
  const DType dtype = ib->input(7)->dtype();
  const auto scale = [&](size_t operand, int64_t trailing) {
    return ib->Cast(Parameter(ib, operand, trailing), DType::kF32);
  };
  const auto factor = scale(1, a_trailing) * scale(4, b_trailing) / scale(6, a_trailing);
  const auto steps = ib->Cast(sums, DType::kF32) * ib->BroadcastTo(factor, sums->shape());
  return ib->Apply("Quantize", {steps, ib->Scalar(1, DType::kF32), Parameter(ib, 7, a_trailing)},
                   {{"dtype", dtype}});
}

REG_EXPANDER_FUNC("onnx.MatMulInteger")
    .Takes("A, B, a_zero_point?, b_zero_point?")
    .SetBody(BODYFUNC(ib) {
      return ib->Emit("MatrixProduct", {Centered(ib, 0, 2, 1), Centered(ib, 1, 3, 0)});
    });

REG_EXPANDER_FUNC("onnx.QLinearMatMul")
    .Takes("a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point")
    .SetBody(BODYFUNC(ib) {
      const auto sums = ib->Apply("MatrixProduct", {Centered(ib, 0, 2, 1), Centered(ib, 3, 5, 0)});
      return {Requantized(ib, sums, 1, 0)};
    });

REG_EXPANDER_FUNC("onnx.ConvInteger")
    .Takes("x, w, x_zero_point?, w_zero_point?; " EXPANDER_ONNX_CONV_ATTRS)
    .SetBody(BODYFUNC(ib) {
      RequireRankAtLeast(ib->input(0), "an input", 3);
      const int64_t rank = ib->input(0)->rank();
      return {Convolve(ib, {Centered(ib, 0, 2, rank - 2), Centered(ib, 1, 3, rank - 1)})};
    });

#define EXPANDER_QLINEAR_CONV                                                   \
  "x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, y_zero_point, " \
  "B?; " EXPANDER_ONNX_CONV_ATTRS

REG_EXPANDER_FUNC("onnx.QLinearConv").Takes(EXPANDER_QLINEAR_CONV).SetBody(BODYFUNC(ib) {
  RequireRankAtLeast(ib->input(0), "an input", 3);
  const int64_t rank = ib->input(0)->rank();
  Require(!ProvablyDifferent(Product(ib->input(1)->shape()), 1),
          "expected one scale for the whole input, but found ", ib->input(1)->type());
  const auto sums =
      Convolve(ib, {Centered(ib, 0, 2, rank - 2), Centered(ib, 3, 5, rank - 1), ib->input(8)});
  return {Requantized(ib, sums, rank - 2, rank - 2)};
});

// ---- com.microsoft ----

// The two operands after `operand` are its scale and zero point.
NodePtr Dequantized(const IrBuilder* ib, size_t operand, int64_t trailing = 0) {
  const auto& q = ib->input(operand);
  return ib->Apply("Dequantize",
                   {q, Parameter(ib, operand + 1, trailing), Parameter(ib, operand + 2, trailing)});
}

// Operands `scale` and `scale + 1` are the result's scale and zero point.
NodePtr Quantized(const IrBuilder* ib, const NodePtr& x, size_t scale, DType fallback,
                  int64_t trailing = 0) {
  const DType dtype = ib->has_input(scale + 1) ? ib->input(scale + 1)->dtype() : fallback;
  return ib->Apply("Quantize",
                   {x, Parameter(ib, scale, trailing), Parameter(ib, scale + 1, trailing)},
                   {{"dtype", dtype}});
}

// How many axes follow the one along which the scale varies.
int64_t AxesAfterScale(const IrBuilder* ib) {
  if (Product(ib->input(1)->shape()) == 1) return 0;
  const int64_t rank = ib->input(0)->rank();
  return rank - 1 - NormalizeAxis(ib->attr<int64_t>("axis"), rank);
}

REG_EXPANDER_FUNC("com.microsoft.QuantizeLinear")
    .Takes("x, y_scale, y_zero_point?; axis=1")
    .SetBody(BODYFUNC(ib) {
      return {Quantized(ib, ib->input(0), 1, DType::kU8, AxesAfterScale(ib))};
    });

REG_EXPANDER_FUNC("com.microsoft.DequantizeLinear")
    .Takes("x, x_scale, x_zero_point?; axis=1")
    .SetBody(BODYFUNC(ib) { return {Dequantized(ib, 0, AxesAfterScale(ib))}; });

// `op` between a dequantisation of `arity` triples of operands and a quantisation by the next two.
NodePtrList Linear(const IrBuilder* ib, std::string op, size_t arity, Attrs attrs = {}) {
  const bool channels_last = ib->attr("channels_last") && ib->attr<bool>("channels_last");
  NodePtrList operands;
  for (size_t i = 0; i < arity; ++i) operands.push_back(Dequantized(ib, 3 * i));
  if (channels_last) operands[0] = ib->MoveAxis(operands[0], -1, 1);
  const auto y = ib->Apply(std::move(op), operands, std::move(attrs));
  return {
      Quantized(ib, channels_last ? ib->MoveAxis(y, 1, -1) : y, 3 * arity, ib->input(0)->dtype())};
}

#define EXPANDER_QLINEAR_UNARY "X, X_scale, X_zero_point?, Y_scale?, Y_zero_point?"
constexpr const char* kBinarySignature =
    "A, A_scale, A_zero_point?, B?, B_scale?, B_zero_point?, C_scale?, C_zero_point?";

REG_EXPANDER_FUNC("com.microsoft.QLinearAdd").Takes(kBinarySignature).SetBody(BODYFUNC(ib) {
  return Linear(ib, "Add", 2);
});

REG_EXPANDER_FUNC("com.microsoft.QLinearMul").Takes(kBinarySignature).SetBody(BODYFUNC(ib) {
  return Linear(ib, "Mul", 2);
});

REG_EXPANDER_FUNC("com.microsoft.QLinearSigmoid")
    .Takes(EXPANDER_QLINEAR_UNARY)
    .SetBody(BODYFUNC(ib) { return Linear(ib, "Sigmoid", 1); });

REG_EXPANDER_FUNC("com.microsoft.QLinearLeakyRelu")
    .Takes(EXPANDER_QLINEAR_UNARY "; alpha=0.01")
    .SetBody(BODYFUNC(ib) { return Linear(ib, "LeakyRelu", 1, PassOn(ib, {"alpha"})); });

// Its attribute `opset`, the version of Softmax that is meant, comes from a file as `own_opset`.
REG_EXPANDER_FUNC("com.microsoft.QLinearSoftmax")
    .Takes(EXPANDER_QLINEAR_UNARY "; opset, own_opset?, axis=-1")
    .SetBody(BODYFUNC(ib) {
      const Attr version = ib->attr(ib->attr("own_opset") ? "own_opset" : "opset");
      return Linear(ib, "onnx.Softmax", 1, PassOn(ib, {"axis"}, {{"opset", version}}));
    });

REG_EXPANDER_FUNC("com.microsoft.QLinearGlobalAveragePool")
    .Takes(EXPANDER_QLINEAR_UNARY "; channels_last=0")
    .SetBody(BODYFUNC(ib) { return Linear(ib, "onnx.GlobalAveragePool", 1); });

REG_EXPANDER_FUNC("com.microsoft.QLinearAveragePool")
    .Takes(EXPANDER_QLINEAR_UNARY
           "; kernel_shape, auto_pad?, pads?, strides?, ceil_mode?, "
           "count_include_pad?, channels_last=0")
    .SetBody(BODYFUNC(ib) {
      return Linear(ib, "onnx.AveragePool", 1,
                    PassOn(ib, {"kernel_shape", "auto_pad", "pads", "strides", "ceil_mode",
                                "count_include_pad"}));
    });

REG_EXPANDER_FUNC("com.microsoft.QLinearConcat")
    .Takes("Y_scale, Y_zero_point, inputs...; axis")
    .SetBody(BODYFUNC(ib) {
      Require(ib->inputs().size() % 3 == 2, "each input needs a scale and a zero point");
      NodePtrList parts;
      for (size_t i = 2; i < ib->inputs().size(); i += 3) parts.push_back(Dequantized(ib, i));
      return {Quantized(ib, ib->Concat(parts, ib->attr<int64_t>("axis")), 0, DType::kU8)};
    });

REG_EXPANDER_FUNC("com.microsoft.QLinearWhere")
    .Takes("condition, X, x_scale, x_zero_point, Y, y_scale, y_zero_point, z_scale, z_zero_point")
    .SetBody(BODYFUNC(ib) {
      const auto chosen = ib->Select(ib->input(0), Dequantized(ib, 1), Dequantized(ib, 4));
      return {Quantized(ib, chosen, 7, ib->input(1)->dtype())};
    });

REG_EXPANDER_FUNC("com.microsoft.QLinearReduceMean")
    .Takes(EXPANDER_QLINEAR_UNARY "; axes?, keepdims=1")
    .SetBody(BODYFUNC(ib) {
      return Linear(ib, "onnx.ReduceMean", 1, PassOn(ib, {"axes", "keepdims"}));
    });

REG_EXPANDER_FUNC("com.microsoft.QLinearConv")
    .Takes(EXPANDER_QLINEAR_CONV ", channels_last=0")
    .SetBody(BODYFUNC(ib) {
      const int64_t channels = ib->attr<bool>("channels_last") ? -1 : 1;
      NodePtrList operands = ib->inputs();
      operands[0] = ib->MoveAxis(operands[0], channels, 1);
      Attrs attrs = ib->attrs();
      attrs.erase("channels_last");
      attrs.erase("opset");
      return {ib->MoveAxis(ib->Apply("onnx.QLinearConv", operands, attrs), 1, channels)};
    });

// Without `y_scale` the result is f32.
REG_EXPANDER_FUNC("com.microsoft.QGemm")
    .Takes(
        "A, a_scale, a_zero_point, B, b_scale, b_zero_point, C?, y_scale?, y_zero_point?; "
        "alpha=1.0, transA=0, transB=0")
    .SetBody(BODYFUNC(ib) {
      const bool transpose_b = ib->attr<bool>("transB");
      const auto sums = ib->Apply(
          "Gemm", {Centered(ib, 0, 2, 0), Centered(ib, 3, 5, transpose_b ? 1 : 0), ib->input(6)},
          {{"transpose_a", ib->attr<bool>("transA")}, {"transpose_b", transpose_b}});
      const auto y = ib->Cast(sums, DType::kF32) *
                     (ib->attr<double>("alpha") * Parameter(ib, 1, 0) * Parameter(ib, 4, 0));
      return {ib->has_input(7) ? Quantized(ib, y, 7, ib->input(0)->dtype()) : y};
    });

REG_EXPANDER_FUNC("com.microsoft.MatMulIntegerToFloat")
    .Takes("A, B, a_scale, b_scale, a_zero_point?, b_zero_point?, bias?")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto sums = ib->Apply("MatrixProduct", {Centered(ib, 0, 4, 0), Centered(ib, 1, 5, 0)});
      const auto y = ib->Cast(sums, DType::kF32) * (Parameter(ib, 2, 0) * Parameter(ib, 3, 0));
      return {ib->has_input(6) ? y + ib->input(6) : y};
    });

REG_EXPANDER_FUNC("com.microsoft.DynamicQuantizeMatMul")
    .Takes("A, B, b_scale, b_zero_point?, bias?")
    .SetBody(BODYFUNC(ib) {
      const auto& in = ib->inputs();
      const auto a = ib->Emit("onnx.DynamicQuantizeLinear", {in[0]});
      return ib->Emit("com.microsoft.MatMulIntegerToFloat",
                      {a[0], in[1], a[1], in[2], a[2], in[3], in[4]});
    });

// Operands 2 to 6 are quantised; their scales start at operand 8, and their zero points at 13.
REG_EXPANDER_FUNC("com.microsoft.QEmbedLayerNormalization")
    .Takes("input_ids, operands...; epsilon=1e-12, mask_index_type?")
    .SetBody(BODYFUNC(ib) {
      Require(ib->inputs().size() == 18, "expected 18 operands, but found ", ib->inputs().size());
      NodePtrList operands(ib->inputs().begin(), ib->inputs().begin() + 8);
      for (size_t i = 2; i <= 6; ++i) {
        if (!ib->has_input(i)) continue;
        operands[i] = ib->Apply("Dequantize",
                                {operands[i], Parameter(ib, i + 6, 0), Parameter(ib, i + 11, 0)});
      }
      return ib->Emit("com.microsoft.EmbedLayerNormalization", operands, PassOn(ib, {"epsilon"}));
    });

}  // namespace
}  // namespace expander
