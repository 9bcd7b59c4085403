// How an ONNX sequence is held while a graph expands.
//
// It is an `IrBuilder::Sequence`. ONNX's sequences do not nest, which frees a nested one to mean
// something else: a member `Sequence({stack})` is a run of tensors, stacked along axis 0, whose
// number may be symbolic, and a member `Sequence({})` is a part that is not available.
#ifndef EXPANDER_EXPANDERS_ONNX_SEQUENCE_H_
#define EXPANDER_EXPANDERS_ONNX_SEQUENCE_H_

#include "expander/ir_builder.h"

namespace expander {

inline bool IsSequence(const NodePtr& node) { return node->members() != nullptr; }

inline NodePtr RunOf(const IrBuilder* ib, const NodePtr& stack) { return ib->Sequence({stack}); }

// The tensors of an available member, stacked along axis 0.
inline NodePtr AsStack(const IrBuilder* ib, const NodePtr& member) {
  return IsSequence(member) ? member->members()->at(0) : ib->Unsqueeze(member, 0);
}

inline NodePtr UnavailablePart(const IrBuilder* ib) { return ib->Sequence({}); }

inline bool IsUnavailable(const NodePtr& member) {
  return IsSequence(member) && member->members()->empty();
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_ONNX_SEQUENCE_H_
