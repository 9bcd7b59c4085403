// The ops of object detectors: pooling of regions, and the choice among overlapping boxes.
#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

// The operands of a region op: x [N, C, H, W], boxes [R, 4] of (x1, y1, x2, y2), and images [R].
struct Regions {
  explicit Regions(const IrBuilder* ib) : bins(ib->attr<Dims>("bins")) {
    RequireRank(FloatInput(ib), "images", 4);
    Require(bins.size() == 2 && bins[0].min() > 0 && bins[1].min() > 0,
            "expected a positive output height and width, but found ", bins);
    const SymInt count = ib->input(1)->dim(0);
    boxes = WithShape(ib, ib->input(1), "regions", {count, 4}) * ib->attr<double>("spatial_scale");
    images = WithShape(ib, ib->input(2), "image indices", {count});
  }

  Dims bins;
  NodePtr boxes;
  NodePtr images;
};

// The start (side 0) or end (side 1) of each box along the height (axis 0) or width, as [R, 1, 1].
NodePtr Edge(const IrBuilder* ib, const NodePtr& boxes, int64_t axis, int64_t side) {
  const int64_t column = 2 * side + 1 - axis;
  return ib->Unsqueeze(ib->Slice(boxes, 1, column, column + 1), -1);
}

// Where the bins are sampled along one axis, as [R, bins, samples].
struct SamplePoints {
  NodePtr at;
  NodePtr count;  // Of a region's samples; the rest fill it up to the most that any region has.
  NodePtr used;
  NodePtr inside;
};

SamplePoints PointsAlong(const IrBuilder* ib, const Regions& regions, int64_t axis) {
  const DType dtype = regions.boxes->dtype();
  const bool aligned = ib->attr<bool>("aligned");
  const auto boxes = aligned ? regions.boxes - 0.5 : regions.boxes;
  const auto start = Edge(ib, boxes, axis, 0);
  const auto length = Edge(ib, boxes, axis, 1) - start;
  const auto bin =
      (aligned ? length : ib->Maximum(length, 1)) / CountAs(ib, regions.bins[axis], dtype);

  const auto ratio = ib->attr<int64_t>("sampling_ratio");
  Require(ratio >= 0, "sampling_ratio must not be negative, but is ", ratio);
  const auto count = ratio > 0 ? ib->Full(bin->shape(), ratio, dtype) : ib->Apply("Ceil", {bin});
  SymInt most = ratio;
  if (ratio == 0) {
    const auto counts =
        ib->Cast(ib->Maximum(ib->ReduceMax(count, ShapeVector{}, false), 1), DType::kI64);
    most = Max(ib->SizesIn(counts).front(), 1);
  }
  const auto sample = ib->Cast(ib->Iota(most), dtype);
  const auto bins = ib->Unsqueeze(ib->Cast(ib->Iota(regions.bins[axis]), dtype), 1);
  const auto divisor = ib->Maximum(count, 1);
  const auto at = start + bins * bin + (sample + 0.5) * bin / divisor;
  const auto size = CountAs(ib, ib->input(0)->dim(2 + axis), dtype);
  return {ib->Clamp(at, 0, size - 1), divisor, sample < count, (at >= -1) & (at <= size)};
}

// With `sampling_ratio` 0, a bin has as many samples as it is elements long.
REG_EXPANDER_FUNC("RoiAlign")
    .Takes(R"(x, boxes, images; bins, spatial_scale=1.0, sampling_ratio=0, aligned=true, )"
           R"(mode="avg")")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const Regions regions(ib);
      const SamplePoints y = PointsAlong(ib, regions, 0);
      const SamplePoints x = PointsAlong(ib, regions, 1);
      // Samples are [R, row bins, row samples, column bins, column samples, C].
      const auto rows = [&](const NodePtr& each) { return WithTrailingAxes(ib, each, 2); };
      const auto columns = [&](const NodePtr& each) {
        return ib->Unsqueeze(ib->Unsqueeze(each, 1), 1);
      };
      const auto both = [&](const NodePtr& a, const NodePtr& b) {
        return ib->Unsqueeze(rows(a) & columns(b), -1);
      };
      const bool average = ChoiceOf(ib, "mode", {"avg", "max"}) == "avg";
      auto samples = ib->Apply(
          "SampleAt",
          {ib->input(0), WithTrailingAxes(ib, regions.images, 4), rows(y.at), columns(x.at)},
          {{"padding", "border"}, {"combine", average ? "add" : "max"}});
      samples = ib->Select(both(y.inside, x.inside), samples, 0);
      const auto used = both(y.used, x.used);
      if (average) {
        const auto sum = ib->ReduceSum(ib->Select(used, samples, 0), {2, 4}, false);
        return {ib->MoveAxis(sum / ib->Unsqueeze(y.count * x.count, -1), -1, 1)};
      }
      const auto largest = ib->ReduceMax(ib->Select(used, samples, -kInfinity), {2, 4}, false);
      const auto any = ib->Slice(y.used, 2, 0, 1) & ib->Slice(x.used, 2, 0, 1);
      return {ib->MoveAxis(ib->Select(ib->Unsqueeze(any, -1), largest, 0), -1, 1)};
    });

// The boxes are rounded to whole elements and include both ends. An empty bin gives 0.
REG_EXPANDER_FUNC("RoiMaxPool")
    .Takes("x, boxes, images; bins, spatial_scale=1.0")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const Regions regions(ib);
      const DType dtype = regions.boxes->dtype();
      const auto boxes =
          ib->Apply("Trunc", {regions.boxes + 0.5 * ib->Apply("Sign", {regions.boxes})});
      auto y = ib->Gather(ib->input(0), regions.images, 0);
      // Pools the last axis of [R, C, a, b] and swaps the two, once for the width and once for the
      // height.
      for (const int64_t axis : {1, 0}) {
        const auto start = Edge(ib, boxes, axis, 0);
        const auto length = ib->Maximum(Edge(ib, boxes, axis, 1) - start + 1, 1);
        const auto bin = length / CountAs(ib, regions.bins[axis], dtype);
        const auto bins = ib->Unsqueeze(ib->Cast(ib->Iota(regions.bins[axis]), dtype), 1);
        const auto at = ib->Cast(ib->Iota(y->dim(3)), dtype) - start;
        const auto covered = (at >= ib->Floor(bins * bin)) & (at < (bins + 1) * bin);
        const auto mask = ib->Unsqueeze(ib->Unsqueeze(covered, 1), 3);
        const auto largest =
            ib->ReduceMax(ib->Select(mask, ib->Unsqueeze(y, 2), -kInfinity), -1, false);
        y = ib->Select(ib->ReduceMax(ib->Cast(mask, dtype), -1, false) > 0, largest, 0);
      }
      return {y};
    });

// Boxes as [.., 4]: the lower corner, then the upper one.
NodePtr IntersectionOverUnion(const IrBuilder* ib, const NodePtr& a, const NodePtr& b) {
  const auto low = [&](const NodePtr& box) { return ib->Slice(box, -1, 0, 2); };
  const auto high = [&](const NodePtr& box) { return ib->Slice(box, -1, 2, 4); };
  const auto area = [&](const NodePtr& from, const NodePtr& to) {
    const auto sides = ib->Maximum(to - from, 0);
    return ib->Squeeze(ib->Slice(sides, -1, 0, 1) * ib->Slice(sides, -1, 1, 2), -1);
  };
  const auto shared = area(ib->Maximum(low(a), low(b)), ib->Minimum(high(a), high(b)));
  return shared / (area(low(a), high(a)) + area(low(b), high(b)) - shared);
}

// boxes is [batch, n, 4], and scores and `eligible` are [batch, classes, n]. Gives rows of (batch,
// class, box). Each round picks the best box that is left in every class at once.
REG_EXPANDER_FUNC("NonMaxSuppression")
    .Takes("boxes, scores, eligible, max_per_class, iou_threshold")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& scores = ib->input(1);
      RequireRank(scores, "scores", 3);
      const SymInt batch = scores->dim(0);
      const SymInt classes = scores->dim(1);
      const SymInt n = scores->dim(2);
      const auto boxes = WithShape(ib, ib->input(0), "boxes", {batch, n, 4});
      const auto threshold = AsScalar(ib, ib->input(4), "iou_threshold");
      const auto round = [&](const NodePtrList& args) -> NodePtrList {
        const auto& left = args[2];
        const auto best = ib->ReduceMax(ib->Select(left, scores, -kInfinity), -1, true);
        const auto pick =
            ib->ReduceMin(ib->Select(left & ib->Equal(scores, best), ib->Iota(n), n), -1, true);
        const auto row = WithTrailingAxes(ib, ib->Iota(batch) * n, 2) + ib->Minimum(pick, n - 1);
        const auto picked = ib->Gather(ib->Reshape(boxes, {batch * n, 4}), row, 0);
        const auto overlap = IntersectionOverUnion(ib, picked, ib->Unsqueeze(boxes, 1));
        const auto next = left & ~(overlap > threshold) & ib->NotEqual(ib->Iota(n), pick);
        return {ib->ReduceMax(ib->Cast(next, DType::kI32), ShapeVector{}, false) > 0, next, pick};
      };
      const auto eligible = ib->BroadcastTo(ib->input(2), scores->shape()) & ~ib->IsNan(scores);
      const auto picks = ib->Loop(ib->Clamp(ib->input(3), 0, n), ib->Scalar(true, DType::kBool),
                                  {eligible}, round)[1];

      const SymInt rounds = picks->dim(0);
      const auto flat = ib->Reshape(ib->MoveAxis(picks, 0, -1), {batch * classes * rounds});
      const auto found = ib->Apply("NonZero", {flat < n});
      const auto list = found / rounds;
      return {ib->Concat({list / classes, ib->Rem(list, classes), ib->Gather(flat, found, 0)}, 1)};
    });

}  // namespace
}  // namespace expander
