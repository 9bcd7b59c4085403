#include "compiler/f16_storage.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "llvm/ADT/STLExtras.h"
#include "support/limits.h"

namespace expander {
namespace {

bool FitsF16(const Tensor& tensor) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (std::abs(tensor.GetDouble(i)) > kLargestF16) return false;
  }
  return true;
}

// Values that the arithmetic of one source node makes for itself, such as a sum of squares or a
// reduced angle. Its formula counts on their range and on every bit.
std::set<ValueId> WorkingValues(const BasicBlock& run) {
  std::set<ValueId> working;
  std::unordered_multimap<ValueId, const Operation*> users;
  for (const Operation* node : llvm::reverse(run.nodes)) {
    const auto computes_with = [&](const Operation* user) {
      const OpClass op_class = InfoOf(*MetaOpNamed(user->op)).op_class;
      const bool moves = op_class == OpClass::kView || op_class == OpClass::kSelection;
      return user->provenance->source() == node->provenance->source() &&
             (moves ? working.contains(user->results.front()) : op_class != OpClass::kContraction);
    };
    const auto [first, last] = users.equal_range(node->results.front());
    if (std::any_of(first, last, [&](const auto& use) { return computes_with(use.second); })) {
      working.insert(node->results.front());
    }
    for (const ValueId operand : node->operands) users.emplace(operand, node);
  }
  return working;
}

}  // namespace

void StoreWeightsAsF16(const Graph& graph, Buffers& buffers) {
  const std::vector<ValueId> roots = Roots(graph);
  std::set<ValueId> exposed(roots.begin(), roots.end());
  ForEachNode(graph.body, [&](const Operation& node) {
    if (node.op == "ArgSort" || !node.blocks.empty())
      exposed.insert(node.operands.begin(), node.operands.end());
    for (const Block& block : node.blocks)
      exposed.insert(block.results.begin(), block.results.end());
  });
  for (ValueId id = 0; id < std::ssize(buffers); ++id) {
    Buffer& buffer = buffers[id];
    if (buffer.tensor && buffer.dtype == DType::kF32 && !exposed.contains(id) &&
        buffer.elements.constant() > kMaxKnownContents && FitsF16(buffer.tensor.as<Tensor>())) {
      buffer.dtype = DType::kF16;
    }
  }
}

void StoreIntermediatesAsF16(const BasicBlock& run, const std::vector<ValueId>& escaping,
                             Buffers& buffers) {
  std::set<ValueId> exact = WorkingValues(run);
  exact.insert(escaping.begin(), escaping.end());
  for (const Operation* node : run.nodes) {
    Buffer& buffer = buffers[node->results.front()];
    if (buffer.dtype == DType::kF32 && buffer.elements.max() > kMaxKnownContents &&
        !exact.contains(node->results.front())) {
      buffer.dtype = DType::kF16;
    }
  }
}

}  // namespace expander
