// The runs of nodes within which fusion works, and what it knows of values across them.
#ifndef EXPANDER_FUSION_BASIC_BLOCKS_H_
#define EXPANDER_FUSION_BASIC_BLOCKS_H_

#include <cstdint>
#include <map>
#include <vector>

#include "expander/graph.h"

namespace expander {

// A run of nodes that kernels can compute, then one that they cannot: control flow, a read of
// sizes, a sort, or an op that is not a meta-op. Constants belong to neither.
struct BasicBlock {
  std::vector<const Operation*> nodes;
  const Operation* barrier = nullptr;
};
std::vector<BasicBlock> SplitAtBarriers(const Graph& graph, const Block& block);

// A weight with fewer elements is not worth keeping narrow.
inline constexpr int64_t kFewestNarrowElements = 1 << 14;

class ValueFacts {
 public:
  // `graph` is typed, and must outlive this.
  explicit ValueFacts(const Graph& graph);

  // The values of `run` that are used after it.
  std::vector<ValueId> Escaping(const BasicBlock& run) const;
  // The tensor of a `Constant` node, else null.
  const Attr* ConstantOf(ValueId id) const { return constants_[id]; }
  bool FollowsFromConstants(ValueId id) const { return follows_from_constants_[id]; }
  // Whether a few element-wise ops make it of constants that take much less memory, as they do a
  // dequantised weight.
  bool IsWidenedWeight(ValueId id) const { return origins_[id].ops > 0; }
  // No node reads past so many of the value's elements along `axis`.
  int64_t PrefixRead(ValueId id, size_t axis) const;

 private:
  // What a constant is made of, if it is not stored.
  struct Origin {
    double bytes = 0;
    int ops = 0;
  };

  Origin OriginOf(const Graph& graph, const Operation& node) const;

  // By value.
  std::vector<int> use_counts_;
  std::vector<const Attr*> constants_;
  std::vector<bool> follows_from_constants_;
  std::vector<Origin> origins_;
  std::multimap<ValueId, const Operation*> slices_;
};

}  // namespace expander

#endif  // EXPANDER_FUSION_BASIC_BLOCKS_H_
