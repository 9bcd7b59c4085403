// Orders the nodes of a graph into stages that run on the host and on the device in turn.
#ifndef EXPANDER_PASSES_PARTITION_STAGES_H_
#define EXPANDER_PASSES_PARTITION_STAGES_H_

#include <cstddef>
#include <vector>

#include "expander/graph.h"

namespace expander::partitioning {

// Which node reads which, by their positions in the graph's body. Constants take no part, since
// every piece has its own.
struct Dependencies {
  explicit Dependencies(const Graph& graph);

  std::vector<size_t> nodes;
  std::vector<std::vector<size_t>> producers;
  std::vector<std::vector<size_t>> consumers;
};

struct Stage {
  bool on_device;
  // In the graph's order.
  std::vector<size_t> nodes;
};

// The fewest stages, none of them empty. `on_device` is by node.
std::vector<Stage> PlanStages(const Dependencies& graph, const std::vector<bool>& on_device);

}  // namespace expander::partitioning

#endif  // EXPANDER_PASSES_PARTITION_STAGES_H_
