#include "ir/stored_state.h"

#include <vector>

namespace expander {

std::map<std::string, Tensor> StoredStateOf(const Graph& graph) {
  std::map<std::string, Tensor> state;
  const auto found = graph.metadata.find(kInitialStateKey);
  if (found == graph.metadata.end() || found->second.kind() != Attr::Kind::kList) return state;
  for (const Attr& entry : found->second.as<std::vector<Attr>>()) {
    if (entry.kind() != Attr::Kind::kList) continue;
    const auto pair = entry.as<std::vector<Attr>>();
    if (pair.size() == 2 && pair[0].kind() == Attr::Kind::kString &&
        pair[1].kind() == Attr::Kind::kTensor) {
      state.emplace(pair[0].as<std::string>(), pair[1].as<Tensor>());
    }
  }
  return state;
}

}  // namespace expander
