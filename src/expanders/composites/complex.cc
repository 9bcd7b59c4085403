// Complex arithmetic on float tensors whose last axis holds the real and the imaginary part.
#include "expander/ir_builder.h"
#include "expanders/support/arguments.h"

namespace expander {
namespace {

struct Complex {
  NodePtr real;
  NodePtr imag;
};

// The parts keep the last axis, at size 1.
Complex Parts(const IrBuilder* ib, const NodePtr& x) {
  const auto pairs = ComplexOperand(ib, x);
  return {ib->Slice(pairs, -1, 0, 1), ib->Slice(pairs, -1, 1, 2)};
}

NodePtr JoinParts(const IrBuilder* ib, const NodePtr& real, const NodePtr& imag) {
  return ib->Concat({real, imag}, -1);
}

// z as `scale * unit`, where the larger part of `unit` is 1 or -1. Its squares stay in range.
struct ScaledComplex {
  NodePtr scale;
  Complex unit;
  NodePtr unit_norm_squared;
};

ScaledComplex Rescale(const IrBuilder* ib, const Complex& z) {
  const auto scale = ib->Maximum(ib->Abs(z.real), ib->Abs(z.imag));
  // The selection spares an infinite or zero z from inf/inf and 0/0.
  const auto shrink = [&](const NodePtr& part) {
    return ib->Select(ib->Equal(ib->Abs(part), scale), ib->Apply("Sign", {part}), part / scale);
  };
  const Complex unit{shrink(z.real), shrink(z.imag)};
  return {scale, unit, unit.real * unit.real + unit.imag * unit.imag};
}

REG_EXPANDER_FUNC("ComplexAbs").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const ScaledComplex x = Rescale(ib, Parts(ib, ib->input(0)));
  return {ib->Squeeze(x.scale * ib->Sqrt(x.unit_norm_squared), -1)};
});

REG_EXPANDER_FUNC("ComplexMul").Takes("x, y").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto [a, b] = Parts(ib, ib->input(0));
  const auto [c, d] = Parts(ib, ib->input(1));
  return {JoinParts(ib, a * c - b * d, a * d + b * c)};
});

REG_EXPANDER_FUNC("ComplexDiv").Takes("x, y").ComputeInF32().SetBody(BODYFUNC(ib) {
  const ScaledComplex y = Rescale(ib, Parts(ib, ib->input(1)));
  const auto inverse =
      JoinParts(ib, y.unit.real / y.unit_norm_squared, -y.unit.imag / y.unit_norm_squared);
  // Whichever of the two steps shrinks the value comes first.
  const auto x = ib->input(0) / ib->Maximum(y.scale, 1);
  return {ib->Apply("ComplexMul", {x, inverse}) / ib->Minimum(y.scale, 1)};
});

}  // namespace
}  // namespace expander
