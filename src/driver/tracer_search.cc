// The choice among an op's expanders.
#include <algorithm>
#include <utility>

#include "driver/tracer.h"
#include "expander/expander.h"
#include "ir/shapes.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "support/hash.h"
#include "support/limits.h"
#include "support/strings.h"

namespace expander {
namespace {

using Role = Registration::Role;

// Equal for meta-ops that differ at most in their shapes and attributes.
size_t KindOf(const Call& call) {
  size_t kind = std::hash<std::string>()(call.op);
  for (const TensorType& type : call.result_types)
    kind = MixHash(kind, static_cast<size_t>(type.dtype));
  return call.operands.empty() ? kind
                               : MixHash(kind, static_cast<size_t>(call.operands[0]->dtype()));
}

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

// With and without widening, in the order in which they are tried.
std::vector<std::pair<const Registration*, bool>> Candidates(const Expanders& expanders,
                                                             const Call& call, bool typing,
                                                             Formulas formulas) {
  std::vector<std::pair<const Registration*, bool>> candidates;
  for (const auto& way : expanders.ways) {
    if (!typing || way->role != Role::kForm) candidates.emplace_back(way.get(), way->Widens(call));
  }
  if (formulas == Formulas::kPlain && !typing) {
    std::ranges::sort(candidates, {}, [&](const auto& c) {
      return std::tuple(
          c.first->origin, c.first->role != Role::kForm, c.first->role != Role::kPlain,
          std::ranges::find(expanders.ways, c.first, [](auto& way) { return way.get(); }));
    });
  }
  for (const auto& way : expanders.ways) {
    if (!typing && way->Widens(call)) candidates.emplace_back(way.get(), false);
  }
  return candidates;
}

}  // namespace

NodePtrList Tracer::SearchComposite(const Call& call, const Expanders& expanders,
                                    size_t num_results) {
  if (expanders.ways.empty())
    throw PlacedDecline(
        {Text(ChainOf(call), ": ", typing_ ? "its types are unknown" : UnknownOpReason(call.op))});
  const size_t key = KeyOf(call);
  if (IsBeingExpanded(key)) {
    ++cycles_cut_;
    throw PlacedDecline({Text(ChainOf(call), ": the op expands into itself")});
  }
  Enter(call, key, num_results);
  const auto leave = llvm::make_scope_exit([&] { frames_.pop_back(); });

  const auto candidates = Candidates(expanders, call, typing_, target_.formulas);
  const Trace::Mark mark = trace_.mark();
  FailurePtr decline;
  // Real values may let any of the ways through, not only the one that is blamed.
  Facts needs = 0;
  const std::pair<const Registration*, bool>* first_typed = nullptr;
  for (const auto& candidate : candidates) {
    const auto& [way, widen] = candidate;
    Attempt attempt = Try(*way, call, widen);
    const bool typed = !attempt.results.empty();
    if (typed && first_typed == nullptr && way->role != Role::kForm) first_typed = &candidate;
    const bool last_word = first_typed == &candidates.back();
    // Another way may call the sub-graphs with arguments that their ops can take.
    const bool works = (!attempt.failure || typing_) && !trace_.StuckSince(mark);
    if (typed && (works || last_word)) return std::move(attempt.results);
    if (!decline || way == expanders.definition) decline = attempt.failure;
    if (attempt.failure) needs |= attempt.failure->needs;
    trace_.RollBack(mark);
  }
  // The caller may need only the results that did work out.
  if (first_typed != nullptr) return Try(*first_typed->first, call, first_typed->second).results;
  throw PlacedDecline(
      {decline ? decline->explanation : Text(ChainOf(call), ": the op has no definition"), "",
       needs});
}

Tracer::Attempt Tracer::SearchMeta(const Call& call) {
  const auto is_meta = [](const Frame& frame) { return frame.call && MetaOpNamed(frame.call->op); };
  if (std::ranges::none_of(frames_, is_meta)) failed_kinds_.clear();
  const size_t key = KeyOf(call);
  const auto dead_end = dead_ends_.find(key);
  if (dead_end != dead_ends_.end() || IsBeingExpanded(key) || IsGoingInCircles(call)) {
    if (dead_end == dead_ends_.end() || dead_end->second.provisional) ++cycles_cut_;
    return {.failure = Illegal(call)};
  }
  const size_t failed_before = failed_kinds_.size();
  Enter(call, key, call.result_types.size());
  const auto leave = llvm::make_scope_exit([&] { frames_.pop_back(); });

  const Expanders expanders = FindExpanders(call.op, target_.processor);
  const Trace::Mark mark = trace_.mark();
  const size_t cuts_before = cycles_cut_;
  const size_t provisional_before = provisional_dead_ends_.size();
  Facts needs = 0;
  for (const auto& [way, widen] : Candidates(expanders, call, /*typing=*/false, target_.formulas)) {
    Attempt attempt = Try(*way, call, widen);
    if (!attempt.failure) {
      for (; provisional_dead_ends_.size() > provisional_before;
           provisional_dead_ends_.pop_back()) {
        dead_ends_.erase(provisional_dead_ends_.back());
      }
      failed_kinds_.resize(failed_before);
      return attempt;
    }
    needs |= attempt.failure->needs;
    trace_.RollBack(mark);
  }
  failed_kinds_.push_back(KindOf(call));
  const bool provisional = cycles_cut_ != cuts_before;
  if (needs == 0 && !std::ranges::any_of(llvm::make_second_range(call.attrs), IsRegion)) {
    dead_ends_[key] = {provisional};
    if (provisional) provisional_dead_ends_.push_back(key);
  }
  auto failure = std::make_shared<Failure>(*Illegal(call));
  failure->needs = needs;
  return {.failure = std::move(failure)};
}

// Blames the op's form where the source is in the form's op set, since the target will be too.
FailurePtr Tracer::Illegal(const Call& call) const {
  const std::string chain = ChainOf(call);
  const std::optional<Call>& form = frames_.back().wanted;
  const bool blame_form = frames_.back().call == &call && form &&
                          chain.starts_with(form->op.substr(0, form->op.find('.') + 1));
  const Call& blamed = blame_form ? *form : call;
  std::string reason = target_.why_not ? target_.why_not(blamed) : "";
  if (reason.empty()) reason = Text("the target does not take ", blamed.op);
  const DType dtype = call.operands.empty() ? call.result_types.front().dtype : *WorkingDType(call);
  return std::make_shared<Failure>(
      Text(chain, "(", dtype, "): ", reason, ", and no alternative reaches the target"),
      Text(blamed.op, " ", dtype));
}

Tracer::Attempt Tracer::Try(const Registration& way, const Call& call, bool widen) {
  const Trace::Mark mark = trace_.mark();
  const size_t count = frames_.back().num_results;
  const auto declined = [&](const std::string& reason) {
    return Attempt{.failure = std::make_shared<Failure>(Text(ChainOf(call), ": ", reason))};
  };
  frames_.back().reason = "the expander declined";
  Attempt attempt;
  try {
    attempt.results = way.Run(*this, call, widen);
    if (count > 0 && attempt.results.size() > count) attempt.results.resize(count);
    attempt.failure = FailureOf(attempt.results);
    if (!attempt.failure) attempt.failure = trace_.PinnedFailure(mark);
    if (attempt.results.empty()) {
      attempt = declined(frames_.back().reason);
    } else if (!call.result_types.empty() &&
               !std::ranges::equal(TypesOf(attempt.results), call.result_types, MayBeSame)) {
      attempt =
          declined(Text("it gives ", TypesOf(attempt.results), " instead of ", call.result_types));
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
  if (options_.explain) {
    Explain(call, attempt.failure
                      ? Text(way.ToString(), " declined: ", attempt.failure->explanation)
                      : Text("expanded by ", way.ToString(), widen ? ", in f32" : ""));
  }
  return attempt;
}

void Tracer::Enter(const Call& call, size_t key, size_t num_results) {
  if (std::ssize(frames_) > kMaxExpansionDepth) {
    throw LimitError(Text("node ", Quoted(call.provenance->source()), ": ", call.op,
                          ": expanders nest deeper than ", kMaxExpansionDepth));
  }
  frames_.push_back(
      {&call, key, std::make_shared<Provenance>(call.op, call.provenance), num_results});
}

// Rules that lead to one another can do so with ever new shapes, so that no call repeats exactly.
// A meta-op may come up once more inside itself, as a plain MatMul does in a transposed one.
bool Tracer::IsGoingInCircles(const Call& call) const {
  constexpr int kMostNested = 2;
  constexpr int kMostFailures = 4;
  const size_t kind = KindOf(call);
  const auto nested = std::ranges::count_if(
      llvm::drop_begin(frames_, first_local_frame_),
      [&](const Frame& frame) { return frame.call != nullptr && KindOf(*frame.call) == kind; });
  return nested >= kMostNested || std::ranges::count(failed_kinds_, kind) >= kMostFailures;
}

bool Tracer::IsBeingExpanded(size_t key) const {
  return std::ranges::count(llvm::drop_begin(frames_, first_local_frame_), key, &Frame::key) > 0;
}

// Equal for calls that expand alike. A composite may recurse on a constant, so those count for it.
size_t Tracer::KeyOf(const Call& call) const {
  size_t key = MixHash(std::hash<std::string>()(call.op), static_cast<size_t>(typing_));
  for (const NodePtr& operand : call.operands) {
    key = MixHash(key, static_cast<size_t>(operand->dtype()));
    for (const SymInt& dim : operand->type().shape.value_or(Dims())) key = MixHash(key, dim.Hash());
    if (const std::optional<Tensor>& tensor = Traced(operand).known.tensor) {
      key = MixHash(key, call.result_types.empty() ? Attr(*tensor).Hash() : 1);
    } else {
      // Spelling out an operand's sizes may well need the same op on smaller ones.
      for (const SymInt& size : operand->contents().value_or(Dims()))
        key = MixHash(key, size.Hash());
    }
  }
  for (const auto& [name, attr] : call.attrs) key = MixHash(key, attr.Hash());
  return key;
}

void Tracer::Explain(const Call& call, const std::string& outcome) {
  if (!options_.explain || typing_) return;
  std::string line = Text("  ", ChainOf(call), ": ", outcome);
  if (explained_.insert(line).second) options_.explain(line);
}

}  // namespace expander
