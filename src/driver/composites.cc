#include "driver/composites.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "driver/kept_ops.h"
#include "expander/graph.h"
#include "llvm/Support/SaveAndRestore.h"
#include "support/strings.h"

namespace expander {
namespace {

bool AnyFollowsStuckOp(const NodePtrList& nodes) {
  return std::ranges::any_of(nodes, [](const NodePtr& x) { return Traced(x).follows_stuck_op; });
}

bool LacksRank(const NodePtr& x) {
  return !x->type().shape && x->dtype() != DType::kOpaque && x->dtype() != DType::kNone;
}

// What would give them ranks. A node that lacks one holds that in place of its facts.
Facts NeedsOf(const NodePtrList& nodes) {
  Facts needs = 0;
  for (const NodePtr& x : nodes) needs |= LacksRank(x) ? Traced(x).facts : 0;
  return needs;
}

// For the op that has just been kept.
void PassOnNeeds(Tracer& tracer, const NodePtrList& results, Facts needs) {
  if (std::ranges::none_of(results, LacksRank)) return;
  const Step& step = tracer.trace().steps().back();
  needs |= NeedsOf(step.call.operands);
  for (const TraceBlock& block : step.blocks) needs |= NeedsOf(block.results);
  for (const NodePtr& x : results) {
    if (LacksRank(x)) Traced(x).facts = needs;
  }
}

// Whether a sub-graph gives a sequence or an optional that only the op's definition can make
// tensors of.
bool GivesLooseValue(const TraceBlock& block) {
  return std::ranges::any_of(block.results, [](const NodePtr& x) {
    return Traced(x).is_loose_sequence() || (x->dtype() == DType::kNone && !Traced(x).computed);
  });
}

// A composite with what its registrations and its model say of it.
struct Composite {
  Expanders expanders;
  // With the defaults filled in, as targets and bodies see it.
  Call complete;
  // A model's own function is the op's definition, unless the user has registered one.
  Attr function;
};

Composite Resolve(Tracer& tracer, const Call& call) {
  Composite op{FindExpanders(call.op, call.processor), call};
  op.complete.result_types.clear();
  const auto found = op.complete.attrs.find(kFunctionBlock);
  if (found != op.complete.attrs.end() && IsRegion(found->second)) {
    const Registration* definition = op.expanders.definition;
    if (definition == nullptr || definition->origin != IrBuilderRegistry::Origin::kUser) {
      op.function = found->second;
      return op;
    }
    op.complete.attrs.erase(found);
  }
  op.expanders.Complete(op.complete, tracer, tracer.dialects());
  return op;
}

// A target is asked again once the results are typed, since it may have conditions on them.
bool IsLegalWithResults(const Tracer& tracer, Call complete, const Typed& typed) {
  if (FoldsAway(complete, typed)) return true;
  complete.result_types = TypesOf(typed.results);
  return tracer.IsLegal(complete);
}

std::optional<NodePtrList> KeepIfLegal(Tracer& tracer, const Call& call, const Composite& op,
                                       size_t num_results) {
  const bool takes_sequence = std::ranges::any_of(
      call.operands, [](const NodePtr& x) { return Traced(x).is_loose_sequence(); });
  if (tracer.trace().typing || takes_sequence || !tracer.IsLegal(op.complete)) return {};
  Call kept = call;
  if (call.provenance->parent) tracer.dialects().AddVersion(kept);
  Facts needs = 0;
  const std::optional<Typed> typed =
      TypeByDefinition(tracer, call, num_results, kept.attrs, &needs);
  if (!typed && num_results == 0) throw Declined("the target takes it, but its types are unknown");
  if (typed && typed->inlines && !call.attrs.contains(kFunctionBlock)) return {};
  if (typed && !IsLegalWithResults(tracer, op.complete, *typed)) return {};
  tracer.trace().repeatable &= typed.has_value();
  const Trace::Mark mark = tracer.trace().mark();
  NodePtrList results = Keep(tracer, std::move(kept), typed);
  const std::span<Step> steps = tracer.trace().StepsSince(mark);
  if (!steps.empty() && !op.function && std::ranges::any_of(steps.back().blocks, GivesLooseValue)) {
    tracer.trace().RollBack(mark);
    return {};
  }
  PassOnNeeds(tracer, results, needs);
  tracer.search().Tell(call, "kept, since the target takes it");
  return results;
}

NodePtrList KeepStuck(Tracer& tracer, Call call, FailurePtr failure) {
  call.provenance = std::make_shared<Provenance>(*call.provenance);
  failure = Needing(*failure, NeedsOf(call.operands));
  Stuck stuck{call.provenance, call.op, TypesOf(call.operands), std::move(failure),
              AnyFollowsStuckOp(call.operands)};
  const std::optional<Typed> typed =
      TypeByDefinition(tracer, call, call.result_types.size(), call.attrs);
  // Until the values that it waits for are bound, its sub-graphs may well be ill-typed.
  if (tracer.IsOffered(stuck.failure->needs))
    std::erase_if(call.attrs, [](const auto& entry) { return IsRegion(entry.second); });
  // A sequence has no place in a host, so the op that stays cannot show it.
  for (NodePtr& operand : call.operands) {
    if (Traced(operand).is_loose_sequence()) operand = tracer.EmitValue({});
  }
  NodePtrList results = Keep(tracer, std::move(call), typed);
  if (!typed) {
    stuck.follows_stuck_op |= std::ranges::any_of(tracer.trace().steps().back().blocks,
                                                  AnyFollowsStuckOp, &TraceBlock::results);
  }
  PassOnNeeds(tracer, results, stuck.failure->needs);
  tracer.trace().stuck_ops().push_back(std::move(stuck));
  for (const NodePtr& result : results) {
    Traced(result).follows_stuck_op = !result->type().is_known();
    // It may have taken one over from sizes that cannot be computed, but is reported by itself.
    Traced(result).failure = nullptr;
  }
  return results;
}

}  // namespace

NodePtrList TraceComposite(Tracer& tracer, const Call& call, size_t num_results) {
  const Composite op = Resolve(tracer, call);
  if (auto kept = KeepIfLegal(tracer, call, op, num_results)) return *std::move(kept);
  if (!op.function) return tracer.search().ExpandComposite(op.complete, op.expanders, num_results);
  tracer.search().Tell(call, "inlined from the model's function");
  return op.function.as<Region>().body(call.operands);
}

NodePtrList TraceWhole(Tracer& tracer, const Call& call) {
  const Composite op = Resolve(tracer, call);
  if (auto kept = KeepIfLegal(tracer, call, op, 0)) return *std::move(kept);
  return tracer.search().ExpandByForm(op.complete, op.expanders);
}

NodePtrList TraceForm(Tracer& tracer, Call call) {
  Frame& frame = tracer.search().stack().top();
  Require(frame.call != nullptr, "EmitInstead is for the body of a form");
  const Call& replaced = *frame.call;
  tracer.dialects().AddVersion(call);
  Call complete = call;
  FindExpanders(call.op, call.processor).Complete(complete, tracer, tracer.dialects());
  complete.result_types = call.result_types = replaced.result_types;
  bool legal = tracer.IsLegal(complete);
  std::optional<Typed> typed;
  if (legal && replaced.result_types.empty()) {
    Attrs regions = replaced.attrs;
    typed = TypeByDefinition(tracer, replaced, frame.num_results, regions);
    if (!typed) throw Declined("its result types are unknown");
    legal = IsLegalWithResults(tracer, complete, *typed);
  }
  if (legal) return Keep(tracer, std::move(call), typed);
  tracer.search().NoteWanted(std::move(complete));
  throw Declined(Text("the target does not take ", call.op));
}

NodePtrList TraceSourceOp(Tracer& tracer, Call call) {
  Trace& trace = tracer.trace();
  // The ops in its sub-graphs count towards the same limit.
  std::optional<llvm::SaveAndRestore<Trace::Budget>> budget;
  const std::shared_ptr<const Provenance> source = call.provenance;
  if (trace.budget.source == nullptr) {
    budget.emplace(trace.budget, Trace::Budget{0, tracer.options().max_nodes, source.get()});
  }
  tracer.search().BeginSourceOp(call);
  const CallStack::Scope scope(tracer.search().stack());
  const size_t count = call.result_types.size();
  const bool only_typing = trace.typing || FailureOf(call.operands) != nullptr;
  const Trace::Mark mark = trace.mark();
  FailurePtr failure;
  try {
    NodePtrList results = tracer.Dispatch(call, count);
    if (results.size() < count) {
      Fail("node ", Quoted(source->source()), ": ", call.op, " gives ", results.size(),
           " results, but the node has ", count);
    }
    if (count > 0) results.resize(count);
    failure = trace.FailureSince(mark, results);
    if (!failure || only_typing) return results;
  } catch (const Unsupported&) {
    failure = CurrentDecline(call);
  }
  trace.RollBack(mark);
  return KeepStuck(tracer, std::move(call), std::move(failure));
}

}  // namespace expander
