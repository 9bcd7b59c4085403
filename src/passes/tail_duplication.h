// Every value needs a rank, which the results of an `If` lack where its branches differ in it.
// Exporters write that for a squeeze of a symbolic axis. With a copy in each branch of the nodes
// that use those results, the branches meet only at the end of the block, where the ranks mostly
// agree.
#ifndef EXPANDER_PASSES_TAIL_DUPLICATION_H_
#define EXPANDER_PASSES_TAIL_DUPLICATION_H_

#include <functional>
#include <optional>

#include "expander/graph.h"

namespace expander {

// What an expansion that failed found out about the values of its source.
struct FoundTypes {
  // Null for a value that it did not reach.
  std::function<const TensorType*(ValueId)> type_of;
  // Whether an executable would know the value by compiling once more.
  std::function<bool(ValueId)> will_be_constant;
};

// The graph after one such step, or nothing if no `If` is helped by it.
std::optional<Graph> DuplicateTail(const Graph& graph, const FoundTypes& found);

}  // namespace expander

#endif  // EXPANDER_PASSES_TAIL_DUPLICATION_H_
