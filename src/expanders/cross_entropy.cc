// Cross-entropies against targets that are probabilities, without a reduction over the batch.
#include "expander/ir_builder.h"

namespace expander {
namespace {

// -log(sigmoid(x)) is softplus(-x), so no probability is ever rounded to 0 or 1.
REG_EXPANDER_FUNC("SigmoidCrossEntropy")
    .Takes("x, target, positive_weight?")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const auto& target = ib->input(1);
      const auto tail = ib->Apply("Softplus", {-ib->Abs(x)});
      const auto positive = ib->has_input(2) ? target * ib->input(2) : target;
      return {positive * (ib->Maximum(-x, 0) + tail) + (1 - target) * (ib->Maximum(x, 0) + tail)};
    });

// Each logarithm has the customary floor, which keeps the loss finite at p = 0 and p = 1.
REG_EXPANDER_FUNC("BinaryCrossEntropy").Takes("p, target").ComputeInF32().SetBody(BODYFUNC(ib) {
  constexpr double kLogFloor = -100;
  const auto& p = ib->input(0);
  const auto& target = ib->input(1);
  return {-(target * ib->Maximum(ib->Log(p), kLogFloor) +
            (1 - target) * ib->Maximum(ib->Log1p(-p), kLogFloor))};
});

// Over the last axis. A class that is masked with -inf and has no target adds 0, not NaN.
REG_EXPANDER_FUNC("SoftmaxCrossEntropy").Takes("x, target").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& target = ib->input(1);
  const auto log_p = ib->Apply("LogSoftmax", {ib->input(0)});
  const auto masked = ib->Equal(target, 0) & ib->IsInf(log_p);
  return {ib->ReduceSum(ib->Select(masked, 0, -target * log_p), -1, false)};
});

}  // namespace
}  // namespace expander
