// How ONNX's sequences and optionals are held while a graph expands.
//
// A sequence is an `IrBuilder::Sequence`. ONNX's do not nest, which frees a nested one to mean
// something else, by the number of its own members:
//
//   0  a part that is not available
//   1  a run of tensors, stacked along axis 0, whose number may be symbolic
//   2  as the only member: an optional, as whether it has an element, and that element
//   3  a `RaggedRun`
//
// An optional that is known to be empty is an absent operand.
#ifndef EXPANDER_EXPANDERS_ONNX_SEQUENCE_H_
#define EXPANDER_EXPANDERS_ONNX_SEQUENCE_H_

#include <cstddef>

#include "expander/ir_builder.h"

namespace expander {

inline bool IsSequence(const NodePtr& node) { return node->members() != nullptr; }

inline bool HasMembers(const NodePtr& node, size_t count) {
  return IsSequence(node) && node->members()->size() == count;
}

inline NodePtr UnavailablePart(const IrBuilder* ib) { return ib->Sequence({}); }
inline bool IsUnavailable(const NodePtr& member) { return HasMembers(member, 0); }

inline NodePtr RunOf(const IrBuilder* ib, const NodePtr& stack) { return ib->Sequence({stack}); }

// The tensors of a member that is one tensor or a run, stacked along axis 0.
inline NodePtr AsStack(const IrBuilder* ib, const NodePtr& member) {
  return IsSequence(member) ? member->members()->at(0) : ib->Unsqueeze(member, 0);
}

inline bool IsRagged(const NodePtr& member) { return HasMembers(member, 3); }

inline NodePtr Maybe(const IrBuilder* ib, const NodePtr& present, const NodePtr& element) {
  return ib->Sequence({ib->Sequence({present, element})});
}
inline bool IsMaybe(const NodePtr& x) {
  return HasMembers(x, 1) && HasMembers(x->members()->front(), 2);
}

// Of any optional, as a bool scalar.
inline NodePtr PresenceOf(const IrBuilder* ib, const NodePtr& x) {
  return IsMaybe(x) ? x->members()->front()->members()->front()
                    : ib->Scalar(x->dtype() != DType::kNone, DType::kBool);
}
inline NodePtr ElementOf(const NodePtr& x) {
  return IsMaybe(x) ? x->members()->front()->members()->back() : x;
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_ONNX_SEQUENCE_H_
