// Core ATen's convolutions and pools, with their gradients. One number stands for every axis.
#include <cstdint>
#include <string_view>
#include <utility>

#include "expanders/aten/builder.h"
#include "expanders/support/channels.h"
#include "expanders/support/sliding_window.h"

namespace expander {
namespace {

Dims PerSpatialAxis(const AtenBuilder* ib, std::string_view name, int64_t rank) {
  auto list = ib->attr<Dims>(name);
  Require(list.size() == 1 || std::ssize(list) == rank, name, " needs 1 or ", rank,
          " entries, but is ", list);
  for (const SymInt& entry : list)
    Require(entry.max() >= 0, name, " must not be negative, but is ", list);
  return list.size() == 1 ? Dims(rank, list.front()) : list;
}

// An empty "stride" is the window's size.
SlidingWindow WindowOfSize(const AtenBuilder* ib, const Dims& size) {
  const int64_t rank = std::ssize(size);
  const auto fixed = [&](const Dims& list) {
    ShapeVector numbers;
    for (const SymInt& entry : list) numbers.push_back(ib->StaticSize(entry));
    return numbers;
  };
  const bool tiles = ib->has("kernel_size") && ib->attr<Dims>("stride").empty();
  const Dims padding = PerSpatialAxis(ib, "padding", rank);
  SlidingWindow window{
      size, fixed(tiles ? size : PerSpatialAxis(ib, "stride", rank)),
      fixed(ib->has("dilation") ? PerSpatialAxis(ib, "dilation", rank) : Dims(rank, 1)), padding,
      padding};
  window.Check();
  return window;
}

// ---- Convolutions ----

SlidingWindow WeightWindow(const AtenBuilder* ib) {
  RequireRankAtLeast(ib->tensor("input"), "an input", 3);
  RequireRank(ib->tensor("weight"), "weights", ib->tensor("input")->rank());
  return WindowOfSize(ib, DimsFrom(ib->tensor("weight"), 2));
}

Attrs ConvolutionAttrs(const AtenBuilder* ib, const SlidingWindow& window, Attrs more = {}) {
  more["groups"] = ib->StaticSize(ib->attr<SymInt>("groups"));
  return window.ToAttrs(std::move(more));
}

REG_ATEN(
    "convolution(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, "
    "SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups)")
    .SetBody(ATEN_BODY(ib) {
      SlidingWindow window = WeightWindow(ib);
      if (!ib->attr<bool>("transposed"))
        return ib->Emit("Convolution", ib->inputs(), ConvolutionAttrs(ib, window));
      const Dims extra = PerSpatialAxis(ib, "output_padding", window.rank());
      for (int64_t i = 0; i < window.rank(); ++i) window.after[i] = window.after[i] - extra[i];
      return ib->Emit("TransposedConvolution", ib->inputs(), ConvolutionAttrs(ib, window));
    });

// A transposed convolution is the gradient of a plain one, so there x and dy change places.
REG_ATEN(
    "convolution_backward(Tensor grad_output, Tensor input, Tensor weight, SymInt[]? bias_sizes, "
    "SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, "
    "SymInt[] output_padding, SymInt groups, bool[3] output_mask)")
    .SetBody(ATEN_BODY(ib) {
      const auto dy = ib->tensor("grad_output");
      const auto x = ib->tensor("input");
      const auto w = ib->tensor("weight");
      const SlidingWindow window = WeightWindow(ib);
      const auto filter_grad = [&](const NodePtr& pooled, const NodePtr& whole) {
        return ib->Apply("ConvolutionFilterGrad", {pooled, whole},
                         ConvolutionAttrs(ib, window, {{"window", window.size}}));
      };
      const auto dbias = SumOver(ib, dy, AxesOtherThan(1, dy));
      if (!ib->attr<bool>("transposed")) {
        const Attrs attrs = ConvolutionAttrs(ib, window, {{"sizes", DimsFrom(x, 2)}});
        return {ib->Apply("ConvolutionInputGrad", {dy, w}, attrs), filter_grad(dy, x), dbias};
      }
      const auto dx =
          ib->StridedSlice(ib->Apply("Convolution", {dy, w}, ConvolutionAttrs(ib, window)),
                           Dims(x->rank()), x->shape(), ShapeVector(x->rank(), 1));
      return {WithShape(ib, dx, "an input", x->shape()), filter_grad(x, dy), dbias};
    });

REG_ATEN(
    "col2im(Tensor self, SymInt[2] output_size, int[2] kernel_size, int[2] dilation, "
    "int[2] padding, int[2] stride)")
    .SetBody(ATEN_BODY(ib) {
      const auto& x = ib->self();
      const SlidingWindow window = WindowOfSize(ib, PerSpatialAxis(ib, "kernel_size", 2));
      const auto columns =
          ib->Cast(x->rank() == 2 ? ib->Unsqueeze(x, 0) : x, NumberDType(x->dtype()));
      const auto y =
          ib->Apply("OverlapAdd", {columns},
                    window.ToAttrs({{"sizes", ib->attr("output_size")}, {"window", window.size}}));
      return {ib->Cast(x->rank() == 2 ? ib->Squeeze(y, 0) : y, x->dtype())};
    });

// ---- Pools over `rank` axes. The batch axis may be missing. ----

void RequireImage(const AtenBuilder* ib, int64_t rank) {
  const auto x = ib->tensor("self");
  Require(x->rank() == rank + 1 || x->rank() == rank + 2, "expected an input of rank ", rank + 1,
          " or ", rank + 2, ", but found ", x->type());
}

Attrs PoolAttrs(const AtenBuilder* ib, int64_t rank) {
  RequireImage(ib, rank);
  const SlidingWindow window = WindowOfSize(ib, PerSpatialAxis(ib, "kernel_size", rank));
  for (int64_t i = 0; i < rank; ++i) {
    Require(!ProvablyLessEqual(window.size[i] + 1, 2 * window.before[i]),
            "padding must be at most half of kernel_size ", window.size, ", but is ",
            window.before);
  }
  Attrs attrs = window.ToAttrs({{"window", window.size}});
  if (ib->has("divisor_override")) attrs["divisor"] = ib->attr("divisor_override");
  return PassOn(ib, {"ceil_mode", "count_include_pad"}, std::move(attrs));
}

AtenBody MaxPooling(int64_t rank) {
  return [rank](const AtenBuilder* ib) {
    return ib->Emit("MaxPool", ib->inputs(), PoolAttrs(ib, rank));
  };
}

// The mean of integers is truncated.
AtenBody AveragePooling(int64_t rank) {
  return [rank](const AtenBuilder* ib) {
    const DType dtype = ib->self()->dtype();
    const auto x = ib->As("self", IsInteger(dtype) ? DType::kF64 : dtype);
    return CastAll(ib, ib->Emit("AveragePool", {x}, PoolAttrs(ib, rank)), dtype);
  };
}

AtenBody AdaptivePooling(int64_t rank) {
  return [rank](const AtenBuilder* ib) {
    RequireImage(ib, rank);
    return ib->Emit("AdaptiveAveragePool", ib->inputs(),
                    {{"sizes", PerSpatialAxis(ib, "output_size", rank)}});
  };
}

REG_ATEN(
    "max_pool2d_with_indices(Tensor self, int[2] kernel_size, int[2] stride=[], "
    "int[2] padding=0, int[2] dilation=1, bool ceil_mode=False)")
    .SetBody(MaxPooling(2));
REG_ATEN(
    "max_pool3d_with_indices(Tensor self, int[3] kernel_size, int[3] stride=[], "
    "int[3] padding=0, int[3] dilation=1, bool ceil_mode=False)")
    .SetBody(MaxPooling(3));

REG_ATEN(
    "avg_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=[0], "
    "bool ceil_mode=False, bool count_include_pad=True)")
    .SetBody(AveragePooling(1));
REG_ATEN(
    "avg_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, "
    "bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None)")
    .SetBody(AveragePooling(2));
REG_ATEN(
    "avg_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, "
    "bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None)")
    .SetBody(AveragePooling(3));

REG_ATEN("adaptive_avg_pool1d(Tensor self, int[1] output_size)").SetBody(AdaptivePooling(1));
REG_ATEN("_adaptive_avg_pool2d(Tensor self, SymInt[2] output_size)").SetBody(AdaptivePooling(2));
REG_ATEN("_adaptive_avg_pool3d(Tensor self, SymInt[3] output_size)").SetBody(AdaptivePooling(3));

REG_ATEN(
    "max_pool2d_with_indices_backward(Tensor grad_output, Tensor self, int[2] kernel_size, "
    "int[2] stride, int[2] padding, int[2] dilation, bool ceil_mode, Tensor indices)")
    .SetBody(ATEN_BODY(ib) {
      RequireImage(ib, 2);
      return ib->Emit("MaxPoolGrad", {ib->tensor("grad_output"), ib->tensor("indices")},
                      {{"sizes", DimsFrom(ib->tensor("self"), -2)}});
    });

REG_ATEN(
    "avg_pool2d_backward(Tensor grad_output, Tensor self, int[2] kernel_size, int[2] stride, "
    "int[2] padding, bool ceil_mode, bool count_include_pad, int? divisor_override)")
    .SetBody(ATEN_BODY(ib) { return ib->Emit("AveragePoolGrad", ib->inputs(), PoolAttrs(ib, 2)); });

REG_ATEN("_adaptive_avg_pool2d_backward(Tensor grad_output, Tensor self)").SetBody(ATEN_BODY(ib) {
  RequireImage(ib, 2);
  return ib->Emit("AdaptiveAveragePoolGrad", {ib->tensor("grad_output")},
                  {{"sizes", DimsFrom(ib->tensor("self"), -2)}});
});

}  // namespace
}  // namespace expander
