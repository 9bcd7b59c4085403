// Arithmetic of more than one step, which 16-bit floats are to round only once.
#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

NodePtr TimesAlpha(const IrBuilder* ib) {
  const auto& b = ib->input(1);
  const auto alpha = AsScalar(ib, ib->input(2), "alpha");
  Require(IsFloat(b->dtype()) || !IsFloat(alpha->dtype()), "alpha must be an integer for ",
          b->dtype(), ", but is ", alpha->dtype());
  return b * ib->Cast(alpha, b->dtype());
}

REG_EXPANDER_FUNC("AddScaled").Takes("a, b, alpha").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->input(0) + TimesAlpha(ib)};
});

REG_EXPANDER_FUNC("SubScaled").Takes("a, b, alpha").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->input(0) - TimesAlpha(ib)};
});

REG_EXPANDER_FUNC("SquaredDifference").Takes("a, b").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto difference = ib->input(0) - ib->input(1);
  return {difference * difference};
});

// The quotient, rounded toward zero.
REG_EXPANDER_FUNC("TruncDiv").Takes("a, b").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto quotient = ib->input(0) / ib->input(1);
  return {IsFloat(quotient->dtype()) ? ib->Apply("Trunc", {quotient}) : quotient};
});

}  // namespace
}  // namespace expander
