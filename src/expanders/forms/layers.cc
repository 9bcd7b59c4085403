// The ONNX forms of layers that other ops are written in, where a target lacks those.
#include <algorithm>
#include <cstdint>
#include <string>

#include "expanders/forms/onnx_form.h"
#include "expanders/forms/window_attrs.h"
#include "expanders/substitutes/axis_groups.h"
#include "expanders/support/axes.h"
#include "expanders/support/constants.h"
#include "expanders/support/matrices.h"
#include "expanders/support/sliding_window.h"

namespace expander::onnx_forms {
namespace {

REG_EXPANDER_FUNC("Clip").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const DType dtype = ib->input(0)->dtype();
  const auto [low, high] = RangeOf(ib, dtype);
  return Instead(ib, {"Clip",
                      dtype,
                      {ib->input(0), ib->has_input(1) ? AsScalar(ib, ib->input(1), "low") : low,
                       ib->has_input(2) ? AsScalar(ib, ib->input(2), "high") : high}});
});

REG_EXPANDER_FUNC("PRelu").AsForm("onnx").SetBody(BODYFUNC(ib) {
  return Instead(ib, {"PRelu", ib->input(0)->dtype(), ib->inputs()});
});

REG_EXPANDER_FUNC("TransposedConvolution").AsForm("onnx").SetBody(BODYFUNC(ib) {
  RequireRankAtLeast(ib->input(1), "weights", 3);
  SlidingWindow window = SlidingWindow::Read(ib, DimsFrom(ib->input(1), 2));
  ShapeVector extra;
  for (int64_t i = 0; i < window.rank(); ++i) {
    if (!window.after[i].is_constant()) return ib->Decline("the padding is not fixed");
    extra.push_back(std::max<int64_t>(-window.after[i].constant(), 0));
    window.after[i] = window.after[i] + extra.back();
    if (extra.back() >= window.strides[i]) return ib->Decline("the result is extended too far");
  }
  std::optional<Attrs> attrs = WindowAttrs(window);
  if (!attrs) return ib->Decline("onnx.ConvTranspose has no such window");
  if (std::ranges::max(extra) > 0) (*attrs)["output_padding"] = extra;
  (*attrs)["group"] = ib->attr("groups");
  return Instead(ib, {"ConvTranspose", ib->input(0)->dtype(), ib->inputs(), *attrs});
});

// ---- Norms and global pools ----

// The rows become channels. ONNX's op does not give the statistics.
REG_EXPANDER_FUNC("LayerNorm")
    .AsForm("onnx, as InstanceNormalization")
    .SetOrder(kBorrowed)
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), x->rank());
      if (ib->has_input(1) || ib->has_input(2) || x->rank() < 3 || axis != x->rank() - 1)
        return ib->Decline("it takes bare rows of an image");
      Dims shape = {Product(DimsBefore(x, axis - 1)), x->dim(axis - 1), x->dim(axis)};
      shape.resize(x->rank(), 1);
      const NodePtrList y =
          WithOwnResults(ib, {"InstanceNormalization",
                              x->dtype(),
                              {ib->Reshape(x, shape), Filled(ib, {shape[1]}, 1, x->dtype()),
                               Filled(ib, {shape[1]}, 0, x->dtype())},
                              PassOn(ib, {"epsilon"})});
      if (y.empty()) return {};
      const auto mean_of = [&](const NodePtr& terms) {
        return ib->Apply("ReduceMean", {terms}, {{"axis", axis}, {"keepdims", true}});
      };
      const NodePtr deviation = x - mean_of(x);
      return {ib->Reshape(y.front(), x->shape()), mean_of(x),
              ib->Rsqrt(mean_of(deviation * deviation) + ib->attr<double>("epsilon"))};
    });

// Neighbouring axes at the end become the plane of an image.
NodePtrList GlobalPool(const IrBuilder* ib, const char* op) {
  const auto& x = ib->input(0);
  const ShapeVector axes = NormalizeAxes(ib->attr<ShapeVector>("axis"), x->rank());
  if (axes.empty() || axes != AxesBetween(axes.front(), x->rank()))
    return ib->Decline("a global pool reduces the last axes");
  const Dims kept = DimsBefore(x, axes.front());
  const Dims image = {1, Product(kept), Product(DimsFrom(x, axes.front())), 1};
  const bool is_image = x->rank() == 4 && kept.size() == 2;
  const NodePtrList y =
      WithOwnResults(ib, {op, x->dtype(), {is_image ? x : ib->Reshape(x, image)}});
  return ReshapedTo(ib, y, Joined({kept, Dims(ib->attr<bool>("keepdims") ? axes.size() : 0, 1)}));
}

REG_EXPANDER_FUNC("ReduceMean")
    .AsForm("onnx, as a global pool")
    .SetOrder(kBorrowed - 1)
    .SetBody(BODYFUNC(ib) { return GlobalPool(ib, "GlobalAveragePool"); });

REG_EXPANDER_FUNC("ReduceMax")
    .AsForm("onnx, as a global pool")
    .SetOrder(kBorrowed - 1)
    .SetBody(BODYFUNC(ib) { return GlobalPool(ib, "GlobalMaxPool"); });

// ---- Rearranging ----

NodePtrList Parts(const IrBuilder* ib, const NodePtr& x, int64_t axis, const Dims& sizes) {
  if (!IsFixed(sizes)) return ib->Decline("the sizes of the parts are not fixed");
  OnnxNode node{"Split", x->dtype(), {x}, {{"axis", NormalizeAxis(axis, x->rank())}}};
  if (ib->onnx_opset() >= 13) {
    node.operands.push_back(ib->Sizes(sizes));
  } else {
    node.attrs["split"] = sizes;
  }
  return Instead(ib, node);
}

REG_EXPANDER_FUNC("Split").AsForm("onnx").SetBody(BODYFUNC(ib) {
  return Parts(ib, ib->input(0), ib->attr<int64_t>("axis"), ib->attr<Dims>("sizes"));
});

REG_EXPANDER_FUNC("SpaceToDepth").AsForm("onnx").SetBody(BODYFUNC(ib) {
  if (ib->attr<std::string>("mode") != "DCR") return ib->Decline("ONNX has the mode DCR only");
  return Instead(
      ib,
      {"SpaceToDepth", ib->input(0)->dtype(), ib->inputs(), {{"blocksize", ib->attr("block")}}});
});

REG_EXPANDER_FUNC("PadWithSelf").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto mode = ib->attr<std::string>("mode");
  const Dims pads = Joined({ib->attr<Dims>("before"), ib->attr<Dims>("after")});
  if (std::ssize(pads) != 2 * x->rank() || (mode == "wrap" && ib->onnx_opset() < 19)) return {};
  for (int64_t i = 0; i < std::ssize(pads); ++i) {
    const bool within = mode == "edge" || ProvablyLessEqual(pads[i] + 1, x->dim(i % x->rank()));
    if (pads[i] != 0 && (pads[i].min() < 0 || !within))
      return ib->Decline("runtimes differ on cropping, and on padding past the other end");
  }
  return Instead(ib, {"Pad", x->dtype(), {x, ib->Sizes(pads)}, {{"mode", mode}}});
});

// What nearest resampling by a whole factor comes to.
REG_EXPANDER_FUNC("Gather").AsForm("onnx, as Resize").SetOrder(kBorrowed).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto axis = ib->attr<int64_t>("axis");
  if (x->rank() != 4 || axis < 2 || ib->input(1)->rank() != 1 || !IsConstant(ib->input(1)))
    return {};
  std::vector<double> scales(4, 1);
  scales[axis] = static_cast<double>(RepeatsOf(ib->IntsIn(ib->input(1)), x->dim(axis)));
  if (scales[axis] < 2) return {};
  const NodePtr no_region = ib->onnx_opset() < 13 ? ib->Value(Tensor(DType::kF32, {0})) : nullptr;
  return Instead(ib, {"Resize",
                      x->dtype(),
                      {x, no_region, ib->Value(Tensor::FromDoubles(DType::kF32, {4}, scales))},
                      {{"mode", "nearest"},
                       {"nearest_mode", "floor"},
                       {"coordinate_transformation_mode", "asymmetric"}}});
});

}  // namespace
}  // namespace expander::onnx_forms
