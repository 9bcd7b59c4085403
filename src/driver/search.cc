#include "driver/search.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "emitter/dialects.h"
#include "expander/expander.h"
#include "ir/shapes.h"
#include "llvm/Support/SaveAndRestore.h"
#include "support/strings.h"

namespace expander {
namespace {

using Role = Registration::Role;

// A rival that makes far more nodes than the best way so far has steps is given up.
constexpr size_t kRivalNodes = 200;
constexpr size_t kRivalNodesPerStep = 30;
// Rivals have rivals of their own, so those of one source op also share a limit.
constexpr size_t kRivalNodesPerSourceOp = 20'000;

// Strings, opaque values and tensors of unknown rank: a body may well reject them.
bool HasExoticOperand(const Call& call) {
  return std::ranges::any_of(call.operands, [](const NodePtr& x) {
    return x->dtype() != DType::kNone && x->members() == nullptr &&
           (!IsNumeric(x->dtype()) || !x->type().is_known());
  });
}

std::string UnknownOpReason(const std::string& op) {
  std::vector<std::string> names;
  for (OpInfo& info : ListOps()) names.push_back(std::move(info.name));
  return Text("there is no expander for this op", DidYouMean(op, names));
}

std::string At(const Call& call, std::string_view what) { return Text(ChainOf(call), ": ", what); }

}  // namespace

void Search::BeginSourceOp(const Call& call) {
  source_op_ = call.op;
  if (stack_.empty()) dead_ends_ = {};
  rival_nodes_ = 0;
  if (!explain_ || trace_.typing) return;
  explained_.clear();
  explain_(Text("node ", Quoted(call.provenance->source()), ":"));
}

NodePtrList Search::ExpandComposite(const Call& call, const Expanders& expanders,
                                    size_t num_results) {
  if (expanders.ways.empty()) {
    throw PlacedDecline(
        At(call, trace_.typing ? "its types are unknown" : UnknownOpReason(call.op)));
  }
  const size_t key = KeyOf(call, trace_.typing);
  if (stack_.HasKey(key)) {
    dead_ends_.NoteCycle();
    throw PlacedDecline(At(call, "the op expands into itself"));
  }
  const CallStack::Entry entry(stack_, call, num_results, key, 0);

  FailurePtr decline;
  // Real values may let any of the ways through, not only the one that is blamed.
  Facts needs = 0;
  NodePtrList typed_results;
  Trace::Tail typed_steps;
  const auto losers = [&](const Candidate& candidate, Attempt attempt, Trace::Tail steps) {
    if (!decline || candidate.way == expanders.definition) decline = attempt.failure;
    if (attempt.failure) needs |= attempt.failure->needs;
    if (!typed_results.empty() || candidate.way->role == Role::kForm) return;
    typed_results = std::move(attempt.results);
    typed_steps = std::move(steps);
  };
  if (auto results = Choose(CandidatesFor(call, expanders, target_, trace_.typing), losers)) {
    return *std::move(results);
  }
  if (typed_results.empty()) {
    throw PlacedDecline(decline ? decline->explanation : At(call, "the op has no definition"),
                        needs);
  }
  // The caller may need only the results that did work out.
  trace_.Restore(std::move(typed_steps));
  for (const NodePtr& result : typed_results) {
    FailurePtr& failure = Traced(result).failure;
    if (failure) failure = Needing(*failure, needs);
  }
  return typed_results;
}

Search::Attempt Search::ExpandMetaOp(const Call& call) {
  const size_t key = KeyOf(call, /*typing=*/false);
  const size_t kind = KindOf(call);
  if (dead_ends_.RuleOut(key, kind, stack_)) return {.failure = Illegal(call, {}, 0)};
  const CallStack::Entry entry(stack_, call, call.result_types.size(), key, kind);

  const Expanders expanders = FindExpanders(call.op, target_.processor);
  const DeadEnds::Mark mark = dead_ends_.mark();
  Facts needs = 0;
  FailurePtr first;
  const auto losers = [&](const Candidate& loser, const Attempt& attempt, const Trace::Tail&) {
    needs |= attempt.failure->needs;
    // That the target lacks a form which borrows some other op explains nothing.
    const bool is_later_form = loser.way->role == Registration::Role::kForm && loser.way->order > 0;
    if (!first && (attempt.failure->blamed || !is_later_form)) first = attempt.failure;
  };
  if (auto results = Choose(CandidatesFor(call, expanders, target_, /*typing=*/false), losers)) {
    dead_ends_.NoteSuccess(mark);
    return {*std::move(results)};
  }
  // No format has an op for sizes, so what is missing is one that spells them out.
  const bool for_sizes =
      first && first->blamed && (call.op == MetaOpStr[MetaOp::Sizes] || first->spells_sizes);
  const bool is_final = needs == 0 && !HasRegion(call) && !for_sizes;
  dead_ends_.NoteFailure(mark, kind, is_final ? std::optional(key) : std::nullopt);
  if (for_sizes) {
    auto failure = std::make_shared<Failure>(*first);
    failure->spells_sizes = true;
    return {.failure = std::move(failure)};
  }
  return {.failure = Illegal(call, stack_.top().wanted, needs)};
}

NodePtrList Search::ExpandByForm(const Call& call, const Expanders& expanders) {
  std::vector<Candidate> forms = CandidatesFor(call, expanders, target_, /*typing=*/false);
  std::erase_if(forms, [&](const Candidate& x) {
    return x.way->role != Role::kForm || stack_.IsRunning(*x.way);
  });
  const CallStack::Entry entry(stack_, call, call.result_types.size(), 0, 0);
  return Choose(forms, [](const auto&...) {}).value_or(NodePtrList());
}

// The first candidate that works, or a cheaper one of its tier.
std::optional<NodePtrList> Search::Choose(std::span<const Candidate> candidates,
                                          const Losers& losers) {
  const Trace::Mark mark = trace_.mark();
  for (auto next = candidates.begin(); next != candidates.end();) {
    const Candidate& candidate = *next++;
    Attempt attempt = Try(candidate);
    if (!Works(attempt, mark)) {
      losers(candidate, std::move(attempt), trace_.RollBack(mark));
      continue;
    }
    const auto rivals_end = std::find_if(
        next, candidates.end(), [&](const Candidate& x) { return x.tier != candidate.tier; });
    // Each rival would trace the sub-graphs again, at every depth. And an op that the target has,
    // if on other axes, is not taken apart to save the reshapes around it.
    if (next == rivals_end || trace_.typing || HasRegion(*stack_.top().call) ||
        stack_.top().restates) {
      return std::move(attempt.results);
    }
    return Improve(std::move(attempt.results), {next, rivals_end}, mark);
  }
  return {};
}

NodePtrList Search::Improve(NodePtrList results, std::span<const Candidate> rivals,
                            Trace::Mark mark) {
  // A body seldom uses more than the first result of an op: not the statistics of a norm, say.
  const auto cost_of = [&](const NodePtrList& all) {
    const bool wanted = stack_.top().num_results > 0;
    return CostOf(trace_.StepsSince(mark), wanted ? all : NodePtrList{all.front()}, target_);
  };
  Cost best = cost_of(results);
  if (!best.IsBeatable()) return results;
  Trace::Tail steps = trace_.RollBack(mark);
  const DeadEnds::Mark dead_ends = dead_ends_.mark();
  for (const Candidate& rival : rivals) {
    if (rival_nodes_ > kRivalNodesPerSourceOp) break;
    const size_t limit = kRivalNodes + kRivalNodesPerStep * best.steps;
    const llvm::SaveAndRestore budget(trace_.budget, {0, limit, stack_.top().provenance.get()});
    Attempt attempt;
    try {
      attempt = Try(rival);
    } catch (const LimitError&) {
      attempt.results.clear();
    }
    rival_nodes_ += trace_.budget.nodes;
    const bool works = Works(attempt, mark) && attempt.results.size() >= results.size();
    const Cost cost = works ? cost_of(attempt.results) : best;
    Trace::Tail rivals_steps = trace_.RollBack(mark);
    dead_ends_.NoteSuccess(dead_ends);
    if (!cost.Beats(best)) continue;
    if (explain_) Tell(*stack_.top().call, Text(rival.way->ToString(), " is cheaper"));
    best = cost;
    results = std::move(attempt.results);
    steps = std::move(rivals_steps);
    if (!best.IsBeatable()) break;
  }
  trace_.Restore(std::move(steps));
  return results;
}

// Another way to write a composite may call its sub-graphs with arguments that their ops can take.
bool Search::Works(const Attempt& attempt, Trace::Mark mark) const {
  const bool is_composite = stack_.top().call->result_types.empty();
  return !attempt.results.empty() && (!attempt.failure || trace_.typing) &&
         !(is_composite && trace_.StuckSince(mark));
}

Search::Attempt Search::Try(const Candidate& candidate) {
  Frame& frame = stack_.top();
  const Call& call = *frame.call;
  const Registration& way = *(frame.way = candidate.way);
  const Trace::Mark mark = trace_.mark();
  const auto declined = [&](const std::string& reason) {
    return Attempt{.failure = std::make_shared<Failure>(At(call, reason))};
  };
  // A user's body may depend on anything.
  trace_.repeatable &= way.origin == IrBuilderRegistry::Origin::kBuiltIn;
  frame.reason.clear();
  frame.restates = false;
  Attempt attempt;
  try {
    NodePtrList& results = attempt.results = way.Run(emitter_, call, candidate.widen);
    if (frame.num_results > 0 && results.size() > frame.num_results)
      results.resize(frame.num_results);
    attempt.failure = trace_.FailureSince(mark, results);
    if (results.empty()) {
      attempt = declined(frame.reason.empty() ? "the expander declined" : frame.reason);
    } else if (!call.result_types.empty() &&
               !std::ranges::equal(results, call.result_types, MayBeSame,
                                   [](const NodePtr& x) -> auto& { return x->type(); })) {
      attempt = declined(Text("it gives ", TypesOf(results), " instead of ", call.result_types));
    }
  } catch (const Unsupported&) {
    attempt = {.failure = CurrentDecline(call)};
  } catch (const LimitError&) {
    throw;
  } catch (const Error& error) {
    // A composite's definition is what checks its use. Any other body that throws has just failed,
    // as has one that trips over the results of a stuck op.
    const bool checks = way.role == Role::kDefinition && call.result_types.empty();
    if (checks && !HasExoticOperand(call) && !trace_.StuckSince(mark)) throw;
    attempt = declined(error.what());
  }
  if (candidate.last_resort && !trace_.typing) {
    const auto op = std::make_shared<const std::string>(call.op);
    for (Step& step : trace_.StepsSince(mark)) step.plain_op = op;
  }
  if (explain_) {
    Tell(call, attempt.failure
                   ? Text(way.ToString(), " declined: ", attempt.failure->explanation)
                   : Text("expanded by ", way.ToString(), candidate.widen ? ", in f32" : ""));
  }
  return attempt;
}

void Search::NoteWanted(Call form) {
  Frame& frame = stack_.top();
  std::string_view spoken = target_.dialect;
  if (spoken.empty()) spoken = DialectOf(source_op_);
  if (DialectOf(form.op) != spoken) return;
  // A later form borrows some other op.
  if (!frame.wanted || frame.way->order <= 0) frame.wanted = std::move(form);
}

FailurePtr Search::Illegal(const Call& call, const std::optional<Call>& form, Facts needs) const {
  const std::string chain = ChainOf(call);
  const Call& blamed = form ? *form : call;
  std::string reason = target_.why_not ? target_.why_not(blamed) : "";
  if (reason.empty()) reason = Text("the target does not take ", blamed.op);
  const DType dtype = call.operands.empty() ? call.result_types.front().dtype : *WorkingDType(call);
  return std::make_shared<Failure>(
      Text(chain, "(", dtype, "): ", reason, ", and no alternative reaches the target"),
      Text(blamed.op, " ", dtype), needs, blamed);
}

void Search::Tell(const Call& call, const std::string& outcome) {
  if (!explain_ || trace_.typing) return;
  const std::string line = Text("  ", At(call, outcome));
  if (explained_.insert(line).second) explain_(line);
}

}  // namespace expander
