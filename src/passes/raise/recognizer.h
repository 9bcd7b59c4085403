// Finds the calls that a value of a graph spells out.
//
// A sample pattern gives only an outline, since a body's constants and axes follow its attributes.
// The attributes are guessed from where the graph differs from the sample. Each guess is checked by
// tracing the body again, with those attributes and the real types, and matching that exactly.
#ifndef EXPANDER_PASSES_RAISE_RECOGNIZER_H_
#define EXPANDER_PASSES_RAISE_RECOGNIZER_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "llvm/ADT/STLFunctionalExtras.h"
#include "passes/raise/matcher.h"

namespace expander {

struct SpelledCall {
  const Registration* spelling;
  std::vector<Binding> operands;
  std::vector<TensorType> types;
  Attrs attrs;
  // Each once. Nothing else uses their results, but for the value that they spell out.
  std::vector<const Operation*> nodes;
};

class Recognizer {
 public:
  Recognizer(const Terms& graph, const Target& target);

  // Offers `accept` each call that gives `root`, the largest first, until it returns true.
  bool ForEachCall(ValueId root, llvm::function_ref<bool(const SpelledCall&)> accept);

 private:
  bool Confirm(const Pattern& sample, const Match& outline, ValueId root,
               llvm::function_ref<bool(const SpelledCall&)> accept);
  const Pattern* Traced(const Pattern& sample, const SpelledCall& call);

  const Terms& graph_;
  std::string processor_;
  std::vector<PatternPtr> samples_;
  std::map<std::pair<const Pattern*, std::string>, PatternPtr> traced_;
};

}  // namespace expander

#endif  // EXPANDER_PASSES_RAISE_RECOGNIZER_H_
