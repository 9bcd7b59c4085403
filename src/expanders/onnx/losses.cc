// ONNX's losses.
#include "expander/ir_builder.h"
#include "expanders/conventions.h"
#include "expanders/float_maths.h"

namespace expander {
namespace {

NodePtr LikelihoodLoss(const IrBuilder* ib, const NodePtr& log_probs) {
  RequireRankAtLeast(log_probs, "scores", 2);
  const auto given =
      WithShape(ib, ib->input(1), "targets", Joined({{log_probs->dim(0)}, DimsFrom(log_probs, 2)}));
  Require(IsInteger(given->dtype()), "expected integer targets, but found ", given->type());
  const auto counted = ib->attr("ignore_index") ? ib->NotEqual(ib->Cast(given, DType::kI64),
                                                               ib->attr<int64_t>("ignore_index"))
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
  if (reduction == "none") return losses;
  return reduction == "sum" ? total(losses) : total(losses) / total(weights);
}

REG_EXPANDER_FUNC("onnx.NegativeLogLikelihoodLoss")
    .Takes(R"(input, target, weight?; reduction="mean", ignore_index?)")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) { return {LikelihoodLoss(ib, FloatInput(ib))}; });

REG_EXPANDER_FUNC("onnx.SoftmaxCrossEntropyLoss")
    .Takes(R"(scores, labels, weights?; reduction="mean", ignore_index?)")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto log_probs = ib->Apply("LogSoftmax", {ib->input(0)}, {{"axis", 1}});
      return {LikelihoodLoss(ib, log_probs), log_probs};
    });

}  // namespace
}  // namespace expander
