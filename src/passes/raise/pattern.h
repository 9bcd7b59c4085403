// The patterns that raising looks for, traced from the bodies of spellings.
#ifndef EXPANDER_PASSES_RAISE_PATTERN_H_
#define EXPANDER_PASSES_RAISE_PATTERN_H_

#include <memory>
#include <string>
#include <vector>

#include "emitter/registration.h"
#include "expander/expander.h"
#include "passes/raise/terms.h"

namespace expander {

// The ops that patterns are made of, and that graphs are brought to before they are matched.
Target PatternTarget(std::string processor);

// What a spelling emits for one call.
struct Pattern {
  std::shared_ptr<const Registration> spelling;
  Attrs attrs;
  // Its first output is the op's first result.
  Graph graph;
  // The input of `graph` for each operand of the call; `kAbsent` for an absent one.
  std::vector<ValueId> operands;
  std::unique_ptr<const Terms> terms;

  ValueId root() const { return graph.body.results.front(); }
};
using PatternPtr = std::shared_ptr<const Pattern>;

// Null if the body declines or fails. An absent operand has the dtype `kNone`.
PatternPtr TracePattern(const std::shared_ptr<const Registration>& spelling,
                        const std::vector<TensorType>& operands, const Attrs& attrs,
                        const std::string& processor);

// A pattern for each choice of optional operands, traced on samples with the default attributes,
// the largest first. It gives the outline of what the spelling emits for any call. Of the user's
// definitions only those are traced whose op the target can take.
std::vector<PatternPtr> SamplePatterns(const Target& target);

}  // namespace expander

#endif  // EXPANDER_PASSES_RAISE_PATTERN_H_
