// Two products with a row-wise middle, against the interpreter, which takes one op at a time.
#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "compiler/planner.h"
#include "ir/shapes.h"
#include "support/status.h"
#include "testing/graphs.h"

namespace expander {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr char kScores[] = "%s = MatMul(%q, %k) {transpose_b = true} ";
constexpr char kAttend[] = " %p = Softmax(%t) %y = MatMul(%p, %v)";
// How far each of n keys lies behind each of m queries, of which the last is also the last key.
constexpr char kAges[] = R"(
  %i = Iota() {size = m} %j = Iota() {size = n} %past = Sizes() {values = [n - m], shape = []}
  %column = Reshape(%i) {shape = [m, 1]} %position = Add(%column, %past) %age = Sub(%position, %j) )";

std::string Heads(const std::string& dtype = "f32", int depth = 20, int columns = 12) {
  return Text("%q: ", dtype, "[2, m, ", depth, "], %k: ", dtype, "[2, n, ", depth, "], %v: ", dtype,
              "[2, n, ", columns, "]");
}

Graph GraphOf(const std::string& inputs, const std::string& body) {
  return Parse(Text("graph @main(", inputs, ") { ", body, " return %y }"));
}

std::vector<Tensor> InputsFor(const Graph& graph, int64_t m, int64_t n) {
  std::vector<Tensor> tensors;
  for (const ValueId id : graph.body.arguments) {
    const Dims shape = Substitute(*graph.type(id).shape,
                                  [&](const std::string& name) { return name == "m" ? m : n; });
    tensors.push_back(RandomTensor(graph.type(id).dtype, StaticShape(shape), tensors.size()));
  }
  return tensors;
}

std::string KernelsOf(const Graph& graph) {
  Listing listing{IrLevel::kKernels};
  MakePlan(graph, {}, {}, &listing);
  return listing.text;
}

void ExpectOneChain(const Graph& graph) {
  const std::string kernels = KernelsOf(graph);
  EXPECT_THAT(kernels, HasSubstr(", over ix"));
  EXPECT_EQ(kernels.rfind("// kernel"), 0) << kernels;
}

class Chains : public BackendTest {
 protected:
  // For each pair of sizes m and n.
  static void ExpectAgreement(const std::string& inputs, const std::string& body,
                              const std::vector<std::pair<int, int>>& sizes = {{13, 83}},
                              double tolerance = 2e-5) {
    const Graph graph = GraphOf(inputs, body);
    ExpectOneChain(graph);
    Executable executable = ValueOrThrow(Compile(graph, backend(), {.threads = 2}));
    for (const auto& [m, n] : sizes) {
      const std::vector<Tensor> tensors = InputsFor(graph, m, n);
      EXPECT_TRUE(AllClose(ValueOrThrow(executable.Run(tensors))[0],
                           RunOn(Backend::kInterp, graph, tensors)[0], tolerance, tolerance))
          << body << " at " << m << " by " << n;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Chains, testing::ValuesIn(TestBackends()),
                         [](const auto& backend) { return backend.param; });

TEST_P(Chains, SoftmaxAtAnyLengths) {
  ExpectAgreement(Heads(), Text(kScores, "%t = Mul(%s, f32[](0.25))", kAttend),
                  {{1, 1}, {5, 0}, {0, 5}, {70, 300}, {1, 1100}, {3, 2111}});
}

TEST_P(Chains, GroupedHeadsWithACapAMaskAndABias) {
  ExpectAgreement(
      "%q: f32[2, 6, m, 16], %k: f32[2, 2, n, 16], %v: f32[2, 2, n, 8], %mask: bool[2, 1, 1, n], "
      "%bias: f32[6, m, n]",
      "%y = Attention(%q, %k, %v, %mask, %bias) {causal = true, softcap = 3.0}", {{9, 70}, {1, 3}});
}

TEST_P(Chains, HalvesWithTheKeysTransposed) {
  ExpectAgreement("%q: f16[2, 37, 16], %k: f16[2, 16, 136], %v: f16[2, 136, 24]",
                  Text("%s = MatMul(%q, %k) %t = Mul(%s, f16[](0.0625))", kAttend), {{0, 0}}, 4e-3);
}

TEST_P(Chains, ASlidingWindowOverACache) {
  ExpectAgreement(Heads(),
                  Text(kScores, kAges, R"(
    %seen = GreaterEqual(%age, i64[](0)) %near = Less(%age, i64[](40))
    %open = LogicalAnd(%seen, %near) %far = Cast(%age) {dst_type = f32}
    %slope = Mul(%far, f32[](0.0625)) %biased = Sub(%s, %slope)
    %t = Select(%open, %biased, f32[](-inf)))",
                       kAttend),
                  {{70, 330}, {2, 1100}, {20, 9}});
}

TEST_P(Chains, ADivisionAfterTheSecondProduct) {
  ExpectAgreement(Heads(), Text(kScores, R"(
    %top = ReduceMax(%s) {axis = [2], keepdims = true} %d = Sub(%s, %top) %e = Exp(%d)
    %o = MatMul(%e, %v) %sum = ReduceSum(%e) {axis = [2], keepdims = true} %y = Div(%o, %sum))"));
}

TEST_P(Chains, MiddlesThatAreNoSoftmax) {
  ExpectAgreement(Heads(), Text(kScores, kAges, R"(
    %open = GreaterEqual(%age, i64[](0)) %g = Sigmoid(%s) %p = Select(%open, %g, f32[](0.0))
    %y = MatMul(%p, %v))"),
                  {{75, 75}, {1, 1100}}, 1e-4);
  ExpectAgreement(Heads(), Text(kScores, "%t = LayerNorm(%s)", kAttend), {{77, 270}, {1, 2}});
}

// Every score is its row's query, and the bias then makes the row what it is.
TEST_P(Chains, MaskedRowsAndHugeScores) {
  constexpr int kKeys = 1100;
  const double lowest = std::numeric_limits<float>::lowest();
  const std::vector<std::function<double(int)>> rows = {
      [](int /*key*/) { return -kInf; },
      [&](int /*key*/) { return lowest; },
      [](int key) { return key < kKeys - 3 ? -kInf : 0; },
      [&](int key) { return key == 700 ? -lowest : lowest; },
      [](int key) { return key * 1e30; },
      [](int key) { return key * -0.5; },
      [](int key) { return key == 900 ? kInf : 0; },
      [](int key) { return key == 300 ? std::nan("") : -kInf; }};
  std::vector<double> bias;
  for (const auto& row : rows) {
    for (int key = 0; key < kKeys; ++key) bias.push_back(row(key));
  }
  for (const char* weights :
       {"%p = Softmax(%t)", "%p = AttentionWeights(%t)",
        "%w = Softmax(%t) %bad = IsNan(%w) %p = Select(%bad, f32[](0.0), %w)"}) {
    const Graph graph =
        GraphOf("%q: f32[8, 4], %k: f32[1100, 4], %v: f32[1100, 4], %bias: f32[8, 1100]",
                Text(kScores, "%t = Add(%s, %bias) ", weights, " %y = MatMul(%p, %v)"));
    EXPECT_THAT(KernelsOf(graph), HasSubstr("running maximum"));
    std::vector<Tensor> tensors = InputsFor(graph, 0, 0);
    tensors.back() = F32({8, kKeys}, bias);
    EXPECT_TRUE(
        AllClose(RunOn(backend(), graph, tensors)[0], RunOn(Backend::kInterp, graph, tensors)[0]))
        << weights;
  }
}

// A block that is skipped is not read, so a NaN in its values does no harm.
TEST_P(Chains, SkipsWhatAMaskOfPositionsRulesOut) {
  if (backend() == Backend::kInterp) GTEST_SKIP() << "the interpreter is the reference";
  const Graph graph = GraphOf("%q: f32[1, 1, 8, 4], %k: f32[1, 1, 400, 4], %v: f32[1, 1, 400, 4]",
                              "%y = Attention(%q, %k, %v) {causal = true}");
  std::vector<Tensor> tensors = InputsFor(graph, 0, 0);
  const Tensor expected = RunOn(Backend::kInterp, graph, tensors)[0];
  std::vector<double> values(1600, std::nan(""));
  for (int i = 0; i < 64 * 4; ++i) values[i] = tensors[2].GetDouble(i);
  tensors[2] = F32({1, 1, 400, 4}, values);
  EXPECT_TRUE(AllClose(RunOn(backend(), graph, tensors)[0], expected));
}

TEST(ChainPlans, HoldNothingAsLargeAsTheScores) {
  const std::string shape = "f32[1, 4, 8192, 64]";
  const Plan plan = MakePlan(GraphOf(Text("%q: ", shape, ", %k: ", shape, ", %v: ", shape),
                                     "%y = Attention(%q, %k, %v) {causal = true}"),
                             {}, {});
  ASSERT_EQ(plan.main.segments.front().launches.size(), 1);
  const Launch& launch = plan.main.segments.front().launches.front();
  EXPECT_EQ(launch.buffers.size(), 4);
  EXPECT_LT(launch.scratch_bytes.constant(), 1 << 20);
}

TEST(ChainPlans, SplitOneQueryAlongTheKeys) {
  const Plan plan = MakePlan(GraphOf("%q: f32[1, 64], %k: f32[8192, 64], %v: f32[8192, 64]",
                                     Text(kScores, "%t = Neg(%s)", kAttend)),
                             {}, {});
  EXPECT_EQ(plan.main.segments.front().launches.front().grid[0], 16);
}

TEST(ChainPlans, AreNotMadeWhereTheScoresAreNeededAnyway) {
  const Graph graph = Parse(
      Text("graph @main(", Heads(), ") { ", kScores, "%t = Neg(%s)", kAttend, " return %y, %p }"));
  EXPECT_THAT(KernelsOf(graph), Not(HasSubstr(", over ix")));
}

}  // namespace
}  // namespace expander
