// ATen's resizing of images, and its sampling of them on a grid.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "expanders/aten/builder.h"
#include "expanders/support/scale_factors.h"

namespace expander {
namespace {

struct Upsampled {
  int64_t axis = 0;
  SymInt from;
  SymInt to;
  // Where it is given, it places the samples in place of to / from.
  std::optional<double> factor;

  ScaleFactor Scale() const {
    if (factor) return IntendedFraction(*factor);
    const SymInt times = FloorDiv(to, from);
    const bool whole = times.is_constant() && times != 0 && times * from == to;
    return whole ? ScaleFactor{times, 1} : ScaleFactor{Max(to, 1), Max(from, 1)};
  }
};

// The ".vec" overloads list their factors, and the others name each.
std::optional<double> FactorFor(const AtenBuilder* ib, int64_t i, int64_t rank) {
  if (ib->has("scale_factors")) {
    const auto factors = ib->attr<std::vector<double>>("scale_factors");
    Require(std::ssize(factors) == rank, "scale_factors needs ", rank, " entries, but is ",
            factors);
    Require(factors[i] > 0, "scale_factors must be positive, but is ", factors);
    return factors[i];
  }
  const std::string name = rank == 1 ? "scales" : Text("scales_", "dhw"[3 - rank + i]);
  if (!ib->has(name) || ib->attr<double>(name) <= 0) return {};
  return ib->attr<double>(name);
}

std::vector<Upsampled> UpsampledAxes(const AtenBuilder* ib, int64_t rank) {
  RequireRank(ib->self(), "an input", rank + 2);
  Require(ib->has("output_size") != ib->has("scale_factors"),
          "expected exactly one of output_size and scale_factors");
  std::vector<Upsampled> axes;
  for (int64_t i = 0; i < rank; ++i) {
    Upsampled a{.axis = 2 + i, .from = ib->self()->dim(2 + i), .factor = FactorFor(ib, i, rank)};
    if (ib->has("output_size")) {
      const auto sizes = ib->attr<Dims>("output_size");
      Require(std::ssize(sizes) == rank, "output_size needs ", rank, " entries, but is ", sizes);
      a.to = sizes[i];
    } else if (const ScaleFactor scale = a.Scale(); a.from.is_constant()) {
      a.to = static_cast<int64_t>(static_cast<double>(a.from.constant()) * a.factor.value_or(1));
    } else {
      a.to = FloorDiv(a.from * scale.top, scale.bottom);
    }
    if (a.to != a.from) axes.push_back(a);
  }
  return axes;
}

// PyTorch finds the source in f32, whose rounding decides ties. A whole factor needs no floats.
NodePtr NearestAlong(const IrBuilder* ib, const NodePtr& x, const Upsampled& a, bool centres) {
  const ScaleFactor scale = a.Scale();
  if (scale.bottom == 1 && scale.top.is_constant())
    return ib->Apply("SampleNearest", {x, ib->Iota(a.to)},
                     {{"axis", a.axis}, {"denominator", scale.top}});
  const auto step = a.factor ? ib->Scalar(1 / *a.factor, DType::kF32)
                             : CountAs(ib, a.from, DType::kF32) / CountAs(ib, a.to, DType::kF32);
  const auto i = ib->Cast(ib->Iota(a.to), DType::kF32);
  return ib->Apply("SampleNearest", {x, ib->Cast((centres ? i + 0.5 : i) * step, DType::kI64)},
                   {{"axis", a.axis}});
}

AtenBody Nearest(int64_t rank, bool centres = false) {
  return [=](const AtenBuilder* ib) -> NodePtrList {
    NodePtr y = ib->self();
    for (const Upsampled& a : UpsampledAxes(ib, rank)) y = NearestAlong(ib, y, a, centres);
    return {y};
  };
}

NodePtr BlendedAlong(const AtenBuilder* ib, const NodePtr& x, const Upsampled& a,
                     const std::string& filter, bool antialias) {
  const bool corners = ib->attr<bool>("align_corners");
  const auto [top, bottom] =
      corners ? ScaleFactor{Max(a.to - 1, 1), IsLess(1, a.to) * (a.from - 1)} : a.Scale();
  Attrs attrs = {{"axis", a.axis}, {"denominator", 2 * top}, {"filter", filter}};
  if (antialias)
    attrs.insert(
        {{"widen", Dims{Max(bottom, top), top}}, {"exclude_outside", true}, {"cubic_a", -0.5}});
  // Against aliasing, PyTorch samples at the centres of the pixels even where it aligns the
  // corners.
  const SymInt offset = corners && !antialias ? 0 : bottom - top;
  return ib->Apply("Interpolate", {x, ib->Iota(a.to) * (2 * bottom) + offset}, std::move(attrs));
}

// Integers are rounded after each axis, the last one first.
AtenBody Blending(int64_t rank, std::string filter = "linear", bool antialias = false) {
  return [=, filter = std::move(filter)](const AtenBuilder* ib) -> NodePtrList {
    const DType dtype = ib->self()->dtype();
    std::vector<Upsampled> axes = UpsampledAxes(ib, rank);
    if (!IsFloat(dtype)) std::ranges::reverse(axes);
    NodePtr y = ib->self();
    for (const Upsampled& a : axes) {
      y = BlendedAlong(ib, ib->Cast(y, WorkingFloat(dtype)), a, filter, antialias);
      if (!IsFloat(dtype)) y = ib->Cast(ib->Floor(y + 0.5), dtype);
    }
    return {ib->Cast(y, dtype)};
  };
}

#define ATEN_BY_LISTS(corners) \
  ".vec(Tensor input, SymInt[]? output_size, " corners "float[]? scale_factors)"
#define ATEN_BY_AXES_1D(corners) \
  "(Tensor self, SymInt[1] output_size, " corners "float? scales=None)"
#define ATEN_BY_AXES_2D(corners) \
  "(Tensor self, SymInt[2] output_size, " corners "float? scales_h=None, float? scales_w=None)"
#define ATEN_BY_AXES_3D(corners)                  \
  "(Tensor self, SymInt[3] output_size, " corners \
  "float? scales_d=None, float? scales_h=None, float? scales_w=None)"
#define ATEN_CORNERS "bool align_corners, "

REG_ATEN("upsample_nearest1d" ATEN_BY_LISTS("")).SetBody(Nearest(1));
REG_ATEN("upsample_nearest1d" ATEN_BY_AXES_1D("")).SetBody(Nearest(1));
REG_ATEN("upsample_nearest2d" ATEN_BY_LISTS("")).SetBody(Nearest(2));
REG_ATEN("upsample_nearest2d" ATEN_BY_AXES_2D("")).SetBody(Nearest(2));
REG_ATEN("upsample_nearest3d" ATEN_BY_LISTS("")).SetBody(Nearest(3));
REG_ATEN("upsample_nearest3d" ATEN_BY_AXES_3D("")).SetBody(Nearest(3));
REG_ATEN("_upsample_nearest_exact1d" ATEN_BY_LISTS("")).SetBody(Nearest(1, true));
REG_ATEN("_upsample_nearest_exact1d" ATEN_BY_AXES_1D("")).SetBody(Nearest(1, true));
REG_ATEN("_upsample_nearest_exact2d" ATEN_BY_LISTS("")).SetBody(Nearest(2, true));
REG_ATEN("_upsample_nearest_exact2d" ATEN_BY_AXES_2D("")).SetBody(Nearest(2, true));
REG_ATEN("_upsample_nearest_exact3d" ATEN_BY_LISTS("")).SetBody(Nearest(3, true));
REG_ATEN("_upsample_nearest_exact3d" ATEN_BY_AXES_3D("")).SetBody(Nearest(3, true));
REG_ATEN("upsample_linear1d" ATEN_BY_LISTS(ATEN_CORNERS)).SetBody(Blending(1));
REG_ATEN("upsample_linear1d" ATEN_BY_AXES_1D(ATEN_CORNERS)).SetBody(Blending(1));
REG_ATEN("upsample_bilinear2d" ATEN_BY_LISTS(ATEN_CORNERS)).SetBody(Blending(2));
REG_ATEN("upsample_bilinear2d" ATEN_BY_AXES_2D(ATEN_CORNERS)).SetBody(Blending(2));
REG_ATEN("upsample_trilinear3d" ATEN_BY_LISTS(ATEN_CORNERS)).SetBody(Blending(3));
REG_ATEN("upsample_trilinear3d" ATEN_BY_AXES_3D(ATEN_CORNERS)).SetBody(Blending(3));
REG_ATEN("upsample_bicubic2d" ATEN_BY_LISTS(ATEN_CORNERS)).SetBody(Blending(2, "cubic"));
REG_ATEN("upsample_bicubic2d" ATEN_BY_AXES_2D(ATEN_CORNERS)).SetBody(Blending(2, "cubic"));
REG_ATEN("_upsample_bilinear2d_aa" ATEN_BY_LISTS(ATEN_CORNERS))
    .SetBody(Blending(2, "linear", true));
REG_ATEN("_upsample_bilinear2d_aa" ATEN_BY_AXES_2D(ATEN_CORNERS))
    .SetBody(Blending(2, "linear", true));
REG_ATEN("_upsample_bicubic2d_aa" ATEN_BY_LISTS(ATEN_CORNERS)).SetBody(Blending(2, "cubic", true));
REG_ATEN("_upsample_bicubic2d_aa" ATEN_BY_AXES_2D(ATEN_CORNERS))
    .SetBody(Blending(2, "cubic", true));

REG_ATEN(
    "grid_sampler_2d(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, "
    "bool align_corners)")
    .SetBody(ATEN_BODY(ib) {
      RequireRank(ib->self(), "an input", 4);
      return ib->Emit(
          "GridSample", ib->inputs(),
          {{"filter", ib->Enumerator("interpolation_mode", {"linear", "nearest", "cubic"})},
           {"padding", ib->Enumerator("padding_mode", {"zeros", "border", "reflection"})},
           {"align_corners", ib->attr("align_corners")}});
    });

}  // namespace
}  // namespace expander
