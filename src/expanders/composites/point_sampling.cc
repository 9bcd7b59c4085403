// Reading images [N, C, spatial...] at coordinates that are data.
#include <algorithm>
#include <string>
#include <string_view>

#include "expander/ir_builder.h"
#include "expanders/support/axes.h"
#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"
#include "expanders/support/interpolation.h"
#include "expanders/support/sliding_window.h"

namespace expander {
namespace {

// x[image, :, coordinates...], interpolated. `image` and the coordinates, one per spatial axis and
// in elements, broadcast; the channels become a last axis. "max" combines the weighted taps by
// their maximum in place of their sum.
REG_EXPANDER_FUNC("SampleAt")
    .Takes(R"(x, image, coordinates...; filter="linear", padding="zeros", combine="add")")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const NodePtrList coordinates(ib->inputs().begin() + 2, ib->inputs().end());
      const int64_t rank = std::ssize(coordinates);
      Require(rank > 0, "expected at least one coordinate");
      RequireRank(x, "images", rank + 2);
      const auto filter_name = ChoiceOf(ib, "filter", {"nearest", "linear", "cubic"});
      const auto padding = ChoiceOf(ib, "padding", {"zeros", "border", "reflect", "symmetric"});
      const bool mirrors = padding == "reflect" || padding == "symmetric";
      const bool nearest = filter_name == "nearest";
      const InterpolationFilter filter{.cubic = filter_name == "cubic"};
      const DType real =
          WorkingFloat(x->dtype() == DType::kF64 ? x->dtype() : coordinates[0]->dtype());

      // Each spatial axis puts an axis of taps in front.
      auto row = ib->Cast(ib->input(1), DType::kI64);
      int64_t point_rank = row->rank();
      for (const auto& each : coordinates) point_rank = std::max(point_rank, each->rank());
      auto weight = ib->Scalar(1, real);
      auto inside = ib->Scalar(true, DType::kBool);
      for (int64_t i = 0; i < rank; ++i) {
        constexpr double kFar = 1 << 30;  // Far outside, yet safe to convert.
        const auto at = ib->Clamp(ib->Cast(coordinates[i], real), -kFar, kFar);
        auto tap = ib->Round(at);
        if (!nearest) {
          const auto steps = ib->Iota(2 * filter.radius()) + (1 - filter.radius());
          tap = ib->Floor(at) + WithTrailingAxes(ib, ib->Cast(steps, real), point_rank + i);
          weight = weight * filter.Weight(ib, at - tap);
        }
        const auto index = ib->Cast(tap, DType::kI64);
        const auto folded = FoldInto(ib, index, x->dim(2 + i), mirrors ? padding : "edge");
        inside = inside & ib->Equal(index, folded);
        row = row * x->dim(2 + i) + folded;
      }

      const SymInt pixels = x->dim(0) * Product(DimsFrom(x, 2));
      auto terms = ib->Gather(ib->Reshape(ib->MoveAxis(x, 1, -1), {pixels, x->dim(1)}), row, 0);
      if (!nearest) terms = ib->Cast(terms, real) * ib->Unsqueeze(weight, -1);
      if (padding == "zeros") {
        terms = ib->Select(ib->Unsqueeze(inside, -1), terms, ib->Full({}, 0, terms->dtype()));
      }
      if (nearest) return {terms};
      const bool sum = ChoiceOf(ib, "combine", {"add", "max"}) == "add";
      const ShapeVector taps = AxesBetween(0, rank);
      return {ib->Cast(sum ? ib->ReduceSum(terms, taps, false) : ib->ReduceMax(terms, taps, false),
                       x->dtype())};
    });

// `grid` is [N, spatial..., rank]: coordinates from -1 to 1, for the last axis first. Those ends
// are the centres of the corner elements with `align_corners`, else their outer edges.
REG_EXPANDER_FUNC("GridSample")
    .Takes(R"(x, grid; filter="linear", padding="zeros", align_corners=false)")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      RequireRankAtLeast(x, "images", 3);
      RequireRank(ib->input(1), "a grid", x->rank());
      const int64_t rank = x->rank() - 2;
      Dims shape = ib->input(1)->shape();
      shape.front() = x->dim(0);
      shape.back() = rank;
      const DType real = WorkingFloat(ib->input(1)->dtype());
      const auto grid = ib->Cast(WithShape(ib, ib->input(1), "a grid", shape), real);
      const bool corners = ib->attr<bool>("align_corners");
      NodePtrList operands = {x, WithTrailingAxes(ib, ib->Iota(x->dim(0)), rank)};
      for (int64_t i = 0; i < rank; ++i) {
        const auto unit = ib->Squeeze(ib->Slice(grid, -1, rank - 1 - i, rank - i), -1) + 1;
        const auto size = CountAs(ib, x->dim(2 + i), real);
        operands.push_back(corners ? unit / 2 * (size - 1) : (unit * size - 1) / 2);
      }
      auto padding = ChoiceOf(ib, "padding", {"zeros", "border", "reflection"});
      if (padding == "reflection") padding = corners ? "reflect" : "symmetric";
      const auto y =
          ib->Apply("SampleAt", operands, PassOn(ib, {"filter"}, {{"padding", padding}}));
      return {ib->MoveAxis(y, -1, 1)};
    });

// The grid for `GridSample` that maps each element of `sizes` through theta [N, rank, rank + 1].
REG_EXPANDER_FUNC("AffineGrid")
    .Takes("theta; sizes, align_corners=false")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto sizes = ib->attr<Dims>("sizes");
      const int64_t rank = std::ssize(sizes);
      const SymInt batch = FloatInput(ib)->dim(0);
      const auto theta = ib->Reshape(WithShape(ib, ib->input(0), "theta", {batch, rank, rank + 1}),
                                     Joined({{batch}, Dims(rank, 1), {rank, rank + 1}}));
      const auto column = [&](int64_t j) {
        return ib->Squeeze(ib->Slice(theta, -1, j, j + 1), -1);
      };
      auto grid = column(rank);
      for (int64_t i = 0; i < rank; ++i) {
        const SymInt span = ib->attr<bool>("align_corners") ? Max(sizes[i] - 1, 1) : sizes[i];
        const auto unit = ib->Cast(2 * ib->Iota(sizes[i]) + (1 - sizes[i]), theta->dtype()) /
                          CountAs(ib, span, theta->dtype());
        grid = grid + WithTrailingAxes(ib, unit, rank - i) * column(rank - 1 - i);
      }
      return {grid};
    });

// A convolution whose taps are moved by `offsets` [N, offset_groups * taps * rank, windows...] and
// weighted by `mask` [N, offset_groups * taps, windows...].
REG_EXPANDER_FUNC("DeformableConvolution")
    .Takes("x, w, offsets, bias?, mask?; " EXPANDER_WINDOW_ATTRS ", groups=1, offset_groups=1")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = FloatInput(ib);
      const auto& w = ib->input(1);
      RequireRankAtLeast(x, "an input", 3);
      RequireRank(w, "weights", x->rank());
      const auto window = SlidingWindow::Read(ib, DimsFrom(w, 2));
      const int64_t rank = window.rank();
      const int64_t parts = PositiveAttr(ib, "offset_groups");
      const SymInt batch = x->dim(0);
      const SymInt taps = Product(window.size);
      Dims counts;
      for (int64_t i = 0; i < rank; ++i) counts.push_back(window.Count(i, x->dim(2 + i)));
      const auto per_tap = [&](size_t operand, std::string_view name, int64_t width) {
        const Dims shape = Joined({{batch, parts * taps * width}, counts});
        return ib->Reshape(WithShape(ib, ib->input(operand), name, shape),
                           Joined({{batch * parts}, window.size, {width}, counts}));
      };

      // Each offset group counts as an image of its own.
      const Dims images = Joined({{batch * parts, FloorDiv(x->dim(1), parts)}, DimsFrom(x, 2)});
      NodePtrList operands = {ib->Reshape(x, images),
                              WithTrailingAxes(ib, ib->Iota(batch * parts), 2 * rank + 1)};
      const auto offsets = per_tap(2, "offsets", rank);
      for (int64_t i = 0; i < rank; ++i) {
        const auto tap = WithTrailingAxes(ib, ib->Iota(window.size[i]), 2 * rank - i);
        const auto start = WithTrailingAxes(ib, ib->Iota(counts[i]), rank - 1 - i);
        const auto regular =
            start * window.strides[i] + tap * window.dilations[i] - window.before[i];
        operands.push_back(ib->Cast(regular, x->dtype()) + ib->Slice(offsets, 1 + rank, i, i + 1));
      }
      auto samples = ib->Apply("SampleAt", operands);
      if (ib->has_input(4)) samples = samples * ib->Unsqueeze(per_tap(4, "a mask", 1), -1);

      const auto columns =
          ib->Reshape(ib->MoveAxis(samples, -1, 1), Joined({{batch, x->dim(1) * taps}, counts}));
      const auto filters = ib->Reshape(w, Joined({{w->dim(0), w->dim(1) * taps}, Dims(rank, 1)}));
      return ib->Emit("Convolution", {columns, filters, ib->input(3)}, PassOn(ib, {"groups"}));
    });

}  // namespace
}  // namespace expander
