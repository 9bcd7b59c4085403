// A chain is a product, any arithmetic along the rows of its result, and a second product that sums
// over those rows, as in attention. In one loop nest, the rows never reach memory.
#ifndef EXPANDER_FUSION_CHAINS_H_
#define EXPANDER_FUSION_CHAINS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "fusion/loop_nest.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace expander {

// `nest` has just taken a MatMul as its last member. `earlier` holds the nodes from another MatMul
// up to that one. If the two make a chain, sets `Group::chain` and returns the nodes that the nest
// must inline: the first product and all that follows from it.
std::vector<const Operation*> StartChain(const Graph& graph, const ValueFacts& facts,
                                         LoopNest& nest, std::span<const Operation* const> earlier,
                                         const GroupLimits& limits,
                                         llvm::function_ref<bool(ValueId)> needed_elsewhere);

// What a node that a chain inlines combines over: see `InnerSizes`.
Dims InnerIndex(const Graph& graph, const Operation& node, const Group::Chain& chain);

}  // namespace expander

#endif  // EXPANDER_FUSION_CHAINS_H_
