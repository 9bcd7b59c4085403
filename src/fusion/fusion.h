// Fusion by structure: which nodes share a loop nest. No rule knows the name of a composite.
#ifndef EXPANDER_FUSION_FUSION_H_
#define EXPANDER_FUSION_FUSION_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "expander/graph.h"
#include "fusion/access.h"
#include "fusion/basic_blocks.h"

namespace expander {

// The most terms of a chain's first product, and columns of its second. Past this, the rows are
// seldom much larger than the operands.
inline constexpr int64_t kWidestChain = 256;

// What one kernel can hold.
struct GroupLimits {
  // Those that it reads and writes, and one more if it checks indices. At least 4.
  size_t tensors = 24;
  int64_t chain_width = kWidestChain;
};

// Scans, scatters and concatenations of many operands are groups of their own, without axes.
bool StandsAlone(const Operation& node, const GroupLimits& limits);

// One loop nest.
struct Group {
  // A node that has one place in the nest, where each of its elements is computed once.
  struct Member {
    const Operation* node;
    Dims index;
    // For a reduction, MatMul or Conv: see `InnerSizes`.
    Dims inner;
    // Whether anything outside the group needs the result.
    bool stored;
  };
  // Of a nest with two products (see `chains.h`), three of its `axes`. The first product sums over
  // `depth`, the second and all reductions over `keys`. Only the second has `columns`.
  struct Chain {
    Axis keys;
    Axis depth;
    Axis columns;
  };

  std::vector<Axis> axes;
  // Both in the graph's order.
  std::vector<Member> members;
  // Nodes that are computed afresh wherever they are read: views, and cheap arithmetic. In a
  // chain, also everything before its second product.
  std::vector<const Operation*> inlined;
  std::optional<Chain> chain;
};

// In the order in which they must run. `explain` is told why nodes are not fused.
std::vector<Group> GroupsOf(const Graph& graph, const ValueFacts& facts, const BasicBlock& run,
                            const std::function<void(std::string_view)>& explain = {},
                            const GroupLimits& limits = {});

}  // namespace expander

#endif  // EXPANDER_FUSION_FUSION_H_
