// Cross-entropies. Those whose targets are probabilities do not reduce over the batch.
#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

// An outcome that is impossible and has no weight adds 0, not NaN.
NodePtr Weighted(const IrBuilder* ib, const NodePtr& weight, const NodePtr& loss) {
  return ib->Select(ib->Equal(weight, 0) & ib->IsInf(loss), 0, weight * loss);
}

// -log(sigmoid(x)) is softplus(-x), so no probability is ever rounded to 0 or 1.
REG_EXPANDER_FUNC("SigmoidCrossEntropy")
    .Takes("x, target, positive_weight?")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const auto& target = ib->input(1);
      const auto tail = ib->Apply("Softplus", {-ib->Abs(x)});
      const auto positive = ib->has_input(2) ? target * ib->input(2) : target;
      return {Weighted(ib, positive, ib->Maximum(-x, 0) + tail) +
              Weighted(ib, 1 - target, ib->Maximum(x, 0) + tail)};
    });

// Each logarithm has the customary floor, which keeps the loss finite at p = 0 and p = 1.
REG_EXPANDER_FUNC("BinaryCrossEntropy").Takes("p, target").ComputeInF32().SetBody(BODYFUNC(ib) {
  constexpr double kLogFloor = -100;
  const auto& p = ib->input(0);
  const auto& target = ib->input(1);
  return {-(target * ib->Maximum(ib->Log(p), kLogFloor) +
            (1 - target) * ib->Maximum(ib->Log1p(-p), kLogFloor))};
});

// Over the last axis.
REG_EXPANDER_FUNC("SoftmaxCrossEntropy").Takes("x, target").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto log_p = ib->Apply("LogSoftmax", {ib->input(0)});
  return {ib->ReduceSum(Weighted(ib, ib->input(1), -log_p), -1, false)};
});

// The classes lie along axis 1, and `targets` holds their numbers. A mean is weighted.
REG_EXPANDER_FUNC("NegativeLogLikelihood")
    .Takes(R"(log_probs, targets, weights?; reduction="mean", ignore_index?)")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& log_probs = FloatInput(ib);
      RequireRankAtLeast(log_probs, "scores", 2);
      const auto given = WithShape(ib, ib->input(1), "targets",
                                   Joined({{log_probs->dim(0)}, DimsFrom(log_probs, 2)}));
      Require(IsInteger(given->dtype()), "expected integer targets, but found ", given->type());
      const auto counted =
          ib->attr("ignore_index")
              ? ib->NotEqual(ib->Cast(given, DType::kI64), ib->attr<int64_t>("ignore_index"))
              : ib->Full(given->shape(), true, DType::kBool);
      const auto targets = ib->Select(counted, given, 0);
      auto weights = ib->Cast(counted, log_probs->dtype());
      if (ib->has_input(2)) {
        const auto by_class = WithShape(ib, ib->input(2), "weights", {log_probs->dim(1)});
        weights = ib->Select(counted, ib->Gather(by_class, targets, 0), 0);
      }
      const auto picked =
          ib->Apply("GatherElements", {log_probs, ib->Unsqueeze(targets, 1)}, {{"axis", 1}});
      const auto losses = ib->Select(counted, -ib->Squeeze(picked, 1) * weights, 0);

      const auto reduction = ChoiceOf(ib, "reduction", {"none", "sum", "mean"});
      const auto total = [&](const NodePtr& x) { return ib->ReduceSum(x, ShapeVector{}, false); };
      if (reduction == "none") return {losses};
      return {reduction == "sum" ? total(losses) : total(losses) / total(weights)};
    });

}  // namespace
}  // namespace expander
