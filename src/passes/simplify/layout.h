// Sinks transpositions through the ops that do not mind the order of their axes, until they cancel.
//
// Such ops form regions. A region is moved to another order as a whole, if that leaves fewer
// transpositions around it, so a graph in which nothing would cancel stays as it is.
#ifndef EXPANDER_PASSES_SIMPLIFY_LAYOUT_H_
#define EXPANDER_PASSES_SIMPLIFY_LAYOUT_H_

#include "absl/container/flat_hash_map.h"
#include "passes/simplify/rewriter.h"

namespace expander {

// For the result of each node that is to move: the transposition that will then give it.
using LayoutPlan = absl::flat_hash_map<ValueId, ShapeVector>;

// Call it before the rewriter walks.
LayoutPlan PlanLayouts(Rewriter& r);
// The rule that carries the plan out. `MergeMovements` then cancels the transpositions.
bool SinkTranspose(Rewriter& r, const Operation& node, const LayoutPlan& plan);

}  // namespace expander

#endif  // EXPANDER_PASSES_SIMPLIFY_LAYOUT_H_
