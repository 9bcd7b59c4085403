// PyTorch's products, convolutions, pools, normalisations and dequantisation.
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "expander/ir_builder.h"
#include "expanders/support/axes.h"
#include "expanders/support/promotion.h"

namespace expander {
namespace {

// ---- Products ----

REG_EXPANDER_FUNC("aten.matmul").Takes("a, b").SetBody(SameAs("MatrixProduct"));

REG_EXPANDER_FUNC("aten.addmm").Takes("bias, a, b; beta=1, alpha=1").SetBody(BODYFUNC(ib) {
  RequireRank(ib->input(1), "a", 2);
  RequireRank(ib->input(2), "b", 2);
  return ib->Emit("Gemm", {ib->input(1), ib->input(2), ib->input(0)}, ib->attrs());
});

// ---- Sliding windows. One number stands for every spatial axis. ----

ShapeVector Padding(const IrBuilder* ib) {
  auto padding = ib->attr<ShapeVector>("padding");
  for (const int64_t amount : padding) {
    Require(amount >= 0, "padding must not be negative, but is ", padding);
  }
  return padding;
}

NodePtrList Convolve(const IrBuilder* ib, int64_t groups) {
  return ib->Emit("Convolution", ib->inputs(),
                  {{"strides", ib->attr("stride")},
                   {"dilations", ib->attr("dilation")},
                   {"pads_before", Padding(ib)},
                   {"pads_after", Padding(ib)},
                   {"groups", groups}});
}

REG_EXPANDER_FUNC("aten.convolution")
    .Takes("x, weight, bias?; stride=1, padding=0, dilation=1, groups=1")
    .SetBody(BODYFUNC(ib) { return Convolve(ib, ib->attr<int64_t>("groups")); });

REG_EXPANDER_FUNC("aten.conv_depthwise2d")
    .Takes("x, weight, bias?; stride=1, padding=0, dilation=1")
    .SetBody(BODYFUNC(ib) {
      RequireRank(ib->input(0), "an input", 4);
      return Convolve(ib, ib->StaticSize(ib->input(0)->dim(1)));
    });

ShapeVector HeightAndWidth(std::string_view name, const ShapeVector& list) {
  Require(list.size() == 1 || list.size() == 2, name, " needs 1 or 2 entries, but is ", list);
  return {list.front(), list.back()};
}

// Adds to `attrs` what the two pools share.
Attrs PoolAttrs(const IrBuilder* ib, Attrs attrs) {
  const auto& x = ib->input(0);
  Require(x->rank() == 3 || x->rank() == 4, "expected an input of rank 3 or 4, but found ",
          x->type());
  const auto window = HeightAndWidth("kernel_size", ib->attr<ShapeVector>("kernel_size"));
  const auto padding = HeightAndWidth("padding", Padding(ib));
  Require(padding[0] <= window[0] / 2 && padding[1] <= window[1] / 2,
          "padding must be at most half of kernel_size ", window, ", but is ", padding);
  const auto stride = ib->attr<ShapeVector>("stride");
  attrs.insert({{"window", window},
                {"strides", stride.empty() ? window : stride},
                {"pads_before", padding},
                {"pads_after", padding}});
  return PassOn(ib, {"ceil_mode", "count_include_pad"}, std::move(attrs));
}

REG_EXPANDER_FUNC("aten.max_pool2d_with_indices")
    .Takes("x; kernel_size, stride=[], padding=0, dilation=1, ceil_mode=false")
    .SetBody(BODYFUNC(ib) {
      return ib->Emit("MaxPool", ib->inputs(),
                      PoolAttrs(ib, {{"dilations", ib->attr("dilation")}}));
    });

REG_EXPANDER_FUNC("aten.avg_pool2d")
    .Takes(
        "x; kernel_size, stride=[], padding=0, ceil_mode=false, count_include_pad=true, "
        "divisor_override?")
    .SetBody(BODYFUNC(ib) {
      Attrs attrs;
      if (const Attr divisor = ib->attr("divisor_override")) attrs["divisor"] = divisor;
      return ib->Emit("AveragePool", ib->inputs(), PoolAttrs(ib, attrs));
    });

// ---- Normalisations. Along an axis, a scalar counts as a vector of one. ----

NodePtr AtLeastVector(const IrBuilder* ib, const NodePtr& x) {
  return x->rank() == 0 ? Flattened(ib, x) : x;
}

ExpandFunc AlongDim(std::string op) {
  return [op = std::move(op)](const DefaultIrBuilder* ib) -> NodePtrList {
    const auto& x = ib->input(0);
    const auto y = ib->Apply(op, {AtLeastVector(ib, x)}, {{"axis", ib->attr<int64_t>("dim")}});
    return {ib->Reshape(y, x->shape())};
  };
}

REG_EXPANDER_FUNC("aten.softmax").Takes("x; dim").SetBody(AlongDim("Softmax"));
REG_EXPANDER_FUNC("aten.log_softmax").Takes("x; dim").SetBody(AlongDim("LogSoftmax"));

REG_EXPANDER_FUNC("aten.mean").Takes("x; dim=[], keepdim=false, dtype?").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const DType dtype = ib->attr("dtype") ? ib->attr<DType>("dtype") : x->dtype();
  Require(IsFloat(dtype), "expected a float operand or dtype, but found ", dtype);
  const auto terms = ib->Cast(AtLeastVector(ib, x), dtype == x->dtype() ? dtype : WideDType(dtype));
  const bool keepdims = ib->attr<bool>("keepdim") && x->rank() > 0;
  const auto mean =
      ib->Apply("ReduceMean", {terms}, {{"axis", ib->attr("dim")}, {"keepdims", keepdims}});
  return {ib->Cast(mean, dtype)};
});

// Inference only, so momentum has no effect.
REG_EXPANDER_FUNC("aten.batch_norm")
    .Takes("x, weight?, bias?, running_mean, running_var; momentum=0.1, eps=1e-5")
    .SetBody(BODYFUNC(ib) {
      return ib->Emit("BatchNorm", ib->inputs(), {{"epsilon", ib->attr("eps")}});
    });

REG_EXPANDER_FUNC("aten.native_layer_norm")
    .Takes("x, weight?, bias?; normalized_shape, eps=1e-5")
    .SetBody(BODYFUNC(ib) {
      const auto shape = ib->attr<Dims>("normalized_shape");
      const int64_t axis = -std::ssize(shape);
      Require(axis < 0, "normalized_shape must not be empty");
      NodePtrList operands = ib->inputs();
      RequireRankAtLeast(operands[0], "an input", -axis);
      operands[0] =
          WithShape(ib, operands[0], "an input", Joined({DimsBefore(operands[0], axis), shape}));
      if (ib->has_input(1)) operands[1] = WithShape(ib, operands[1], "a weight", shape);
      if (ib->has_input(2)) operands[2] = WithShape(ib, operands[2], "a bias", shape);
      return ib->Emit("LayerNorm", operands, {{"axis", axis}, {"epsilon", ib->attr("eps")}});
    });

// ---- Dequantisation ----

// One value per element. Bytes that are declared to be i4 hold two each.
NodePtr QuantizedValues(const IrBuilder* ib) {
  const auto& q = ib->input(0);
  const auto dtype = ib->attr<DType>("dtype");
  Require(IsInteger(dtype), "dtype must be an integer type, but is ", dtype);
  const ShapeVector range = {ib->attr<int64_t>("quant_min"), ib->attr<int64_t>("quant_max")};
  Require(range[0] <= range[1] && Tensor::FromInts(dtype, {2}, range).ToInts() == range,
          "quant_min and quant_max must span a range of ", dtype, ", but are ", range);
  if (q->dtype() == dtype) return q;
  Require(dtype == DType::kI4, "dtype is ", dtype, ", but q is ", q->type());
  return ib->Apply("UnpackSignedNibbles", {q});
}

REG_EXPANDER_FUNC("aten.dequantize_per_channel_group")
    .Takes("q, scales, zero_points?; quant_min, quant_max, dtype, group_size=128, output_dtype=f32")
    .SetBody(BODYFUNC(ib) {
      RequireRank(ib->input(0), "q", 2);
      const auto q = QuantizedValues(ib);
      const int64_t size = PositiveAttr(ib, "group_size");
      Require(!ProvablyDifferent(Mod(q->dim(1), size), 0), "group_size must divide the ", q->dim(1),
              " values of a row, but is ", size);
      const auto dtype = ib->attr<DType>("output_dtype");
      Require(IsFloat(dtype), "output_dtype must be a float type, but is ", dtype);

      const Dims groups = {q->dim(0), FloorDiv(q->dim(1), size)};
      const auto per_group = [&](size_t i, std::string_view name) {
        if (!ib->has_input(i)) return ib->None();
        const auto values = ib->Cast(ib->input(i), WorkingFloat(dtype));
        return ib->Unsqueeze(WithShape(ib, values, name, groups), -1);
      };
      const auto y = ib->Apply("Dequantize", {ib->Reshape(q, Joined({groups, {size}})),
                                              per_group(1, "scales"), per_group(2, "zero_points")});
      return {ib->Cast(ib->Reshape(y, q->shape()), dtype)};
    });

}  // namespace
}  // namespace expander
