// The values in scope at one place of a forward walk, found by what they hold.
#ifndef EXPANDER_PASSES_SIMPLIFY_VALUE_TABLE_H_
#define EXPANDER_PASSES_SIMPLIFY_VALUE_TABLE_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "expander/graph.h"

namespace expander {

class ValueTable {
 public:
  explicit ValueTable(const Graph& graph) : graph_(graph) {}

  // An `isolated` block sees no value of those around it.
  void Enter(const Block& block, bool isolated);
  void Leave() { scopes_.pop_back(); }
  // How many blocks lie around the outermost one whose values are seen here.
  size_t outermost_visible() const { return scopes_.back().outermost_visible; }

  // An earlier node with the same op, operands, attributes and types. If there is none, `node`
  // becomes it, and must stay where it is.
  const Operation* FindOrAdd(const Operation& node);
  // Likewise the first value that holds these sizes, which are a list.
  ValueId FindOrAddSizes(const Attr& sizes, ValueId id);
  // A constant of the outermost visible block with the same bytes, or `kAbsent`. Unless
  // `compare_weights`, a large one is equal only to its copies.
  ValueId FindConstant(const Attr& tensor, bool compare_weights) const;
  void AddConstant(const Attr& tensor, bool compare_weights, ValueId id);

  void NoteSymbols(ValueId id);
  // The first value that has the symbol as a size, or `kAbsent`.
  ValueId Definer(const std::string& symbol) const;

 private:
  struct Holder {
    Attr contents;
    ValueId id;
  };
  struct Scope {
    size_t outermost_visible = 0;
    absl::flat_hash_map<size_t, const Operation*> nodes;
    absl::flat_hash_map<size_t, Holder> sizes;
    absl::flat_hash_map<size_t, Holder> constants;
    absl::flat_hash_map<std::string, ValueId> definers;
  };

  const Graph& graph_;
  std::vector<Scope> scopes_;
};

}  // namespace expander

#endif  // EXPANDER_PASSES_SIMPLIFY_VALUE_TABLE_H_
