// One node as a graph of its own, so that it can be expanded, typed or run apart from the rest.
#ifndef EXPANDER_PASSES_LEGALIZE_ISOLATED_NODE_H_
#define EXPANDER_PASSES_LEGALIZE_ISOLATED_NODE_H_

#include <optional>
#include <vector>

#include "expander/expander.h"

namespace expander {

// A constant if it has a value, and otherwise an input. An absent operand has the dtype `kNone`.
struct IsolatedOperand {
  TensorType type;
  Attr value;
};

// The op and attributes of `node` on other operands, expanded to `target`; nothing if that fails.
// The inputs are the operands that have no value, in order.
std::optional<Graph> ExpandIsolated(const Operation& node,
                                    const std::vector<IsolatedOperand>& operands,
                                    const Target& target, int64_t onnx_opset);

// The opset in which `graph` is expanded.
int64_t OnnxOpsetOf(const Graph& graph, const ExpandOptions& options);

}  // namespace expander

#endif  // EXPANDER_PASSES_LEGALIZE_ISOLATED_NODE_H_
