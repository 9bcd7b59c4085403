// ONNX's Resize and Upsample: the output sizes, and the source coordinate of each output element.
#include <array>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "expander/ir_builder.h"
#include "expanders/onnx/operands.h"
#include "expanders/support/conventions.h"
#include "expanders/support/scale_factors.h"

namespace expander {
namespace {

struct ResizedAxis {
  int64_t axis = 0;
  SymInt from;
  SymInt to;
  ScaleFactor scale;
  // The region of interest, in units of 1/kCropUnit of the axis.
  static constexpr int64_t kCropUnit = 1 << 24;
  std::array<SymInt, 2> crop = {0, kCropUnit};

  bool IsIdentity() const {
    return from == to && scale.top == scale.bottom && crop == std::array<SymInt, 2>{0, kCropUnit};
  }
};

// Output element i comes from (i * step + offset) / denominator.
struct Coordinates {
  SymInt step;
  SymInt offset;
  SymInt denominator;
};

Coordinates CoordinatesOf(const std::string& mode, const ResizedAxis& a) {
  const auto& [top, bottom] = a.scale;
  const SymInt gaps = Max(a.to - 1, 1);
  const SymInt several = IsLess(1, a.to);
  if (mode == "asymmetric") return {bottom, 0, top};
  if (mode == "align_corners") return {a.from - 1, 0, gaps};
  if (mode == "half_pixel") return {2 * bottom, bottom - top, 2 * top};
  if (mode == "pytorch_half_pixel") return {2 * bottom, several * (bottom - top), 2 * top};
  if (mode == "tf_half_pixel_for_nn") return {2 * bottom, bottom, 2 * top};
  if (mode == "half_pixel_symmetric") {
    return {2 * bottom, (a.from - 1) * top - (a.to - 1) * bottom, 2 * top};
  }
  // tf_crop_and_resize, where a lone element comes from the middle of the region.
  const auto [start, end] = a.crop;
  return {2 * (end - start) * (a.from - 1),
          Choose(several, 2 * start * gaps, start + end) * (a.from - 1),
          2 * ResizedAxis::kCropUnit * gaps};
}

std::vector<ResizedAxis> AxesToResize(const IrBuilder* ib) {
  const auto& x = ib->input(0);
  const auto named = ib->attr("axes") ? ib->attr<ShapeVector>("axes") : ShapeVector();
  const ShapeVector sorted = NormalizeAxes(named, x->rank());
  std::vector<ResizedAxis> axes;
  for (const int64_t axis : named.empty() ? sorted : named) {
    axes.push_back({.axis = NormalizeAxis(axis, x->rank()), .from = x->dim(axis)});
  }
  return axes;
}

std::vector<ResizedAxis> ByScales(const IrBuilder* ib, const std::vector<double>& scales) {
  auto axes = AxesToResize(ib);
  Require(scales.size() == axes.size(), "scales needs ", axes.size(), " entries, but is ", scales);
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].scale = IntendedFraction(scales[i]);
    Require(axes[i].scale.top.constant() > 0, "scales must be positive, but are ", scales);
    axes[i].to = FloorDiv(axes[i].from * axes[i].scale.top, axes[i].scale.bottom);
  }
  return axes;
}

// Scales that arrive when the graph runs stand for simple fractions too. The denominators that are
// tried are the small ones and the size itself, which a ratio of sizes has.
std::vector<ResizedAxis> ByScales(const IrBuilder* ib, const NodePtr& given) {
  if (ib->WillBeConstant(given)) return ByScales(ib, ib->ConstantIn(given).ToDoubles());
  constexpr int64_t kSmall = 128;
  constexpr int64_t kFinest = 1 << 24;
  auto axes = AxesToResize(ib);
  const int64_t count = std::ssize(axes);
  Dims sizes;
  for (const ResizedAxis& a : axes) sizes.push_back(Max(a.from, 1));
  const auto scales = ib->Cast(ib->Reshape(given, {count, 1}), DType::kF32);
  const auto small = ib->BroadcastTo(ib->Iota(kSmall) + 1, {count, kSmall});
  const auto tried =
      ib->Cast(ib->Concat({small, ib->Unsqueeze(ib->Sizes(sizes), 1)}, 1), DType::kF32);
  const auto fits = ib->Equal(ib->Round(scales * tried) / tried, scales);
  const auto bottom = ib->ReduceMin(ib->Select(fits, tried, kFinest), 1, true);
  const auto top = ib->Round(scales * bottom);
  const Dims parts = ib->SizesIn(ib->Cast(ib->Concat({top, bottom}, 1), DType::kI64));
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].scale = {Max(parts[2 * i], 1), Max(parts[2 * i + 1], 1)};
    axes[i].to = FloorDiv(axes[i].from * axes[i].scale.top, axes[i].scale.bottom);
  }
  return axes;
}

std::vector<ResizedAxis> BySizes(const IrBuilder* ib, const NodePtr& node) {
  auto axes = AxesToResize(ib);
  const Dims sizes = ExtentsIn(ib, node, "sizes", axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].to = sizes[i];
    if (sizes[i] != axes[i].from) axes[i].scale = {Max(sizes[i], 1), Max(axes[i].from, 1)};
  }
  const auto policy =
      ChoiceOf(ib, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || axes.empty()) return axes;
  ScaleFactor scale = axes.front().scale;
  for (const ResizedAxis& other : axes) {
    const SymInt growth = other.scale.top * scale.bottom - scale.top * other.scale.bottom;
    const SymInt better = IsLess(policy == "not_larger" ? growth : -growth, 0);
    scale = {Choose(better, other.scale.top, scale.top),
             Choose(better, other.scale.bottom, scale.bottom)};
  }
  for (ResizedAxis& each : axes) {
    each.scale = scale;
    each.to = FloorDiv(2 * each.from * scale.top + scale.bottom, 2 * scale.bottom);
  }
  return axes;
}

void Crop(const IrBuilder* ib, const NodePtr& given, std::vector<ResizedAxis>& axes) {
  if (!ib->WillBeConstant(given)) {
    const auto list = ib->Cast(ib->Reshape(given, {2 * std::ssize(axes)}), DType::kF32);
    const Dims roi = ib->SizesIn(ib->Cast(ib->Round(list * ResizedAxis::kCropUnit), DType::kI64));
    for (size_t i = 0; i < roi.size(); ++i) axes[i % axes.size()].crop[i / axes.size()] = roi[i];
    return;
  }
  const std::vector<double> roi = ib->ConstantIn(given).ToDoubles();
  Require(roi.size() == 2 * axes.size(), "roi needs ", 2 * axes.size(), " entries, but is ", roi);
  for (size_t i = 0; i < roi.size(); ++i) {
    Require(std::abs(roi[i]) < 1024, "roi is in fractions of an axis, but is ", roi);
    axes[i % axes.size()].crop[i / axes.size()] = std::llround(roi[i] * ResizedAxis::kCropUnit);
  }
}

bool IsSet(const IrBuilder* ib, std::string_view flag) {
  return ib->attr(flag) && ib->attr<bool>(flag);
}

NodePtr SampleAxis(const IrBuilder* ib, const NodePtr& x, const NodePtr& positions,
                   const ResizedAxis& a, const SymInt& denominator) {
  Attrs attrs = {{"axis", a.axis}, {"denominator", denominator}};
  const auto mode = ib->attr<std::string>("mode");
  if (mode == "nearest") {
    // Before opset 11 there is no attribute, and shrinking rounds up.
    const bool stated = ib->attr("nearest_mode") && Opset(ib) >= 11;
    if (stated) attrs["rounding"] = ib->attr("nearest_mode");
    const SymInt up = stated ? 0 : IsLess(a.scale.top, a.scale.bottom) * (denominator - 1);
    return ib->Apply("SampleNearest", {x, up == 0 ? positions : positions + up}, std::move(attrs));
  }
  attrs["exclude_outside"] = IsSet(ib, "exclude_outside");
  if (mode == "cubic")
    attrs.insert({{"filter", mode}, {"cubic_a", ib->attr<double>("cubic_coeff_a")}});
  if (IsSet(ib, "antialias")) attrs["widen"] = Dims{Max(a.scale.bottom, a.scale.top), a.scale.top};
  return ib->Apply("Interpolate", {x, positions}, std::move(attrs));
}

NodePtr Resized(const IrBuilder* ib, const std::vector<ResizedAxis>& axes,
                const std::string& coordinate_mode) {
  const DType dtype = ib->input(0)->dtype();
  const bool blends = ChoiceOf(ib, "mode", {"nearest", "linear", "bilinear", "cubic"}) != "nearest";
  auto y = blends ? ib->Cast(ib->input(0), WorkingFloat(dtype)) : ib->input(0);
  NodePtr outside;
  for (const ResizedAxis& a : axes) {
    if (a.IsIdentity()) continue;
    const auto [step, offset, denominator] = CoordinatesOf(coordinate_mode, a);
    const auto positions = ib->Iota(a.to) * step + offset;
    y = SampleAxis(ib, y, positions, a, denominator);
    if (coordinate_mode != "tf_crop_and_resize") continue;
    const auto beyond = WithTrailingAxes(
        ib, (positions < 0) | (positions > (a.from - 1) * denominator), y->rank() - a.axis - 1);
    outside = outside ? outside | beyond : beyond;
  }
  if (outside) {
    const auto fill = ib->Scalar(ib->attr("extrapolation_value"), DType::kF32);
    y = ib->Select(outside, ib->Cast(fill, y->dtype()), y);
  }
  return ib->Cast(blends && !IsFloat(dtype) ? ib->Round(y) : y, dtype);
}

REG_EXPANDER_FUNC("onnx.Upsample")
    .Takes(R"(X, scales?; mode="nearest", scales?, height_scale?, width_scale?)")
    .SetBody(BODYFUNC(ib) {
      if (ib->has_input(1)) return {Resized(ib, ByScales(ib, ib->input(1)), "asymmetric")};
      std::vector<double> scales;
      if (ib->attr("height_scale")) {
        scales = {1, 1, ib->attr<double>("height_scale"), ib->attr<double>("width_scale")};
      } else {
        scales = ib->attr<std::vector<double>>("scales");
      }
      return {Resized(ib, ByScales(ib, scales), "asymmetric")};
    });

REG_EXPANDER_FUNC("onnx.Resize")
    .Takes(R"(X, roi?, scales?, sizes?; mode="nearest", nearest_mode="round_prefer_floor", )"
           R"(coordinate_transformation_mode="half_pixel", keep_aspect_ratio_policy="stretch", )"
           "axes?, antialias=0, cubic_coeff_a=-0.75, exclude_outside=0, extrapolation_value=0.0")
    .SetBody(BODYFUNC(ib) {
      if (Opset(ib) < 11) {
        Require(ib->has_input(1), "before opset 11, the second operand must hold the scales");
        return {Resized(ib, ByScales(ib, ib->input(1)), "asymmetric")};
      }
      const auto mode =
          ChoiceOf(ib, "coordinate_transformation_mode",
                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
      Require(IsGiven(ib, 2) != IsGiven(ib, 3), "expected exactly one of scales and sizes");
      auto axes = IsGiven(ib, 2) ? ByScales(ib, ib->input(2)) : BySizes(ib, ib->input(3));
      if (mode == "tf_crop_and_resize" && IsGiven(ib, 1)) Crop(ib, ib->input(1), axes);
      return {Resized(ib, axes, mode)};
    });

}  // namespace
}  // namespace expander
