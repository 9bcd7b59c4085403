// The emitter whose host IR is a `Graph`.
#ifndef EXPANDER_EMITTER_GRAPH_EMITTER_H_
#define EXPANDER_EMITTER_GRAPH_EMITTER_H_

#include <cstddef>
#include <unordered_map>

#include "expander/emitter.h"
#include "expander/graph.h"

namespace expander {

class GraphEmitter final : public Emitter {
 public:
  // `graph` must outlive the emitter and its nodes.
  explicit GraphEmitter(Graph& graph) : graph_(graph), block_(&graph.body) {}

  NodePtr AddInput(ValueInfo info);
  // Throws `Error` unless `input` is a graph input that has no update yet.
  void AddUpdate(const NodePtr& input, const NodePtr& value);
  NodePtr NodeOf(ValueId id);
  static ValueId IdOf(const NodePtr& node);

  // Equal constants become one node, at the graph's top level.
  NodePtr EmitValue(const ValuePtr& value) override;
  NodePtrList EmitCall(const Call& call) override;

 private:
  struct HashAttr {
    size_t operator()(const Attr& attr) const { return attr.Hash(); }
  };

  NodePtr EmitOp(MetaOp op, const NodePtrList& args, const NodePtrDict& kargs) override;
  Block EmitBlock(const std::string& name, const Region& region);

  Graph& graph_;
  Block* block_;
  std::unordered_map<Attr, ValueId, HashAttr> constants_;
};

}  // namespace expander

#endif  // EXPANDER_EMITTER_GRAPH_EMITTER_H_
