// Cross-entropies against targets that are probabilities, without a reduction over the batch.
#include "expander/ir_builder.h"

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

}  // namespace
}  // namespace expander
