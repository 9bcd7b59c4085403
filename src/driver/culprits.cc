#include "driver/culprits.h"

#include <algorithm>
#include <set>
#include <vector>

#include "driver/trace_node.h"
#include "emitter/registration.h"
#include "llvm/ADT/STLExtras.h"
#include "support/strings.h"

namespace expander {
namespace {

std::vector<std::string> OperandNames(const Call& call) {
  const Expanders expanders = FindExpanders(call.op, call.processor);
  const Registration* way = expanders.with_signature;
  std::vector<std::string> names;
  if (way != nullptr && way->signature) names = way->signature->operand_names();
  while (names.size() < call.operands.size()) names.push_back(Text("operand ", names.size()));
  return names;
}

}  // namespace

std::string Culprits(const Call& inner, const Call& outer, std::span<const Step> steps) {
  std::set<const Node*> given;
  for (const NodePtr& operand : outer.operands) given.insert(operand.get());
  std::set<const Node*> sources;
  for (const NodePtr& operand : inner.operands) sources.insert(operand.get());
  const auto leads_on = [&](const NodePtr& result) {
    return sources.contains(result.get()) && !given.contains(result.get());
  };
  for (const Step& step : llvm::reverse(steps)) {
    if (std::ranges::none_of(step.results, leads_on)) continue;
    for (const NodePtr& operand : step.call.operands) sources.insert(operand.get());
  }

  const std::vector<std::string> names = OperandNames(outer);
  std::vector<std::string> culprits;
  for (const auto& [i, operand] : llvm::enumerate(outer.operands)) {
    if (operand && sources.contains(operand.get()))
      culprits.push_back(Text(names[i], ": ", operand->type()));
  }
  return culprits.empty() ? "" : Text("\n  it comes from ", outer.op, "'s ", Join(culprits));
}

}  // namespace expander
