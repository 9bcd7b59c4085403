// The nodes of a typed graph as the calls that a target is asked about.
#ifndef EXPANDER_EMITTER_TARGETS_GRAPH_CALLS_H_
#define EXPANDER_EMITTER_TARGETS_GRAPH_CALLS_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "emitter/dialects.h"
#include "expander/graph.h"
#include "expander/target.h"

namespace expander {

// A value that belongs to no emitter, for asking a target about a node that does not exist yet.
NodePtr StandInFor(TensorType type, Attr value = {});

class GraphCalls {
 public:
  // `graph` must outlive this. Constants that it gains later are not seen as such.
  GraphCalls(const Graph& graph, const Target& target);

  // With defaults filled in, and with the values of constant operands. `node` need not be in the
  // graph, as long as its operands and results are.
  Call Of(const Operation& node) const;
  bool IsConstant(ValueId id) const { return constants_.contains(id); }

 private:
  const Graph& graph_;
  std::string processor_;
  Dialects dialects_;
  absl::flat_hash_map<ValueId, Attr> constants_;
};

}  // namespace expander

#endif  // EXPANDER_EMITTER_TARGETS_GRAPH_CALLS_H_
