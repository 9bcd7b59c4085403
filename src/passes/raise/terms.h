// A graph of canonical ops, read as sums and products, so that the many ways to group and to order
// the same arithmetic look alike.
#ifndef EXPANDER_PASSES_RAISE_TERMS_H_
#define EXPANDER_PASSES_RAISE_TERMS_H_

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "expander/graph.h"
#include "passes/simplify/use_counts.h"

namespace expander {

// `number` plus the parts times their weights, or `number` times the parts raised to them.
struct Combination {
  double number = 0;
  std::vector<std::pair<ValueId, double>> parts;
  // Those that have been opened up to find it.
  std::vector<const Operation*> nodes;
};

enum class Arithmetic { kSum, kProduct };

class Terms {
 public:
  // `graph` must outlive this.
  explicit Terms(const Graph& graph);

  const Graph& graph() const { return graph_; }
  const UseCounts& counts() const { return counts_; }
  // Null for an argument.
  const Operation* producer(ValueId id) const { return counts_.producer(id); }
  std::optional<Tensor> ConstantOf(ValueId id) const;
  // What the value's producer does, if it is such arithmetic on floats.
  std::optional<Arithmetic> ArithmeticOf(ValueId id) const;
  // A bit for each other op that the value is computed from by arithmetic alone.
  uint64_t Ingredients(ValueId id) const { return ingredients_[id]; }

  // The value as a sum or a product, for each choice of how far to open it up. The furthest is
  // first.
  const std::vector<Combination>& Readings(ValueId id, Arithmetic kind) const;
  // Readings are worked out on first use. After this, threads may share the object.
  void ReadAll() const;

 private:
  std::optional<double> NumberOf(ValueId id) const;
  // The operands of such arithmetic, each with its weight.
  Combination Opened(const Operation& node, Arithmetic kind) const;
  std::vector<Combination> Read(ValueId id, double weight, Arithmetic kind, int depth) const;

  const Graph& graph_;
  UseCounts counts_;
  std::vector<uint64_t> ingredients_;
  mutable std::unordered_map<int64_t, std::vector<Combination>> readings_;
};

}  // namespace expander

#endif  // EXPANDER_PASSES_RAISE_TERMS_H_
