// Graphs that tempt a pass or a kernel launch into changing a value.
#include <cmath>
#include <string>
#include <vector>

#include "testing/graphs.h"

namespace expander {
namespace {

EXPANDER_BACKEND_SUITE(ValuePreservation);

TEST_P(ValuePreservation, NodesThatDifferInAnAttributeAreNotMerged) {
  const auto y = RunOn(backend(), R"(graph @main(%x: f32[2, 2]) {
    %columns = ReduceSum(%x) {axis = 0}
    %rows = ReduceSum(%x) {axis = 1}
    %plus = Div(f32[](1), f32[](0.0))
    %minus = Div(f32[](1), f32[](-0.0))
    return %columns, %rows, %plus, %minus
  })",
                       {F32({2, 2}, {1, 2, 3, 4})});
  EXPECT_THAT(y, testing::ElementsAre(F32({2}, {4, 6}), F32({2}, {3, 7}), F32({}, {INFINITY}),
                                      F32({}, {-INFINITY})));
}

TEST_P(ValuePreservation, InputsAndFusedIntermediatesCanBeOutputs) {
  const Tensor x = F32({2}, {1, 2});
  const auto y = RunOn(backend(), R"(graph @main(%x: f32[2]) {
    %same = Reshape(%x) {shape = [2]}
    %twice = Add(%x, %x)
    %y = Mul(%twice, %twice)
    return %same, %twice, %y, %twice as "again"
  })",
                       {x});
  EXPECT_THAT(y, testing::ElementsAre(x, F32({2}, {2, 4}), F32({2}, {4, 16}), F32({2}, {2, 4})));
}

TEST_P(ValuePreservation, AChainMayHaveMoreInputsThanADeviceCanBind) {
  constexpr int kCount = 70;
  std::string arguments = "%s0: f32[3]";
  std::string nodes;
  std::vector<Tensor> inputs = {F32({3}, {0, 0, 0})};
  for (int i = 1; i <= kCount; ++i) {
    arguments += Text(", %x", i, ": f32[3]");
    nodes += Text("%s", i, " = Add(%s", i - 1, ", %x", i, ")\n");
    inputs.push_back(F32({3}, {1, 1.0 * i, -2}));
  }
  const auto graph = Text("graph @main(", arguments, ") {", nodes, "return %s", kCount, "}");
  EXPECT_EQ(RunOn(backend(), graph, inputs)[0], F32({3}, {70, 2485, -140}));
}

TEST_P(ValuePreservation, RowsMayOutnumberTheWorkgroupsOfOneDispatch) {
  const Tensor x = RandomTensor(DType::kI32, {70000, 2}, 1, -100, 100);
  Tensor expected(DType::kI32, {70000});
  for (int64_t i = 0; i < expected.size(); ++i)
    expected.SetInt(i, x.GetInt(2 * i) + x.GetInt(2 * i + 1));
  const auto y = RunOn(backend(), R"(graph @main(%x: i32[rows, 2]) {
    %y = ReduceSum(%x) {axis = 1}
    return %y
  })",
                       {x});
  EXPECT_TRUE(AllClose(y[0], expected));
}

TEST_P(ValuePreservation, ExplicitZerosCanWinAMaxPool) {
  const auto y = RunOn(backend(), R"(graph @main(%x: f32[1, 1, 2]) {
    %padded = Pad(%x, f32[](0)) {before = [0, 0, 1], after = [0, 0, 1]}
    %y = MaxPool(%padded) {window = [2]}
    return %y
  })",
                       {F32({1, 1, 2}, {-1, -2})});
  EXPECT_EQ(y[0], F32({1, 1, 3}, {0, -1, 0}));
}

TEST_P(ValuePreservation, OnlyASwapOfTheLastAxesTransposesAMatrix) {
  const auto y = RunOn(backend(), R"(graph @main(%x: f32[2, 2]) {
    %same = Transpose(%x) {perm = [0, 1]}
    %swapped = Transpose(%x) {perm = [1, 0]}
    %y = MatMul(%same, %swapped)
    return %y
  })",
                       {F32({2, 2}, {1, 2, 3, 4})});
  EXPECT_EQ(y[0], F32({2, 2}, {5, 11, 11, 25}));
}

TEST_P(ValuePreservation, ANormIsNotFoldedAcrossAnActivation) {
  const auto y = RunOn(backend(), R"(graph @main(%x: f32[1, 1, 2]) {
    %convolved = Convolution(%x, f32[1, 1, 1](3))
    %active = Relu(%convolved)
    %y = BatchNorm(%active, f32[1](-2), f32[1](1), f32[1](0), f32[1](1)) {epsilon = 0.0}
    return %y
  })",
                       {F32({1, 1, 2}, {1, -1})});
  EXPECT_EQ(y[0], F32({1, 1, 2}, {-5, 1}));
}

}  // namespace
}  // namespace expander
