// Fusion by structure: which nodes share a loop nest. No rule knows the name of a composite.
#ifndef EXPANDER_FUSION_FUSION_H_
#define EXPANDER_FUSION_FUSION_H_

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "expander/graph.h"
#include "fusion/access.h"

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

// A run of nodes that kernels can compute, then one that they cannot: control flow, a read of
// sizes, a sort, or an op that is not a meta-op. Constants belong to neither.
struct Stretch {
  std::vector<const Operation*> nodes;
  const Operation* barrier = nullptr;
};
std::vector<Stretch> SplitAtBarriers(const Graph& graph, const Block& block);

class Fuser {
 public:
  // `graph` is typed, and must outlive the groups.
  explicit Fuser(const Graph& graph, std::function<void(std::string_view)> explain = {});

  // In the order in which they must run.
  std::vector<Group> GroupsOf(const Stretch& stretch) const;
  // The values of `stretch` that are used after it.
  std::vector<ValueId> Escaping(const Stretch& stretch) const;
  // The tensor of a `Constant` node, else null.
  const Attr* ConstantOf(ValueId id) const { return constants_[id]; }
  bool FollowsFromConstants(ValueId id) const { return follows_from_constants_[id]; }

 private:
  class Planner;

  const Graph& graph_;
  std::function<void(std::string_view)> explain_;
  // By value.
  std::vector<int> use_counts_;
  std::vector<const Attr*> constants_;
  std::vector<bool> follows_from_constants_;
};

}  // namespace expander

#endif  // EXPANDER_FUSION_FUSION_H_
