// Seeded random graphs, each node with its reference value and a bound on any backend's error.
#ifndef EXPANDER_TESTS_TESTING_RANDOM_GRAPH_H_
#define EXPANDER_TESTS_TESTING_RANDOM_GRAPH_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "expander/graph.h"

namespace expander {

struct BoundedValue {
  Tensor value;
  // For each element, as f64: how far a right answer may be from `value`.
  Tensor bound;
};

// What `op` gives for these operands, computed without the driver's help where it is a meta-op.
// Empty if the op refuses them, or if the bound would be of no use: a result is extreme, or a step
// function has an inexact operand. `attrs` must be canonical and hold no symbols.
std::optional<BoundedValue> EvaluateWithBound(const std::string& op,
                                              const std::vector<BoundedValue>& operands,
                                              const Attrs& attrs);

struct RandomGraph {
  // Untyped but for its inputs.
  Graph graph;
  std::vector<Tensor> inputs;
  // By value id.
  std::vector<BoundedValue> values;
};

// The same seed gives the same graph on every machine.
RandomGraph MakeRandomGraph(uint64_t seed, bool with_f64);

}  // namespace expander

#endif  // EXPANDER_TESTS_TESTING_RANDOM_GRAPH_H_
