// The optimisers of `ai.onnx.preview.training`.
#include <cmath>
#include <functional>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

// What an optimiser knows of one tensor. The gradient includes the weight decay.
struct Step {
  NodePtr rate;
  NodePtr count;
  NodePtr x;
  NodePtr gradient;
  NodePtrList states;
};

// The operands are the rate and the count, then all tensors, all gradients, and all of each kind of
// state. `update` gives one tensor's new value and states; the results are grouped in the same way.
NodePtrList Optimize(const IrBuilder* ib, size_t num_states,
                     const std::function<NodePtrList(const Step&)>& update) {
  const size_t tensors = (ib->inputs().size() - 2) / (2 + num_states);
  Require(tensors > 0 && 2 + tensors * (2 + num_states) == ib->inputs().size(),
          "expected R, T and ", 2 + num_states, " operands per tensor, but found ",
          ib->inputs().size(), " operands");
  NodePtrList results(tensors * (1 + num_states));
  for (size_t i = 0; i < tensors; ++i) {
    const auto operand = [&](size_t kind) { return ib->input(2 + kind * tensors + i); };
    const auto x = operand(0);
    Require(IsFloat(x->dtype()), "expected float tensors, but found ", x->type());
    Step step{ib->Cast(ib->input(0), x->dtype()), ib->Cast(ib->input(1), x->dtype()), x,
              ib->attr<double>("norm_coefficient") * x + operand(1)};
    for (size_t k = 0; k < num_states; ++k) step.states.push_back(operand(2 + k));
    const NodePtrList updated = update(step);
    for (size_t k = 0; k < updated.size(); ++k) results[k * tensors + i] = updated[k];
  }
  return results;
}

REG_EXPANDER_FUNC("ai.onnx.preview.training.Adagrad")
    .Takes("R, T, inputs...; decay_factor=0.0, epsilon=1e-6, norm_coefficient=0.0")
    .SetBody(BODYFUNC(ib) {
      return Optimize(ib, 1, [&](const Step& s) -> NodePtrList {
        const auto rate = s.rate / (1 + s.count * ib->attr<double>("decay_factor"));
        return ib->Emit("AdagradStep", {s.x, s.states[0], s.gradient, rate,
                                        ib->Scalar(ib->attr<double>("epsilon"), s.x->dtype())});
      });
    });

REG_EXPANDER_FUNC("ai.onnx.preview.training.Momentum")
    .Takes("R, T, inputs...; alpha, beta, mode, norm_coefficient")
    .SetBody(BODYFUNC(ib) {
      const auto alpha = ib->attr<double>("alpha");
      const bool nesterov = ChoiceOf(ib, "mode", {"standard", "nesterov"}) == "nesterov";
      return Optimize(ib, 1, [&](const Step& s) -> NodePtrList {
        const auto push =
            ib->Select(s.count > 0, ib->attr<double>("beta") * s.gradient, s.gradient);
        const auto step = [&](const NodePtr& velocity, const NodePtr& gradient) {
          return ib->Emit("MomentumStep",
                          {s.x, velocity, gradient, s.rate, ib->Scalar(alpha, s.x->dtype())});
        };
        NodePtrList results = step(s.states[0], push);
        // Nesterov's method moves by the velocity that a further step would have.
        if (nesterov) results[0] = step(results[1], s.gradient)[0];
        return results;
      });
    });

REG_EXPANDER_FUNC("ai.onnx.preview.training.Adam")
    .Takes(
        "R, T, inputs...; alpha=0.9, beta=0.999, epsilon=1e-6, norm_coefficient=0.0, "
        "norm_coefficient_post=0.0")
    .SetBody(BODYFUNC(ib) {
      const auto alpha = ib->attr<double>("alpha");
      const auto beta = ib->attr<double>("beta");
      Require(alpha >= 0 && beta >= 0, "alpha and beta must not be negative");
      return Optimize(ib, 2, [&](const Step& s) -> NodePtrList {
        // 1 - decay^count, which would cancel for a decay near 1.
        const auto filled = [&](double decay) { return -ib->Expm1(s.count * std::log(decay)); };
        const auto rate =
            s.rate * ib->Select(s.count > 0, ib->Sqrt(filled(beta)) / filled(alpha), 1);
        NodePtrList operands = {s.x, s.states[0], s.states[1], s.gradient, rate};
        for (const double number :
             {alpha, 1 - alpha, beta, 1 - beta, ib->attr<double>("epsilon"), 0.0}) {
          operands.push_back(ib->Scalar(number, s.x->dtype()));
        }
        NodePtrList results = ib->Emit("AdamDecayStep", operands);
        results[0] = (1 - ib->attr<double>("norm_coefficient_post")) * results[0];
        return results;
      });
    });

}  // namespace
}  // namespace expander
