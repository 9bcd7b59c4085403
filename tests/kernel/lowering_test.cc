// Slices and concatenations cost kernels and launches in proportion to their kinds, not their
// number.
#include <cstdint>
#include <numeric>
#include <set>
#include <string>
#include <vector>

#include "compiler/planner.h"
#include "support/strings.h"
#include "testing/graphs.h"

namespace expander {
namespace {

struct Cost {
  size_t launches = 0;
  std::set<std::string> kernels;
};

Cost CostOf(const std::string& xir, Machine::Language language) {
  Cost cost;
  const Plan plan = MakePlan(Parse(xir), {.language = language}, {});
  for (const Segment& segment : plan.main.segments) {
    cost.launches += segment.launches.size();
    for (const Launch& launch : segment.launches) cost.kernels.insert(launch.source);
  }
  return cost;
}

std::string ConcatOf(const std::vector<std::string>& shapes, int axis) {
  std::vector<std::string> inputs;
  std::vector<std::string> operands;
  for (const std::string& shape : shapes) {
    operands.push_back(Text("%x", operands.size()));
    inputs.push_back(Text(operands.back(), ": f32[", shape, "]"));
  }
  return Text("graph @main(", Join(inputs), ") { %y = Concat(", Join(operands), ") {axis = ", axis,
              "} return %y }");
}

// h = h W + x[t] for each t, with t counted from either end.
std::string Recurrence(const std::string& length, int steps) {
  std::string body;
  for (int t = 0; t < steps; ++t) {
    body += Text("%x", t, " = Gather(%x, i64[](", t % 2 == 0 ? t : t - steps, ")) {axis = 0}\n%m",
                 t, " = MatMul(%h", t, ", %w)\n%h", t + 1, " = Add(%m", t, ", %x", t, ")\n");
  }
  return Text("graph @main(%x: f32[", length, ", 2, 4], %h0: f32[2, 4], %w: f32[4, 4]) {\n", body,
              "return %h", steps, " }");
}

TEST(Lowering, KernelsThatDifferInAnOffsetAreOne) {
  for (const auto language : {Machine::Language::kC, Machine::Language::kGlsl}) {
    EXPECT_EQ(CostOf(Recurrence("12", 12), language).kernels.size(), 1);
    EXPECT_EQ(CostOf(Recurrence("n", 12), language).kernels.size(), 1);
    const Cost large = CostOf(ConcatOf(std::vector<std::string>(12, "256, 128"), 1), language);
    EXPECT_EQ(large.launches, 12);
    EXPECT_EQ(large.kernels.size(), 1);
  }
}

TEST(Lowering, SmallOperandsOfAConcatShareLaunches) {
  std::vector<std::string> shapes(46);
  for (size_t i = 0; i < shapes.size(); ++i) shapes[i] = Text("s", i, ", 4");
  for (const auto language : {Machine::Language::kC, Machine::Language::kGlsl}) {
    const Cost equal = CostOf(ConcatOf(std::vector<std::string>(46, "n, 16"), 1), language);
    EXPECT_EQ(equal.launches, 2);
    EXPECT_EQ(equal.kernels.size(), 1);
    // Naming the long sum of the sizes takes two more.
    EXPECT_LE(CostOf(ConcatOf(shapes, 0), language).launches, 4);
  }
}

EXPANDER_BACKEND_SUITE(Slices);

TEST_P(Slices, ConcatOfUnequalOperandsKeepsTheirOrder) {
  const std::vector<int64_t> lengths = {3, 0, 1, 19, 8, 20'000, 2, 1, 0, 33, 5};
  for (const bool symbolic : {false, true}) {
    std::vector<std::string> shapes;
    std::vector<Tensor> inputs;
    std::vector<double> rows[2];
    for (const int64_t length : lengths) {
      shapes.push_back(symbolic ? Text("2, s", shapes.size()) : Text("2, ", length));
      std::vector<double> values(2 * length);
      std::iota(values.begin(), values.end(), 100.0 * shapes.size());
      inputs.push_back(F32({2, length}, values));
      rows[0].insert(rows[0].end(), values.begin(), values.begin() + length);
      rows[1].insert(rows[1].end(), values.begin() + length, values.end());
    }
    rows[0].insert(rows[0].end(), rows[1].begin(), rows[1].end());
    EXPECT_TRUE(AllClose(RunOn(backend(), ConcatOf(shapes, 1), inputs)[0],
                         F32({2, std::ssize(rows[1])}, rows[0]), 0, 0));
  }
}

TEST_P(Slices, FixedIndicesReadTheirOwnRowsAndAreChecked) {
  std::vector<Tensor> inputs = {RandomTensor(DType::kF32, {5, 2, 4}, 1),
                                RandomTensor(DType::kF32, {2, 4}, 2),
                                RandomTensor(DType::kF32, {4, 4}, 3, -0.5, 0.5)};
  const Tensor expected = RunOn(Backend::kInterp, Recurrence("5", 5), inputs)[0];
  for (const char* length : {"5", "n"})
    EXPECT_TRUE(AllClose(RunOn(backend(), Recurrence(length, 5), inputs)[0], expected, 1e-5, 1e-5));
  inputs[0] = RandomTensor(DType::kF32, {4, 2, 4}, 1);
  EXPECT_THAT(RunError(backend(), Recurrence("n", 5), inputs), testing::HasSubstr("index 4"));
}

}  // namespace
}  // namespace expander
