#include "passes/stuck_report.h"

#include "absl/container/flat_hash_map.h"
#include "expander/registry.h"
#include "ir/graph_walk.h"
#include "support/strings.h"

namespace expander {
namespace {

bool HasExpander(const std::string& op) {
  return MetaOpNamed(op) || IrBuilderRegistry::Instance().HasOp(op);
}

std::string ReportWithRemedies(const Stuck& stuck, const FactNames& facts, const Target& target,
                               Purpose purpose) {
  std::vector<std::string> remedies;
  if (purpose == Purpose::kExpand) {
    const std::string& cure = stuck.failure->cure;
    if (!cure.empty()) remedies.push_back(Text("add \"", cure, "\" to the target"));
    remedies.push_back(Text("pass --keep ", stuck.op));
  }
  const auto pass = [&](const auto&... flag) {
    remedies.push_back(Text(remedies.empty() ? "pass " : "", flag...));
  };
  if (!HasExpander(stuck.op)) pass("--plugin with a library that defines it");
  const NeedsBindings::Names names = facts.NamesOf(stuck.failure->needs);
  for (const std::string& name : names.constants) pass("--const ", name, "=FILE");
  for (const std::string& name : names.dims) pass("--dim ", name, "=N");
  return Text(stuck.Report(target.name), remedies.empty() ? "" : "\n  ", Join(remedies, ", or "));
}

}  // namespace

Facts FactNames::Add(Fact fact, bool likely) {
  constexpr int kSharedBit = 63;
  const int bit = likely && bits_used_ < kSharedBit ? bits_used_++ : kSharedBit;
  return facts_.emplace_back(Facts{1} << bit, std::move(fact)).first;
}

NeedsBindings::Names FactNames::NamesOf(Facts facts) const {
  NeedsBindings::Names names;
  for (const auto& [bit, fact] : facts_) {
    if ((facts & bit) != 0) (fact.is_size ? names.dims : names.constants).insert(fact.name);
  }
  return names;
}

void ReportStuckOps(const Graph& graph, std::span<const Stuck> stuck_ops, const FactNames& facts,
                    const Target& target, Purpose purpose) {
  if (stuck_ops.empty()) return;
  absl::flat_hash_map<const Provenance*, const Stuck*> by_provenance;
  for (const Stuck& stuck : stuck_ops) by_provenance[stuck.provenance.get()] = &stuck;
  std::vector<std::string> reports;
  std::vector<const Stuck*> followers;
  Facts needs = 0;
  ForEachNode(graph.body, [&](const Operation& node) {
    const auto found = by_provenance.find(node.provenance.get());
    if (found == by_provenance.end()) return;
    const Stuck& stuck = *found->second;
    needs |= stuck.failure->needs;
    if (stuck.follows_stuck_op && HasExpander(node.op)) {
      followers.push_back(&stuck);
    } else {
      reports.push_back(ReportWithRemedies(stuck, facts, target, purpose));
    }
  });
  if (reports.empty() && followers.empty()) return;
  if (reports.empty()) {
    reports.push_back(ReportWithRemedies(*followers.front(), facts, target, purpose));
  } else if (!followers.empty()) {
    reports.push_back(Text(followers.size(), " more nodes could not be typed because of this"));
  }
  if (needs != 0) throw NeedsBindings(Join(reports, "\n"), facts.NamesOf(needs));
  throw Unsupported(Join(reports, "\n"));
}

}  // namespace expander
