// Chooses the opset that a graph is written in.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "expander/obstacle.h"
#include "expander/onnx.h"
#include "ir/assumed_opset.h"
#include "ir/graph_walk.h"
#include "onnx/defaults.h"
#include "onnx/in_opset.h"
#include "onnx/opsets.h"
#include "onnx/own_results.h"
#include "onnx/writability.h"
#include "onnx/writer.h"
#include "support/status.h"

namespace expander {
namespace onnx_io {
namespace {

bool LacksOpset(const Operation& node) {
  return InOnnxDomain(node.op) && !node.attrs.contains(kOpsetAttr);
}

// A graph that names no opset gets the lowest from the default on in which its nodes can stand.
int64_t OpsetOf(const Graph& graph) {
  if (graph.metadata.contains(kOpsetAttr)) return ValueOr<int64_t>(graph.metadata, kOpsetAttr);
  int64_t opset = kDefaultOpset;
  ForEachNode(graph.body, [&](const Operation& node) {
    const int64_t own = std::min(ValueOr(node.attrs, kOpsetAttr, kAssumedOnnxOpset), kNewestOpset);
    while (opset < own && !KeepsItsMeaning(node.op, own, opset)) ++opset;
  });
  return opset;
}

// A typed `.xir` may leave a node's opset out, and its meaning must not follow the one written.
std::optional<Graph> WithOpsetsFilledIn(const Graph& graph) {
  bool complete = true;
  ForEachNode(graph.body, [&](const Operation& node) { complete &= !LacksOpset(node); });
  if (complete) return {};
  Graph filled = graph;
  const int64_t opset = OpsetOf(graph);
  ForEachNode(filled.body, [&](Operation& node) {
    if (LacksOpset(node)) node.attrs.emplace(kOpsetAttr, opset);
  });
  return filled;
}

// An expansion whose notes and obstacles are held back until it is known to be the one that counts.
struct Attempt {
  int64_t opset;
  absl::StatusOr<Graph> result = absl::UnknownError("");
  std::vector<std::string> notes;
  std::vector<Obstacle> obstacles;
};

size_t NodeCount(const Graph& graph) {
  size_t count = 0;
  ForEachNode(graph.body, [&](const Operation& node) { count += node.op != kConstantOp ? 1 : 0; });
  return count;
}

class OpsetChoice {
 public:
  OpsetChoice(const Graph& graph, const Target& target, const ExpandOptions& options)
      : graph_(graph), target_(target), options_(options), own_(OpsetOf(graph)) {}

  Graph Run() {
    Attempt best = target_.max_opset == 0 ? Lowest() : UpToTheTargets();
    if (best.opset != first_ && (options_.explain || options_.after_pass)) {
      if (options_.explain) options_.explain(Text("opset ", first_, " gives way to ", best.opset));
      return ExpandInOpset(graph_, target_, options_, best.opset);
    }
    if (options_.note) std::ranges::for_each(best.notes, options_.note);
    if (options_.obstacle) std::ranges::for_each(best.obstacles, options_.obstacle);
    return ValueOrThrow(std::move(best.result));
  }

 private:
  // Only the first attempt explains itself as it goes.
  template <typename Work>
  Attempt Try(int64_t opset, const Work& work) {
    Attempt attempt{opset};
    ExpandOptions options = options_;
    options.note = [&](std::string_view line) { attempt.notes.emplace_back(line); };
    options.obstacle = [&](const Obstacle& obstacle) { attempt.obstacles.push_back(obstacle); };
    if (first_ == 0) {
      first_ = opset;
    } else {
      options.explain = nullptr;
      options.after_pass = nullptr;
    }
    attempt.result = Catching([&] { return work(options); });
    return attempt;
  }

  Attempt Try(int64_t opset) {
    return Try(opset, [&](const ExpandOptions& options) {
      return ExpandInOpset(graph_, target_, options, opset);
    });
  }

  // The graph's own, raised only as far as the result needs.
  Attempt Lowest() {
    Attempt own = Try(own_);
    if (own.result.ok()) return own;
    // What is stuck even with every form at hand is not for want of an opset.
    Attempt newest = Try(own_, [&](ExpandOptions options) {
      options.onnx_opset = kNewestOpset;
      Graph result = ValueOrThrow(Expand(graph_, target_, options));
      if (MustBeLegal(options)) ThrowUnlessOk(CheckLegal(result, target_, options));
      return result;
    });
    if (!newest.result.ok()) return newest;
    for (int64_t opset = own_ + 1; opset <= kNewestOpset; ++opset) {
      if (Attempt raised = Try(opset); raised.result.ok()) return raised;
    }
    return own;
  }

  // The target's has all the ops that it lists. The graph's own may still give fewer nodes, if one
  // of its ops has been redefined since.
  Attempt UpToTheTargets() {
    Attempt highest = Try(std::min(target_.max_opset, kNewestOpset));
    bool redefined = false;
    ForEachNode(graph_.body, [&](const Operation& node) {
      redefined |= IsRedefinedBetween(node.op, own_, highest.opset);
    });
    if (own_ >= highest.opset || !redefined) return highest;
    Attempt own = Try(own_);
    const bool better = own.result.ok() && (!highest.result.ok() ||
                                            NodeCount(*own.result) <= NodeCount(*highest.result));
    return better ? std::move(own) : std::move(highest);
  }

  const Graph& graph_;
  const Target& target_;
  const ExpandOptions& options_;
  int64_t own_;
  int64_t first_ = 0;
};

}  // namespace
}  // namespace onnx_io

absl::StatusOr<Graph> ExpandToOnnx(const Graph& graph, const Target& target,
                                   const ExpandOptions& options) {
  return Catching([&] {
    Require(target.is_legal != nullptr, "the target has no predicate");
    if (std::ranges::any_of(graph.body.nodes, onnx_io::IsMeantToBeOverridden))
      return onnx_io::ExpandAroundDefaults(graph, target, options);
    const std::optional<Graph> filled = onnx_io::WithOpsetsFilledIn(graph);
    const Graph& source = filled ? *filled : graph;
    if (options.onnx_opset == 0) return onnx_io::OpsetChoice(source, target, options).Run();
    Require(0 < options.onnx_opset && options.onnx_opset <= onnx_io::kNewestOpset,
            "expected an opset from 1 to ", onnx_io::kNewestOpset, ", but found ",
            options.onnx_opset);
    Require(target.max_opset == 0 || options.onnx_opset <= target.max_opset, "opset ",
            options.onnx_opset, " is past ", target.max_opset, ", the highest of ", target.name);
    return onnx_io::ExpandInOpset(source, target, options, options.onnx_opset);
  });
}

absl::Status SaveOnnx(const Graph& graph, const std::string& path) {
  return Catching([&] {
    ThrowUnlessOk(Verify(graph));
    const onnx_io::Writability writability(graph, onnx_io::OpsetOf(graph));
    const bool ready = graph.metadata.contains(onnx_io::kOpsetAttr) &&
                       writability.IsWritable(graph.body) && onnx_io::HasOwnResults(graph);
    if (ready) return onnx_io::WriteModel(graph, path);
    const Target any_opset{.name = "ONNX", .is_legal = PurePredicate{[&](const Call& call) {
                                             return writability.IsOnnxOp(call.op);
                                           }}};
    onnx_io::WriteModel(ValueOrThrow(ExpandToOnnx(graph, any_opset)), path);
  });
}

}  // namespace expander
