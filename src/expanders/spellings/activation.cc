// How exporters spell activations out. The order and the grouping of sums and products do not
// matter, nor whether a power is written as a product.
#include <numbers>

#include "expanders/support/float_maths.h"
#include "expanders/support/statistics.h"

namespace expander {
namespace {

using std::numbers::sqrt2;

constexpr char kExactGelu[] = R"(x; approximate="none")";
constexpr char kTanhGelu[] = R"(x; approximate="tanh")";
constexpr double kSlope = kTanhGeluLinear / 2;
constexpr double kCubic = kTanhGeluCubic / kTanhGeluLinear;

REG_EXPANDER_FUNC("Gelu").AsSpelling("erf").Takes(kExactGelu).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {0.5 * x * (1 + ib->Erf(x / sqrt2))};
});

REG_EXPANDER_FUNC("Gelu").AsSpelling("erf, halved inside").Takes(kExactGelu).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {x * (0.5 + 0.5 * ib->Erf(x / sqrt2))};
});

// TensorFlow computes it from erfc, which ONNX lacks.
REG_EXPANDER_FUNC("Gelu").AsSpelling("erfc").Takes(kExactGelu).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {0.5 * x * (1 - ib->Erf(-x / sqrt2))};
});

REG_EXPANDER_FUNC("Gelu").AsSpelling("tanh").Takes(kTanhGelu).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {0.5 * x * (1 + ib->Tanh(kSlope * (x + kCubic * x * x * x)))};
});

REG_EXPANDER_FUNC("Gelu").AsSpelling("tanh, factored").Takes(kTanhGelu).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {0.5 * x * (1 + ib->Tanh(kSlope * x * (1 + kCubic * x * x)))};
});

REG_EXPANDER_FUNC("Sigmoid").AsSpelling("exp").SetBody(BODYFUNC(ib) {
  return {1 / (1 + ib->Exp(-ib->input(0)))};
});

REG_EXPANDER_FUNC("Silu").AsSpelling("sigmoid").SetBody(BODYFUNC(ib) {
  return {ib->input(0) * ib->Sigmoid(ib->input(0))};
});

REG_EXPANDER_FUNC("Silu").AsSpelling("exp").SetBody(BODYFUNC(ib) {
  return {ib->input(0) / (1 + ib->Exp(-ib->input(0)))};
});

REG_EXPANDER_FUNC("HardSwish").AsSpelling("hard sigmoid").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {x * ib->Apply("HardSigmoid", {x}, {{"alpha", 1.0 / 6}, {"beta", 0.5}})};
});

REG_EXPANDER_FUNC("HardSwish").AsSpelling("relu6").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {x * ib->Minimum(ib->Maximum(x + 3, 0), 6) / 6};
});

REG_EXPANDER_FUNC("HardSwish").AsSpelling("clipped line").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {x * ib->Minimum(ib->Maximum(x / 6 + 0.5, 0), 1)};
});

REG_EXPANDER_FUNC("Mish").AsSpelling("softplus").SetBody(BODYFUNC(ib) {
  return {ib->input(0) * ib->Tanh(ib->Apply("Softplus", ib->inputs()))};
});

// PyTorch's softplus is x itself from 20 on.
REG_EXPANDER_FUNC("Mish").AsSpelling("softplus with a threshold").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {x * ib->Tanh(ib->Select(x > 20, x, ib->Apply("Softplus", {x})))};
});

REG_EXPANDER_FUNC("Mish").AsSpelling("exp").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return {x * ib->Tanh(ib->Log(1 + ib->Exp(x)))};
});

NodePtrList Normalised(const IrBuilder* ib, const NodePtr& exp) {
  return {exp / ib->ReduceSum(exp, AxesOf(ib), true)};
}

REG_EXPANDER_FUNC("Softmax").AsSpelling("shifted").SetBody(BODYFUNC(ib) {
  return Normalised(ib, ib->Exp(BelowMaximum(ib)));
});

REG_EXPANDER_FUNC("Softmax").AsSpelling("textbook").SetBody(BODYFUNC(ib) {
  return Normalised(ib, ib->Exp(ib->input(0)));
});

}  // namespace
}  // namespace expander
