// The values that a source stores for inputs which its graph updates. They lie in the metadata.
#ifndef EXPANDER_IR_STORED_STATE_H_
#define EXPANDER_IR_STORED_STATE_H_

#include <map>
#include <string>

#include "expander/graph.h"

namespace expander {

// A list of pairs: an input's name, and a tensor.
inline constexpr char kInitialStateKey[] = "initial_state";

std::map<std::string, Tensor> StoredStateOf(const Graph& graph);

}  // namespace expander

#endif  // EXPANDER_IR_STORED_STATE_H_
