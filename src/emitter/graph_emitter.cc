#include "emitter/graph_emitter.h"

#include <algorithm>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/SaveAndRestore.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

class GraphNode final : public Node {
 public:
  GraphNode(Emitter* emitter, const Graph& graph, ValueId id)
      : Node(emitter), graph_(graph), id_(id) {}

  const TensorType& type() const override {
    static const TensorType kAbsentType{DType::kNone};
    return id_ == kAbsent ? kAbsentType : graph_.type(id_);
  }
  std::any obj() const override { return id_; }

 private:
  const Graph& graph_;
  ValueId id_;
};

}  // namespace

NodePtr GraphEmitter::NodeOf(ValueId id) { return std::make_shared<GraphNode>(this, graph_, id); }

ValueId GraphEmitter::IdOf(const NodePtr& node) { return node->as<ValueId>(); }

NodePtr GraphEmitter::AddInput(ValueInfo info) {
  return NodeOf(graph_.body.arguments.emplace_back(graph_.AddValue(std::move(info))));
}

void GraphEmitter::AddUpdate(const NodePtr& input, const NodePtr& value) {
  const ValueId id = IdOf(input);
  Require(block_ == &graph_.body, "Assign cannot be used inside a sub-graph");
  Require(std::ranges::count(graph_.body.arguments, id) == 1,
          "only a graph input can be assigned to");
  Require(std::ranges::count(graph_.updates, id, &Update::input) == 0, "the input ",
          Quoted(graph_.value(id).name), " is assigned twice");
  graph_.updates.push_back({id, IdOf(value)});
}

NodePtr GraphEmitter::EmitValue(const ValuePtr& value) {
  if (!value) return NodeOf(kAbsent);
  const auto [entry, added] = constants_.try_emplace(value);
  if (added) {
    entry->second = graph_.AddValue({"", value.as<Tensor>().type()});
    graph_.body.nodes.push_back(
        {std::string(kConstantOp), {}, {entry->second}, {{"value", value}}});
  }
  return NodeOf(entry->second);
}

NodePtrList GraphEmitter::EmitCall(const Call& call) {
  if (call.op == MetaOpStr[MetaOp::Assign]) {
    try {
      AddUpdate(call.operands.at(0), call.operands.at(1));
    } catch (const Error&) {
      RethrowWithin(Text("node ", Quoted(call.provenance->source())));
    }
    return {call.operands[1]};
  }
  Operation node{.op = call.op, .provenance = call.provenance, .assigns = call.assigns};
  for (const NodePtr& operand : call.operands) node.operands.push_back(IdOf(operand));
  while (!node.operands.empty() && node.operands.back() == kAbsent && call.provenance->parent) {
    node.operands.pop_back();
  }
  // Backwards, so that "then_branch" comes before "else_branch".
  for (const auto& [name, attr] : llvm::reverse(call.attrs)) {
    if (attr.kind() == Attr::Kind::kRegion) {
      node.blocks.push_back(EmitBlock(name, attr.as<Region>()));
    } else {
      node.attrs.emplace(name, attr);
    }
  }
  NodePtrList results;
  for (const TensorType& type : call.result_types) {
    results.push_back(NodeOf(node.results.emplace_back(graph_.AddValue({"", type}))));
  }
  block_->nodes.push_back(std::move(node));
  return results;
}

Block GraphEmitter::EmitBlock(const std::string& name, const Region& region) {
  Block block{name};
  const llvm::SaveAndRestore inside(block_, &block);
  NodePtrList arguments;
  for (const TensorType& type : region.argument_types) {
    arguments.push_back(NodeOf(block.arguments.emplace_back(graph_.AddValue({"", type}))));
  }
  for (const NodePtr& result : region.body(arguments)) {
    Require(IdOf(result) != kAbsent, "a result of the block ", name, " has no value");
    block.results.push_back(IdOf(result));
  }
  return block;
}

NodePtr GraphEmitter::EmitOp(MetaOp /*op*/, const NodePtrList& /*args*/,
                             const NodePtrDict& /*kargs*/) {
  return EmitCall(current_call()).front();
}

}  // namespace expander
