#include <cstdint>
#include <string>
#include <vector>

#include "expander/ir_builder.h"
#include "expander/onnx.h"
#include "support/status.h"
#include "testing/graphs.h"
#include "testing/paths.h"
#include "testing/random_graph.h"
#include "testing/shared_models.h"

namespace expander {
namespace {

using testing::ElementsAre;

// The same target, but not known to be pure.
Target WithoutTemplates(Target target) {
  target.is_legal = [pure = target.is_legal](const Call& call) { return pure(call); };
  return target;
}

std::string ExpandedText(const Graph& graph, const Target& target) {
  const absl::StatusOr<Graph> result = Expand(graph, target, {.passes = {"expand"}});
  return result.ok() ? PrintXir(*result, {.provenance = true})
                     : std::string(result.status().message());
}

void ExpectSameWithoutTemplates(const Graph& graph, const Target& target) {
  ASSERT_TRUE(target.is_pure());
  EXPECT_EQ(ExpandedText(graph, target), ExpandedText(graph, WithoutTemplates(target)));
}

// Each node is followed by a twin whose results are outputs.
Graph WithTwins(const Graph& source) {
  Graph graph = source;
  graph.body.nodes.clear();
  for (Operation node : source.body.nodes) {
    graph.body.nodes.push_back(node);
    for (ValueId& result : node.results) {
      graph.body.results.push_back(result = graph.AddValue({}));
      graph.output_names.push_back(Text("twin", result));
    }
    graph.body.nodes.push_back(node);
  }
  return graph;
}

int QuestionsAbout(const std::string& xir) {
  int questions = 0;
  const Target primitives = TargetFrom("primitives");
  const Target counting = primitives.WithPredicate([&](const Call& call) {
    ++questions;
    return primitives.is_legal(call);
  });
  ValueOrThrow(Expand(Parse(xir), counting, {.passes = {"expand"}}));
  return questions;
}

TEST(Templates, ALikeNodeIsNotSearchedAgainWhateverItsWeights) {
  const std::string two_layers = R"(graph @main(%x: f32[n, 2]) {
    %a = Neg(%x)
    %b = LayerNorm(%a, f32[2](1.0, 2.0), f32[2](3.0, 4.0)) {axis = -1})";
  EXPECT_EQ(QuestionsAbout(two_layers + " return %b }"), QuestionsAbout(two_layers + R"(
    %c = LayerNorm(%b, f32[2](5.0, 6.0), f32[2](7.0, 8.0)) {axis = -1} return %c })"));
}

TEST(Templates, AConstantThatWasReadIsPartOfTheKey) {
  const Graph graph = Expanded(R"(graph @main(%x: f32[2, 3]) {
    %rows = onnx.ReduceSum(%x, i64[1](1))
    %columns = onnx.ReduceSum(%x, i64[1](0))
    return %rows, %columns })");
  EXPECT_EQ(graph.type(graph.body.results[0]).ToString(), "f32[2, 1]");
  EXPECT_EQ(graph.type(graph.body.results[1]).ToString(), "f32[1, 3]");
}

TEST(Templates, OneValueTwiceIsNotLikeTwoValues) {
  const auto results = RunOn(Backend::kInterp, R"(graph @main(%x: f32[1]) {
    %a = Neg(%x)
    %same = SquaredDifference(%a, %a)
    %other = SquaredDifference(%a, %x)
    return %same, %other })",
                             {F32({1}, {2})});
  EXPECT_THAT(results, ElementsAre(F32({1}, {0}), F32({1}, {16})));
}

TEST(Templates, AUsersBodyRunsForEachNode) {
  static int calls = 0;
  IrBuilderRegistry::RegHelper("templates.Count").SetBody(BODYFUNC(ib) {
    return {ib->input(0) + ++calls};
  });
  const Graph graph = Expanded(R"(graph @main(%x: f32[1]) {
    %a = templates.Count(%x) %b = templates.Count(%x) %gap = Sub(%b, %a) return %gap })");
  EXPECT_EQ(RunOn(Backend::kInterp, graph, {F32({1}, {0})})[0], F32({1}, {1}));
}

TEST(Templates, APredicateThatIsNotKnownToBePureIsAskedAboutEachNode) {
  Target target = TargetFrom("primitives");
  target.is_legal = [](const Call& call) {
    return MetaOpNamed(call.op) || call.provenance->source() == "b";
  };
  const Graph source = Parse("graph @main(%x: f32[2]) { %a = Relu(%x) %b = Relu(%a) return %b }");
  EXPECT_THAT(OpsIn(ValueOrThrow(Expand(source, target, {.passes = {"expand"}}))),
              ElementsAre("Maximum", "Relu"));
}

TEST(Templates, ChangeNothingInRandomGraphs) {
  std::vector targets = {TargetFrom("cpu")};
  if (const auto npu = SharedPath("npu.target")) targets.push_back(ValueOrThrow(LoadTarget(*npu)));
  const int64_t count = NumberFromEnvironment("EXPANDER_RANDOM_GRAPHS", 60);
  for (int64_t seed = 0; seed < count; ++seed) {
    SCOPED_TRACE(seed);
    const Graph graph = WithTwins(MakeRandomGraph(seed, /*with_f64=*/true).graph);
    for (const Target& target : targets) ExpectSameWithoutTemplates(graph, target);
  }
}

TEST(Templates, ChangeNothingInTheSharedModels) {
  if (SharedModels().empty()) GTEST_SKIP() << "../shared is not there";
  const Target npu = ValueOrThrow(LoadTarget(SharedPath("npu.target").value_or("")));
  for (const std::string& folder : SharedModels()) {
    SCOPED_TRACE(folder);
    const Graph model = ValueOrThrow(LoadOnnx(folder + "/model.onnx"));
    ExpectSameWithoutTemplates(model, TargetFrom("cpu"));
    ExpectSameWithoutTemplates(model, npu);
  }
}

}  // namespace
}  // namespace expander
