// ONNX's matrix products and convolutions.
#include <algorithm>

#include "expander/ir_builder.h"
#include "expanders/onnx/operands.h"
#include "expanders/onnx/sliding_window.h"
#include "expanders/support/axes.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

REG_EXPANDER_FUNC("onnx.MatMul").Takes("A, B").SetBody(SameAs("MatrixProduct"));

REG_EXPANDER_FUNC("onnx.Gemm")
    .Takes("A, B, C?; alpha=1.0, beta=1.0, transA=0, transB=0, broadcast?")
    .SetBody(BODYFUNC(ib) {
      const auto& a = ib->input(0);
      if (Opset(ib) < 29) RequireRank(a, "A", 2);
      RequireRankAtLeast(a, "A", 1);
      RequireRank(ib->input(1), "B", 2);
      const bool vector = a->rank() == 1;
      const auto y =
          ib->Apply("Gemm", {vector ? ib->Unsqueeze(a, 0) : a, ib->input(1), ib->input(2)},
                    PassOn(ib, {"alpha", "beta"},
                           {{"transpose_a", !vector && ib->attr<bool>("transA")},
                            {"transpose_b", ib->attr<bool>("transB")}}));
      return {vector ? ib->Squeeze(y, 0) : y};
    });

// A sum of products reads each row's matrices where they lie, whereas a MatMul would copy them out.
REG_EXPANDER_FUNC("onnx.GroupedMatMul")
    .Takes("input, weights, group_indices, bias?; transB=0")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      RequireRank(x, "an input", 2);
      RequireRank(ib->input(1), "weights", 3);
      RequireRank(ib->input(2), "group_indices", 2);
      const int64_t inner = ib->attr<bool>("transB") ? -1 : -2;
      const auto groups = WithSize(ib, ib->input(2), 0, x->dim(0));
      const auto chosen = ib->Gather(WithSize(ib, ib->input(1), inner, x->dim(1)), groups, 0);
      const auto rows = ib->Unsqueeze(ib->Unsqueeze(x, 1), inner == -1 ? -2 : -1);
      const auto y = ib->ReduceSum(rows * chosen, inner, false);
      if (!ib->has_input(3)) return {y};
      const auto bias = WithShape(ib, ib->input(3), "a bias", {ib->input(1)->dim(0), y->dim(2)});
      return {y + ib->Gather(bias, groups, 0)};
    });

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

REG_EXPANDER_FUNC("onnx.DeformConv")
    .Takes(
        "X, W, offset, B?, mask?; dilations?, pads?, strides?, group=1, offset_group=1, "
        "kernel_shape?")
    .SetBody(BODYFUNC(ib) {
      const SlidingWindow window = OnnxWindow(ib, KernelShape(ib, ib->input(1)));
      return ib->Emit("DeformableConvolution", ib->inputs(),
                      window.ToAttrs({{"groups", ib->attr("group")},
                                      {"offset_groups", ib->attr("offset_group")}}));
    });

// A depthwise convolution whose padding is the end of the sequence so far, which is its state.
REG_EXPANDER_FUNC("onnx.CausalConvWithState")
    .Takes(R"(input, weight, bias?, past_state?; activation="none", dilation=1)")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      RequireRank(x, "an input", 3);
      const int64_t dilation = PositiveAttr(ib, "dilation");
      const auto w = WithShape(ib, ib->input(1), "weights", {x->dim(1), 1, ib->input(1)->dim(-1)});
      const Dims state = {x->dim(0), x->dim(1), (w->dim(2) - 1) * dilation};
      const auto past = ib->has_input(3) ? WithShape(ib, ib->input(3), "past_state", state)
                                         : ib->Full(state, 0, x->dtype());
      const auto history = ib->Concat({past, x}, 2);
      const auto y =
          ib->Apply("Convolution", {history, w, ib->input(2)},
                    {{"dilations", dilation}, {"groups", ib->StaticSize(ib->input(1)->dim(0))}});
      const bool plain = ChoiceOf(ib, "activation", {"none", "silu", "swish"}) == "none";
      return {plain ? y : ib->Apply("Silu", {y}),
              ib->Slice(history, 2, x->dim(2), history->dim(2))};
    });

}  // namespace
}  // namespace expander
