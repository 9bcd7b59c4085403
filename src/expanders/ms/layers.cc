// MindSpore's matrix products, and its convolutions and pools, whose images are NHWC.
#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "expander/ir_builder.h"
#include "expanders/ms/operands.h"
#include "expanders/support/channels.h"
#include "expanders/support/sliding_window.h"

namespace expander {
namespace {

// ---- Products ----

NodePtr TransposedProduct(const IrBuilder* ib, const NodePtrList& operands) {
  return ib->Apply("MatMul", {operands[0], operands[1]},
                   PassOn(ib, {"transpose_a", "transpose_b"}));
}

// A wider dst_type is not to inherit the rounding or the overflow of the operands' dtype.
NodePtrList ProductAs(const IrBuilder* ib) {
  if (!ib->attr("dst_type")) return {TransposedProduct(ib, ib->inputs())};
  const auto dtype = ib->attr<DType>("dst_type");
  NodePtrList operands = ib->inputs();
  for (NodePtr& x : operands) x = ib->Cast(x, CommonDType(x->dtype(), dtype));
  return {ib->Cast(TransposedProduct(ib, operands), dtype)};
}

constexpr char kProduct[] = "a, b; transpose_a=false, transpose_b=false, dst_type?";
REG_EXPANDER_FUNC("ms.MatMul").Takes(kProduct).SetBody(ProductAs);
REG_EXPANDER_FUNC("ms.BatchMatMul").Takes(kProduct).SetBody(ProductAs);

REG_EXPANDER_FUNC("ms.MatMulFusion")
    .Takes("a, b, bias?; transpose_a=false, transpose_b=false, activation_type=0")
    .SetBody(BODYFUNC(ib) {
      const auto product = TransposedProduct(ib, ib->inputs());
      return Activated(ib, ib->has_input(2) ? product + ib->input(2) : product,
                       {FusedActivation::kRelu, FusedActivation::kSigmoid});
    });

REG_EXPANDER_FUNC("ms.Dense").Takes("x, w, b?; has_bias").SetBody(BODYFUNC(ib) {
  RequireRank(ib->input(1), "weights", 2);
  const auto y = ib->Apply("MatrixProduct", {ib->input(0), ib->Transpose(ib->input(1), {1, 0})});
  if (!ib->attr<bool>("has_bias")) return {y};
  Require(ib->has_input(2), "has_bias is set, but there is no bias");
  return {y + AlongChannels(ib, ib->input(2), y, -1)};
});

REG_EXPANDER_FUNC("ms.BiasAdd").Takes(R"(x, bias; data_format="NCHW")").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {x + AlongChannels(ib, ib->input(1), x, ChannelAxis(ib))};
});

// ---- Sliding windows ----

NodePtr ChannelsFirst(const IrBuilder* ib, const NodePtr& x, std::string_view name) {
  RequireRank(x, name, 4);
  return ib->MoveAxis(x, 3, 1);
}

NodePtr ChannelsLast(const IrBuilder* ib, const NodePtr& x) { return ib->MoveAxis(x, 1, 3); }

// The entries for height and width. Any before them are for batch and channels, and must be 1.
ShapeVector SpatialAttr(const IrBuilder* ib, std::string_view name) {
  const auto list = ib->attr<ShapeVector>(name);
  Require(list.size() == 2 || (list.size() == 4 && list[0] == 1 && list[1] == 1), name,
          " must be [h, w] or [1, 1, h, w], but is ", list);
  return {list.end() - 2, list.end()};
}

void ReadPads(const IrBuilder* ib, std::string_view name, SlidingWindow& window) {
  const auto pads = ib->attr<ShapeVector>(name);
  Require(pads.size() == 4 && std::ranges::min(pads) >= 0, name,
          " must be [top, bottom, left, right], none negative, but is ", pads);
  window.before = {pads[0], pads[2]};
  window.after = {pads[1], pads[3]};
}

enum class PadMode : uint8_t { kExplicit, kSame, kValid };

PadMode PadModeOf(const IrBuilder* ib) {
  const Attr mode = ib->attr("pad_mode");
  if (mode == 0 || mode == "pad") return PadMode::kExplicit;
  if (mode == 1 || mode == "same") return PadMode::kSame;
  Require(mode == 2 || mode == "valid",
          R"(pad_mode must be 0 ("pad"), 1 ("same") or 2 ("valid"), but is )", mode);
  return PadMode::kValid;
}

SlidingWindow UnpaddedWindow(const IrBuilder* ib, std::string_view strides) {
  const ShapeVector size = SpatialAttr(ib, "kernel_size");
  const ShapeVector dilations =
      ib->attr("dilation") ? SpatialAttr(ib, "dilation") : ShapeVector{1, 1};
  const SlidingWindow window{
      {size[0], size[1]}, SpatialAttr(ib, strides), dilations, {0, 0}, {0, 0}};
  window.Check();
  return window;
}

NodePtr ConvolveImage(const IrBuilder* ib, bool padded) {
  SlidingWindow window = UnpaddedWindow(ib, "stride");
  if (padded) ReadPads(ib, "pad_list", window);
  NodePtrList operands = ib->inputs();
  operands[0] = ChannelsFirst(ib, operands[0], "an input");
  operands[1] = ChannelsFirst(ib, operands[1], "weights");
  operands[1] = WithShape(ib, operands[1], "weights that match kernel_size, channels first,",
                          Joined({DimsBefore(operands[1], 2), window.size}));
  return ChannelsLast(
      ib, ib->Apply("Convolution", operands, window.ToAttrs({{"groups", ib->attr("group")}})));
}

REG_EXPANDER_FUNC("ms.Conv2D")
    .Takes(R"(x, w; stride, dilation, pad_mode, pad_list, kernel_size, group=1, format="NHWC")")
    .SetBody(BODYFUNC(ib) {
      ChoiceOf(ib, "format", {"NHWC"});
      return {ConvolveImage(ib, PadModeOf(ib) != PadMode::kValid)};
    });

REG_EXPANDER_FUNC("ms.Conv2DFusion")
    .Takes("x, w, bias?; kernel_size, stride, dilation, pad_list, group=1, activation_type=0")
    .SetBody(BODYFUNC(ib) { return Activated(ib, ConvolveImage(ib, true), kAnyActivation); });

// `x` has its channels first.
SlidingWindow PoolWindow(const IrBuilder* ib, const NodePtr& x) {
  SlidingWindow window = UnpaddedWindow(ib, "strides");
  Require(ib->attr("pad_mode") != nullptr, "the attribute pad_mode is required");
  if (PadModeOf(ib) == PadMode::kExplicit) ReadPads(ib, "pad", window);
  for (int64_t i = 0; i < 2 && PadModeOf(ib) == PadMode::kSame; ++i) {
    const SymInt& length = x->dim(2 + i);
    const SymInt total = Max(window.Length(i, CeilDiv(length, window.strides[i])) - length, 0);
    window.before[i] = FloorDiv(total, 2);
    window.after[i] = total - window.before[i];
  }
  return window;
}

// How far the last window reaches past the padding. Unlike `ceil_mode`, rounding up drops none.
Dims Overhang(const IrBuilder* ib, const NodePtr& x, const SlidingWindow& window) {
  const auto mode = ib->attr<int64_t>("round_mode");
  Require(mode == 0 || mode == 1, "round_mode must be 0 (down) or 1 (up), but is ", mode);
  const auto along = [&](int64_t i) {
    return mode * Mod(window.Length(i, 1) - x->dim(2 + i), window.strides[i]);
  };
  return {along(0), along(1)};
}

NodePtrList PoolWholeImage(const IrBuilder* ib, const std::string& reduction) {
  return Activated(
      ib, ib->Apply(reduction, ib->inputs(), {{"axis", ShapeVector{1, 2}}, {"keepdims", true}}));
}

constexpr char kPool[] =
    "x; kernel_size?, strides?, pad_mode?, pad?, round_mode=0, global=false, activation_type=0";

REG_EXPANDER_FUNC("ms.MaxPoolFusion").Takes(kPool).SetBody(BODYFUNC(ib) {
  const auto x = ChannelsFirst(ib, ib->input(0), "an input");
  if (ib->attr<bool>("global")) return PoolWholeImage(ib, "ReduceMax");
  SlidingWindow window = PoolWindow(ib, x);
  const Dims overhang = Overhang(ib, x, window);
  window.after = {window.after[0] + overhang[0], window.after[1] + overhang[1]};
  return Activated(
      ib, ChannelsLast(ib, ib->Apply("MaxPool", {x}, window.ToAttrs({{"window", window.size}}))));
});

// The padding counts in the divisor, so it is made of real zeros. The overhang does not.
REG_EXPANDER_FUNC("ms.AvgPoolFusion").Takes(kPool).SetBody(BODYFUNC(ib) {
  const auto x = ChannelsFirst(ib, ib->input(0), "an input");
  if (ib->attr<bool>("global")) return PoolWholeImage(ib, "ReduceMean");
  const SlidingWindow window = PoolWindow(ib, x);
  const auto padded =
      ib->Pad(x, Joined({{0, 0}, window.before}), Joined({{0, 0}, window.after}), 0);
  const Attrs attrs = {{"window", window.size},
                       {"strides", window.strides},
                       {"pads_after", Overhang(ib, x, window)}};
  return Activated(ib, ChannelsLast(ib, ib->Apply("AveragePool", {padded}, attrs)));
});

}  // namespace
}  // namespace expander
