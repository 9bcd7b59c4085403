#include "onnx/own_results.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/graph_walk.h"
#include "onnx/naming.h"

namespace expander::onnx_io {
namespace {

// Calls `visit(block, result, name)` for each result that needs a copy. `visit` may add nodes.
template <typename BlockType, typename Visit>
void ForEachBorrowedResultWithin(BlockType& outer, const Visit& visit) {
  for (auto& owner : outer.nodes) {
    for (auto& block : owner.blocks) {
      if (block.name == kFunctionBlock) continue;
      ForEachBorrowedResultWithin(block, visit);
      absl::flat_hash_set<ValueId> own;
      for (const Operation& node : block.nodes) {
        if (node.op != kConstantOp) own.insert(node.results.begin(), node.results.end());
      }
      const std::string name = owner.provenance ? owner.provenance->source() : block.name;
      for (auto& result : block.results) {
        if (own.erase(result) == 0) visit(block, result, name);
      }
    }
  }
}

template <typename GraphType, typename Visit>
void ForEachBorrowedResult(GraphType& graph, const Visit& visit) {
  ForEachBorrowedResultWithin(graph.body, visit);
  absl::flat_hash_map<ValueId, std::string> names;
  for (const ValueId input : graph.body.arguments) names[input] = graph.value(input).name;
  const std::vector<std::string> root_names = RootNames(graph);
  auto name = root_names.begin();
  const auto claim = [&](auto& root) {
    if (names.try_emplace(root, *name).first->second != *name) visit(graph.body, root, *name);
    ++name;
  };
  for (auto& result : graph.body.results) claim(result);
  for (auto& update : graph.updates) claim(update.value);
}

}  // namespace

bool HasOwnResults(const Graph& graph) {
  bool all_own = true;
  ForEachBorrowedResult(graph, [&](const Block&, ValueId, const std::string&) { all_own = false; });
  return all_own;
}

void GiveOwnResults(Graph& graph, const std::function<Operation(const TensorType&)>& make_copy) {
  ForEachBorrowedResult(graph, [&](Block& block, ValueId& result, const std::string& name) {
    Operation copy = make_copy(graph.type(result));
    copy.operands = {result};
    result = graph.AddValue({"", graph.type(result)});
    copy.results = {result};
    copy.provenance = std::make_shared<Provenance>(
        Provenance{"result", std::make_shared<Provenance>(Provenance{name})});
    block.nodes.push_back(std::move(copy));
  });
}

}  // namespace expander::onnx_io
