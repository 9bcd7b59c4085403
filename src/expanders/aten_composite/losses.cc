// PyTorch's losses. A reduction is 0 for none, 1 for the mean and 2 for the sum.
#include <cstdint>

#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

enum class LossReduction { kNone, kMean, kSum };

LossReduction ReductionOf(const AtenBuilder* ib) {
  const auto code = ib->attr<int64_t>("reduction");
  Require(code >= 0 && code <= 2, "reduction must be 0, 1 or 2, but is ", code);
  return static_cast<LossReduction>(code);
}

NodePtr TotalOf(const IrBuilder* ib, const NodePtr& x) {
  return ib->ReduceSum(Flattened(ib, x), 0, false);
}

NodePtr ReducedLoss(const AtenBuilder* ib, const NodePtr& losses) {
  if (ReductionOf(ib) == LossReduction::kNone) return losses;
  if (ReductionOf(ib) == LossReduction::kSum) return TotalOf(ib, losses);
  return ib->Apply("ReduceMean", {Flattened(ib, losses)});
}

// ---- Element by element ----

using PointLoss = NodePtr (*)(const AtenBuilder* ib, const NodePtr& x, const NodePtr& target);

AtenBody LossOf(PointLoss loss) {
  return [loss](const AtenBuilder* ib) -> NodePtrList {
    const DType dtype = ib->ResultDType({"self", "target"});
    const DType wide = WideDType(dtype);
    auto losses = loss(ib, ib->As("self", wide), ib->As("target", wide));
    if (ib->has("weight")) losses = losses * ib->As("weight", wide);
    return {ib->Cast(ReducedLoss(ib, losses), dtype)};
  };
}

#define EXPANDER_LOSS(...) \
  LossOf([](const AtenBuilder* ib, const NodePtr& x, const NodePtr& target) { return __VA_ARGS__; })

REG_ATEN("mse_loss(Tensor self, Tensor target, int reduction=1)")
    .SetBody(EXPANDER_LOSS(ib->Apply("SquaredDifference", {x, target})));

REG_ATEN("l1_loss(Tensor self, Tensor target, int reduction=1)")
    .SetBody(EXPANDER_LOSS(ib->Abs(x - target)));

REG_ATEN("huber_loss(Tensor self, Tensor target, int reduction=1, float delta=1.0)")
    .SetBody(EXPANDER_LOSS(ib->Apply("Huber", {x - target}, PassOn(ib, {"delta"}))));

REG_ATEN("smooth_l1_loss(Tensor self, Tensor target, int reduction=1, float beta=1.0)")
    .SetBody(EXPANDER_LOSS(ib->Is("beta", 0)
                               ? ib->Abs(x - target)
                               : ib->Apply("Huber", {x - target}, {{"delta", ib->attr("beta")}}) /
                                     ib->attr<double>("beta")));

REG_ATEN("binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, int reduction=1)")
    .SetBody(EXPANDER_LOSS(ib->Apply("BinaryCrossEntropy", {x, target})));

REG_ATEN(
    "binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, "
    "Tensor? pos_weight=None, int reduction=1)")
    .SetBody(EXPANDER_LOSS(ib->Apply("SigmoidCrossEntropy",
                                     {x, target, ib->As("pos_weight", x->dtype())})));

REG_ATEN("kl_div(Tensor self, Tensor target, int reduction=1, *, bool log_target=False)")
    .SetBody(EXPANDER_LOSS(ib->attr<bool>("log_target")
                               ? ib->Exp(target) * (target - x)
                               : ib->Apply("XLogY", {target, target}) - target * x));

#undef EXPANDER_LOSS

// ---- Over classes, which lie along axis 1, or 0 without a batch ----

// Each target's loss, and its weight in a mean.
struct ClassLosses {
  NodePtr losses;
  NodePtr weights;
};

// With `smoothing`, that share of each target is spread over all classes.
ClassLosses LossesOfTargets(const AtenBuilder* ib, NodePtr log_probs, double smoothing) {
  const auto given = ib->tensor("target");
  const bool batched = log_probs->rank() > 1;
  if (!batched) log_probs = ib->Unsqueeze(log_probs, 0);
  const auto targets = batched ? given : Flattened(ib, given);
  const auto picked = [&](const NodePtr& table, const NodePtr& weights) {
    const auto losses = ib->Apply("NegativeLogLikelihood",
                                  {ib->BroadcastTo(table, log_probs->shape()), targets, weights},
                                  PassOn(ib, {"ignore_index"}, {{"reduction", "none"}}));
    return batched ? losses : ib->Reshape(losses, Dims{});
  };
  const auto weight = ib->As("weight", log_probs->dtype());
  auto losses = picked(log_probs, weight);
  if (smoothing > 0) {
    const auto weighted =
        ib->has("weight") ? log_probs * AlignedAt(ib, weight, 1, log_probs->rank()) : log_probs;
    const auto spread = picked(ib->ReduceSum(weighted, 1, true), ib->None()) / log_probs->dim(1);
    losses = (1 - smoothing) * losses + smoothing * spread;
  }
  return {losses, picked(ib->Scalar(-1, log_probs->dtype()), weight)};
}

// The loss, then the total weight.
NodePtrList ReducedClassLoss(const AtenBuilder* ib, const ClassLosses& each) {
  const auto total_weight = TotalOf(ib, each.weights);
  if (ReductionOf(ib) == LossReduction::kMean)
    return {TotalOf(ib, each.losses) / total_weight, total_weight};
  const bool is_unreduced = ReductionOf(ib) == LossReduction::kNone && ib->self()->rank() > 1;
  return {ReducedLoss(ib, each.losses),
          is_unreduced ? ib->Scalar(0, total_weight->dtype()) : total_weight};
}

NodePtrList LikelihoodLoss(const AtenBuilder* ib) {
  return {ReducedClassLoss(ib, LossesOfTargets(ib, ib->self(), 0)).front()};
}

#define EXPANDER_CLASS_LOSS \
  "(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt ignore_index=-100"

REG_ATEN("nll_loss" EXPANDER_CLASS_LOSS ")").ComputeInF32().SetBody(LikelihoodLoss);
REG_ATEN("nll_loss_nd" EXPANDER_CLASS_LOSS ")").ComputeInF32().SetBody(LikelihoodLoss);

REG_ATEN(
    "nll_loss_forward(Tensor self, Tensor target, Tensor? weight, int reduction, "
    "SymInt ignore_index)")
    .ComputeInF32()
    .SetBody(ATEN_BODY(ib) { return ReducedClassLoss(ib, LossesOfTargets(ib, ib->self(), 0)); });

// A target of floats holds a probability for each class.
REG_ATEN("cross_entropy_loss" EXPANDER_CLASS_LOSS ", float label_smoothing=0.0)")
    .ComputeInF32()
    .SetBody(ATEN_BODY(ib) {
      const auto& x = ib->self();
      const int64_t axis = x->rank() > 1 ? 1 : 0;
      const auto smoothing = ib->attr<double>("label_smoothing");
      if (!IsFloat(ib->tensor("target")->dtype())) {
        const auto log_probs = ib->Apply("LogSoftmax", {x}, {{"axis", axis}});
        return {ReducedClassLoss(ib, LossesOfTargets(ib, log_probs, smoothing)).front()};
      }
      auto target = ib->MoveAxis(ib->As("target", x->dtype()), axis, -1);
      if (smoothing > 0)
        target = (1 - smoothing) * target + ib->Scalar(smoothing, x->dtype()) / x->dim(axis);
      if (ib->has("weight")) target = target * ib->tensor("weight");
      return {
          ReducedLoss(ib, ib->Apply("SoftmaxCrossEntropy", {ib->MoveAxis(x, axis, -1), target}))};
    });

#undef EXPANDER_CLASS_LOSS

}  // namespace
}  // namespace expander
