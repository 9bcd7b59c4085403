// The tracer, in front of a host's own emitter.
#include <unordered_map>
#include <utility>

#include "driver/tracer.h"
#include "expander/target.h"
#include "llvm/ADT/ScopeExit.h"
#include "support/status.h"

namespace expander {

class Driver::Impl {
 public:
  Impl(Emitter& host, Target target) : host_(host), target_(std::move(target)) {}

  NodePtrList Expand(Call call) {
    if (!tracer_) tracer_.emplace(target_, Tracer::Options());
    Trace& trace = tracer_->trace();
    const auto clear = llvm::make_scope_exit([&] { trace.steps().clear(); });
    for (NodePtr& operand : call.operands) operand = Import(operand);
    call.provenance = std::make_shared<Provenance>(call.op);

    std::optional<Stuck> stuck;
    NodePtrList results = tracer_->ExpandSource(std::move(call), stuck);
    if (stuck) throw Unsupported(stuck->Report(target_.name));
    const NodePtrList traced = results;
    for (NodePtr& result : results) result = tracer_->Computed(result);
    if (const FailurePtr failure = FailureOf(results)) throw Unsupported(failure->explanation);

    for (const NodePtr& result : results) RequireTensor(result);
    Replay(trace.steps(), results, host_);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = HostNode(results[i], host_);
      if (Traced(traced[i]).known.symbolic)
        sizes_[results[i].get()] = {results[i], Traced(traced[i]).known};
    }
    return results;
  }

 private:
  NodePtr Import(const NodePtr& host_node) {
    if (!host_node) return tracer_->EmitValue({});
    NodePtr node = tracer_->Import(host_node);
    if (const auto found = sizes_.find(host_node.get()); found != sizes_.end()) {
      Traced(node).known = found->second.second;
    }
    // The nearest source of a symbol is the one that is surely in the host's scope.
    for (int64_t axis = 0; node->type().shape && axis < node->rank(); ++axis) {
      const SymInt& dim = node->dim(axis);
      if (dim.kind() != SymInt::Kind::kSymbol) continue;
      tracer_->trace().Define({dim.name(), node, SymbolSource::Kind::kAxis, axis});
    }
    return node;
  }

  Emitter& host_;
  Target target_;
  std::optional<Tracer> tracer_;
  // The results that hold sizes, so that shape arithmetic folds from one op to the next.
  std::unordered_map<const Node*, std::pair<NodePtr, Known>> sizes_;
};

Driver::Driver(Emitter& host, Target target)
    : impl_(std::make_unique<Impl>(host, std::move(target))) {}

Driver::~Driver() = default;

absl::StatusOr<NodePtrList> Driver::Expand(std::string op, const NodePtrList& operands,
                                           Attrs attrs) {
  return Catching([&] { return impl_->Expand({std::move(op), operands, std::move(attrs)}); });
}

}  // namespace expander
