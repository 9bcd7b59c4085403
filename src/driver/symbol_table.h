// The symbols that are in scope, and the values from which each can be read.
#ifndef EXPANDER_DRIVER_SYMBOL_TABLE_H_
#define EXPANDER_DRIVER_SYMBOL_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "driver/trace_node.h"

namespace expander {

struct SymbolSource {
  enum class Kind {
    kAxis,
    kElement,
    // An element that no `ReadSizes` binds, since the target has none.
    kUnboundElement,
  };
  std::string name;
  // Null for a symbol that a host knows, but that none of the values at hand holds alone.
  NodePtr node;
  Kind kind = Kind::kAxis;
  int64_t index = 0;
  Facts facts = 0;
};

class SymbolTable {
 public:
  // A graph's symbols are its own. Those that go to a host meet the ones of other drivers.
  enum class Freshness { kInTable, kInProcess };

  explicit SymbolTable(Freshness freshness) : freshness_(freshness) {}

  // Null for a symbol that is not in scope.
  const SymbolSource* Find(const std::string& symbol) const;
  bool InScope(const SymInt& size) const;
  Facts FactsOf(const SymInt& size) const;

  void Define(SymbolSource source);
  // Makes `node` the source of the lone symbols in its shape that have none. True if there are any.
  bool DefineAxes(const NodePtr& node);
  // Brings a host's size into scope. `place`, if it has a node, holds its value.
  void Declare(const SymInt& size, SymbolSource place);
  // An equal size in which declared expressions stand in for the symbols that have no source.
  SymInt InReadableTerms(const SymInt& size) const;

  // `prefix` is '?' for a size, and '$' for any integer.
  SymInt Fresh(char prefix);
  size_t fresh_count() const { return fresh_count_; }
  // Replaces each size that is not in scope by a fresh symbol, equal ones by the same.
  void Adopt(std::vector<TensorType>& types);

  size_t size() const { return sources_.size(); }
  // Takes all but the first `count` out of scope, and returns them.
  std::vector<SymbolSource> Truncate(size_t count);

 private:
  bool IsReadable(const SymInt& size) const;

  Freshness freshness_;
  size_t fresh_count_ = 0;
  std::vector<SymbolSource> sources_;
  absl::flat_hash_map<std::string, size_t> index_;
  // A declared expression, and the symbol under which its source is kept.
  std::vector<std::pair<SymInt, SymInt>> stand_ins_;
};

}  // namespace expander

#endif  // EXPANDER_DRIVER_SYMBOL_TABLE_H_
