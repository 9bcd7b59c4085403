#include "driver/trace_node.h"

#include <typeinfo>

#include "support/limits.h"

namespace expander {

ValuePtr TraceNode::GetValue() const {
  was_read = true;
  return value_ || !known_.tensor ? value_ : Attr(*known_.tensor);
}

std::optional<Dims> TraceNode::contents() const {
  if (IsFloat(dtype()) || (known_.tensor && known_.tensor->size() > kMaxKnownContents)) return {};
  if (!known_.symbolic) return Node::contents();
  Dims sizes;
  for (const Fraction& element : *known_.symbolic) sizes.push_back(element.numerator);
  return sizes;
}

TraceNode& Traced(const NodePtr& node) {
  Node& any = *node.operator->();
  Require(typeid(any) == typeid(TraceNode), "a node of another emitter was used");
  return static_cast<TraceNode&>(any);
}

NodePtr Unbound(const NodePtr& node) {
  return Traced(node).bound_input ? Traced(node).bound_input : node;
}

FailurePtr FailureOf(const NodePtrList& nodes) {
  for (const NodePtr& node : nodes) {
    const TraceNode& traced = Traced(node);
    if (traced.failure) return traced.failure;
    if (!traced.is_loose_sequence()) continue;
    if (FailurePtr failure = FailureOf(*traced.sequence)) return failure;
  }
  return nullptr;
}

std::vector<TensorType> TypesOf(const NodePtrList& nodes) {
  std::vector<TensorType> types;
  types.reserve(nodes.size());
  for (const NodePtr& node : nodes) types.push_back(node->type());
  return types;
}

}  // namespace expander
