// The seam between expander bodies and an IR: implement `Node` and `Emitter` to expand into yours.
#ifndef EXPANDER_EMITTER_H_
#define EXPANDER_EMITTER_H_

#include <any>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "expander/attr.h"
#include "expander/error.h"
#include "expander/meta_op.h"
#include "expander/provenance.h"
#include "expander/types.h"

namespace expander {

class Emitter;
class Node;

// A handle to a value. Arithmetic and ordering on handles emit ops (see `ir_builder.h`); `==` asks
// whether two handles are the same value, and the op is `IrBuilder::Equal`.
class NodePtr {
 public:
  NodePtr() = default;
  template <std::same_as<std::nullptr_t> Null>
  NodePtr(Null /*null*/) {}
  template <std::derived_from<Node> T>
  NodePtr(std::shared_ptr<T> node) : node_(std::move(node)) {}

  // Throws `Error` when null.
  Node* operator->() const;
  Node* get() const { return node_.get(); }
  explicit operator bool() const { return node_ != nullptr; }
  friend bool operator==(const NodePtr&, const NodePtr&) = default;

 private:
  std::shared_ptr<Node> node_;
};

using NodePtrList = std::vector<NodePtr>;
using NodePtrDict = HashMap<std::string, NodePtr>;
using EmitterPtr = std::shared_ptr<Emitter>;

// What `Node::GetShapePtr` points to.
class BaseShape {
 public:
  explicit BaseShape(ShapeVector sizes) : sizes_(std::move(sizes)) {}
  const ShapeVector& GetShapeVector() const { return sizes_; }
  bool IsDynamic() const;
  bool IsDimUnknown() const;

 private:
  ShapeVector sizes_;
};
using BaseShapePtr = std::shared_ptr<const BaseShape>;

class Node {
 public:
  explicit Node(Emitter* emitter) : emitter_(emitter) {}
  virtual ~Node() = default;

  virtual const TensorType& type() const = 0;
  // The constant, or null.
  virtual ValuePtr GetValue() const { return {}; }
  virtual std::string GetFormat() const { return "DefaultFormat"; }
  // The host's own object.
  virtual std::any obj() const { return {}; }
  // The elements of a small integer or bool tensor, where they are known.
  virtual std::optional<Dims> contents() const;
  // The members of a sequence made by `IrBuilder::Sequence`, else null.
  virtual const NodePtrList* members() const { return nullptr; }

  Emitter* emitter() const { return emitter_; }
  DType dtype() const { return type().dtype; }
  // These make the expander decline when the rank is unknown. `axis` may be negative.
  const Dims& shape() const;
  int64_t rank() const { return static_cast<int64_t>(shape().size()); }
  const SymInt& dim(int64_t axis) const;

  // -1 for a symbolic size, and the single entry -2 for an unknown rank.
  ShapeVector GetShape() const;
  BaseShapePtr GetShapePtr() const { return std::make_shared<BaseShape>(GetShape()); }
  TypePtr GetDtype() const { return dtype(); }
  template <typename T>
  T as() const {
    return std::any_cast<T>(obj());
  }

 private:
  Emitter* emitter_;
};

// A sub-graph as an attribute: calling `body` emits its nodes at the current place.
struct Region {
  std::function<NodePtrList(const NodePtrList& arguments)> body;
  // Known types, for a host; whatever the source declares, for an expander.
  std::vector<TensorType> argument_types;
  size_t num_results = 0;
};

// One application of an op, meta or composite, with static parameters as named attributes.
struct Call {
  std::string op;
  NodePtrList operands;
  Attrs attrs;
  // Set for a host, and for a target that is asked about a meta-op.
  std::vector<TensorType> result_types;
  std::shared_ptr<const Provenance> provenance;
  std::string processor;
  // Set for a host: the op is `Assign`, or has one in its definition, so it is never dead.
  bool assigns = false;
};

class Emitter {
 public:
  virtual ~Emitter() = default;

  // `args` holds the operands, then the op's static parameters as value nodes.
  NodePtr Emit(MetaOp op, const NodePtrList& args, const NodePtrDict& kargs = {});
  // A tensor constant for a `Tensor`, an absent operand for null, else a value node.
  virtual NodePtr EmitValue(const ValuePtr& value) = 0;

  // The optional hook, through which builders and the driver send their ops; `Emit` bypasses it. By
  // default a meta-op goes to `EmitOp` and a composite is replaced by its definition. Override it
  // to keep composites, `If` or `Loop`.
  virtual NodePtrList EmitCall(const Call& call);

 protected:
  virtual NodePtr EmitOp(MetaOp op, const NodePtrList& args, const NodePtrDict& kargs) = 0;
  // Inside `EmitOp`: the op being emitted, with its result type and its parameters by name.
  const Call& current_call() const { return *current_call_; }

 private:
  NodePtr Forward(MetaOp op, Call call, const NodePtrList& args, const NodePtrDict& kargs);

  const Call* current_call_ = nullptr;
};

}  // namespace expander

#endif  // EXPANDER_EMITTER_H_
