// Reductions and norms at the extremes: large means, large and tiny magnitudes, long and empty
// axes.
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "testing/paths.h"

namespace expander {
namespace {

EXPANDER_PATH_SUITE(Statistics);

constexpr double kInfinite = std::numeric_limits<double>::infinity();

Tensor Filled(DType dtype, const ShapeVector& shape, double value) {
  Tensor tensor(dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.SetDouble(i, value);
  return tensor;
}

// (x - mean) / sqrt(variance + epsilon) over all of x; without `centred` the mean is taken as 0.
Tensor Standardized(const Tensor& x, double epsilon, bool centred) {
  std::vector<double> values = x.ToDoubles();
  long double sum = 0;
  for (const double value : values) sum += centred ? value : 0;
  const long double mean = sum / x.size();
  long double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const long double deviation = std::sqrt(squares / x.size() + epsilon);
  for (double& value : values) value = static_cast<double>((value - mean) / deviation);
  return Tensor::FromDoubles(x.dtype(), x.shape(), values);
}

TEST_P(Statistics, LayerNormSurvivesAMeanThatDwarfsTheSpread) {
  for (const double mean : {1e3, -1e5, 4e6}) {
    const Tensor x = RandomTensor(DType::kF32, {1, 777}, 1, mean - 1, mean + 1);
    EXPECT_TRUE(AllClose(Apply("LayerNorm(%a)", {x}), Standardized(x, 1e-5, true))) << mean;
  }
}

TEST_P(Statistics, LayerNormOfEqualValuesIsZero) {
  for (const double value : {0.0, 0.1, 12345.678, 1e20, -3e38}) {
    const Tensor x = Filled(DType::kF32, {1, 777}, value);
    const auto y = Evaluate(GraphOf("%y, %m, %r = LayerNorm(%a) return %y, %m, %r", {x}), {x});
    EXPECT_TRUE(AllClose(y[0], Filled(DType::kF32, x.shape(), 0), 0, 1e-6)) << value;
    EXPECT_TRUE(AllClose(y[1], F32({1, 1}, {value}), 1e-7, 0));
    EXPECT_TRUE(AllClose(y[2], F32({1, 1}, {1 / std::sqrt(1e-5)})));
  }
}

TEST_P(Statistics, NormsSurviveAnyMagnitude) {
  for (const double size : {1e-30, 1e-20, 1e-10, 1e10, 1e16, 1e19, 1e25, 3e38}) {
    const Tensor x = RandomTensor(DType::kF32, {1, 777}, 2, -size / 2, size);
    for (const double epsilon : {0.0, 1e-5}) {
      const std::string attrs = Text("(%a) {epsilon = ", epsilon, "}");
      EXPECT_TRUE(AllClose(Apply("LayerNorm" + attrs, {x}), Standardized(x, epsilon, true)))
          << size;
      EXPECT_TRUE(AllClose(Apply("RMSNorm" + attrs, {x}), Standardized(x, epsilon, false), 1e-5, 0))
          << size;
    }
  }
}

TEST_P(Statistics, NormsOfF16DoNotOverflow) {
  const Tensor x = RandomTensor(DType::kF16, {1, 4, 300}, 3, -30000, 60000);
  const Tensor centred = Standardized(x, 1e-5, true);
  EXPECT_TRUE(AllClose(Apply("LayerNorm(%a) {axis = 1}", {x}), centred, 1e-3));
  EXPECT_TRUE(AllClose(Apply("GroupNorm(%a) {groups = 1}", {x}), centred, 1e-3));
  EXPECT_TRUE(AllClose(Apply("RMSNorm(%a) {axis = 1}", {x}), Standardized(x, 1e-5, false), 1e-3));
}

TEST(StatisticsWithoutF32, NormsOfF16KeepThreeDigits) {
  const Target only_f16{"f16", "", [](const Call& call) {
                          return MetaOpNamed(call.op) && call.result_types[0].dtype != DType::kF32;
                        }};
  for (const double size : {0.01, 1.0, 50.0, 30000.0}) {
    const Tensor x = RandomTensor(DType::kF16, {1, 768}, 3, -size / 2, size);
    const Graph graph = Parse(
        PathTest::GraphOf("%layer = LayerNorm(%a) %rms = RMSNorm(%a) return %layer, %rms", {x}));
    const auto y = RunOn(Backend::kInterp, ValueOrThrow(Expand(graph, only_f16)), {x});
    EXPECT_TRUE(AllClose(y[0], Standardized(x, 1e-5, true), 3e-3, 3e-3)) << size;
    EXPECT_TRUE(AllClose(y[1], Standardized(x, 1e-5, false), 3e-3, 3e-3)) << size;
  }
}

TEST_P(Statistics, AWideningCastBeforeASquareIsKept) {
  const Tensor x = Tensor::FromDoubles(DType::kF16, {2}, {300, -60000});
  const auto graph =
      GraphOf("%w = Cast(%a) {dst_type = f32} %y = Pow(%w, f32[](2)) return %y", {x});
  EXPECT_EQ(Evaluate(graph, {x})[0], F32({2}, {9e4, 3.6e9}));
}

TEST_P(Statistics, LengthSurvivesSquaresThatLeaveTheRange) {
  const Tensor x = F32({5, 2}, {3e25, -4e25, 3e-25, 4e-25, 3, 4, 0, 0, 1, -kInfinite});
  EXPECT_TRUE(AllClose(Apply("ReduceL2(%a) {axis = 1}", {x}),
                       F32({5}, {5e25, 5e-25, 5, 0, kInfinite}), 1e-6, 0));
  EXPECT_TRUE(AllClose(Apply("LpNormalize(%a)", {F32({3, 2}, {3e25, -4e25, 3e-25, 4e-25, 0, 0})}),
                       F32({3, 2}, {0.6, -0.8, 0.6, 0.8, 0, 0})));
}

TEST_P(Statistics, MeanSurvivesASumThatOverflows) {
  const Tensor x = F32({3, 3}, {3e38, 3e38, 1.5e38, 1e-35, 2e-35, 6e-35, 1, kInfinite, 2});
  EXPECT_TRUE(AllClose(Apply("ReduceMean(%a) {axis = 1}", {x}),
                       F32({3}, {2.5e38, 3e-35, kInfinite}), 1e-6, 0));
  EXPECT_EQ(Apply("ReduceMean(%a)", {Filled(DType::kF16, {70000}, 3)}), Filled(DType::kF16, {}, 3));
  EXPECT_EQ(Apply("ReduceMean(%a)", {Filled(DType::kI8, {9}, -100)}), Filled(DType::kI8, {}, -100));
}

TEST_P(Statistics, AMillionElementsKeepTheirPrecision) {
  if (!IsBackend()) GTEST_SKIP() << "the interpreter's own path covers the order of summation";
  const Tensor x = RandomTensor(DType::kF32, {1 << 20}, 4, 100, 101);
  long double sum = 0;
  for (const double value : x.ToDoubles()) sum += value;
  EXPECT_TRUE(AllClose(Apply("ReduceSum(%a)", {x}), F32({}, {static_cast<double>(sum)}), 1e-6));
  EXPECT_TRUE(AllClose(Apply("LayerNorm(%a)", {x}), Standardized(x, 1e-5, true)));
  const Tensor columns = Filled(DType::kF32, {1 << 19, 2}, 0.1);
  EXPECT_TRUE(AllClose(Apply("ReduceSum(%a) {axis = 0}", {columns}),
                       Filled(DType::kF32, {2}, 0.1 * (1 << 19)), 1e-6));
}

TEST_P(Statistics, SoftmaxOfALongF16RowAddsUpToOne) {
  EXPECT_EQ(Apply("Softmax(%a)", {Filled(DType::kF16, {8192}, 7)}),
            Filled(DType::kF16, {8192}, 1.0 / 8192));
}

TEST_P(Statistics, SoftmaxAndItsLogSurviveAWideRange) {
  const Tensor x = F32({2, 3}, {3e38, -3e38, 3e38, -200, 0, -kInfinite});
  EXPECT_TRUE(AllClose(Apply("Softmax(%a)", {x}), F32({2, 3}, {0.5, 0, 0.5, 0, 1, 0}), 1e-6, 0));
  const double half = std::log(0.5);
  EXPECT_TRUE(AllClose(Apply("LogSoftmax(%a)", {x}),
                       F32({2, 3}, {half, -kInfinite, half, -200, 0, -kInfinite})));
}

// A fused multiply-add would subtract a rounded maximum from an unrounded product.
TEST_P(Statistics, SoftmaxOfALargeProductIsNotNan) {
  const Tensor x = F32({2}, {3.1e10, 1});
  EXPECT_EQ(Evaluate(GraphOf("%s = Mul(%a, f32[](0.3)) %y = Softmax(%s) return %y", {x}), {x})[0],
            F32({2}, {1, 0}));
}

TEST_P(Statistics, LogSumExpSurvivesLargeAndInfiniteRows) {
  const Tensor x =
      F32({4, 2}, {1000, 1000, -kInfinite, -kInfinite, kInfinite, 1, -kInfinite, -500});
  EXPECT_TRUE(AllClose(Apply("ReduceLogSumExp(%a) {axis = 1}", {x}),
                       F32({4}, {1000 + std::log(2), -kInfinite, kInfinite, -500})));
}

TEST_P(Statistics, AnEmptyAxisGivesTheIdentity) {
  const Tensor x = F32({2, 0}, {});
  const std::pair<const char*, double> identities[] = {
      {"ReduceSum", 0},    {"ReduceL2", 0},          {"ReduceMax", -kInfinite},
      {"ReduceMean", NAN}, {"ReduceMin", kInfinite}, {"ReduceLogSumExp", -kInfinite}};
  for (const auto& [op, identity] : identities) {
    EXPECT_TRUE(AllClose(Apply(Text(op, "(%a) {axis = 1}"), {x}), F32({2}, {identity, identity})))
        << op;
  }
  for (const char* op : {"Softmax", "LayerNorm", "RMSNorm"})
    EXPECT_EQ(Apply(Text(op, "(%a)"), {x}), x);
}

TEST_P(Statistics, ExtremesSeeInfinityAndNan) {
  const Tensor x = F32({3, 3}, {-kInfinite, -kInfinite, -kInfinite, 1, NAN, 2, 5, 3, 5});
  EXPECT_TRUE(AllClose(Apply("ReduceMax(%a) {axis = 1}", {x}), F32({3}, {-kInfinite, NAN, 5})));
  EXPECT_TRUE(AllClose(Apply("ReduceMin(%a) {axis = 1}", {x}), F32({3}, {-kInfinite, NAN, 3})));
  EXPECT_EQ(Apply("ArgMax(%a) {axis = 1}", {x}), I64({3}, {0, 1, 0}));
  EXPECT_EQ(Apply("ArgMax(%a) {axis = 1, last = true}", {x}), I64({3}, {2, 1, 2}));
}

TEST_P(Statistics, AQueryThatSeesNoKeyGivesZeros) {
  const Tensor x = Filled(DType::kF32, {1, 1, 2, 2}, 3);
  const Tensor mask = Tensor::FromInts(DType::kBool, {2, 2}, {0, 0, 1, 0});
  EXPECT_TRUE(AllClose(Apply("onnx.Attention(%a, %a, %a, %b) {opset = 23}", {x, mask}),
                       F32(x.shape(), {0, 0, 3, 3})));
}

}  // namespace
}  // namespace expander
