// Differential tests on random graphs. For a long run, or to repeat a failure:
//
//   EXPANDER_RANDOM_GRAPHS=20000 EXPANDER_RANDOM_SEED=0 expander_tests
//   --gtest_filter='*RandomGraphs*'
#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "interpreter/interpreter.h"
#include "ir/graph_walk.h"
#include "testing/paths.h"
#include "testing/random_graph.h"

namespace expander {
namespace {

// Throws `Error` for a fault in `graph`, which is all or part of the sample's.
using Property = std::function<void(const RandomGraph& sample, const Graph& graph, uint64_t seed)>;

// `graph` with other outputs, and only the nodes that they need.
Graph CutDownTo(Graph graph, const std::vector<ValueId>& outputs) {
  graph.body.results = outputs;
  graph.output_names.resize(outputs.size(), "out");
  std::vector<bool> live(graph.values.size());
  for (const ValueId id : outputs) live[id] = true;
  for (auto node = graph.body.nodes.rbegin(); node != graph.body.nodes.rend(); ++node) {
    if (live[node->results[0]]) ForEachUse(*node, [&](ValueId id) { live[id] = true; });
  }
  std::erase_if(graph.body.nodes, [&](const Operation& node) { return !live[node.results[0]]; });
  return graph;
}

// The fault, shown on the first single value that has it if there is one; empty for no fault.
std::string FaultIn(const RandomGraph& sample, uint64_t seed, const Property& property) {
  const auto fault = [&](const Graph& graph) {
    const absl::Status status = Catching([&] { property(sample, graph, seed); });
    if (status.ok()) return std::string();
    std::vector<TensorType> inputs;
    for (const Tensor& input : sample.inputs) inputs.push_back(input.type());
    return Text("seed ", seed, ": ", std::string(status.message()), "\ninputs: ", inputs, "\n",
                PrintXir(graph));
  };
  std::string whole = fault(sample.graph);
  if (whole.empty()) return whole;
  for (const Operation& node : sample.graph.body.nodes) {
    if (std::string part = fault(CutDownTo(sample.graph, node.results)); !part.empty()) return part;
  }
  return whole;
}

void ForRandomGraphs(int64_t usual_count, bool with_f64, const Property& property) {
  const int64_t first = NumberFromEnvironment("EXPANDER_RANDOM_SEED", 0);
  const int64_t count = NumberFromEnvironment("EXPANDER_RANDOM_GRAPHS", usual_count);
  int faults = 0;
  for (int64_t seed = first; seed < first + count && faults < 10; ++seed) {
    const std::string fault = FaultIn(MakeRandomGraph(seed, with_f64), seed, property);
    EXPECT_TRUE(fault.empty()) << fault;
    faults += fault.empty() ? 0 : 1;
  }
}

void RequireWithinBounds(const RandomGraph& sample, const Graph& graph,
                         const std::vector<Tensor>& outputs) {
  for (size_t k = 0; k < graph.body.results.size(); ++k) {
    const std::string& name = graph.value(graph.body.results[k]).name;
    const auto& [expected, bound] = sample.values[graph.body.results[k]];
    const Tensor& actual = outputs.at(k);
    Require(actual.type() == expected.type(), name, " is ", actual.type(), ", not ",
            expected.type());
    for (int64_t i = 0; i < actual.size(); ++i) {
      const double error = std::abs(actual.GetDouble(i) - expected.GetDouble(i));
      if (IsFloat(actual.dtype()) ? error <= bound.GetDouble(i)
                                  : actual.GetInt(i) == expected.GetInt(i))
        continue;
      Fail("element ", i, " of ", name, " is ", actual.GetDouble(i), ", not within ",
           bound.GetDouble(i), " of ", expected.GetDouble(i));
    }
  }
}

TEST(RandomGraphsOnTheInterpreter, KeepTheirBitsThroughSimplificationAndFusion) {
  ForRandomGraphs(500, true, [](const RandomGraph& sample, const Graph& graph, uint64_t) {
    const auto after = [&](const std::vector<std::string>& passes) {
      ExpandOptions options;
      options.passes = passes;
      const Graph result = ValueOrThrow(Expand(graph, TargetFrom("primitives"), options));
      ThrowUnlessOk(Verify(result));
      return Interpret(Parse(PrintXir(result)), sample.inputs);
    };
    const std::vector<Tensor> expanded = after({"expand"});
    RequireWithinBounds(sample, graph, expanded);
    Require(after({"expand", "simplify"}) == expanded, "simplification changes a value");
    Require(after({"expand", "simplify", "fuse"}) == expanded, "fusion changes a value");
  });
}

// Through ONNX's ops, so that simplification reads them by their definitions.
TEST(RandomGraphsOnTheInterpreter, AgreeAtBothLevelsOfFormulas) {
  ForRandomGraphs(150, true, [](const RandomGraph& sample, const Graph& graph, uint64_t) {
    for (const Formulas formulas : {Formulas::kGuarded, Formulas::kPlain}) {
      Target target = TargetFrom("onnx");
      target.formulas = formulas;
      ExpandOptions options;
      options.partial = true;
      const Graph result = ValueOrThrow(Expand(graph, target, options));
      ThrowUnlessOk(Verify(result));
      RequireWithinBounds(sample, graph, RunOn(Backend::kInterp, result, sample.inputs));
    }
  });
}

TEST(RandomGraphsOnTheInterpreter, ReachARandomTargetOrAreRefusedClearly) {
  int reached = 0;
  int refused = 0;
  ForRandomGraphs(250, true, [&](const RandomGraph& sample, const Graph& graph, uint64_t seed) {
    std::mt19937_64 bits(seed);
    const uint64_t percent_missing = 5 + bits() % 60;
    std::vector<MetaOp> missing;
    for (const std::string_view name : MetaOpNames::kAll) {
      if (bits() % 100 < percent_missing) missing.push_back(*MetaOpNamed(name));
    }
    // Without it, 16-bit values would be computed with in 16 bits, to which the bounds do not
    // apply.
    std::erase(missing, MetaOp::Cast);
    bool plain = false;
    ExpandOptions options;
    options.note = [&](std::string_view line) {
      plain |= line.find("takes its plain formula") != std::string_view::npos;
    };
    const absl::StatusOr<Graph> result = Expand(graph, TargetWithout(missing), options);
    ++(result.ok() ? reached : refused);
    if (!result.ok()) {
      const std::string message(result.status().message());
      Require(message.find("cannot make ") != std::string::npos, "an unclear refusal: ", message);
      return;
    }
    for (const std::string& op : OpsIn(*result)) {
      Require(MetaOpNamed(op) && std::ranges::count(missing, MetaOpNamed(op)) == 0, op,
              " is illegal");
    }
    const std::vector<Tensor> outputs = Interpret(*result, sample.inputs);
    if (!plain) return RequireWithinBounds(sample, graph, outputs);
    // The last resort promises what plain formulas do, and says so.
    for (size_t k = 0; k < outputs.size(); ++k) {
      const auto close =
          AllClose(outputs[k], sample.values[graph.body.results[k]].value, 1e-5, 1e-5);
      Require(static_cast<bool>(close), close.message());
    }
  });
  if (reached + refused >= 100) {
    EXPECT_GT(reached, refused / 4);
    EXPECT_GT(refused, 0);
  }
}

EXPANDER_BACKEND_SUITE(RandomGraphs);

TEST_P(RandomGraphs, StayWithinTheirErrorBounds) {
  ForRandomGraphs(40, GetParam() != "metal",
                  [](const RandomGraph& sample, const Graph& graph, uint64_t) {
                    RequireWithinBounds(sample, graph, RunOn(backend(), graph, sample.inputs));
                  });
}

}  // namespace
}  // namespace expander
