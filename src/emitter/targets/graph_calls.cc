#include "emitter/targets/graph_calls.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "emitter/registration.h"
#include "ir/graph_walk.h"

namespace expander {
namespace {

class StandIn : public Node {
 public:
  StandIn(TensorType type, Attr value)
      : Node(nullptr), type_(std::move(type)), value_(std::move(value)) {}
  const TensorType& type() const override { return type_; }
  ValuePtr GetValue() const override { return value_; }

 private:
  TensorType type_;
  Attr value_;
};

// All that a signature asks of an emitter.
class AbsentOperands : public Emitter {
  NodePtr EmitValue(const ValuePtr& /*value*/) override { return StandInFor({DType::kNone}); }
  NodePtr EmitOp(MetaOp /*op*/, const NodePtrList& /*args*/,
                 const NodePtrDict& /*kargs*/) override {
    return nullptr;
  }
};

}  // namespace

NodePtr StandInFor(TensorType type, Attr value) {
  return std::make_shared<StandIn>(std::move(type), std::move(value));
}

GraphCalls::GraphCalls(const Graph& graph, const Target& target)
    : graph_(graph), processor_(target.processor), dialects_(Dialects::Of(graph.metadata)) {
  ForEachNode(graph.body, [&](const Operation& node) {
    if (node.op == kConstantOp) constants_.emplace(node.results.front(), node.attrs.at("value"));
  });
}

Call GraphCalls::Of(const Operation& node) const {
  Call call{node.op, {}, node.attrs, {}, node.provenance, processor_, node.assigns};
  for (const ValueId id : node.operands) {
    call.operands.push_back(id == kAbsent    ? StandInFor({DType::kNone})
                            : IsConstant(id) ? StandInFor(graph_.type(id), constants_.at(id))
                                             : StandInFor(graph_.type(id)));
  }
  for (const ValueId id : node.results) call.result_types.push_back(graph_.type(id));
  for (const Block& block : node.blocks) {
    call.attrs[block.name] = Region{.num_results = block.results.size()};
  }
  if (MetaOpNamed(node.op) || call.attrs.contains(kFunctionBlock)) return call;
  AbsentOperands emitter;
  FindExpanders(call.op, processor_).Complete(call, emitter, dialects_);
  return call;
}

}  // namespace expander
