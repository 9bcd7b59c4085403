// How exporters spell norms out.
#include <cstdint>

#include "expanders/support/conventions.h"
#include "expanders/support/statistics.h"

namespace expander {
namespace {

// An epsilon that no model has, so that the model's own is always read off its constant.
constexpr char kLayerNorm[] = "x, scale?, bias?; axis=-1, epsilon=0.0078125";
constexpr char kRmsNorm[] = "x, scale?; axis=-1, epsilon=0.0078125";
constexpr char kGroupNorm[] = "x, scale?, bias?; groups=2, epsilon=0.0078125";

using Mean = NodePtr (*)(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes);

NodePtr SumOverCount(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes) {
  return ib->ReduceSum(x, axes, true) / CountAlong(x, axes);
}

// The axes from "axis" on. A scale or a bias that varies along another is not the norm's own: it
// is a gate or a residual.
ShapeVector NormalisedAxes(const IrBuilder* ib) {
  const int64_t rank = ib->input(0)->rank();
  const int64_t first = NormalizeAxis(ib->attr<int64_t>("axis"), rank);
  for (size_t i = 1; i < ib->inputs().size(); ++i) {
    if (!ib->has_input(i)) continue;
    for (int64_t back = rank - first + 1; back <= ib->input(i)->rank(); ++back) {
      Require(ib->input(i)->dim(-back) == 1, "operand ", i, " varies along a leading axis");
    }
  }
  return AxesBetween(first, rank);
}

NodePtr Scaled(const IrBuilder* ib, const NodePtr& y) {
  return ib->has_input(1) ? y * ib->input(1) : y;
}

NodePtr Shifted(const IrBuilder* ib, const NodePtr& y) {
  return ib->has_input(2) ? y + ib->input(2) : y;
}

// scale / sqrt(mean(x^2) + epsilon).
NodePtr Gain(const IrBuilder* ib, const NodePtr& x, Mean mean) {
  return Scaled(ib, ib->Rsqrt(mean(ib, x * x, NormalisedAxes(ib)) + ib->attr<double>("epsilon")));
}

template <Mean mean>
NodePtrList LayerNorm(const DefaultIrBuilder* ib) {
  const auto deviation = ib->input(0) - mean(ib, ib->input(0), NormalisedAxes(ib));
  return {Shifted(ib, deviation * Gain(ib, deviation, mean))};
}

// As TensorFlow's batch_normalization has it.
NodePtrList DistributedLayerNorm(const DefaultIrBuilder* ib) {
  const auto& x = ib->input(0);
  const auto mean = MeanOver(ib, x, NormalisedAxes(ib));
  const auto gain = Gain(ib, x - mean, MeanOver);
  return {Shifted(ib, x * gain - mean * gain)};
}

template <Mean mean>
NodePtrList RmsNorm(const DefaultIrBuilder* ib) {
  return {ib->input(0) * Gain(ib, ib->input(0), mean)};
}

REG_EXPANDER_FUNC("LayerNorm")
    .AsSpelling("means", {{4, 4}, {4}, {4}})
    .Takes(kLayerNorm)
    .SetBody(LayerNorm<MeanOver>);
REG_EXPANDER_FUNC("LayerNorm")
    .AsSpelling("sums", {{4, 4}, {4}, {4}})
    .Takes(kLayerNorm)
    .SetBody(LayerNorm<SumOverCount>);
REG_EXPANDER_FUNC("LayerNorm")
    .AsSpelling("distributed", {{4, 4}, {4}, {4}})
    .Takes(kLayerNorm)
    .SetBody(DistributedLayerNorm);
REG_EXPANDER_FUNC("RMSNorm")
    .AsSpelling("means", {{4, 4}, {4}})
    .Takes(kRmsNorm)
    .SetBody(RmsNorm<MeanOver>);
REG_EXPANDER_FUNC("RMSNorm")
    .AsSpelling("sums", {{4, 4}, {4}})
    .Takes(kRmsNorm)
    .SetBody(RmsNorm<SumOverCount>);

// PyTorch makes each group one channel of an instance norm, which is a LayerNorm of the last axis.
REG_EXPANDER_FUNC("GroupNorm")
    .AsSpelling("instance norm", {{3, 4, 5, 5}, {4, 1, 1}, {4, 1, 1}})
    .Takes(kGroupNorm)
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const int64_t groups = PositiveAttr(ib, "groups");
      Require(Mod(x->dim(1), groups) == 0, "the channels do not divide into the groups");
      for (const size_t i : {1, 2}) {
        Require(!ib->has_input(i) || (ib->input(i)->dim(1 - x->rank()) == x->dim(1) &&
                                      Product(ib->input(i)->shape()) == x->dim(1)),
                "operand ", i, " does not lie along the channels");
      }
      const auto grouped =
          ib->Reshape(x, {x->dim(0), groups, FloorDiv(Product(DimsFrom(x, 1)), groups)});
      const auto y =
          ib->Apply("LayerNorm", {grouped, ib->Scalar(1, x->dtype()), ib->Scalar(0, x->dtype())},
                    PassOn(ib, {"epsilon"}, {{"axis", 2}}));
      return {Shifted(ib, Scaled(ib, ib->Reshape(y, x->shape())))};
    });

}  // namespace
}  // namespace expander
