// Element-wise activations. Each gives its limit at an infinity, and passes NaN through.
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

// x, raised to where x e^x has underflowed in any precision: minus infinity would give NaN.
NodePtr AboveUnderflow(const IrBuilder* ib, const NodePtr& x) { return ib->Maximum(x, -1000); }

REG_EXPANDER_FUNC("Relu").Takes("x").SetBody(BODYFUNC(ib) {
  return {ib->Maximum(ib->input(0), 0)};
});

REG_EXPANDER_FUNC("LeakyRelu").Takes("x; alpha=0.01").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto alpha = ib->attr<double>("alpha");
  return {alpha == 0 ? ib->Maximum(x, -0.0) : ib->Select(x < 0, x * alpha, x)};
});

REG_EXPANDER_FUNC("Elu").Takes("x; alpha=1.0").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  return {ib->Select(x < 0, ib->attr<double>("alpha") * ib->Expm1(x), x)};
});

REG_EXPANDER_FUNC("Selu")
    .Takes("x; alpha=1.6732632423543772, gamma=1.0507009873554805")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = FloatInput(ib);
      const auto gamma = ib->attr<double>("gamma");
      return {ib->Select(x < 0, gamma * ib->attr<double>("alpha") * ib->Expm1(x), gamma * x)};
    });

REG_EXPANDER_FUNC("Celu").Takes("x; alpha=1.0").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto alpha = ib->attr<double>("alpha");
  Require(alpha != 0, "alpha must not be 0");
  return {ib->Select(x < 0, alpha * ib->Expm1(x / alpha), x)};
});

// What Elu, Selu and Celu are cases of. Devices have those, so use them where they fit.
REG_EXPANDER_FUNC("ScaledElu")
    .Takes("x; alpha=1.0, scale=1.0, input_scale=1.0")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = FloatInput(ib);
      const auto scale = ib->attr<double>("scale");
      const auto curve = ib->Expm1(x * ib->attr<double>("input_scale"));
      return {ib->Select(x < 0, scale * ib->attr<double>("alpha") * curve, scale * x)};
    });

REG_EXPANDER_FUNC("Sigmoid").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->Reciprocal(1 + ib->Exp(-FloatInput(ib)))};
});

REG_EXPANDER_FUNC("Silu").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto x = AboveUnderflow(ib, FloatInput(ib));
  return {x / (1 + ib->Exp(-x))};
});

// Behind a shut gate only the sign of x is kept, since an infinity would give NaN.
REG_EXPANDER_FUNC("QuickGelu")
    .Takes(Text("x; alpha=", kQuickGeluSlope))
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = FloatInput(ib);
      const auto gate = ib->Sigmoid(ib->attr<double>("alpha") * x);
      return {ib->Select(ib->Equal(gate, 0), ib->Apply("Sign", {x}), x) * gate};
    });

REG_EXPANDER_FUNC("SwiGlu").Takes("gate, up").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->Apply("Silu", {ib->input(0)}) * ib->input(1)};
});

// log(1 + e^x) overflows past x = 88 and rounds to 0 below x = -17; this form does neither.
REG_EXPANDER_FUNC("Softplus").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  return {ib->Maximum(x, 0) + ib->Log1p(ib->Exp(-ib->Abs(x)))};
});

// The clamp, past which the result is 1 anyway, avoids infinity / infinity.
REG_EXPANDER_FUNC("Softsign").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const double limit = TwoTo(LayoutOf(ib->input(0)).fraction_bits + 3);
  const auto x = ib->Clamp(ib->input(0), -limit, limit);
  return {x / (1 + ib->Abs(x))};
});

// tanh(log(1 + e)) = n / (n + 2) with n = e^2 + 2e, so one exponential does. x is stopped where
// the quotient has become 1.
REG_EXPANDER_FUNC("Mish").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto x = AboveUnderflow(ib, FloatInput(ib));
  const auto e = ib->Exp(ib->Minimum(x, 0.35 * (LayoutOf(x).fraction_bits + 4)));
  const auto n = ib->Fma(e, e, e + e);
  return {x * (n / (n + 2))};
});

REG_EXPANDER_FUNC("HardSigmoid")
    .Takes("x; alpha=0.2, beta=0.5")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto line =
          ib->Fma(FloatInput(ib), ib->attr<double>("alpha"), ib->attr<double>("beta"));
      return {ib->Clamp(line, 0, 1)};
    });

// x + 3 is exact where x/6 + 1/2 cancels.
REG_EXPANDER_FUNC("HardSwish").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto x = ib->Maximum(FloatInput(ib), -3);
  return {x * ib->Minimum((x + 3) * (1.0 / 6), 1)};
});

}  // namespace
}  // namespace expander
