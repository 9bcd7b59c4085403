// Ops that stay as they are: those that the target takes, and source ops that are stuck.
#include <algorithm>
#include <utility>

#include "driver/folding.h"
#include "driver/tracer.h"
#include "expander/graph.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"
#include "support/limits.h"
#include "support/strings.h"

namespace expander {
namespace {

bool AnyFollowsStuckOp(const NodePtrList& nodes) {
  return std::ranges::any_of(nodes, [](const NodePtr& x) { return Traced(x).follows_stuck_op; });
}

}  // namespace

std::string Stuck::Report(std::string_view target) const {
  return Text("node ", Quoted(provenance->source()), ": cannot make ", op, "(", Join(operand_types),
              ") legal for ", target, "\n  ", failure->explanation);
}

NodePtrList Tracer::ExpandSource(Call call, std::optional<Stuck>& stuck) {
  if (!outermost_source_) nodes_made_ = 0;
  const llvm::SaveAndRestore outermost(outermost_source_,
                                       outermost_source_ ? outermost_source_ : call.provenance);
  if (frames_.size() == 1) {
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

  trace_.NoteStuck(failure);
  call.provenance = std::make_shared<Provenance>(*call.provenance);
  stuck = {call.provenance, call.op, TypesOf(call.operands), failure,
           AnyFollowsStuckOp(call.operands)};
  const std::optional<Typed> typed = TypeByDefinition(call, count, call.attrs);
  // A sequence has no place in a host, so the op that stays cannot show it.
  for (NodePtr& operand : call.operands) {
    if (operand->members() != nullptr && !Traced(operand).computed) operand = EmitValue({});
  }
  NodePtrList results = Keep(std::move(call), typed);
  if (!typed) {
    stuck->follows_stuck_op |=
        std::ranges::any_of(trace_.steps().back().blocks, AnyFollowsStuckOp, &TraceBlock::results);
  }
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
  const Trace::Mark mark = trace_.mark();
  const auto roll_back = llvm::make_scope_exit([&] { trace_.RollBack(mark); });
  try {
    typed.results = Dispatch(std::move(call), num_results);
  } catch (const Unsupported&) {
    return {};
  }
  if (typed.results.size() < num_results) return {};
  if (num_results > 0) typed.results.resize(num_results);
  typed.types = TypesOf(typed.results);
  typed.assigns = AnyAssigns(std::span(trace_.steps()).subspan(mark.steps));
  return typed;
}

NodePtrList Tracer::Keep(Call call, const std::optional<Typed>& typed) {
  call.assigns = typed && typed->assigns;
  // Shape arithmetic that has come down to a constant goes, even where it is legal.
  if (typed && !call.assigns && std::ranges::all_of(typed->results, [&](const NodePtr& x) {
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

}  // namespace expander
