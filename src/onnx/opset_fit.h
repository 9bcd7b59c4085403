// Whether a typed node can stand, as it is, in a model of some opset.
#ifndef EXPANDER_ONNX_OPSET_FIT_H_
#define EXPANDER_ONNX_OPSET_FIT_H_

#include <cstdint>
#include <string>

#include "expander/emitter.h"
#include "expander/graph.h"

namespace expander::onnx_io {

// What `opset` lacks, such as "onnx.Relu for i32"; empty if it has all that the call needs.
std::string LackingIn(int64_t opset, const Call& call);

// Makes each node that fits a node of this opset. One of a later opset loses the attributes and
// operands that came later, all of which it leaves at their defaults.
void MoveToOpset(Graph& graph, int64_t opset);

// The oldest IR version that has the graph's dtypes and kinds of function.
int64_t LeastIrVersion(const Graph& graph);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_OPSET_FIT_H_
