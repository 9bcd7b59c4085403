// An initializer that is listed as an input too is that input's default value. In a graph it is a
// `Constant` that is marked as such, so that it costs nothing until a caller overrides it.
#ifndef EXPANDER_ONNX_DEFAULTS_H_
#define EXPANDER_ONNX_DEFAULTS_H_

#include <cstdint>
#include <string_view>

#include "expander/expander.h"

namespace expander::onnx_io {

// The input's position among those of the file.
inline constexpr std::string_view kInputAttr = "input";
// Set where the exporter seems to have listed its weights, and not meant them to be overridden.
inline constexpr std::string_view kWeightAttr = "weight";

// For the constants that a written model has to list as inputs.
inline bool IsMeantToBeOverridden(const Operation& node) {
  return node.op == kConstantOp && node.attrs.contains(kInputAttr) &&
         !node.attrs.contains(kWeightAttr);
}

// Given the constants that have `kInputAttr`, adds `kWeightAttr` to all or none.
void MarkListedWeights(Graph& graph, int64_t ir_version);

// `ExpandToOnnx` for a graph that has such constants: they are inputs while it expands, and
// defaults again afterwards. Where it cannot do without their values, they stay constants, with a
// note.
Graph ExpandAroundDefaults(const Graph& graph, const Target& target, const ExpandOptions& options);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_DEFAULTS_H_
