#include "emitter/targets/vocabulary.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "emitter/signature.h"
#include "emitter/targets/built_in_targets.h"
#include "expander/expander.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander::target_file {
namespace {

// A plug-in's malformed signature is reported when its op is called, and only a body can read one
// in parentheses.
std::optional<Signature> Parsed(const std::string& text) {
  if (text.empty() || text.starts_with('(')) return {};
  auto signature = Catching([&] { return Signature(text); });
  return signature.ok() ? std::optional(*std::move(signature)) : std::nullopt;
}

}  // namespace

Vocabulary::Vocabulary() {
  for (OpInfo& op : ListOps()) signatures_.emplace(std::move(op.name), std::move(op.signature));
  const std::string standard(*EmbeddedTargetFile("onnx"));
  for (const auto line : absl::StrSplit(standard, '\n', absl::SkipEmpty())) {
    if (line.front() != '#') signatures_.try_emplace(std::string(line));
  }
}

std::string Vocabulary::OpNamed(const std::string& word) const {
  if (Knows(word)) return word;
  const auto found = std::ranges::find_if(
      signatures_, [&](const auto& entry) { return absl::EqualsIgnoreCase(entry.first, word); });
  return found != signatures_.end() ? found->first : word;
}

std::string Vocabulary::Suggestion(const std::string& op) const {
  if (const std::string qualified = OpNamed("onnx." + op); Knows(qualified)) {
    return Text("; did you mean ", qualified, "?");
  }
  std::vector<std::string> names;
  for (const auto& [name, signature] : signatures_) names.push_back(name);
  return DidYouMean(op, names);
}

std::string Vocabulary::Fault(const std::string& op, const Condition& condition) const {
  const bool of_operand = condition.subject == Condition::Subject::kOperand;
  if (!Knows(op) || (!of_operand && condition.subject != Condition::Subject::kAttribute)) return "";
  const std::optional<Signature> signature = Parsed(signatures_.at(op));
  if (!signature) return "";
  const std::vector<std::string> operands = signature->operand_names();
  if (of_operand) {
    if (signature->is_variadic() || *condition.operand < operands.size()) return "";
    return Text(op, " has no ", condition.name, "; its operands, from 0, are ", Join(operands));
  }
  std::vector<std::string> names = signature->attribute_names();
  const std::string listed = names.empty() ? "" : Text("; it has ", Join(names));
  names.insert(names.end(), operands.begin(), operands.end());
  names.insert(names.end(),
               {"opset", "rank", "result", "cost", "operand0", "operand1", "operand2"});
  if (std::ranges::count(names, condition.name) > 0) return "";
  const std::string guess = DidYouMean(condition.name, names);
  return Text(op, " has no attribute ", condition.name, guess.empty() ? listed : guess);
}

std::optional<size_t> Vocabulary::OperandNamed(const std::string& op,
                                               const std::string& name) const {
  const std::optional<Signature> signature = Knows(op) ? Parsed(signatures_.at(op)) : std::nullopt;
  if (!signature) return {};
  const std::vector<std::string> operands = signature->operand_names();
  const auto found = std::ranges::find(operands, name);
  return found != operands.end() ? std::optional<size_t>(found - operands.begin()) : std::nullopt;
}

}  // namespace expander::target_file
