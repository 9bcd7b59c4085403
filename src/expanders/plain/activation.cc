// The plain formulas of activations. They do without comparisons where they can, since a device
// that has no bool pays several nodes for each.
#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

NodePtr Times(double factor, const NodePtr& x) { return factor == 1 ? x : factor * x; }

REG_EXPANDER_FUNC("LeakyRelu").AsPlain().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto alpha = ib->attr<double>("alpha");
  if (alpha == 0) return ib->Emit("Relu", {x});
  return {alpha <= 1 ? ib->Maximum(x, x * alpha) : ib->Minimum(x, x * alpha)};
});

// The negative branch of Elu, and 0 for a positive x.
NodePtr EluTail(const IrBuilder* ib, const NodePtr& x, double alpha) {
  return Times(alpha, ib->Exp(ib->Minimum(x, 0)) - 1);
}

// For alpha up to 1 the negative branch lies above x, so a maximum chooses between them.
REG_EXPANDER_FUNC("Elu").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto alpha = ib->attr<double>("alpha");
  if (alpha <= 1) return {ib->Maximum(x, EluTail(ib, x, alpha))};
  return {ib->Select(x < 0, alpha * (ib->Exp(x) - 1), x)};
});

REG_EXPANDER_FUNC("Elu").AsPlain().SetOrder(1).ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  return {ib->Apply("Relu", {x}) + EluTail(ib, x, ib->attr<double>("alpha"))};
});

REG_EXPANDER_FUNC("Selu").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->attr<double>("gamma") * ib->Apply("Elu", ib->inputs(), PassOn(ib, {"alpha"}))};
});

REG_EXPANDER_FUNC("Celu").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto alpha = ib->attr<double>("alpha");
  if (alpha <= 0) return ib->Decline("alpha is not positive");
  return {Times(alpha, ib->Apply("Elu", {Times(1 / alpha, FloatInput(ib))}))};
});

REG_EXPANDER_FUNC("Silu").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  return {FloatInput(ib) * ib->Sigmoid(ib->input(0))};
});

REG_EXPANDER_FUNC("Silu").AsPlain().SetOrder(1).ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  return {x / (1 + ib->Exp(-x))};
});

REG_EXPANDER_FUNC("QuickGelu").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  return {FloatInput(ib) * ib->Sigmoid(ib->attr<double>("alpha") * ib->input(0))};
});

REG_EXPANDER_FUNC("QuickGelu").AsPlain().SetOrder(1).ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  return {x / (1 + ib->Exp(-ib->attr<double>("alpha") * x))};
});

// log(1 + e^x) would overflow at x = 89, and at 11 in f16.
REG_EXPANDER_FUNC("Softplus").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  return {ib->Maximum(x, 0) + ib->Log(1 + ib->Exp(-ib->Abs(x)))};
});

REG_EXPANDER_FUNC("Softsign").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  return {x / (1 + ib->Abs(x))};
});

// Here the exponential may overflow: the tanh of infinity is 1.
REG_EXPANDER_FUNC("Mish").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  return {x * ib->Tanh(ib->Log(1 + ib->Exp(x)))};
});

REG_EXPANDER_FUNC("Mish").AsPlain().SetOrder(1).ComputeInF32().SetBody(BODYFUNC(ib) {
  return {FloatInput(ib) * ib->Tanh(ib->Apply("Softplus", ib->inputs()))};
});

REG_EXPANDER_FUNC("HardSwish").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  return {FloatInput(ib) *
          ib->Apply("HardSigmoid", ib->inputs(), {{"alpha", 1.0 / 6}, {"beta", 0.5}})};
});

}  // namespace
}  // namespace expander
