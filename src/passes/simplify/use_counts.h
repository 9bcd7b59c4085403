// Who defines each value, and how often it is used, kept up to date while a graph is rewritten.
//
// The counts only decide whether a rewrite pays. No node is deleted by them, so it does no harm
// that a node with sub-graphs, effects or several results never counts as dead.
#ifndef EXPANDER_PASSES_SIMPLIFY_USE_COUNTS_H_
#define EXPANDER_PASSES_SIMPLIFY_USE_COUNTS_H_

#include <cstdint>
#include <vector>

#include "expander/graph.h"

namespace expander {

class UseCounts {
 public:
  // The nodes of `graph` must stay where they are.
  explicit UseCounts(const Graph& graph);

  // A new node, which is dead until its result is used.
  void Add(const Operation& node, const Block& block);
  // Null for an argument.
  const Operation* producer(ValueId id) const { return values_[id].producer; }
  const Block* block(ValueId id) const { return values_[id].block; }
  int64_t uses(ValueId id) const { return values_[id].uses; }
  bool IsDead(const Operation& node) const;

  // How many nodes other than constants come to life, and how many die.
  struct Change {
    int64_t born = 0;
    int64_t died = 0;
  };
  // Hands `count` of the uses of `from` to `to`.
  Change Move(ValueId from, ValueId to, int64_t count);

 private:
  struct Value {
    const Operation* producer = nullptr;
    const Block* block = nullptr;
    int64_t uses = 0;
  };

  void Count(const Block& block);
  // Returns how many nodes this brings to life, or ends.
  int64_t Adjust(ValueId id, int64_t by);

  std::vector<Value> values_;
  std::vector<ValueId> pending_;
};

}  // namespace expander

#endif  // EXPANDER_PASSES_SIMPLIFY_USE_COUNTS_H_
