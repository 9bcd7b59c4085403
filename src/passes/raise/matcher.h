// Finds a pattern in a graph, up to the order and grouping of sums and products.
#ifndef EXPANDER_PASSES_RAISE_MATCHER_H_
#define EXPANDER_PASSES_RAISE_MATCHER_H_

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "llvm/ADT/STLFunctionalExtras.h"
#include "passes/raise/pattern.h"
#include "passes/raise/terms.h"

namespace expander {

// What stands for an operand: a value of the graph, transposed if `perm` is not empty.
struct Binding {
  ValueId value = kAbsent;
  ShapeVector perm;
  friend bool operator==(const Binding&, const Binding&) = default;
};

struct Match {
  // By the pattern's input.
  std::map<ValueId, Binding> bindings;
  // The nodes that the pattern covers, some of them more than once.
  std::vector<const Operation*> nodes;
  // Where the graph has another constant or attribute than the pattern: the pattern's, then its
  // own.
  std::vector<std::pair<Attr, Attr>> differences;
};

enum class Likeness {
  // Constants and attributes may differ.
  kOutline,
  // Constants may differ only as they do when they are written to a few digits.
  kExact,
};

// Calls `accept` for each way in which `pattern` gives the value `root` of `graph`, until it
// returns true. `match` holds the bindings that are already settled.
bool ForEachMatch(const Pattern& pattern, const Terms& graph, ValueId root, Likeness likeness,
                  Match match, llvm::function_ref<bool(const Match&)> accept);

}  // namespace expander

#endif  // EXPANDER_PASSES_RAISE_MATCHER_H_
