// A value as expander bodies see it: its type, and what is known of its elements.
#ifndef EXPANDER_DRIVER_TRACE_NODE_H_
#define EXPANDER_DRIVER_TRACE_NODE_H_

#include <any>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "driver/failure.h"

namespace expander {

// An element that is a function of sizes. Only floats have a denominator other than 1.
struct Fraction {
  SymInt numerator;
  int64_t denominator = 1;

  friend bool operator==(const Fraction&, const Fraction&) = default;
};

// What is known of a tensor's elements. At most one member is set.
struct Known {
  std::optional<Tensor> tensor;
  std::optional<std::vector<Fraction>> symbolic;
};

class TraceNode final : public Node {
 public:
  TraceNode(Emitter* emitter, TensorType type) : Node(emitter), type_(std::move(type)) {}

  const TensorType& type() const override { return type_; }
  ValuePtr GetValue() const override;
  std::string GetFormat() const override { return host ? host->GetFormat() : Node::GetFormat(); }
  std::any obj() const override { return host ? host->obj() : std::any(); }
  std::optional<Dims> contents() const override;
  const NodePtrList* members() const override { return sequence ? &*sequence : nullptr; }

  // Whatever gives away a constant's elements sets `was_read`.
  const Known& known() const {
    was_read = true;
    return known_;
  }
  bool is_constant() const { return known_.tensor.has_value(); }
  const std::optional<std::vector<Fraction>>& symbolic() const { return known_.symbolic; }
  // For one that names the same sizes in other terms.
  void set_type(TensorType type) { type_ = std::move(type); }
  void set_known(Known known) { known_ = std::move(known); }
  // What the node was made from, where that is an attribute's value.
  void set_value(Attr value) { value_ = std::move(value); }
  // A sequence that exists only while expanding, unlike one that a kept op makes.
  bool is_loose_sequence() const { return sequence && !computed; }

  std::optional<NodePtrList> sequence;
  // False for constants, sizes and sequences, which cost nothing until a step uses them.
  bool computed = false;
  // Untyped because a source op before it is stuck.
  bool follows_stuck_op = false;
  // Tells a template which constants it depends on.
  mutable bool was_read = false;
  // Set if computing the node needs an op that cannot be made legal.
  FailurePtr failure;
  // What the value depends on.
  Facts facts = 0;
  // The symbols that its elements were last read as.
  Dims read_as;
  // Its counterpart in the host's IR, once it has one.
  NodePtr host;
  // Of a constant: the graph input that was bound to it.
  NodePtr bound_input;

 private:
  TensorType type_;
  Known known_;
  Attr value_;
};

// Throws `Error` for a node that is null or belongs to another emitter.
TraceNode& Traced(const NodePtr& node);
// The input behind a bound constant, which is what an update replaces; else `node` itself.
NodePtr Unbound(const NodePtr& node);
// The first failure among `nodes` and their members.
FailurePtr FailureOf(const NodePtrList& nodes);
std::vector<TensorType> TypesOf(const NodePtrList& nodes);

}  // namespace expander

#endif  // EXPANDER_DRIVER_TRACE_NODE_H_
