// The choice between keeping an op and each of its expanders.
#include <algorithm>
#include <utility>

#include "emitter/folding.h"
#include "emitter/tracer.h"
#include "expander/expander.h"
#include "ir/shapes.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"
#include "support/limits.h"
#include "support/strings.h"

namespace expander {
namespace {

using Role = Registration::Role;

// A decline that names the ops on the way.
class PlacedDecline : public Declined {
 public:
  explicit PlacedDecline(const Failure& failure) : Declined(failure.explanation, failure.needs) {}
};

// The exception being handled, which is an `Unsupported`, as a failure of `call`.
FailurePtr CurrentDecline(const Call& call) {
  try {
    throw;
  } catch (const PlacedDecline& decline) {
    return std::make_shared<Failure>(decline.what(), "", decline.needs());
  } catch (const Declined& decline) {
    return std::make_shared<Failure>(Text(ChainOf(call), ": ", decline.what()), "",
                                     decline.needs());
  } catch (const Unsupported& error) {
    return std::make_shared<Failure>(Text(ChainOf(call), ": ", error.what()));
  }
}

std::vector<TensorType> TypesOf(const NodePtrList& nodes) {
  std::vector<TensorType> types;
  for (const NodePtr& node : nodes) types.push_back(node->type());
  return types;
}

// Equal for meta-ops that differ at most in their shapes and attributes.
size_t KindOf(const Call& call) {
  size_t kind = std::hash<std::string>()(call.op);
  for (const TensorType& type : call.result_types)
    kind = MixHash(kind, static_cast<size_t>(type.dtype));
  return call.operands.empty() ? kind
                               : MixHash(kind, static_cast<size_t>(call.operands[0]->dtype()));
}

bool IsRegion(const Attr& attr) { return attr.kind() == Attr::Kind::kRegion; }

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
                                                             const Call& call, bool typing) {
  std::vector<std::pair<const Registration*, bool>> candidates;
  for (const auto& way : expanders.ways) {
    if (!typing || way->role != Role::kForm) candidates.emplace_back(way.get(), way->Widens(call));
  }
  for (const auto& way : expanders.ways) {
    if (!typing && way->Widens(call)) candidates.emplace_back(way.get(), false);
  }
  return candidates;
}

}  // namespace

NodePtrList Tracer::ExpandSource(Call call, std::optional<Stuck>& stuck) {
  if (frames_.size() == 1) {
    nodes_made_ = 0;
    dead_ends_.clear();
    provisional_dead_ends_.clear();
  }
  if (options_.explain && !typing_) {
    explained_.clear();
    options_.explain(Text("node ", Quoted(call.provenance->source()), ":"));
  }
  const llvm::SaveAndRestore local(first_local_frame_, frames_.size());
  const size_t count = call.result_types.size();
  const bool only_typing = typing_ || FailureOf(call.operands) != nullptr;
  const Trace::Mark mark = trace_.mark();
  FailurePtr failure;
  try {
    NodePtrList results = Dispatch(call, count);
    Require(results.size() >= count, "node ", Quoted(call.provenance->source()), ": ", call.op,
            " gives ", results.size(), " results, but the node has ", count);
    if (count > 0) results.resize(count);
    failure = FailureOf(results);
    if (!failure) failure = trace_.PinnedFailure(mark);
    if (!failure || only_typing) return results;
  } catch (const Unsupported&) {
    failure = CurrentDecline(call);
  }
  trace_.RollBack(mark);

  const bool follows = std::ranges::any_of(
      call.operands, [](const NodePtr& x) { return Traced(x).follows_stuck_op; });
  const std::string add =
      failure->cure.empty() ? "" : Text("add \"", failure->cure, "\" to the target, or ");
  call.provenance = std::make_shared<Provenance>(*call.provenance);
  stuck = {call.provenance,
           Text("node ", Quoted(call.provenance->source()), ": cannot make ", call.op, "(",
                Join(TypesOf(call.operands)), ") legal for ", target_.name, "\n  ",
                failure->explanation, "\n  ", add, "pass --keep ", call.op),
           failure->needs, follows};
  const std::optional<Typed> typed = TypeByDefinition(call, count, call.attrs);
  // A sequence has no place in a host, so the op that stays cannot show it.
  for (NodePtr& operand : call.operands) {
    if (operand->members() != nullptr && !Traced(operand).computed) operand = EmitValue({});
  }
  NodePtrList results = Keep(std::move(call), typed);
  for (const NodePtr& result : results)
    Traced(result).follows_stuck_op = !result->type().is_known();
  return results;
}

NodePtrList Tracer::EmitComposite(const Call& call, size_t num_results) {
  const Expanders expanders = FindExpanders(call.op, target_.processor);
  Call complete = call;
  complete.result_types.clear();
  // A model's own function is the op's definition, unless the user has registered one.
  Attr function;
  if (const auto found = complete.attrs.find(kFunctionBlock);
      found != complete.attrs.end() && IsRegion(found->second)) {
    function = found->second;
  }
  const bool overridden = expanders.definition != nullptr &&
                          expanders.definition->origin == IrBuilderRegistry::Origin::kUser;
  if (function && overridden) complete.attrs.erase(std::string(kFunctionBlock));
  if (!function || overridden) expanders.Complete(complete, *this, options_.onnx_opset);

  const bool takes_sequence = std::ranges::any_of(call.operands, [](const NodePtr& x) {
    return x->members() != nullptr && !Traced(x).computed;
  });
  if (!typing_ && !takes_sequence && IsLegal(complete)) {
    Call kept = call;
    if (call.provenance->parent) AddOnnxOpset(kept, options_.onnx_opset);
    const std::optional<Typed> typed = TypeByDefinition(call, num_results, kept.attrs);
    if (!typed && num_results == 0)
      throw Declined("the target takes it, but its types are unknown");
    if (!typed || !typed->inlines || function) {
      Explain(call, "kept, since the target takes it");
      return Keep(std::move(kept), typed);
    }
  }
  if (function && !overridden) {
    Explain(call, "inlined from the model's function");
    return function.as<Region>().body(call.operands);
  }
  return SearchComposite(complete, expanders, num_results);
}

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

  const auto candidates = Candidates(expanders, call, typing_);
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
    if (typed && (!attempt.failure || typing_ || last_word)) return std::move(attempt.results);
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
  for (const auto& [way, widen] : Candidates(expanders, call, /*typing=*/false)) {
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
  const DType dtype = call.operands.empty() ? call.result_types.front().dtype
                                            : call.operands[call.op == "Select" ? 1 : 0]->dtype();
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
    // A composite's definition is what checks its use. Any other body that throws has just failed.
    if (way.role == Role::kDefinition && call.result_types.empty() && !HasExoticOperand(call))
      throw;
    attempt = declined(error.what());
  }
  if (options_.explain) {
    Explain(call, attempt.failure
                      ? Text(way.ToString(), " declined: ", attempt.failure->explanation)
                      : Text("expanded by ", way.ToString(), widen ? ", in f32" : ""));
  }
  return attempt;
}

// Also gives each region among `regions` the argument types that the definition calls it with.
std::optional<Tracer::Typed> Tracer::TypeByDefinition(Call call, size_t num_results,
                                                      Attrs& regions) {
  Typed typed;
  for (auto& [name, attr] : call.attrs) {
    if (!IsRegion(attr)) continue;
    Region watched = attr.as<Region>();
    watched.body = [&, &entry = regions[name],
                    depth = trace_.depth()](const NodePtrList& arguments) {
      auto region = entry.as<Region>();
      region.argument_types = TypesOf(arguments);
      entry = region;
      typed.inlines |= trace_.depth() == depth;
      return region.body(arguments);
    };
    attr = std::move(watched);
  }
  const llvm::SaveAndRestore typing(typing_, true);
  const auto roll_back =
      llvm::make_scope_exit([&, mark = trace_.mark()] { trace_.RollBack(mark); });
  try {
    typed.results = Dispatch(std::move(call), num_results);
  } catch (const Unsupported&) {
    return {};
  }
  if (typed.results.size() < num_results) return {};
  if (num_results > 0) typed.results.resize(num_results);
  typed.types = TypesOf(typed.results);
  return typed;
}

NodePtrList Tracer::Keep(Call call, const std::optional<Typed>& typed) {
  // Shape arithmetic that has come down to a constant goes, even where it is legal.
  if (typed && std::ranges::all_of(typed->results, [&](const NodePtr& x) {
        const std::optional<Tensor>& tensor = Traced(x).known.tensor;
        return tensor && !Traced(x).computed &&
               (call.operands.empty() ||
                (HoldsSizes(tensor->dtype()) && tensor->size() <= kMaxKnownContents));
      })) {
    return typed->results;
  }
  for (size_t i = 0; typed && i < typed->types.size(); ++i) {
    if (i == call.result_types.size()) call.result_types.emplace_back();
    const TensorType& type = typed->types[i];
    if (type.is_known() || call.result_types[i].dtype == DType::kUnknown)
      call.result_types[i] = type;
  }
  trace_.Adopt(call.result_types);

  std::vector<TraceBlock> blocks;
  for (const auto& [name, attr] : llvm::reverse(call.attrs)) {
    if (IsRegion(attr)) blocks.push_back(TraceRegion(name, attr.as<Region>(), 0));
  }
  NodePtrList results = Append(std::move(call), std::move(blocks));
  for (size_t i = 0; typed && i < results.size(); ++i) {
    const TraceNode& found = Traced(typed->results[i]);
    TraceNode& result = Traced(results[i]);
    const auto in_scope = [&](const Fraction& x) { return trace_.InScope(x.numerator); };
    if (!found.known.symbolic || std::ranges::all_of(*found.known.symbolic, in_scope)) {
      result.known = found.known;
    }
    if (!found.sequence) continue;
    // The members of a kept sequence serve to type other kept ops, but cannot be computed with.
    std::vector<TensorType> types = TypesOf(*found.sequence);
    trace_.Adopt(types);
    result.sequence.emplace();
    for (TensorType& type : types) {
      TraceNode& member = Traced(result.sequence->emplace_back(NewNode(std::move(type))));
      member.computed = true;
      member.failure = std::make_shared<Failure>("it reads a sequence that a kept op makes");
    }
  }
  return results;
}

NodePtrList Tracer::EmitInstead(Call call) {
  Require(frames_.back().call != nullptr, "EmitInstead is for the body of a form");
  const Call& replaced = *frames_.back().call;
  call.provenance = frames_.back().provenance;
  call.processor = target_.processor;
  for (NodePtr& operand : call.operands) {
    if (!operand) operand = EmitValue({});
  }
  AddOnnxOpset(call, options_.onnx_opset);
  Call complete = call;
  FindExpanders(call.op, target_.processor).Complete(complete, *this, options_.onnx_opset);
  if (!IsLegal(complete)) {
    frames_.back().wanted = std::move(complete);
    throw Declined(Text("the target does not take ", call.op));
  }
  call.result_types = replaced.result_types;
  if (!call.result_types.empty()) return Keep(std::move(call), std::nullopt);
  Attrs regions = replaced.attrs;
  const std::optional<Typed> typed = TypeByDefinition(replaced, num_results(), regions);
  if (!typed) throw Declined("its result types are unknown");
  return Keep(std::move(call), typed);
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
