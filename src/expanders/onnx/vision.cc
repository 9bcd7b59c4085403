// ONNX's ops that sample images, and those of object detectors.
#include <string>

#include "expander/ir_builder.h"
#include "expanders/onnx/operands.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

REG_EXPANDER_FUNC("onnx.GridSample")
    .Takes(R"(X, grid; mode="linear", padding_mode="zeros", align_corners=0)")
    .SetBody(BODYFUNC(ib) {
      // Before opset 20 the modes had the names of their two-dimensional forms.
      const auto mode = ChoiceOf(ib, "mode", {"nearest", "linear", "cubic", "bilinear", "bicubic"});
      return ib->Emit("GridSample", ib->inputs(),
                      PassOn(ib, {"align_corners"},
                             {{"filter", mode.substr(mode.starts_with("bi") ? 2 : 0)},
                              {"padding", ib->attr("padding_mode")}}));
    });

REG_EXPANDER_FUNC("onnx.AffineGrid").Takes("theta, size; align_corners=0").SetBody(BODYFUNC(ib) {
  const size_t rank = ib->SizesIn(ib->input(1)).size();
  Require(rank == 4 || rank == 5, "size needs 4 or 5 entries, but has ", rank);
  const Dims size = ExtentsIn(ib, ib->input(1), "size", rank);
  return ib->Emit("AffineGrid", {ib->input(0)},
                  PassOn(ib, {"align_corners"}, {{"sizes", Dims(size.begin() + 2, size.end())}}));
});

REG_EXPANDER_FUNC("onnx.RoiAlign")
    .Takes(R"(X, rois, batch_indices; mode="avg", output_height=1, output_width=1, )"
           "sampling_ratio=0, spatial_scale=1.0, coordinate_transformation_mode?")
    .SetBody(BODYFUNC(ib) {
      constexpr std::string_view kMode = "coordinate_transformation_mode";
      const bool aligned =
          ib->attr(kMode) ? ChoiceOf(ib, kMode, {"half_pixel", "output_half_pixel"}) == "half_pixel"
                          : Opset(ib) >= 16;
      const Dims bins = {ib->attr<int64_t>("output_height"), ib->attr<int64_t>("output_width")};
      return ib->Emit("RoiAlign", ib->inputs(),
                      PassOn(ib, {"mode", "sampling_ratio", "spatial_scale"},
                             {{"aligned", aligned}, {"bins", bins}}));
    });

REG_EXPANDER_FUNC("onnx.MaxRoiPool")
    .Takes("X, rois; pooled_shape, spatial_scale=1.0")
    .SetBody(BODYFUNC(ib) {
      const auto rois = WithShape(ib, ib->input(1), "rois", {ib->input(1)->dim(0), 5});
      const auto images = ib->Cast(ib->Squeeze(ib->Slice(rois, 1, 0, 1), 1), DType::kI64);
      return ib->Emit("RoiMaxPool", {ib->input(0), ib->Slice(rois, 1, 1, 5), images},
                      PassOn(ib, {"spatial_scale"}, {{"bins", ib->attr("pooled_shape")}}));
    });

REG_EXPANDER_FUNC("onnx.NonMaxSuppression")
    .Takes(
        "boxes, scores, max_output_boxes_per_class?, iou_threshold?, score_threshold?; "
        "center_point_box=0")
    .SetBody(BODYFUNC(ib) {
      const auto& scores = ib->input(1);
      RequireRank(ib->input(0), "boxes", 3);
      const auto boxes =
          WithShape(ib, ib->input(0), "boxes", Joined({DimsBefore(ib->input(0), 2), {4}}));
      const auto a = ib->Slice(boxes, 2, 0, 2);
      const auto b = ib->Slice(boxes, 2, 2, 4);
      const auto corners = ib->attr<bool>("center_point_box")
                               ? ib->Concat({a - b / 2, a + b / 2}, 2)
                               : ib->Concat({ib->Minimum(a, b), ib->Maximum(a, b)}, 2);
      const auto scalar = [&](size_t operand, DType dtype) {
        if (!IsGiven(ib, operand)) return ib->Scalar(0, dtype);
        return ib->Cast(ib->Reshape(ib->input(operand), Dims{}), dtype);
      };
      const auto eligible =
          IsGiven(ib, 4) ? scores > scalar(4, scores->dtype()) : ib->Scalar(true, DType::kBool);
      return ib->Emit("NonMaxSuppression", {corners, scores, eligible, scalar(2, DType::kI64),
                                            scalar(3, boxes->dtype())});
    });

}  // namespace
}  // namespace expander
