// The driver in front of a host's own emitter.
#include <exception>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "driver/composites.h"
#include "driver/lowering.h"
#include "driver/replay.h"
#include "expander/target.h"
#include "ir/shapes.h"
#include "llvm/Support/SaveAndRestore.h"
#include "support/status.h"

namespace expander {
namespace {

// By host node, which it keeps alive: the results that hold sizes. With them, shape arithmetic
// folds from one op to the next.
using KnownSizes = absl::flat_hash_map<const Node*, std::pair<NodePtr, Known>>;

// A sequence exists only while expanding, so the host holds this until it passes it back.
class HeldSequence final : public Node {
 public:
  HeldSequence(TensorType type, NodePtrList members)
      : Node(nullptr), type_(std::move(type)), members_(std::move(members)) {}
  const TensorType& type() const override { return type_; }
  const NodePtrList* members() const override { return &members_; }

 private:
  TensorType type_;
  NodePtrList members_;
};

// Turns sizes into steps, since a host takes tensors only.
void Compute(Tracer& tracer, NodePtrList& nodes) {
  for (NodePtr& node : nodes) {
    if (Traced(node).is_loose_sequence()) Compute(tracer, *Traced(node).sequence);
    const NodePtr sizes = std::exchange(node, tracer.Computed(node));
    if (node != sizes) Traced(node).set_known(Traced(sizes).known());
  }
}

// What belongs to one call of `Expand`, and to the calls that its regions make. Only the host knows
// its scopes, so a size is read from no value but those that a call is given.
class HostCall {
 public:
  HostCall(const Target& target, const KnownSizes& sizes, HostCall*& open)
      : tracer_(target, {.freshness = SymbolTable::Freshness::kInProcess}),
        sizes_(sizes),
        open_(open) {}

  Tracer& tracer() { return tracer_; }

  // Turns the host's nodes and regions into the tracer's. Returns the operands and size sources.
  NodePtrList Enter(Call& call, const Driver::CallOptions& options) {
    NodePtrList inputs = Import(call.operands);
    call.operands = inputs;
    for (NodePtr& source : Import(options.size_sources)) inputs.push_back(std::move(source));
    ForEachSymbolicSize(call.attrs,
                        [&](const SymInt& size) { tracer_.symbols().Declare(size, {}); });
    for (auto& [name, attr] : call.attrs) {
      if (IsRegion(attr)) attr = Joined(attr.as<Region>());
    }
    call.result_types.resize(options.num_results);
    return inputs;
  }

  // A call from inside a region's body adds to the open trace.
  NodePtrList ExpandInRegion(Call call, const Driver::CallOptions& options) {
    try {
      call.provenance = std::make_shared<Provenance>(call.op);
      Enter(call, options);
      return TraceSourceOp(tracer_, std::move(call));
    } catch (...) {
      if (!region_error_) region_error_ = std::current_exception();
      throw;
    }
  }

 private:
  NodePtrList Import(const NodePtrList& given) {
    NodePtrList nodes;
    nodes.reserve(given.size());
    for (const NodePtr& node : given) {
      if (!node) {
        nodes.push_back(tracer_.EmitValue({}));
      } else if (node->emitter() == &tracer_) {
        nodes.push_back(node);
      } else if (dynamic_cast<const HeldSequence*>(node.get()) != nullptr) {
        nodes.push_back(tracer_.Sequence(Import(*node->members())));
      } else {
        nodes.push_back(ImportHostNode(node));
      }
    }
    return nodes;
  }

  NodePtr ImportHostNode(const NodePtr& host) {
    using enum SymbolSource::Kind;
    NodePtr node = tracer_.Import(host);
    TraceNode& traced = Traced(node);
    if (const auto found = sizes_.find(host.get()); found != sizes_.end()) {
      traced.set_known(found->second.second);
    }
    for (int64_t i = 0; node->type().shape && i < node->rank(); ++i) {
      if (!node->dim(i).is_constant())
        tracer_.symbols().Declare(node->dim(i), {"", node, kAxis, i});
    }
    for (int64_t i = 0; traced.symbolic() && i < std::ssize(*traced.symbolic()); ++i) {
      const NodePtr holder = IsFloat(node->dtype()) ? nullptr : node;
      tracer_.symbols().Declare((*traced.symbolic())[i].numerator, {"", holder, kElement, i});
    }
    return node;
  }

  Region Joined(Region region) {
    region.body = [this, body = std::move(region.body)](const NodePtrList& arguments) {
      const llvm::SaveAndRestore open(open_, this);
      const llvm::SaveAndRestore error(region_error_, std::exception_ptr());
      NodePtrList results;
      // Whatever the body makes of a call that failed, the cause is that call's.
      try {
        results = body(arguments);
      } catch (...) {
        if (!region_error_) throw;
      }
      if (region_error_) std::rethrow_exception(region_error_);
      return Import(results);
    };
    return region;
  }

  Tracer tracer_;
  const KnownSizes& sizes_;
  HostCall*& open_;
  std::exception_ptr region_error_;
};

}  // namespace

// What lasts between calls.
class Driver::Impl {
 public:
  Impl(Emitter& host, Target target) : host_(host), target_(std::move(target)) {}

  NodePtrList Expand(Call call, const CallOptions& options) {
    if (open_ != nullptr) return open_->ExpandInRegion(std::move(call), options);
    std::shared_ptr<const Provenance>& source = sources_[call.op];
    if (!source) source = std::make_shared<Provenance>(call.op);
    call.provenance = source;
    HostCall host_call(target_, sizes_, open_);
    Tracer& tracer = host_call.tracer();
    const NodePtrList inputs = host_call.Enter(call, options);
    return Export(LowerToHost(tracer, templates_, call, inputs, host_, [&](NodePtrList& results) {
      // The host sees nothing of a call that fails.
      const std::vector<Stuck>& stuck = tracer.trace().stuck_ops();
      if (!stuck.empty()) throw Unsupported(stuck.front().Report(target_.name));
      Compute(tracer, results);
      if (const FailurePtr failure = FailureOf(results)) throw Unsupported(failure->explanation);
    }));
  }

 private:
  NodePtrList Export(NodePtrList nodes) {
    for (NodePtr& node : nodes) {
      const NodePtr traced = node;
      if (Traced(traced).is_loose_sequence()) {
        node = std::make_shared<HeldSequence>(traced->type(), Export(*traced->members()));
        continue;
      }
      node = HostNode(traced, host_);
      if (Traced(traced).symbolic()) sizes_[node.get()] = {node, Traced(traced).known()};
    }
    return nodes;
  }

  Emitter& host_;
  Target target_;
  TemplateCache templates_;
  KnownSizes sizes_;
  // By op. A template that meets the same one again keeps its provenances.
  absl::flat_hash_map<std::string, std::shared_ptr<const Provenance>> sources_;
  // The call one of whose regions is being traced.
  HostCall* open_ = nullptr;
};

Driver::Driver(Emitter& host, Target target)
    : impl_(std::make_unique<Impl>(host, std::move(target))) {}

Driver::~Driver() = default;

absl::StatusOr<NodePtrList> Driver::Expand(std::string op, const NodePtrList& operands,
                                           Attrs attrs) {
  return Expand(std::move(op), operands, std::move(attrs), {});
}

absl::StatusOr<NodePtrList> Driver::Expand(std::string op, const NodePtrList& operands, Attrs attrs,
                                           const CallOptions& options) {
  return Catching(
      [&] { return impl_->Expand({std::move(op), operands, std::move(attrs)}, options); });
}

}  // namespace expander
