// Carries what has been found in a graph's canonical form back to the graph itself, so that every
// node that is not raised stays as its source wrote it.
#ifndef EXPANDER_PASSES_RAISE_SOURCE_EDITOR_H_
#define EXPANDER_PASSES_RAISE_SOURCE_EDITOR_H_

#include <cstddef>
#include <optional>
#include <unordered_map>
#include <vector>

#include "passes/raise/recognizer.h"

namespace expander {

// The graph in the ops of `PatternTarget`. Each value is named after the one in `source` that it
// stands for. Empty if `source` is faulty, which expansion will report.
std::optional<Graph> CanonicalForm(const Graph& source, const Target& target,
                                   const ExpandOptions& options);

class SourceEditor {
 public:
  // Both must outlive the editor.
  SourceEditor(const Graph& source, const Terms& canonical);

  // Has `call` give `root`, which is a value of the canonical form. False if the source has no one
  // place for it, as when the nodes lie in several functions or in a loop that was unrolled.
  bool Replace(ValueId root, const SpelledCall& call);
  // Empty if nothing was replaced. The nodes that are no longer needed are still there.
  std::optional<Graph> Result() &&;

 private:
  struct Scope {
    const Operation* owner = nullptr;
    const Block* parent = nullptr;
    // How many blocks around it, itself included, may run many times.
    int loops = 0;
  };
  struct Place {
    const Block* block = nullptr;
    // Grows along the graph.
    size_t order = 0;
    const Operation* producer = nullptr;
  };
  using Scopes = std::unordered_map<const Block*, Scope>;

  static void FindScopes(const Block& block, Scope scope, Scopes& scopes);
  void FindPlaces(const Block& block, size_t& order);
  ValueId SourceOf(ValueId canonical_value) const;
  // What the value is called in `block`, or `kAbsent` if it is not seen there.
  ValueId SeenFrom(const Block* block, ValueId id) const;
  ValueId NewValue() { return static_cast<ValueId>(source_.values.size() + added_values_++); }
  void Apply(Block& block);

  const Graph& source_;
  const Terms& canonical_;
  Scopes scopes_;
  Scopes canonical_scopes_;
  std::vector<Place> places_;
  size_t added_values_ = 0;
  // The nodes that give each replaced value; the last is the composite.
  std::unordered_map<ValueId, std::vector<Operation>> replacements_;
};

}  // namespace expander

#endif  // EXPANDER_PASSES_RAISE_SOURCE_EDITOR_H_
