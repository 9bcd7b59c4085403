#include "passes/legalize/graph_writer.h"

#include <any>
#include <optional>
#include <string>

#include "emitter/expansion_context.h"

namespace expander {
namespace {

class WrittenNode final : public Node {
 public:
  WrittenNode(Emitter* emitter, ValueId id, TensorType type, Attr value = {})
      : Node(emitter), id_(id), type_(std::move(type)), value_(std::move(value)) {}

  const TensorType& type() const override { return type_; }
  ValuePtr GetValue() const override { return value_; }
  std::any obj() const override { return id_; }

 private:
  ValueId id_;
  TensorType type_;
  Attr value_;
};

TensorType ElementwiseType(const NodePtrList& operands) {
  Dims shape;
  for (const NodePtr& operand : operands) shape = BroadcastShapes(shape, operand->shape());
  return {operands.back()->dtype(), std::move(shape)};
}

}  // namespace

NodePtr GraphWriter::NewValue(ValueInfo info) {
  TensorType type = info.type;
  return std::make_shared<WrittenNode>(this, graph_.AddValue(std::move(info)), std::move(type));
}

NodePtr GraphWriter::EmitValue(const ValuePtr& value) {
  const Tensor tensor = TensorOf(value).value();
  const ValueId id = graph_.AddValue({"", tensor.type()});
  Append({std::string(kConstantOp), {}, {id}, {{"value", tensor}}});
  return std::make_shared<WrittenNode>(this, id, tensor.type(), tensor);
}

NodePtrList GraphWriter::EmitCall(const Call& call) {
  Call typed = call;
  if (const std::optional<MetaOp> op = MetaOpNamed(call.op)) {
    InferResultType(*op, typed);
    const bool only_retypes = op == MetaOp::Cast || op == MetaOp::BroadcastTo;
    if (only_retypes && typed.result_types.front() == call.operands.front()->type())
      return {call.operands.front()};
  } else {
    typed.result_types = {ElementwiseType(call.operands)};
  }
  const NodePtr result = NewValue({"", typed.result_types.front()});
  Operation node{.op = call.op,
                 .results = {IdOf(result)},
                 .attrs = std::move(typed.attrs),
                 .provenance = provenance_};
  for (const NodePtr& operand : call.operands) node.operands.push_back(IdOf(operand));
  Append(std::move(node));
  return {result};
}

NodePtr GraphWriter::EmitOp(MetaOp /*op*/, const NodePtrList& /*args*/,
                            const NodePtrDict& /*kargs*/) {
  return EmitCall(current_call()).front();
}

}  // namespace expander
