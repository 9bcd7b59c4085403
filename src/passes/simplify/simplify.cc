// Which rules run, and how often.
#include <algorithm>
#include <cstdint>
#include <utility>

#include "passes/passes.h"
#include "passes/simplify/layout.h"
#include "passes/simplify/rules.h"

namespace expander {
namespace {

// Each round is a walk of the whole graph, and few graphs need a third.
constexpr int kMostRounds = 6;

bool ApplyRules(Rewriter& r, const Operation& node) {
  if (FoldConstantOp(r, node) || DropIdentity(r, node) || DropCopy(r, node) ||
      MergeMovements(r, node) || CancelReshapes(r, node) || MoveQuantizedWeight(r, node) ||
      DropBroadcast(r, node) || RespellSizes(r, node)) {
    return true;
  }
  return r.target().formulas == Formulas::kPlain &&
         (FoldIntoWeights(r, node) || FoldPadIntoConv(r, node));
}

}  // namespace

Graph Simplify(Graph graph, const Target& target) {
  Meanings meanings(target.processor, 0);
  Rewriter r(graph, target, meanings, {});
  r.Walk([&](const Operation& node) { return DropIdentity(r, node) || MergeMovements(r, node); });
  return RemoveDeadCode(std::move(graph));
}

Graph SimplifyToTheEnd(Graph graph, const Target& target, const ExpandOptions& options) {
  const int64_t opset = OpsetOfForms(graph, options);
  Meanings meanings(target.processor, opset);
  bool unfinished = true;
  int64_t transposes = 0;
  for (int round = 0; round < kMostRounds && (unfinished || transposes > 1); ++round) {
    Rewriter r(graph, target, meanings, {.thorough = true, .opset = opset});
    const LayoutPlan plan = transposes > 1 ? PlanLayouts(r) : LayoutPlan();
    if (!unfinished && plan.empty()) break;
    transposes = 0;
    const bool changed = r.Walk([&](const Operation& node) {
      transposes += static_cast<int>(r.Hint(node.results.front()) == MetaOp::Transpose);
      const bool asked_for = std::ranges::count(options.keep, node.op) > 0;
      return !asked_for && (SinkTranspose(r, node, plan) || ApplyRules(r, node));
    });
    unfinished = r.rebuilt();
    if (changed) graph = RemoveDeadCode(std::move(graph));
  }
  return graph;
}

}  // namespace expander
