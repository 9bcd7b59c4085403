// The emitter that expander bodies see. It types and folds each op, and then adds it to the trace
// if the target takes it, or has the search find another way.
//
// An op that has no such way still gives typed results, marked with a `Failure`. The mark spreads
// to whatever uses them, so an expander fails only if the op is needed for its results.
#ifndef EXPANDER_DRIVER_TRACER_H_
#define EXPANDER_DRIVER_TRACER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "driver/search.h"
#include "emitter/dialects.h"
#include "expander/ir_builder.h"
#include "support/limits.h"

namespace expander {

class Tracer final : public Emitter, public ExpansionContext {
 public:
  using Note = std::function<void(std::string_view line)>;
  struct Options {
    Dialects dialects;
    Search::Explain explain;
    Note note;
    // How many nodes one source op may make, with all that its sub-graphs hold.
    size_t max_nodes = kMaxNodesPerExpansion;
    SymbolTable::Freshness freshness = SymbolTable::Freshness::kInTable;
  };

  // `target` must outlive the tracer.
  Tracer(const Target& target, Options options);

  const Target& target() const { return target_; }
  const Options& options() const { return options_; }
  Trace& trace() { return trace_; }
  SymbolTable& symbols() { return trace_.symbols(); }
  Search& search() { return search_; }
  // For the ops that the driver emits itself.
  const IrBuilder& builder() const { return builder_; }

  // Tells bodies that these will be bound if they ask for them.
  void Offer(Facts facts) { offered_ |= facts; }
  bool IsOffered(Facts facts) const { return facts != 0 && (facts & ~offered_) == 0; }

  // A node for a value that the host already has.
  NodePtr Import(const NodePtr& host);
  // `node` itself, or for sizes the result of steps that compute them.
  NodePtr Computed(const NodePtr& node);
  // Brings fresh symbols into scope as the elements of `node`.
  void Bind(const Dims& fresh, const NodePtr& node, std::shared_ptr<const Provenance> place);

  // Any op. With `num_results` 0, the caller takes what the op gives.
  NodePtrList Dispatch(Call call, size_t num_results);
  bool IsLegal(const Call& call) const;
  // Adds a step if the typed meta-op is legal, and expands it otherwise.
  NodePtrList Lower(Call call, std::vector<TraceBlock> blocks = {});
  // Adds a step, legal or not.
  NodePtrList Append(Call call, std::vector<TraceBlock> blocks = {}, FailurePtr failure = nullptr);

  NodePtr EmitValue(const ValuePtr& value) override;
  NodePtrList EmitCall(const Call& call) override;

  size_t num_results() const override { return search_.stack().top().num_results; }
  const Dialects& dialects() const override { return options_.dialects; }
  void NoteDecline(const std::string& reason) override { search_.stack().top().reason = reason; }
  Dims SizesIn(const NodePtr& node) override;
  Tensor ConstantIn(const NodePtr& node) override;
  bool WillBeConstant(const NodePtr& node) const override;
  int64_t StaticSize(const SymInt& size) override;
  NodePtr ReadSymbol(const SymInt& symbol) override;
  NodePtrList EmitInstead(Call call) override;
  NodePtrList EmitWhole(Call call) override;
  bool TargetHolds(DType dtype) const override;
  NodePtr Sequence(NodePtrList members) override;
  NodePtr Unavailable(TensorType type, const std::string& reason) override;

 private:
  NodePtr EmitOp(MetaOp op, const NodePtrList& args, const NodePtrDict& kargs) override;

  // As the running body emits it.
  Call Placed(Call call) const;
  NodePtr Constant(Tensor tensor);
  NodePtr SizesNode(const TensorType& type, std::vector<Fraction> elements);
  // Types `call`. Returns a node that stands for it at no cost, or null and what is known of it.
  NodePtr Fold(MetaOp op, Call& call, Known& known);

  const Target& target_;
  Options options_;
  Trace trace_;
  Search search_;
  DefaultIrBuilder builder_{nullptr, ""};
  Facts offered_ = 0;
  // While set, sizes are being turned into ops, so ops must not be turned back into sizes.
  bool spelling_sizes_ = false;
};

}  // namespace expander

#endif  // EXPANDER_DRIVER_TRACER_H_
