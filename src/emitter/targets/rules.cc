#include "emitter/targets/rules.h"

#include <algorithm>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "emitter/dialects.h"
#include "expander/registry.h"
#include "llvm/ADT/iterator_range.h"
#include "support/strings.h"

namespace expander::target_file {
namespace {

auto RulesFor(const Rules& rules, const Call& call) {
  return llvm::make_range(rules.equal_range(call.op));
}

bool Takes(const Rule& rule, const Call& call) {
  return (!rule.predicate || rule.predicate(call)) &&
         std::ranges::all_of(rule.conditions, [&](const Condition& c) { return c.Holds(call); });
}

// The conditions of the line that comes nearest to taking the call.
std::span<const Condition> NearestLine(const Rules& rules, const Call& call) {
  std::span<const Condition> nearest;
  auto fewest = std::numeric_limits<ptrdiff_t>::max();
  for (const auto& [op, rule] : RulesFor(rules, call)) {
    const auto broken =
        std::ranges::count_if(rule.conditions, [&](const Condition& c) { return !c.Holds(call); });
    if (rule.predicate || broken >= fewest) continue;
    nearest = rule.conditions;
    fewest = broken;
  }
  return nearest;
}

double CostOf(const Rules& rules, const Call& call) {
  std::optional<double> cheapest;
  for (const auto& [op, rule] : RulesFor(rules, call)) {
    if ((!cheapest || rule.cost < *cheapest) && Takes(rule, call)) cheapest = rule.cost;
  }
  return cheapest.value_or(Rule().cost);
}

// `undefined` holds the listed ops that have no expander.
std::string WhyNot(const Rules& rules, const std::vector<std::string>& undefined,
                   const Call& call) {
  std::vector<std::string> demands;
  for (const Condition& condition : NearestLine(rules, call)) {
    if (!condition.Holds(call)) demands.push_back(condition.Demand());
  }
  if (!demands.empty()) {
    return Text("the target takes ", call.op, " ", Join(demands, " and "), " only");
  }
  for (const std::string& op : undefined) {
    if (op == call.op || DidYouMean(op, {call.op}).empty()) continue;
    return Text("the target lists ", op, " (did you mean ", call.op, "?)");
  }
  return "";
}

std::string LineFor(const Rules& rules, const Call& call) {
  std::string line = call.op;
  for (const Condition& condition : NearestLine(rules, call)) {
    if (const auto fitted = condition.FittedTo(call)) line += Text(" ", *fitted);
  }
  return line;
}

std::string CommonestDialect(const Rules& rules) {
  std::map<std::string, int> lines = {{"", 0}};
  for (const auto& [op, rule] : rules) ++lines[std::string(DialectOf(op))];
  return std::ranges::max_element(lines, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace

void Install(Rules rules, Target& target) {
  target.dialect = CommonestDialect(rules);
  std::vector<std::string> undefined;
  for (const auto& [op, rule] : rules) {
    if (!MetaOpNamed(op) && !IrBuilderRegistry::Instance().HasOp(op)) undefined.push_back(op);
  }
  const auto shared = std::make_shared<const Rules>(std::move(rules));
  target.is_legal = PurePredicate{[shared](const Call& call) {
    return std::ranges::any_of(RulesFor(*shared, call),
                               [&](const auto& line) { return Takes(line.second, call); });
  }};
  target.why_not = [shared, undefined](const Call& call) {
    return WhyNot(*shared, undefined, call);
  };
  target.line_for = [shared](const Call& call) { return LineFor(*shared, call); };
  target.cost = [shared](const Call& call) { return CostOf(*shared, call); };
}

}  // namespace expander::target_file
