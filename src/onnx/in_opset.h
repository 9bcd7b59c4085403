// Expansion to a graph that can be written: ONNX ops only, all of one opset.
#ifndef EXPANDER_ONNX_IN_OPSET_H_
#define EXPANDER_ONNX_IN_OPSET_H_

#include <cstdint>

#include "expander/expander.h"

namespace expander::onnx_io {

// Whether the options ask for a result in which nothing is illegal.
bool MustBeLegal(const ExpandOptions& options);

// Ends by checking the result against the target and the opset. Throws `Error`.
Graph ExpandInOpset(const Graph& graph, const Target& target, ExpandOptions options, int64_t opset);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_IN_OPSET_H_
