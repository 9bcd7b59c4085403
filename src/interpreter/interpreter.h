// Runs an expanded graph, one node at a time. It shares nothing with the code generator.
#ifndef EXPANDER_INTERPRETER_INTERPRETER_H_
#define EXPANDER_INTERPRETER_INTERPRETER_H_

#include <functional>
#include <vector>

#include "expander/graph.h"

namespace expander {

// Sees each node after it has run.
using NodeObserver = std::function<void(const Operation& node, const std::vector<Tensor>& operands,
                                        const std::vector<Tensor>& results)>;

// `graph` holds meta-ops, constants and fused groups. Returns its outputs, then its updates.
// Throws `Error`.
std::vector<Tensor> Interpret(const Graph& graph, const std::vector<Tensor>& inputs,
                              const NodeObserver& observer = {});

}  // namespace expander

#endif  // EXPANDER_INTERPRETER_INTERPRETER_H_
