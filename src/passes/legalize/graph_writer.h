// An emitter through which a pass writes canonical ops into a graph, with `IrBuilder`'s notation.
#ifndef EXPANDER_PASSES_LEGALIZE_GRAPH_WRITER_H_
#define EXPANDER_PASSES_LEGALIZE_GRAPH_WRITER_H_

#include <memory>
#include <utility>

#include "expander/emitter.h"
#include "expander/graph.h"

namespace expander {

// It expands and folds nothing. A composite is taken to be element-wise, in the dtype of its last
// operand.
class GraphWriter final : public Emitter {
 public:
  // `graph` must outlive the writer.
  explicit GraphWriter(Graph& graph) : graph_(graph), block_(&graph.body) {}

  // Where the next nodes go. Returns the block before.
  Block* WriteTo(Block* block) { return std::exchange(block_, block); }
  void SetProvenance(std::shared_ptr<const Provenance> provenance) {
    provenance_ = std::move(provenance);
  }

  NodePtr NewValue(ValueInfo info);
  void Append(Operation node) { block_->nodes.push_back(std::move(node)); }
  static ValueId IdOf(const NodePtr& node) { return node->as<ValueId>(); }

  NodePtr EmitValue(const ValuePtr& value) override;
  NodePtrList EmitCall(const Call& call) override;

 private:
  NodePtr EmitOp(MetaOp op, const NodePtrList& args, const NodePtrDict& kargs) override;

  Graph& graph_;
  Block* block_;
  std::shared_ptr<const Provenance> provenance_;
};

}  // namespace expander

#endif  // EXPANDER_PASSES_LEGALIZE_GRAPH_WRITER_H_
