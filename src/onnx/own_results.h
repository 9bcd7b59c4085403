// ONNX knows a value by one name, and a sub-graph has to compute each of its results itself. So a
// result that is an input, a captured value or another result as well needs a node that copies it.
#ifndef EXPANDER_ONNX_OWN_RESULTS_H_
#define EXPANDER_ONNX_OWN_RESULTS_H_

#include <functional>

#include "expander/graph.h"

namespace expander::onnx_io {

bool HasOwnResults(const Graph& graph);

// `make_copy` gives the op and the attributes of a node that copies its one operand.
void GiveOwnResults(Graph& graph, const std::function<Operation(const TensorType&)>& make_copy);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_OWN_RESULTS_H_
