#include "passes/stuck_report.h"

#include "absl/container/flat_hash_map.h"
#include "emitter/targets/graph_calls.h"
#include "expander/registry.h"
#include "ir/graph_walk.h"
#include "passes/obstacles.h"
#include "support/strings.h"

namespace expander {
namespace {

bool HasExpander(const std::string& op) {
  return MetaOpNamed(op) || IrBuilderRegistry::Instance().HasOp(op);
}

// What the target has against an op, and the line that would take it.
struct Objection {
  std::string why;
  std::string line;
};

Objection ObjectionTo(const Call& call, const Target& target) {
  return {target.why_not ? target.why_not(call) : "",
          target.line_for ? target.line_for(call) : call.op};
}

Obstacle ObstacleOf(const Stuck& stuck, const Objection& own, const FactNames& facts,
                    const Target& target, Purpose purpose) {
  const Failure& failure = *stuck.failure;
  Obstacle obstacle{.cause = failure.explanation,
                    .example = stuck.Report(target.name),
                    .nodes = {{stuck.provenance->source(), stuck.op, own.line}}};
  // Where the target lists the op but not as it is here, that is what its owner can act on.
  const bool is_listed = !own.why.empty() && own.line != stuck.op;
  if (is_listed && obstacle.example.find(own.why) == std::string::npos) {
    obstacle.example += Text("\n  ", own.why);
  }
  if (failure.blamed) {
    const Objection inner = ObjectionTo(*failure.blamed, target);
    obstacle.cause =
        inner.why.empty() ? Text("the target does not take ", failure.blamed->op) : inner.why;
    obstacle.line = target.line_for ? inner.line : failure.cure;
  } else if (is_listed) {
    obstacle.cause = own.why;
    obstacle.line = own.line;
  }
  if (purpose == Purpose::kRun) {
    obstacle.line.clear();
  } else if (!own.line.empty() && !own.line.starts_with('@')) {
    obstacle.flags.push_back(Text(kKeepFlag, stuck.op));
  }
  if (!HasExpander(stuck.op))
    obstacle.flags.emplace_back("--plugin with a library that defines it");
  const NeedsBindings::Names names = facts.NamesOf(failure.needs);
  for (const std::string& name : names.constants) {
    obstacle.flags.push_back(Text("--const ", name, "=FILE"));
  }
  for (const std::string& name : names.dims) obstacle.flags.push_back(Text("--dim ", name, "=N"));
  for (const std::string& name : names.shapes)
    obstacle.flags.push_back(Text("--shape ", name, "=N,N"));
  return obstacle;
}

}  // namespace

Facts FactNames::Add(Fact fact, bool likely) {
  const int bit = likely && bits_used_ < kSharedBit ? bits_used_++ : kSharedBit;
  return facts_.emplace_back(Facts{1} << bit, std::move(fact)).first;
}

NeedsBindings::Names FactNames::NamesOf(Facts facts) const {
  NeedsBindings::Names names;
  for (const auto& [bit, fact] : facts_) {
    if ((facts & bit) != 0) (names.*fact.kind).insert(fact.name);
  }
  return names;
}

void ReportStuckOps(const Graph& graph, std::span<const Stuck> stuck_ops, const FactNames& facts,
                    const Target& target, Purpose purpose,
                    const std::function<void(const Obstacle&)>& receive) {
  if (stuck_ops.empty()) return;
  absl::flat_hash_map<const Provenance*, const Stuck*> by_provenance;
  for (const Stuck& stuck : stuck_ops) by_provenance[stuck.provenance.get()] = &stuck;
  const GraphCalls calls(graph, target);
  Obstacles obstacles;
  const auto add = [&](const Operation& node) {
    // A node that stays has lost the operands that were sequences, and may be no valid call.
    const Objection own = Catching([&] {
                            return ObjectionTo(calls.Of(node), target);
                          }).value_or(Objection{"", node.op});
    obstacles.Add(
        ObstacleOf(*by_provenance.at(node.provenance.get()), own, facts, target, purpose));
  };
  std::vector<const Operation*> followers;
  Facts needs = 0;
  ForEachNode(graph.body, [&](const Operation& node) {
    const auto found = by_provenance.find(node.provenance.get());
    if (found == by_provenance.end()) return;
    const Stuck& stuck = *found->second;
    needs |= stuck.failure->needs;
    if (stuck.follows_stuck_op && HasExpander(node.op)) {
      followers.push_back(&node);
    } else {
      add(node);
    }
  });
  if (obstacles.empty() && followers.empty()) return;
  std::string tail;
  if (obstacles.empty()) {
    add(*followers.front());
  } else if (!followers.empty()) {
    tail = Text("\n", followers.size(), " more nodes could not be typed because of this");
  }
  obstacles.Send(receive);
  if (needs != 0) throw NeedsBindings(obstacles.ToString() + tail, facts.NamesOf(needs));
  throw Unsupported(obstacles.ToString() + tail);
}

}  // namespace expander
