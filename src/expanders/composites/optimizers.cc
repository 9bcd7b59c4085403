// Optimiser steps, which give new values and assign nothing. w is the parameter, g its gradient,
// and m and v the moments; the other operands are scalars.
#include <array>
#include <cstddef>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

// The operands, for a structured binding: `tensors` that are shaped like the first, then scalars.
template <size_t Count>
std::array<NodePtr, Count> StepOperands(const IrBuilder* ib, size_t tensors) {
  std::array<NodePtr, Count> operands;
  for (size_t i = 0; i < Count; ++i) {
    operands[i] = i < tensors
                      ? WithShape(ib, ib->input(i), "gradients and moments", ib->input(0)->shape())
                      : AsScalar(ib, ib->input(i), "a hyperparameter");
  }
  return operands;
}

// An exponential moving average. `weight` is normally 1 - beta.
NodePtr Blend(const NodePtr& average, const NodePtr& beta, const NodePtr& weight,
              const NodePtr& sample) {
  return beta * average + weight * sample;
}

NodePtr OverRoot(const IrBuilder* ib, const NodePtr& m, const NodePtr& v, const NodePtr& epsilon) {
  return m / (ib->Sqrt(v) + epsilon);
}

// Gives the new w and velocity.
REG_EXPANDER_FUNC("MomentumStep")
    .Takes("w, velocity, g, rate, momentum")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto [w, velocity, g, rate, momentum] = StepOperands<5>(ib, 3);
      const auto next = momentum * velocity + g;
      return {w - rate * next, next};
    });

// Gives the new w and sum of squares.
REG_EXPANDER_FUNC("AdagradStep")
    .Takes("w, squares, g, rate, epsilon")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto [w, squares, g, rate, epsilon] = StepOperands<5>(ib, 3);
      const auto next = squares + g * g;
      return {w - rate * OverRoot(ib, g, next, epsilon), next};
    });

// Gives the new w, m and v. The powers are the betas raised to the step's number.
REG_EXPANDER_FUNC("AdamStep")
    .Takes("w, m, v, g, rate, beta1, beta2, epsilon, beta1_power, beta2_power; nesterov=false")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto [w, m, v, g, rate, beta1, beta2, epsilon, power1, power2] =
          StepOperands<10>(ib, 4);
      const auto next_m = Blend(m, beta1, 1 - beta1, g);
      const auto next_v = Blend(v, beta2, 1 - beta2, g * g);
      const auto ahead = ib->attr<bool>("nesterov") ? Blend(next_m, beta1, 1 - beta1, g) : next_m;
      const auto corrected_rate = rate * ib->Sqrt(1 - power2) / (1 - power1);
      return {w - corrected_rate * OverRoot(ib, ahead, next_v, epsilon), next_m, next_v};
    });

// Adam with decoupled weight decay and no bias correction. Gives the new w, m and v.
REG_EXPANDER_FUNC("AdamDecayStep")
    .Takes("w, m, v, g, rate, beta1, weight1, beta2, weight2, epsilon, decay")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto [w, m, v, g, rate, beta1, weight1, beta2, weight2, epsilon, decay] =
          StepOperands<11>(ib, 4);
      const auto next_m = Blend(m, beta1, weight1, g);
      const auto next_v = Blend(v, beta2, weight2, g * g);
      return {w - rate * (OverRoot(ib, next_m, next_v, epsilon) + decay * w), next_m, next_v};
    });

// 1 - beta^step, which cancels in the first steps if taken literally.
NodePtr BiasCorrection(const IrBuilder* ib, const NodePtr& beta, const NodePtr& step) {
  return -ib->Expm1(step * ib->Log(beta));
}

// The first half of LAMB. Gives the direction and the new m and v.
REG_EXPANDER_FUNC("LambDirection")
    .Takes("w, m, v, g, step, beta1, weight1, beta2, weight2, epsilon, decay")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto [w, m, v, g, step, beta1, weight1, beta2, weight2, epsilon, decay] =
          StepOperands<11>(ib, 4);
      const auto next_m = Blend(m, beta1, weight1, g);
      const auto next_v = Blend(v, beta2, weight2, g * g);
      const auto ratio = OverRoot(ib, next_m / BiasCorrection(ib, beta1, step),
                                  next_v / BiasCorrection(ib, beta2, step), epsilon);
      return {ratio + decay * w, next_m, next_v};
    });

// The second half, which scales the step by the ratio of the norms. Gives the new w.
REG_EXPANDER_FUNC("LambStep")
    .Takes("w, direction, rate, w_norm, direction_norm")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto [w, direction, rate, w_norm, direction_norm] = StepOperands<5>(ib, 2);
      const auto trust =
          ib->Select((w_norm > 0) & (direction_norm > 0), w_norm / direction_norm, 1);
      return {w - trust * rate * direction};
    });

}  // namespace
}  // namespace expander
