// The graph that an audit compares with: the same nodes, in f64.
#ifndef EXPANDER_AUDIT_REFERENCE_H_
#define EXPANDER_AUDIT_REFERENCE_H_

#include <vector>

#include "expander/expander.h"

namespace expander {

// `graph`, typed for these inputs and expanded until any float dtype would do for each node: to
// meta-ops and built-in composites. Those are kept because they know their own f64 formulas.
Graph Retypable(const Graph& graph, const std::vector<Tensor>& inputs, const Bindings& bindings);

// A `Retypable` graph with f64 for every arithmetic float. Its values keep their ids.
Graph Widened(Graph graph);
Tensor Widened(const Tensor& tensor);
std::vector<Tensor> Widened(std::vector<Tensor> tensors);

}  // namespace expander

#endif  // EXPANDER_AUDIT_REFERENCE_H_
