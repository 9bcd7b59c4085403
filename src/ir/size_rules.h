// Conditions on the sizes of a graph's inputs, outside which its source does not vouch for it. They
// lie in the graph's metadata.
#ifndef EXPANDER_IR_SIZE_RULES_H_
#define EXPANDER_IR_SIZE_RULES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "expander/graph.h"

namespace expander {

struct SizeRule {
  // 0 where the rule is broken.
  SymInt holds;
  // Such as "seq <= 512".
  std::string text;
};

std::vector<SizeRule> SizeRulesOf(const Graph& graph);
void SetSizeRules(Graph& graph, const std::vector<SizeRule>& rules);

// Throws `Error` for a rule that `sizes` break. One that they leave open passes.
void CheckSizeRules(const std::vector<SizeRule>& rules,
                    const std::map<std::string, int64_t>& sizes);
// Likewise, for the sizes that `inputs` give the graph's symbols.
void CheckSizeRules(const std::vector<SizeRule>& rules, const Graph& graph,
                    const std::vector<Tensor>& inputs);

}  // namespace expander

#endif  // EXPANDER_IR_SIZE_RULES_H_
