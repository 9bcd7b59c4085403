// ONNX's losses.
#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

NodePtr LikelihoodLoss(const IrBuilder* ib, const NodePtr& log_probs) {
  return ib->Apply("NegativeLogLikelihood", {log_probs, ib->input(1), ib->input(2)},
                   PassOn(ib, {"reduction", "ignore_index"}));
}

REG_EXPANDER_FUNC("onnx.NegativeLogLikelihoodLoss")
    .Takes(R"(input, target, weight?; reduction="mean", ignore_index?)")
    .SetBody(BODYFUNC(ib) { return {LikelihoodLoss(ib, ib->input(0))}; });

REG_EXPANDER_FUNC("onnx.SoftmaxCrossEntropyLoss")
    .Takes(R"(scores, labels, weights?; reduction="mean", ignore_index?)")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto log_probs = ib->Apply("LogSoftmax", {ib->input(0)}, {{"axis", 1}});
      return {LikelihoodLoss(ib, log_probs), log_probs};
    });

}  // namespace
}  // namespace expander
