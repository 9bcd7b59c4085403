// The heart of the driver: an emitter that types and folds each op, and searches for a way to
// write it in what the target takes.
//
// An op that has no such way still gives typed results, marked with a `Failure`. The mark spreads
// to whatever uses them, so an expander fails only if the op is needed for its results.
#ifndef EXPANDER_DRIVER_TRACER_H_
#define EXPANDER_DRIVER_TRACER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "driver/trace.h"
#include "emitter/expansion_context.h"
#include "emitter/registration.h"
#include "expander/ir_builder.h"
#include "expander/target.h"
#include "support/limits.h"

namespace expander {

// Errors whose message already names the source node and the ops on the way.
class PlacedError : public Error {
 public:
  using Error::Error;
};
// Ends the search instead of just one attempt.
class LimitError : public PlacedError {
 public:
  using PlacedError::PlacedError;
};

// A decline that names the ops on the way.
class PlacedDecline : public Declined {
 public:
  explicit PlacedDecline(const Failure& failure) : Declined(failure.explanation, failure.needs) {}
};

// A source op that cannot be made legal.
struct Stuck {
  std::shared_ptr<const Provenance> provenance;
  std::string op;
  std::vector<TensorType> operand_types;
  FailurePtr failure;
  // It may be stuck only because an earlier op is, or one in its sub-graphs.
  bool follows_stuck_op = false;

  // Where and why.
  std::string Report(std::string_view target) const;
};

class Tracer final : public Emitter, public ExpansionContext {
 public:
  struct Options {
    int64_t onnx_opset = kAssumedOnnxOpset;
    std::function<void(std::string_view)> explain;
    // How many nodes one source op may make, with all that its sub-graphs hold.
    size_t max_nodes = kMaxNodesPerExpansion;
  };

  Tracer(Target target, Options options);

  Trace& trace() { return trace_; }
  // A node for a value that the host already has.
  NodePtr Import(const NodePtr& host);
  // Expands an op of the source, whose `result_types` are hints that also give their number. If
  // there is no way, the op stays as it is, under the provenance that `stuck` then holds.
  NodePtrList ExpandSource(Call call, std::optional<Stuck>& stuck);
  // `node` itself, or for sizes the result of steps that compute them.
  NodePtr Computed(const NodePtr& node);

  NodePtr EmitValue(const ValuePtr& value) override;
  NodePtrList EmitCall(const Call& call) override;

  size_t num_results() const override { return frames_.back().num_results; }
  int64_t onnx_opset() const override { return options_.onnx_opset; }
  void NoteDecline(const std::string& reason) override { frames_.back().reason = reason; }
  Dims SizesIn(const NodePtr& node) override;
  Tensor ConstantIn(const NodePtr& node) override;
  int64_t StaticSize(const SymInt& size) override;
  NodePtr ReadSymbol(const SymInt& symbol) override;
  NodePtrList EmitInstead(Call call) override;
  NodePtr Sequence(NodePtrList members) override;

 private:
  // An op that is being expanded.
  struct Frame {
    const Call* call = nullptr;
    size_t key = 0;
    // Of the nodes that its expanders make.
    std::shared_ptr<const Provenance> provenance;
    size_t num_results = 0;
    // Why the running expander declines.
    std::string reason;
    // The last op that a form asked for in vain.
    std::optional<Call> wanted;
  };

  // One run of one expander.
  struct Attempt {
    NodePtrList results;
    // Null on success.
    FailurePtr failure;
  };

  // An op's results, found by running its definition and dropping the steps.
  struct Typed {
    NodePtrList results;
    std::vector<TensorType> types;
    // Whether a sub-graph was inlined, which rules out keeping the op.
    bool inlines = false;
    bool assigns = false;
  };

  NodePtr EmitOp(MetaOp op, const NodePtrList& args, const NodePtrDict& kargs) override;

  // tracer.cc: meta-ops and steps.
  NodePtr NewNode(TensorType type);
  NodePtr Constant(Tensor tensor);
  NodePtr SizesNode(const TensorType& type, std::vector<Fraction> elements);
  NodePtrList Dispatch(Call call, size_t num_results);
  NodePtr EmitMeta(MetaOp op, Call call);
  bool IsLegal(const Call& call) const;
  // Adds a step if the typed meta-op is legal, and expands it otherwise.
  NodePtrList Lower(Call call, std::vector<TraceBlock> blocks = {});
  NodePtrList Append(Call call, std::vector<TraceBlock> blocks = {}, FailurePtr failure = nullptr);

  // tracer_keeping.cc: ops that stay as they are.
  NodePtrList EmitComposite(const Call& call, size_t num_results);
  std::optional<Typed> TypeByDefinition(Call call, size_t num_results, Attrs& regions);
  NodePtrList Keep(Call call, const std::optional<Typed>& typed);

  // tracer_search.cc: the choice among expanders.
  Attempt Try(const Registration& way, const Call& call, bool widen);
  NodePtrList SearchComposite(const Call& call, const Expanders& expanders, size_t num_results);
  Attempt SearchMeta(const Call& call);
  FailurePtr Illegal(const Call& call) const;
  void Enter(const Call& call, size_t key, size_t num_results);
  bool IsGoingInCircles(const Call& call) const;
  bool IsBeingExpanded(size_t key) const;
  size_t KeyOf(const Call& call) const;
  void Explain(const Call& call, const std::string& outcome);

  // tracer_control_flow.cc.
  NodePtrList EmitIf(Call call);
  NodePtrList EmitLoop(Call call);
  NodePtrList Unroll(const Call& call);
  std::vector<TensorType> EmptyStackTypes(const Region& body, NodePtrList state);
  TraceBlock TraceRegion(const std::string& name, const Region& region, Facts facts);
  NodePtr ScalarOf(const NodePtr& node, DType dtype, std::string_view what);

  Target target_;
  Options options_;
  Trace trace_;
  // For the ops that the tracer emits itself.
  DefaultIrBuilder builder_{nullptr, ""};
  std::vector<Frame> frames_;
  // Frames below this one belong to an enclosing sub-graph, and form no cycle with later ones.
  size_t first_local_frame_ = 0;
  // While set, every meta-op counts as legal, because only types are wanted.
  bool typing_ = false;
  // While set, sizes are being turned into ops, so ops must not be turned back into sizes.
  bool spelling_sizes_ = false;
  // Of the source op that is being expanded, whose sub-graphs may hold others.
  std::shared_ptr<const Provenance> outermost_source_;
  size_t nodes_made_ = 0;

  // Meta-ops known to have no way. One that was cut short by a cycle is provisional: it holds only
  // until an op that was being expanded then succeeds.
  struct DeadEnd {
    bool provisional = false;
  };
  std::unordered_map<size_t, DeadEnd> dead_ends_;
  std::vector<size_t> provisional_dead_ends_;
  size_t cycles_cut_ = 0;
  // The kinds of the meta-ops whose searches have failed inside those that are still open.
  std::vector<size_t> failed_kinds_;
  std::unordered_set<std::string> explained_;
};

std::string ChainOf(const Call& call);

// The exception being handled, thrown again with the source node and the chain of `call`.
[[noreturn]] void RethrowAt(const Call& call);
// The exception being handled, which is an `Unsupported`, as a failure of `call`.
FailurePtr CurrentDecline(const Call& call);

}  // namespace expander

#endif  // EXPANDER_DRIVER_TRACER_H_
