// Fusion by structure: which nodes share a loop nest. No rule knows the name of a composite.
#ifndef EXPANDER_FUSION_FUSION_H_
#define EXPANDER_FUSION_FUSION_H_

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "expander/graph.h"
#include "fusion/access.h"
#include "fusion/basic_blocks.h"

namespace expander {

// Tensors that one group may read and write, which the poorest device can bind.
inline constexpr size_t kMaxGroupTensors = 24;

// Scans, scatters and concatenations of many operands are groups of their own, without axes.
bool StandsAlone(const Operation& node);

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

  std::vector<Axis> axes;
  // Both in the graph's order.
  std::vector<Member> members;
  // Nodes that are computed afresh wherever they are read: views, and cheap arithmetic.
  std::vector<const Operation*> inlined;
};

// In the order in which they must run. `explain` is told why nodes are not fused.
std::vector<Group> GroupsOf(const Graph& graph, const ValueFacts& facts, const BasicBlock& run,
                            const std::function<void(std::string_view)>& explain = {});

}  // namespace expander

#endif  // EXPANDER_FUSION_FUSION_H_
