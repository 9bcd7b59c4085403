#include "ir/size_rules.h"

#include <optional>

#include "llvm/ADT/STLExtras.h"
#include "support/strings.h"

namespace expander {
namespace {

constexpr char kSizeRulesKey[] = "size_rules";

}  // namespace

std::vector<SizeRule> SizeRulesOf(const Graph& graph) {
  std::vector<SizeRule> rules;
  const auto found = graph.metadata.find(kSizeRulesKey);
  if (found == graph.metadata.end()) return rules;
  for (const auto& rule : found->second.as<std::vector<std::vector<Attr>>>()) {
    Require(rule.size() == 2, "each of the ", kSizeRulesKey, " is a size and a text");
    rules.push_back({rule[0].as<SymInt>(), rule[1].as<std::string>()});
  }
  return rules;
}

void SetSizeRules(Graph& graph, const std::vector<SizeRule>& rules) {
  std::vector<Attr> items;
  for (const auto& [holds, text] : rules) items.emplace_back(std::vector<Attr>{holds, text});
  if (!items.empty()) graph.metadata[kSizeRulesKey] = items;
}

void CheckSizeRules(const std::vector<SizeRule>& rules,
                    const std::map<std::string, int64_t>& sizes) {
  const auto lookup = [&](const std::string& name) {
    const auto found = sizes.find(name);
    return found != sizes.end() ? std::optional<SymInt>(found->second) : std::nullopt;
  };
  for (const SizeRule& rule : rules) {
    if (rule.holds.Substitute(lookup) != 0) continue;
    std::string found;
    for (const SymInt& symbol : rule.holds.symbols()) {
      if (const std::optional<SymInt> size = lookup(symbol.name()))
        found += Text(found.empty() ? ", but " : " and ", symbol, " is ", *size);
    }
    Fail("the model holds only where ", rule.text, found);
  }
}

void CheckSizeRules(const std::vector<SizeRule>& rules, const Graph& graph,
                    const std::vector<Tensor>& inputs) {
  if (rules.empty()) return;
  std::map<std::string, int64_t> sizes;
  for (const auto& [id, input] : llvm::zip(graph.body.arguments, inputs)) {
    const std::optional<Dims>& shape = graph.type(id).shape;
    if (!shape || shape->size() != input.shape().size()) continue;
    for (const auto& [dim, size] : llvm::zip(*shape, input.shape())) {
      if (dim.kind() == SymInt::Kind::kSymbol) sizes.emplace(dim.name(), size);
    }
  }
  CheckSizeRules(rules, sizes);
}

}  // namespace expander
