// Computes ahead of the run what depends on constants alone.
#ifndef EXPANDER_PASSES_LEGALIZE_CONSTANT_FOLDING_H_
#define EXPANDER_PASSES_LEGALIZE_CONSTANT_FOLDING_H_

#include <cstdint>

#include "expander/graph.h"
#include "expander/target.h"

namespace expander {

// Devices want their weights as constants, and cannot compute a mask in dtypes that they lack. A
// node that `target` takes is folded only if that adds no bytes, so quantised weights stay so.
// `graph` is typed.
Graph FoldConstantNodes(Graph graph, const Target& target, int64_t onnx_opset);

}  // namespace expander

#endif  // EXPANDER_PASSES_LEGALIZE_CONSTANT_FOLDING_H_
