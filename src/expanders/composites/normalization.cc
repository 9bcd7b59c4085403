// Softmax and the normalisation layers. Divisions and roots are done once for each row.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include "expanders/support/channels.h"
#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"
#include "expanders/support/statistics.h"

namespace expander {
namespace {

// `axis` may also be a list of axes, which are taken together.
REG_EXPANDER_FUNC("Softmax").Takes("x; axis=-1").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto exp = ib->Exp(BelowMaximum(ib));
  return {exp * ib->Reciprocal(ib->ReduceSum(exp, AxesOf(ib), true))};
});

REG_EXPANDER_FUNC("LogSoftmax").Takes("x; axis=-1").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto shifted = BelowMaximum(ib);
  return {shifted - ib->Log(ib->ReduceSum(ib->Exp(shifted), AxesOf(ib), true))};
});

ShapeVector AxesFrom(int64_t first, const NodePtr& x) {
  return AxesBetween(NormalizeAxis(first, x->rank()), x->rank());
}

double Epsilon(const IrBuilder* ib) {
  const auto epsilon = ib->attr<double>("epsilon");
  Require(epsilon >= 0, "epsilon must not be negative, but is ", epsilon);
  return epsilon;
}

// Operand `i` in the dtype of the first, or null when it is absent.
NodePtr Parameter(const IrBuilder* ib, size_t i) {
  if (!ib->has_input(i)) return nullptr;
  LayoutOf(ib->input(i));
  return ib->Cast(ib->input(i), ib->input(0)->dtype());
}

// A `Parameter` with one value for each channel, laid along `axis` of the first operand.
NodePtr ChannelParameter(const IrBuilder* ib, size_t i, int64_t axis) {
  const auto parameter = Parameter(ib, i);
  if (!parameter) return nullptr;
  const auto& x = ib->input(0);
  const SymInt count = Product(parameter->shape());
  Require(!ProvablyDifferent(count, x->dim(axis)), "operand ", i, " needs a value for each of the ",
          x->dim(axis), " channels, but is ", parameter->type());
  return AlignedAt(ib, ib->Reshape(parameter, {x->dim(axis)}), axis, x->rank());
}

// `node`, fit to broadcast against y. Only where it might change the shape of y does that take an
// op.
NodePtr StretchedTo(const IrBuilder* ib, const NodePtr& node, const NodePtr& y) {
  bool fits = node->rank() <= y->rank();
  for (int64_t i = 1; fits && i <= node->rank(); ++i) {
    fits = node->dim(-i) == 1 || node->dim(-i) == y->dim(-i);
  }
  return fits ? node : ib->BroadcastTo(node, y->shape());
}

// y scale + bias, where either may be null. They stretch to the shape of y, never y to theirs.
NodePtr Affine(const IrBuilder* ib, const NodePtr& y, const NodePtr& scale, const NodePtr& bias) {
  const auto stretched = [&](const NodePtr& node) { return StretchedTo(ib, node, y); };
  if (scale && bias) return ib->Fma(y, stretched(scale), stretched(bias));
  if (scale) return y * stretched(scale);
  return bias ? y + stretched(bias) : y;
}

// 1 / sqrt(mean_square + epsilon scale^2). Where that product underflows, the bound stands in for
// it.
NodePtr ScaledRstd(const IrBuilder* ib, const NodePtr& mean_square, const NodePtr& scale) {
  const double epsilon = Epsilon(ib);
  const auto rstd = ib->Rsqrt(ib->Fma(scale * epsilon, scale, mean_square));
  const double bound = TwoTo(LayoutOf(scale).max_exponent);
  return epsilon > 0 ? ib->Minimum(rstd, ib->Minimum(1 / std::sqrt(epsilon) / scale, bound)) : rstd;
}

// x over the root of its mean square, or its deviations over theirs.
struct Normalized {
  NodePtr y;
  NodePtr rstd;
  // Only with deviations.
  NodePtr mean;
  NodePtr variance;
};
using Normalizer = Normalized (*)(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes);

Normalized ByRms(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes) {
  const auto [scale, sum] = SumOfSquares(ib, x, axes, HidesUnderflow(Epsilon(ib)));
  const auto rstd = ScaledRstd(ib, sum / CountAlong(x, axes), scale);
  return {x * rstd * scale, rstd * scale};
}

Normalized ByMoments(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes) {
  const ScaledMoments moments = CentralMoments(ib, x, axes, HidesUnderflow(Epsilon(ib)));
  const auto rstd = ScaledRstd(ib, moments.variance, moments.scale);
  return {moments.deviation * rstd, rstd * moments.scale, moments.mean, moments.UnscaledVariance()};
}

// An f16 square overflows from 256 on, so there x is measured in units of its largest magnitude.
// Epsilon's root is the least such unit, which keeps it from overflowing in turn.
Normalized PlainlyByRms(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes) {
  if (x->dtype() != DType::kF16) {
    const auto mean_square = MeanOver(ib, x * x, axes);
    const auto root = ib->Sqrt(mean_square + Epsilon(ib));
    return {x / root, ib->Reciprocal(root), nullptr, mean_square};
  }
  const double least = std::max(std::sqrt(Epsilon(ib)), TwoTo(1 - LayoutOf(x).max_exponent));
  const auto unit = ib->Maximum(ib->ReduceMax(ib->Abs(x), axes, true), least);
  const auto scaled = x / unit;
  const auto padding = least / unit;
  // Squares of at most 1 add up safely, and would underflow if each were divided first.
  const auto mean_square = ib->ReduceSum(scaled * scaled, axes, true) / CountAlong(x, axes);
  const auto root = ib->Sqrt(mean_square + padding * padding);
  return {scaled / root, ib->Reciprocal(root * unit), nullptr, mean_square * unit * unit};
}

Normalized PlainlyByMoments(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes) {
  const auto mean = MeanOver(ib, x, axes);
  Normalized normalized = PlainlyByRms(ib, x - mean, axes);
  normalized.mean = mean;
  return normalized;
}

// Over the axes from `axis` on. Gives y, the mean and 1 / sqrt(variance + epsilon).
template <Normalizer normalize>
NodePtrList LayerNorm(const DefaultIrBuilder* ib) {
  const auto& x = FloatInput(ib);
  const Normalized n = normalize(ib, x, AxesFrom(ib->attr<int64_t>("axis"), x));
  return {Affine(ib, n.y, Parameter(ib, 1), Parameter(ib, 2)), n.mean, n.rstd};
}

REG_EXPANDER_FUNC("LayerNorm")
    .Takes("x, scale?, bias?; axis=-1, epsilon=1e-5")
    .ComputeInF32()
    .SetBody(LayerNorm<ByMoments>);
REG_EXPANDER_FUNC("LayerNorm").AsPlain().ComputeInF32().SetBody(LayerNorm<PlainlyByMoments>);

// Over the axes from `axis` on. Gives y and 1 / sqrt(mean(x^2) + epsilon).
template <Normalizer normalize>
NodePtrList RmsNorm(const DefaultIrBuilder* ib) {
  const auto& x = FloatInput(ib);
  const Normalized n = normalize(ib, x, AxesFrom(ib->attr<int64_t>("axis"), x));
  return {Affine(ib, n.y, Parameter(ib, 1), nullptr), n.rstd};
}

REG_EXPANDER_FUNC("RMSNorm")
    .Takes("x, scale?; axis=-1, epsilon=1e-5")
    .ComputeInF32()
    .SetBody(RmsNorm<ByRms>);
REG_EXPANDER_FUNC("RMSNorm").AsPlain().ComputeInF32().SetBody(RmsNorm<PlainlyByRms>);

// x is [N, C, ...], and scale and bias are per channel. The mean and rstd are [N, groups].
template <Normalizer normalize>
NodePtrList GroupNorm(const DefaultIrBuilder* ib) {
  const auto& x = FloatInput(ib);
  RequireRankAtLeast(x, "an input", 2);
  const auto groups = ib->attr<SymInt>("groups");
  Require(groups.max() > 0 && !ProvablyDifferent(Mod(x->dim(1), groups), 0), "the ", x->dim(1),
          " channels do not divide into ", groups, " groups");
  const auto by_group = [&](const NodePtr& node, int64_t axis) -> NodePtr {
    if (!node) return nullptr;
    Dims shape = node->shape();
    shape[axis] = FloorDiv(shape[axis], groups);
    shape.insert(shape.begin() + axis, groups);
    return ib->Reshape(node, shape);
  };
  const auto grouped = by_group(x, 1);
  const Normalized n = normalize(ib, grouped, AxesFrom(2, grouped));
  const auto scaled = Affine(ib, n.y, by_group(ChannelParameter(ib, 1, 1), 0),
                             by_group(ChannelParameter(ib, 2, 1), 0));
  const Dims per_group = {x->dim(0), groups};
  return {ib->Reshape(scaled, x->shape()), ib->Reshape(n.mean, per_group),
          ib->Reshape(n.rstd, per_group)};
}

REG_EXPANDER_FUNC("GroupNorm")
    .Takes("x, scale?, bias?; groups, epsilon=1e-5")
    .ComputeInF32()
    .SetBody(GroupNorm<ByMoments>);
REG_EXPANDER_FUNC("GroupNorm").AsPlain().ComputeInF32().SetBody(GroupNorm<PlainlyByMoments>);

// What BatchNorm multiplies each channel by.
NodePtr ChannelFactor(const IrBuilder* ib, int64_t axis) {
  const auto factor = ib->Rsqrt(ChannelParameter(ib, 4, axis) + Epsilon(ib));
  return ib->has_input(1) ? factor * ChannelParameter(ib, 1, axis) : factor;
}

// The mean is subtracted first: folded into the bias, it would cancel when it dwarfs the deviation.
REG_EXPANDER_FUNC("BatchNorm")
    .Takes("x, scale?, bias?, mean, var; axis=1, epsilon=1e-5")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = FloatInput(ib);
      const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), x->rank());
      const auto factor = ChannelFactor(ib, axis);
      return {Affine(ib, x - ChannelParameter(ib, 3, axis), factor, ChannelParameter(ib, 2, axis))};
    });

REG_EXPANDER_FUNC("BatchNorm").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), x->rank());
  const auto factor = ChannelFactor(ib, axis);
  const auto shift = ChannelParameter(ib, 3, axis) * factor;
  return {Affine(ib, x, factor, ib->has_input(2) ? ChannelParameter(ib, 2, axis) - shift : -shift)};
});

// By the batch's own statistics. Gives y, and each channel's mean, biased variance and rstd.
template <Normalizer normalize>
NodePtrList BatchNormTraining(const DefaultIrBuilder* ib) {
  const auto& x = FloatInput(ib);
  RequireRankAtLeast(x, "an input", 2);
  const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), x->rank());
  const Normalized n = normalize(ib, x, AxesOtherThan(axis, x));
  return {Affine(ib, n.y, ChannelParameter(ib, 1, axis), ChannelParameter(ib, 2, axis)),
          Flattened(ib, n.mean), Flattened(ib, n.variance), Flattened(ib, n.rstd)};
}

REG_EXPANDER_FUNC("BatchNormTraining")
    .Takes("x, scale?, bias?; axis=1, epsilon=1e-5")
    .ComputeInF32()
    .SetBody(BatchNormTraining<ByMoments>);
REG_EXPANDER_FUNC("BatchNormTraining")
    .AsPlain()
    .ComputeInF32()
    .SetBody(BatchNormTraining<PlainlyByMoments>);

// The running mean and variance, moved by `momentum` towards those of a batch of `count` values for
// each channel. `var` is biased, and is corrected first.
REG_EXPANDER_FUNC("BatchNormUpdate")
    .Takes("running_mean, running_var, mean, var; momentum, count")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto momentum = ib->attr<double>("momentum");
      const auto count = CountAs(ib, ib->attr<SymInt>("count"), FloatInput(ib)->dtype());
      return {ib->input(0) * (1 - momentum) + ib->input(2) * momentum,
              ib->input(1) * (1 - momentum) + ib->input(3) * (count / (count - 1) * momentum)};
    });

// Unlike in the other norms, epsilon is added to the deviation and not to its square.
REG_EXPANDER_FUNC("MeanVarianceNorm")
    .Takes("x; axis, epsilon=1e-9")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const ScaledMoments moments = CentralMoments(ib, FloatInput(ib), AxesOf(ib), false);
      // A scaled epsilon that underflows would make 0 / 0 of equal values.
      const double least = Epsilon(ib) > 0 ? TwoTo(1 - LayoutOf(moments.scale).max_exponent) : 0;
      const auto padding = ib->Maximum(Epsilon(ib) * moments.scale, least);
      return {moments.deviation / (ib->Sqrt(moments.variance) + padding)};
    });

REG_EXPANDER_FUNC("MeanVarianceNorm").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  if (x->dtype() == DType::kF16) return ib->Decline("epsilon underflows in f16");
  const NodePtrList moments = ib->Emit("Moments", {x}, PassOn(ib, {"axis"}, {{"keepdims", true}}));
  return {(x - moments[0]) / (moments[2] + Epsilon(ib))};
});

}  // namespace
}  // namespace expander
