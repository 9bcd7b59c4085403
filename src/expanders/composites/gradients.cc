// Gradients. Each takes the incoming gradient dy first, then the forward input x or output y.
#include <cmath>
#include <cstdint>
#include <numbers>

#include "expander/ir_builder.h"
#include "expanders/support/channels.h"
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

// ---- Element-wise ----

REG_EXPANDER_FUNC("ReluGrad").Takes("dy, x").SetBody(BODYFUNC(ib) {
  return {ib->Select(ib->input(1) > 0, ib->input(0), 0)};
});

REG_EXPANDER_FUNC("SigmoidGrad").Takes("dy, y").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& y = ib->input(1);
  return {ib->input(0) * (y * (1 - y))};
});

// 1 - y^2 would lose the rounding of the square where tanh saturates.
REG_EXPANDER_FUNC("TanhGrad").Takes("dy, y").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& y = ib->input(1);
  return {ib->input(0) * ((1 - y) * (1 + y))};
});

REG_EXPANDER_FUNC("SqrtGrad").Takes("dy, y").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->input(0) * 0.5 / ib->input(1)};
});

// Starting from dy, the product leaves the range only if the result does.
REG_EXPANDER_FUNC("RsqrtGrad").Takes("dy, y").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& y = ib->input(1);
  return {ib->input(0) * -0.5 * y * y * y};
});

REG_EXPANDER_FUNC("SoftplusGrad").Takes("dy, x").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->input(0) * ib->Sigmoid(ib->input(1))};
});

// |x|, up to where every gate below is flat. An infinity would give 0 * inf.
NodePtr GateInput(const IrBuilder* ib) { return ib->Minimum(ib->Abs(ib->input(1)), 1e4); }

// dy times the slope of x * sigmoid(u(x)), for an odd u. With u and k = x u'(x) taken at |x|, and
// e = exp(-u), the slope at -|x| is e (1 - k + e) / (1 + e)^2, and at |x| it is 1 minus that.
// 1 - k comes as an exact part and a small rest, so that it is never rounded by itself. A large e
// joins the exact part, and has an exact 1 - e to make the square from. A small e joins the rest,
// and the division then only corrects the numerator.
NodePtr GateGrad(const IrBuilder* ib, const NodePtr& e, const NodePtr& exact, const Operand& rest) {
  const auto is_large = e > 0.5;
  const auto large = ib->Select(is_large, e, 0);
  const auto numerator = ib->Fma(e, exact + large, e * (e - large + rest));
  const auto excess = e * (2 + e);
  const auto quotient = ib->Select(is_large, numerator, numerator * excess) /
                        ib->Select(is_large, ib->Fma(1 - e, 1 - e, 4 * e), 1 + excess);
  const auto slope = ib->Select(is_large, quotient, numerator - quotient);
  return ib->input(0) * ib->Select(ib->input(1) < 0, slope, 1 - slope);
}

// For u = linear x + cubic x^3, where `linear` is near 2. The exponential would magnify the
// rounding of u, so that is recovered from u = 2x + rest, and taken out again.
NodePtr CubicGateGrad(const IrBuilder* ib, double linear, double cubic) {
  const auto x = GateInput(ib);
  const auto u_rest = x * ib->Fma(x * x, cubic, linear - 2);
  const auto k_rest = x * ib->Fma(x * x, 3 * cubic, linear - 2);
  const auto u = 2 * x + u_rest;
  const auto lost = (2 * x - u) + u_rest;
  const auto e = ib->Exp(-u);
  const auto exact = 1 - 2 * x;
  return GateGrad(ib, e, exact, -ib->Fma(lost, exact + e - k_rest, k_rest));
}

REG_EXPANDER_FUNC("SiluGrad").Takes("dy, x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto x = GateInput(ib);
  const auto e = ib->Exp(-x);
  return {GateGrad(ib, e, 1 - x, -0.0)};
});

REG_EXPANDER_FUNC("QuickGeluGrad").Takes("dy, x").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {CubicGateGrad(ib, kQuickGeluSlope, 0)};
});

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel in the negative tail.
REG_EXPANDER_FUNC("GeluTanhGrad").Takes("dy, x").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {CubicGateGrad(ib, kTanhGeluLinear, kTanhGeluCubic)};
});

// sigmoid(x) - t cancels where the prediction is right and confident.
REG_EXPANDER_FUNC("SigmoidCrossEntropyGrad")
    .Takes("dy, x, target")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(1);
      const auto& target = ib->input(2);
      const auto tail = ib->Sigmoid(-ib->Abs(x));
      return {ib->input(0) * ib->Select(x < 0, tail - target, (1 - target) - tail)};
    });

// Sums dy back to the shape of x. A size that may turn out to be a broadcasting 1 is split into
// (copies, size), of which one is 1 in every run.
REG_EXPANDER_FUNC("BroadcastGrad").Takes("dy, x").SetBody(BODYFUNC(ib) {
  const auto& dy = ib->input(0);
  const auto& x = ib->input(1);
  const int64_t added = dy->rank() - x->rank();
  Require(added >= 0, x->type(), " does not broadcast to ", dy->type());
  Dims split;
  ShapeVector summed;
  for (int64_t axis = 0; axis < dy->rank(); ++axis) {
    const SymInt size = axis < added ? 1 : x->dim(axis - added);
    if (size != dy->dim(axis)) {
      summed.push_back(std::ssize(split));
      split.push_back(Choose(IsEqual(size, 1), dy->dim(axis), 1));
    }
    split.push_back(size);
  }
  return {ib->Reshape(SumOver(ib, ib->Reshape(dy, split), summed), x->shape())};
});

// ---- Softmax ----

REG_EXPANDER_FUNC("SoftmaxGrad").Takes("dy, y; axis=-1").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& dy = ib->input(0);
  const auto& y = ib->input(1);
  return {y * (dy - ib->ReduceSum(y * dy, ib->attr("axis"), true))};
});

REG_EXPANDER_FUNC("LogSoftmaxGrad").Takes("dy, y; axis=-1").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& dy = ib->input(0);
  return {dy - ib->Exp(ib->input(1)) * ib->ReduceSum(dy, ib->attr("axis"), true)};
});

// ---- Normalisations. z is the normalised input, and g the gradient that reaches it. ----

// `ReduceMean` would pay for a second sum, against an overflow that no usable gradient comes near.
NodePtr RowMean(const IrBuilder* ib, const NodePtr& x) {
  const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), x->rank());
  return ib->ReduceSum(x, AxesBetween(axis, x->rank()), true) / Product(DimsFrom(x, axis));
}

// The gradient of a parameter that spans the trailing axes.
NodePtr SumOverRows(const IrBuilder* ib, const NodePtr& x, const NodePtr& parameter) {
  return SumOver(ib, x, AxesBetween(0, x->rank() - parameter->rank()));
}

// Gives dx, dscale and dbias.
REG_EXPANDER_FUNC("LayerNormGrad")
    .Takes("dy, x, scale, mean, rstd; axis=-1")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& dy = ib->input(0);
      const auto& scale = ib->input(2);
      const auto& rstd = ib->input(4);
      const auto z = (ib->input(1) - ib->input(3)) * rstd;
      const auto g = dy * scale;
      return {rstd * (g - RowMean(ib, g) - z * RowMean(ib, g * z)), SumOverRows(ib, dy * z, scale),
              SumOverRows(ib, dy, scale)};
    });

// Gives dx and dscale. Going through z avoids rstd^3, which overflows for small rows.
REG_EXPANDER_FUNC("RMSNormGrad")
    .Takes("dy, x, scale, rstd; axis=-1")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& dy = ib->input(0);
      const auto& scale = ib->input(2);
      const auto& rstd = ib->input(3);
      const auto z = ib->input(1) * rstd;
      const auto g = dy * scale;
      return {rstd * (g - z * RowMean(ib, g * z)), SumOverRows(ib, dy * z, scale)};
    });

// x is [N, C, ...], and the mean and rstd are [N, groups]. Gives dx, dscale and dbias.
REG_EXPANDER_FUNC("GroupNormGrad")
    .Takes("dy, x, scale, mean, rstd; groups")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(1);
      RequireRankAtLeast(x, "an input", 2);
      const int64_t groups = PositiveAttr(ib, "groups");
      const Dims shape = {x->dim(0), groups, FloorDiv(x->dim(1), groups), Product(DimsFrom(x, 2))};
      const auto per_group = [&](size_t i) {
        return ib->Reshape(ib->input(i), {shape[0], groups, 1, 1});
      };
      const auto dy = ib->Reshape(ib->input(0), shape);
      const auto scale = ib->Reshape(ib->input(2), {groups, shape[2], 1});
      const auto grouped = ib->Reshape(x, shape);
      const auto z = (grouped - per_group(3)) * per_group(4);
      const auto per_channel = [&](const NodePtr& terms) {
        return ib->Reshape(ib->ReduceSum(terms, {0, 3}, false), {x->dim(1)});
      };
      const auto dx = ib->Apply("LayerNormGrad", {dy, grouped, scale, per_group(3), per_group(4)},
                                {{"axis", 2}});
      return {ib->Reshape(dx, x->shape()), per_channel(dy * z), per_channel(dy)};
    });

// dx of a batch norm in training, given the means of dy and dy * z over the whole batch.
REG_EXPANDER_FUNC("BatchNormInputGrad")
    .Takes("dy, x, scale, mean, rstd, mean_dy, mean_dy_z; axis=1")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(1);
      const auto channels = [&](size_t i) {
        return AlongChannels(ib, ib->input(i), x, ib->attr<int64_t>("axis"));
      };
      const auto rstd = channels(4);
      const auto z = (x - channels(3)) * rstd;
      return {(ib->input(0) - channels(5) - z * channels(6)) * (channels(2) * rstd)};
    });

// Gives dx, dscale and dbias. Outside training the statistics do not depend on x.
REG_EXPANDER_FUNC("BatchNormGrad")
    .Takes("dy, x, scale, mean, rstd; axis=1, training=true")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& dy = ib->input(0);
      const auto& x = ib->input(1);
      const auto axis = ib->attr<int64_t>("axis");
      const auto channels = [&](size_t i) { return AlongChannels(ib, ib->input(i), x, axis); };
      const auto dscale =
          SumOver(ib, dy * ((x - channels(3)) * channels(4)), AxesOtherThan(axis, x));
      const auto dbias = SumOver(ib, dy, AxesOtherThan(axis, x));
      if (!ib->attr<bool>("training")) return {dy * (channels(2) * channels(4)), dscale, dbias};

      const auto count = ChannelSize(ib, x, axis);
      NodePtrList operands = ib->inputs();
      operands.insert(operands.end(), {dbias / count, dscale / count});
      return {ib->Apply("BatchNormInputGrad", operands, {{"axis", axis}}), dscale, dbias};
    });

}  // namespace
}  // namespace expander
