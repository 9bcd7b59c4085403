// Softmax and the normalisation layers. Divisions and roots are done once for each row.
#include <cmath>
#include <cstdint>

#include "expanders/support/channels.h"
#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"
#include "expanders/support/statistics.h"

namespace expander {
namespace {

// Without its maximum no element of a row can overflow, and at least one does not underflow.
NodePtr BelowMaximum(const IrBuilder* ib) {
  const auto& x = FloatInput(ib);
  return x - ib->ReduceMax(x, AxesOf(ib), true);
}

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

// y scale + bias, where either may be null. They stretch to the shape of y, never y to theirs.
NodePtr Affine(const IrBuilder* ib, const NodePtr& y, const NodePtr& scale, const NodePtr& bias) {
  const auto stretched = [&](const NodePtr& node) { return ib->BroadcastTo(node, y->shape()); };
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

struct Standardized {
  NodePtr y;
  NodePtr mean;
  NodePtr rstd;
  NodePtr variance;
};

Standardized Standardize(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes) {
  const ScaledMoments moments = CentralMoments(ib, x, axes, HidesUnderflow(Epsilon(ib)));
  const auto rstd = ScaledRstd(ib, moments.variance, moments.scale);
  return {moments.deviation * rstd, moments.mean, rstd * moments.scale, moments.UnscaledVariance()};
}

// Over the axes from `axis` on. Gives y, the mean and 1 / sqrt(variance + epsilon).
REG_EXPANDER_FUNC("LayerNorm")
    .Takes("x, scale?, bias?; axis=-1, epsilon=1e-5")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = FloatInput(ib);
      const auto [y, mean, rstd, variance] =
          Standardize(ib, x, AxesFrom(ib->attr<int64_t>("axis"), x));
      return {Affine(ib, y, Parameter(ib, 1), Parameter(ib, 2)), mean, rstd};
    });

// Over the axes from `axis` on. Gives y and 1 / sqrt(mean(x^2) + epsilon).
REG_EXPANDER_FUNC("RMSNorm")
    .Takes("x, scale?; axis=-1, epsilon=1e-5")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = FloatInput(ib);
      const ShapeVector axes = AxesFrom(ib->attr<int64_t>("axis"), x);
      const auto [scale, sum] = SumOfSquares(ib, x, axes, HidesUnderflow(Epsilon(ib)));
      const auto rstd = ScaledRstd(ib, sum / CountAlong(x, axes), scale);
      return {Affine(ib, x * rstd * scale, Parameter(ib, 1), nullptr), rstd * scale};
    });

// x is [N, C, ...], and scale and bias are per channel. The mean and rstd are [N, groups].
REG_EXPANDER_FUNC("GroupNorm")
    .Takes("x, scale?, bias?; groups, epsilon=1e-5")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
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
      const auto [y, mean, rstd, variance] = Standardize(ib, grouped, AxesFrom(2, grouped));
      const auto scaled = Affine(ib, y, by_group(ChannelParameter(ib, 1, 1), 0),
                                 by_group(ChannelParameter(ib, 2, 1), 0));
      const Dims per_group = {x->dim(0), groups};
      return {ib->Reshape(scaled, x->shape()), ib->Reshape(mean, per_group),
              ib->Reshape(rstd, per_group)};
    });

// The mean is subtracted first: folded into the bias, it would cancel when it dwarfs the deviation.
REG_EXPANDER_FUNC("BatchNorm")
    .Takes("x, scale?, bias?, mean, var; axis=1, epsilon=1e-5")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = FloatInput(ib);
      const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), x->rank());
      auto factor = ib->Rsqrt(ChannelParameter(ib, 4, axis) + Epsilon(ib));
      if (ib->has_input(1)) factor = factor * ChannelParameter(ib, 1, axis);
      return {Affine(ib, x - ChannelParameter(ib, 3, axis), factor, ChannelParameter(ib, 2, axis))};
    });

// By the batch's own statistics. Gives y, and each channel's mean, biased variance and rstd.
REG_EXPANDER_FUNC("BatchNormTraining")
    .Takes("x, scale?, bias?; axis=1, epsilon=1e-5")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = FloatInput(ib);
      RequireRankAtLeast(x, "an input", 2);
      const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), x->rank());
      const auto [y, mean, rstd, variance] = Standardize(ib, x, AxesOtherThan(axis, x));
      return {Affine(ib, y, ChannelParameter(ib, 1, axis), ChannelParameter(ib, 2, axis)),
              Flattened(ib, mean), Flattened(ib, variance), Flattened(ib, rstd)};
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

}  // namespace
}  // namespace expander
