// MindSpore's normalisations and their gradients.
#include <cstddef>
#include <cstdint>

#include "expander/ir_builder.h"
#include "expanders/ms/operands.h"
#include "expanders/support/channels.h"

namespace expander {
namespace {

// ---- Over trailing axes ----

// Operand `i`, which spans the axes of `x` from begin_params_axis on.
NodePtr LayerParameter(const IrBuilder* ib, size_t i, const NodePtr& x) {
  const int64_t axis = NormalizeAxis(ib->attr<int64_t>("begin_params_axis"), x->rank());
  return WithShape(ib, ib->input(i), "gamma and beta", DimsFrom(x, axis));
}

// The third result is the variance, where PyTorch has the inverse deviation.
REG_EXPANDER_FUNC("ms.LayerNorm")
    .Takes("x, gamma, beta; begin_norm_axis=1, begin_params_axis=1, epsilon=1e-7")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const int64_t axis = NormalizeAxis(ib->attr<int64_t>("begin_norm_axis"), x->rank());
      const auto y = ib->Apply("LayerNorm", {x, LayerParameter(ib, 1, x), LayerParameter(ib, 2, x)},
                               PassOn(ib, {"epsilon"}, {{"axis", axis}}));
      const NodePtrList moments =
          ib->Emit("Moments", {x}, {{"axis", AxesBetween(axis, x->rank())}, {"keepdims", true}});
      return {y, moments[0], moments[1]};
    });

REG_EXPANDER_FUNC("ms.LayerNormFusion")
    .Takes("x, gamma, beta; begin_norm_axis, begin_params_axis, epsilon")
    .SetBody(BODYFUNC(ib) { return {ib->Apply("ms.LayerNorm", ib->inputs(), ib->attrs())}; });

REG_EXPANDER_FUNC("ms.LayerNormGrad")
    .Takes("x, dy, variance, mean, gamma; begin_norm_axis, begin_params_axis, epsilon=1e-12")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const auto rstd = ib->Rsqrt(ib->input(2) + ib->attr<double>("epsilon"));
      return ib->Emit("LayerNormGrad",
                      {ib->input(1), x, LayerParameter(ib, 4, x), ib->input(3), rstd},
                      {{"axis", ib->attr("begin_norm_axis")}});
    });

REG_EXPANDER_FUNC("ms.RmsNorm").Takes("x, gamma, eps?").SetBody(BODYFUNC(ib) {
  NodePtrList wide = Widen(ib, {ib->input(0), ib->input(1)});
  wide[1] = WithShape(ib, wide[1], "gamma", {wide[0]->dim(-1)});
  const NodePtrList results = ib->Emit("RMSNorm", wide, {{"epsilon", NumberInput(ib, 2, 1e-6)}});
  return {ib->Cast(results[0], ib->input(0)->dtype()), ib->Cast(results[1], DType::kF32)};
});

REG_EXPANDER_FUNC("ms.RmsNormGrad").Takes("dy, x, rstd, gamma").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(1);
  const auto gamma = WithShape(ib, ib->input(3), "gamma", {x->dim(-1)});
  const NodePtrList results =
      ib->Emit("RMSNormGrad", Widen(ib, {ib->input(0), x, gamma, ib->input(2)}));
  return {ib->Cast(results[0], ib->input(0)->dtype()), ib->Cast(results[1], DType::kF32)};
});

// scale and bias are [C], or broadcast already.
REG_EXPANDER_FUNC("ms.InstanceNorm").Takes("x, scale, bias; epsilon").SetBody(BODYFUNC(ib) {
  NodePtrList operands = ib->inputs();
  RequireRank(operands[0], "an input", 4);
  for (const size_t i : {1, 2}) {
    if (operands[i]->rank() == 1) operands[i] = AlongChannels(ib, operands[i], operands[0], 1);
  }
  return {ib->Apply("LayerNorm", operands, PassOn(ib, {"epsilon"}, {{"axis", 2}}))};
});

// ---- Over a batch ----

// Moves a running statistic toward `value`.
NodePtr Track(const IrBuilder* ib, const NodePtr& running, const NodePtr& value, double momentum) {
  const auto old =
      ib->Cast(WithShape(ib, running, "a running statistic", value->shape()), value->dtype());
  return Store(ib, running, (1 - momentum) * old + momentum * value);
}

NodePtr Unbiased(const NodePtr& variance, const NodePtr& count) {
  return variance * (count / (count - 1));
}

// The last four results have the dtype of `mean`.
REG_EXPANDER_FUNC("ms.BatchNorm")
    .Takes(R"(x, scale, bias, mean, variance; is_training=false, epsilon=1e-5, momentum=0.1, )"
           R"(data_format="NCHW")")
    .SetBody(BODYFUNC(ib) {
      RequireRank(ib->input(0), "an input", 4);
      const int64_t axis = ChannelAxis(ib);
      const auto epsilon = ib->attr<double>("epsilon");
      const Attrs attrs = {{"axis", axis}, {"epsilon", epsilon}};
      const DType statistics = ib->input(3)->dtype();
      const NodePtrList wide = Widen(ib, ib->inputs());
      if (!ib->attr<bool>("is_training")) {
        const auto placeholder = ib->Cast(wide[4] + epsilon, statistics);
        return {ib->Apply("BatchNorm", ib->inputs(), attrs), placeholder, placeholder, placeholder,
                placeholder};
      }
      const NodePtrList batch = ib->Emit("BatchNormTraining", {wide[0], wide[1], wide[2]}, attrs);
      const auto& mean = batch[1];
      const auto& variance = batch[2];
      const auto momentum = ib->attr<double>("momentum");
      return {ib->Cast(batch[0], ib->input(0)->dtype()), Track(ib, ib->input(3), mean, momentum),
              Track(ib, ib->input(4), Unbiased(variance, ChannelSize(ib, wide[0], axis)), momentum),
              ib->Cast(mean, statistics), ib->Cast(batch[3], statistics)};
    });

REG_EXPANDER_FUNC("ms.FusedBatchNorm")
    .Takes("x, scale, bias, mean, variance; epsilon")
    .SetBody(BODYFUNC(ib) {
      return ib->Emit("BatchNorm", ib->inputs(), PassOn(ib, {"epsilon"}, {{"axis", -1}}));
    });

// `spread` is the inverse deviation in training, else the variance. The gradients of the
// parameters have the dtype of `scale`.
REG_EXPANDER_FUNC("ms.BatchNormGrad")
    .Takes(R"(dy, x, scale, mean, spread, reserve?; is_training=false, epsilon=1e-5, )"
           R"(data_format="NCHW")")
    .SetBody(BODYFUNC(ib) {
      RequireRank(ib->input(1), "an input", 4);
      NodePtrList wide = Widen(ib, {ib->inputs().begin(), ib->inputs().begin() + 5});
      const bool training = ib->attr<bool>("is_training");
      if (!training) wide[4] = ib->Rsqrt(wide[4] + ib->attr<double>("epsilon"));
      const NodePtrList gradients =
          ib->Emit("BatchNormGrad", wide, {{"axis", ChannelAxis(ib)}, {"training", training}});
      const DType parameters = ib->input(2)->dtype();
      return {ib->Cast(gradients[0], ib->input(0)->dtype()), ib->Cast(gradients[1], parameters),
              ib->Cast(gradients[2], parameters)};
    });

// ---- The steps of a batch norm that spans several devices ----

REG_EXPANDER_FUNC("ms.BatchNormStats").Takes("x, eps").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  RequireRankAtLeast(x, "an input", 2);
  const NodePtrList moments = ib->Emit("Moments", {x}, {{"axis", AxesOtherThan(1, x)}});
  const auto epsilon = ib->Cast(AsScalar(ib, ib->input(1), "eps"), moments[1]->dtype());
  return {moments[0],
          ib->Select(ib->IsInf(moments[1]), 1 / moments[2], ib->Rsqrt(moments[1] + epsilon))};
});

REG_EXPANDER_FUNC("ms.BatchNormGatherStatsWithCounts")
    .Takes("x, means, invstds, running_mean?, running_var?, momentum?, eps?, counts")
    .SetRealOutputIndices({0, 1})
    .SetBody(BODYFUNC(ib) {
      const DType dtype = ib->input(0)->dtype();
      const NodePtrList wide = Widen(ib, {ib->input(0), ib->input(1), ib->input(2), ib->input(7)});
      const auto& means = wide[1];
      RequireRank(means, "means", 2);
      const auto invstds = WithShape(ib, wide[2], "invstds", means->shape());
      const auto counts = AlongChannels(ib, wide[3], means, 0);
      const auto count = ib->ReduceSum(wide[3], 0, false);
      const auto average = [&](const NodePtr& x) {
        // A device without samples has no statistics, whatever it sends.
        return ib->ReduceSum(ib->Select(counts > 0, counts * x, 0), 0, false) / count;
      };

      // eps stays in: 1/invstds^2 is already the variance plus eps.
      const auto mean = average(means);
      const auto padded_variance =
          average(1 / (invstds * invstds) + ib->Apply("SquaredDifference", {means, mean}));
      NodePtrList results = CastAll(ib, {mean, ib->Rsqrt(padded_variance)}, dtype);
      const double momentum = NumberInput(ib, 5, 0.1);
      if (ib->has_input(3)) results.push_back(Track(ib, ib->input(3), mean, momentum));
      if (ib->has_input(4)) {
        const auto variance = Unbiased(padded_variance - NumberInput(ib, 6, 1e-5), count);
        results.push_back(Track(ib, ib->input(4), variance, momentum));
      }
      return results;
    });

REG_EXPANDER_FUNC("ms.BatchNormElemt")
    .Takes("x, weight?, bias?, mean?, invstd?, eps?")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      NodePtr y = ib->input(0);
      const auto channels = [&](size_t i) { return AlongChannels(ib, ib->input(i), y, 1); };
      if (ib->has_input(3)) y = y - channels(3);
      if (ib->has_input(4)) y = y * channels(4);
      if (ib->has_input(1)) y = y * channels(1);
      return {ib->has_input(2) ? y + channels(2) : y};
    });

REG_EXPANDER_FUNC("ms.BatchNormElemtGrad")
    .Takes("dy, x, mean, invstd, weight, sum_dy, sum_dy_xmu, counts")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& invstd = ib->input(3);
      const auto count =
          ib->ReduceSum(ib->Cast(ib->input(7), invstd->dtype()), ShapeVector{}, false);
      return ib->Emit("BatchNormInputGrad",
                      {ib->input(0), ib->input(1), ib->input(4), ib->input(2), invstd,
                       ib->input(5) / count, ib->input(6) * invstd / count});
    });

}  // namespace
}  // namespace expander
