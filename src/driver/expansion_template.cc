#include "driver/expansion_template.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "driver/replay.h"
#include "llvm/Support/SaveAndRestore.h"
#include "support/limits.h"

namespace expander {

class ExpansionTemplate::Recorder {
 public:
  Recorder(const NodePtrList& inputs, const Provenance* source) : inputs_(inputs) {
    for (const NodePtr& input : inputs) AddSlot(input, {});
    links_[source] = 0;
    made_.links_.emplace_back();
  }

  std::optional<ExpansionTemplate> Run(std::span<const Step> steps, const NodePtrList& results) && {
    for (const Step& step : steps) {
      if (step.live) AddOp(step);
    }
    for (const NodePtr& result : results) {
      AddResult(result, std::ranges::find(results, result) - results.begin());
    }
    if (!possible_) return {};
    return std::move(made_);
  }

 private:
  size_t AddSlot(const NodePtr& node, Slot slot) {
    made_.slots_.push_back(std::move(slot));
    return slots_.try_emplace(node.get(), made_.slots_.size() - 1).first->second;
  }

  // Two expansions make two large constants, which a host can tell apart.
  void RefuseIfLarge(const TraceNode& node) {
    possible_ &= !node.is_constant() || node.known().tensor->size() <= kMaxKnownContents;
  }

  size_t SlotOf(const NodePtr& node) {
    if (const auto found = slots_.find(node.get()); found != slots_.end()) return found->second;
    const TraceNode& traced = Traced(node);
    // The source of a symbol.
    if (traced.host) return AddSlot(node, {.captured = node});
    possible_ &= !traced.computed && (traced.is_constant() || node->dtype() == DType::kNone);
    RefuseIfLarge(traced);
    return AddSlot(node, {ConstantOf(traced)});
  }

  size_t LinkOf(const std::shared_ptr<const Provenance>& link) {
    if (const auto found = links_.find(link.get()); found != links_.end()) return found->second;
    Link added{.fixed = link->parent ? nullptr : link};
    if (link->parent) added = {link->step, LinkOf(link->parent)};
    // Nothing tells the forms of two like meta-ops apart, and there are many.
    size_t& index =
        MetaOpNamed(added.step) ? meta_links_[{added.step, added.parent}] : links_[link.get()];
    if (index == 0) {
      index = made_.links_.size();
      made_.links_.push_back(std::move(added));
    }
    return index;
  }

  void AddOp(const Step& step) {
    possible_ &= step.blocks.empty() && !step.pinned;
    if (!possible_) return;
    Op op{step.call};
    for (NodePtr& operand : op.call.operands)
      op.operands.push_back(SlotOf(std::exchange(operand, {})));
    op.link = LinkOf(std::exchange(op.call.provenance, {}));
    op.first_result = made_.slots_.size();
    for (const NodePtr& result : step.results) AddSlot(result, {});
    made_.ops_.push_back(std::move(op));
  }

  void AddResult(const NodePtr& node, size_t first) {
    const TraceNode& traced = Traced(node);
    const auto found = slots_.find(node.get());
    Result& result = made_.results_.emplace_back(Result{.first = first});
    if (found != slots_.end()) result.slot = found->second;
    if (result.slot && *result.slot < inputs_.size()) return;
    possible_ &= !traced.sequence && !traced.host && traced.read_as.empty() &&
                 (node->type().is_known() || node->dtype() == DType::kNone);
    RefuseIfLarge(traced);
    result = {result.slot, first, node->type(), traced.known(), traced.facts};
  }

  const NodePtrList& inputs_;
  ExpansionTemplate made_;
  bool possible_ = true;
  absl::flat_hash_map<const Node*, size_t> slots_;
  absl::flat_hash_map<const Provenance*, size_t> links_;
  absl::flat_hash_map<std::pair<std::string, size_t>, size_t> meta_links_;
};

std::optional<ExpansionTemplate> ExpansionTemplate::Record(std::span<const Step> steps,
                                                           const NodePtrList& inputs,
                                                           const NodePtrList& results,
                                                           const Provenance* source) {
  return Recorder(inputs, source).Run(steps, results);
}

void ExpansionTemplate::SetSource(const std::shared_ptr<const Provenance>& source) {
  std::vector<std::shared_ptr<const Provenance>> links(links_.size());
  links.front() = source;
  for (size_t i = 1; i < links.size(); ++i) {
    const Link& link = links_[i];
    links[i] =
        link.fixed ? link.fixed : std::make_shared<Provenance>(link.step, links[link.parent]);
  }
  for (Op& op : ops_) op.call.provenance = links[op.link];
  source_ = source;
}

NodePtrList ExpansionTemplate::Instantiate(const NodePtrList& inputs,
                                           const std::shared_ptr<const Provenance>& source,
                                           Emitter& tracer, Emitter& host) {
  const llvm::SaveAndRestore busy(busy_, true);
  if (source != source_) SetSource(source);
  NodePtrList values(slots_.size());
  const auto value_in = [&](size_t i) {
    if (!values[i]) {
      const Slot& slot = slots_[i];
      values[i] = slot.constant ? host.EmitValue(*slot.constant)
                                : HostNode(slot.captured ? slot.captured : inputs[i], host);
    }
    return values[i];
  };
  for (Op& op : ops_) {
    // The template keeps none of the host's nodes, also when the host throws.
    const auto release = absl::MakeCleanup([&] { std::ranges::fill(op.call.operands, NodePtr()); });
    std::ranges::transform(op.operands, op.call.operands.begin(), value_in);
    NodePtrList made = host.EmitCall(op.call);
    RequireHostNodes(made, op.call.result_types.size());
    for (size_t i = 0; i < op.call.result_types.size(); ++i)
      values[op.first_result + i] = std::move(made[i]);
  }

  NodePtrList results;
  for (const Result& result : results_) {
    if (result.first < results.size()) {
      results.push_back(results[result.first]);
    } else if (result.slot && *result.slot < inputs.size()) {
      results.push_back(inputs[*result.slot]);
    } else {
      auto node = std::make_shared<TraceNode>(&tracer, result.type);
      node->set_known(result.known);
      node->facts = result.facts;
      node->computed = result.slot && !slots_[*result.slot].constant;
      if (result.slot) node->host = values[*result.slot];
      results.emplace_back(std::move(node));
    }
  }
  return results;
}

}  // namespace expander
