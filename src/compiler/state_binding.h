// Which inputs of a graph become state, and which of those its kernels can write in place.
#ifndef EXPANDER_COMPILER_STATE_BINDING_H_
#define EXPANDER_COMPILER_STATE_BINDING_H_

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "expander/graph.h"
#include "kernel/layout.h"
#include "plan/plan.h"

namespace expander {

// See `PlanOptions`.
struct StateRequest {
  std::map<std::string, std::string> outputs_by_input;
  bool find = false;
};

struct StateBinding {
  // In the order of their inputs.
  std::vector<State> states;
  // The values that lie in the buffer of a state, its input included: which state, and the shape of
  // that buffer.
  std::unordered_map<ValueId, size_t> owners;
  Layouts::Rooms rooms;
};

// Before expansion: lets the ops that manage a cache of their own share its past and its present.
// Empty if there is none.
std::optional<Graph> WithSharedCaches(const Graph& source, const StateRequest& request);

// After expansion. Marks the nodes that are to write in place.
StateBinding BindStates(Graph& graph, const StateRequest& request);

// Has the segment that was made of `run` use a state's buffer for each value that lies in it.
void MoveIntoStates(const StateBinding& binding, const Graph& graph, const BasicBlock& run,
                    Segment& segment);

}  // namespace expander

#endif  // EXPANDER_COMPILER_STATE_BINDING_H_
