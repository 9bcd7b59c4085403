// Small formulas of one or two tensors that have no larger family.
#include "expander/ir_builder.h"
#include "expanders/support/axes.h"
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

// It goes from the nearer end, so that the weights 0 and 1 give `a` and `b` exactly.
REG_EXPANDER_FUNC("Lerp").Takes("a, b, weight").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& a = FloatInput(ib);
  const auto& b = ib->input(1);
  const auto& weight = ib->input(2);
  const auto near_a = ib->Abs(weight) < 0.5;
  return {ib->Fma(ib->Select(near_a, weight, weight - 1), b - a, ib->Select(near_a, a, b))};
});

// x log(y), which is 0 for x = 0 unless y is NaN.
REG_EXPANDER_FUNC("XLogY").Takes("x, y").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = FloatInput(ib);
  const auto& y = ib->input(1);
  return {ib->Select(ib->Equal(x, 0) & ~ib->IsNan(y), 0, x * ib->Log(y))};
});

// log(e^a + e^b). Equal infinities have no difference.
REG_EXPANDER_FUNC("LogAddExp").Takes("a, b").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& a = FloatInput(ib);
  const auto& b = ib->input(1);
  const auto gap = ib->Select(ib->Equal(a, b), 0, ib->Abs(a - b));
  return {ib->Maximum(a, b) + ib->Log1p(ib->Exp(-gap))};
});

// The inverse of the sigmoid.
REG_EXPANDER_FUNC("Logit").Takes("p").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& p = FloatInput(ib);
  return {ib->Log(p / (1 - p))};
});

// x^2 / 2 up to `delta`, and its tangents beyond.
REG_EXPANDER_FUNC("Huber").Takes("x; delta=1.0").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto size = ib->Abs(FloatInput(ib));
  const auto inner = ib->Minimum(size, ib->attr<double>("delta"));
  return {inner * (size - 0.5 * inner)};
});

// Each length counts as at least `epsilon`.
REG_EXPANDER_FUNC("CosineSimilarity")
    .Takes("a, b; axis=-1, epsilon=1e-8")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto axis = ib->attr<int64_t>("axis");
      const auto direction = [&](const NodePtr& x) {
        const auto length = ib->Apply("ReduceL2", {x}, {{"axis", axis}, {"keepdims", true}});
        return x / ib->Maximum(length, ib->attr<double>("epsilon"));
      };
      return {ib->ReduceSum(direction(ib->input(0)) * direction(ib->input(1)), axis, false)};
    });

REG_EXPANDER_FUNC("CrossProduct").Takes("a, b; axis=-1").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto axis = ib->attr<int64_t>("axis");
  const auto turned = [&](size_t operand, int64_t shift) {
    return ib->Apply("Roll", {WithSize(ib, ib->input(operand), axis, 3)},
                     {{"axis", axis}, {"shift", shift}});
  };
  return {turned(0, 2) * turned(1, 1) - turned(0, 1) * turned(1, 2)};
});

// Where each value would go in the last axis of `sorted`: before its equals, or to their `right`.
// That is a vector, or has a row for each row of the values. NaN counts as the largest value.
REG_EXPANDER_FUNC("SearchSorted").Takes("sorted, values; right=false").SetBody(BODYFUNC(ib) {
  const auto& given = ib->input(0);
  RequireRankAtLeast(given, "a sequence", 1);
  const auto sorted = given->rank() == 1 ? given : ib->Unsqueeze(given, -2);
  const auto values = ib->Unsqueeze(ib->input(1), -1);
  const auto passed = ib->attr<bool>("right") ? ~(sorted > values) : ~(sorted >= values);
  return {ib->ReduceSum(ib->Cast(passed, DType::kI64), -1, false)};
});

}  // namespace
}  // namespace expander
