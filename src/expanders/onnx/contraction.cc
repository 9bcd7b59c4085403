// ONNX's matrix products and convolutions, in floats and quantised.
#include <algorithm>

#include "expander/ir_builder.h"
#include "expanders/conventions.h"
#include "expanders/onnx/sliding_window.h"

#define EXPANDER_ONNX_CONV_ATTRS EXPANDER_ONNX_WINDOW_ATTRS ", group=1, kernel_shape?"

namespace expander {
namespace {

REG_EXPANDER_FUNC("onnx.MatMul").Takes("A, B").SetBody(BODYFUNC(ib) {
  return ib->Emit("MatrixProduct", ib->inputs());
});

REG_EXPANDER_FUNC("onnx.Gemm")
    .Takes("A, B, C?; alpha=1.0, beta=1.0, transA=0, transB=0, broadcast?")
    .SetBody(BODYFUNC(ib) {
      RequireRank(ib->input(0), "A", 2);
      RequireRank(ib->input(1), "B", 2);
      return ib->Emit("Gemm", ib->inputs(),
                      PassOn(ib, {"alpha", "beta"},
                             {{"transpose_a", ib->attr<bool>("transA")},
                              {"transpose_b", ib->attr<bool>("transB")}}));
    });

Dims KernelShape(const IrBuilder* ib, const NodePtr& w) {
  RequireRankAtLeast(w, "weights", 3);
  if (!ib->attr("kernel_shape")) return DimsFrom(w, 2);
  auto kernel = ib->attr<Dims>("kernel_shape");
  Require(std::ranges::equal(kernel, DimsFrom(w, 2), std::not_fn(ProvablyDifferent)),
          "kernel_shape is ", kernel, ", but the weights are ", w->type());
  return kernel;
}

NodePtr Convolve(const IrBuilder* ib, const NodePtrList& operands) {
  const SlidingWindow window = OnnxWindow(ib, KernelShape(ib, operands[1]));
  return ib->Apply("Convolution", operands, window.ToAttrs({{"groups", ib->attr("group")}}));
}

REG_EXPANDER_FUNC("onnx.Conv").Takes("X, W, B?; " EXPANDER_ONNX_CONV_ATTRS).SetBody(BODYFUNC(ib) {
  return {Convolve(ib, ib->inputs())};
});

REG_EXPANDER_FUNC("onnx.ConvTranspose")
    .Takes("X, W, B?; " EXPANDER_ONNX_CONV_ATTRS ", output_padding?, output_shape?")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      SlidingWindow window = ExplicitWindow(ib, KernelShape(ib, ib->input(1)));
      RequireRank(x, "an input", window.rank() + 2);
      const ShapeVector extra = ListOr(ib, "output_padding", window.size.size(), 0);
      Require(std::ranges::min(extra) >= 0, "output_padding must not be negative, but is ", extra);
      auto wanted = ib->attr("output_shape") ? ib->attr<Dims>("output_shape") : Dims();
      // Some exporters include the batch and the channels.
      if (std::ssize(wanted) == x->rank()) wanted.erase(wanted.begin(), wanted.begin() + 2);
      Require(wanted.empty() || wanted.size() == extra.size(), "output_shape needs ", extra.size(),
              " entries, but is ", wanted);
      for (int64_t i = 0; i < window.rank(); ++i) {
        if (!wanted.empty() || AutoPad(ib).starts_with("SAME")) {
          const SymInt length = wanted.empty() ? x->dim(2 + i) * window.strides[i] : wanted[i];
          window.before[i] = window.after[i] = 0;
          const SymInt excess = window.Length(i, x->dim(2 + i)) + extra[i] - length;
          SharePadding(ib, window, i, Max(excess, 0));
          window.after[i] = excess - window.before[i];
        }
        window.after[i] = window.after[i] - extra[i];
      }
      return ib->Emit("TransposedConvolution", ib->inputs(),
                      window.ToAttrs({{"groups", ib->attr("group")}}));
    });

REG_EXPANDER_FUNC("onnx.Col2Im")
    .Takes("input, image_shape, block_shape; dilations?, pads?, strides?")
    .SetBody(BODYFUNC(ib) {
      const size_t rank = ib->SizesIn(ib->input(1)).size();
      const Dims sizes = ExtentsIn(ib, ib->input(1), "image_shape", rank);
      const auto window = ExplicitWindow(ib, ExtentsIn(ib, ib->input(2), "block_shape", rank));
      return ib->Emit("OverlapAdd", {ib->input(0)},
                      window.ToAttrs({{"sizes", sizes}, {"window", window.size}}));
    });

// ---- Quantised ----

// A scale or zero point: one for the tensor, or a vector along the axis before the last `trailing`.
NodePtr Parameter(const IrBuilder* ib, size_t operand, int64_t trailing, DType dtype) {
  const auto values = ib->Cast(ib->input(operand), dtype);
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
  return wide - ib->BroadcastTo(Parameter(ib, zero_point, trailing, dtype), q->shape());
}

// For the QLinear ops, whose operands are (a, scale, zero, b, scale, zero, scale, zero).
NodePtr Requantized(const IrBuilder* ib, const NodePtr& sums, int64_t a_trailing,
                    int64_t b_trailing) {
  const DType dtype = ib->input(7)->dtype();
  const auto factor = Parameter(ib, 1, a_trailing, DType::kF32) *
                      Parameter(ib, 4, b_trailing, DType::kF32) /
                      Parameter(ib, 6, a_trailing, DType::kF32);
  const auto steps = ib->Cast(sums, DType::kF32) * ib->BroadcastTo(factor, sums->shape());
  return ib->Apply("Quantize",
                   {steps, ib->Scalar(1, DType::kF32), Parameter(ib, 7, a_trailing, dtype)},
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

REG_EXPANDER_FUNC("onnx.QLinearConv")
    .Takes(
        "x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, y_zero_point, "
        "B?; " EXPANDER_ONNX_CONV_ATTRS)
    .SetBody(BODYFUNC(ib) {
      RequireRankAtLeast(ib->input(0), "an input", 3);
      const int64_t rank = ib->input(0)->rank();
      Require(!ProvablyDifferent(Product(ib->input(1)->shape()), 1),
              "expected one scale for the whole input, but found ", ib->input(1)->type());
      const auto sums =
          Convolve(ib, {Centered(ib, 0, 2, rank - 2), Centered(ib, 3, 5, rank - 1), ib->input(8)});
      return {Requantized(ib, sums, rank - 2, rank - 2)};
    });

}  // namespace
}  // namespace expander
