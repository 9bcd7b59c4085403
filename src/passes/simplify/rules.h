// The rules of simplification. Each looks at the rewriter's current node, rejects it by a cheap
// test if it can, and returns whether it has replaced it. None but `FoldIntoWeights` and
// `FoldPadIntoConv` changes a value.
#ifndef EXPANDER_PASSES_SIMPLIFY_RULES_H_
#define EXPANDER_PASSES_SIMPLIFY_RULES_H_

#include "passes/simplify/rewriter.h"

namespace expander {

// ---- constants.cc ----

// An op on constants, whatever their size, unless that would widen or blow up a weight.
bool FoldConstantOp(Rewriter& r, const Operation& node);
// A transposition or a reshape of a dequantised weight is done to the quantised one.
bool MoveQuantizedWeight(Rewriter& r, const Operation& node);

// ---- identities.cc ----

// x * 1, -(-x), a widening Cast that is undone, and the like.
bool DropIdentity(Rewriter& r, const Operation& node);
// An op that hands on its operand, such as a Cast to the same dtype.
bool DropCopy(Rewriter& r, const Operation& node);
// A broadcast that the element-wise op after it would do anyway.
bool DropBroadcast(Rewriter& r, const Operation& node);
// Writes sizes, and ops that take them, in the target's own way where that is shorter.
bool RespellSizes(Rewriter& r, const Operation& node);

// ---- movement.cc ----

// Two reshapes, transpositions, broadcasts, slices, pads or concatenations in a row.
bool MergeMovements(Rewriter& r, const Operation& node);
// Reshapes on both sides of element-wise ops.
bool CancelReshapes(Rewriter& r, const Operation& node);
// Whether the op works element by element, and is not one end of a quantised op.
bool IsFreeOfLayout(Rewriter& r, const Operation& node);
// x transposed by `perm`, which is merged with a transposition that gives x, or done to a constant.
ValueId EmitTransposed(Rewriter& r, ValueId x, ShapeVector perm);

// ---- weights.cc: for plain formulas only ----

// A BatchNorm, a scale or a bias goes into the weights of the convolution or product before it.
bool FoldIntoWeights(Rewriter& r, const Operation& node);
// Padding with zeros becomes the convolution's own.
bool FoldPadIntoConv(Rewriter& r, const Operation& node);

}  // namespace expander

#endif  // EXPANDER_PASSES_SIMPLIFY_RULES_H_
