#include "driver/kept_ops.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "driver/control_flow.h"
#include "driver/folding.h"
#include "llvm/ADT/STLExtras.h"

namespace expander {
namespace {

// Hands on what the definition found out about a result.
void Inherit(Tracer& tracer, const TraceNode& found, TraceNode& result) {
  const auto in_scope = [&](const Fraction& x) { return tracer.symbols().InScope(x.numerator); };
  if (!found.symbolic() || std::ranges::all_of(*found.symbolic(), in_scope)) {
    result.set_known(found.known());
  }
  if (!found.sequence && found.type().is_known()) result.facts = found.facts;
  if (!found.sequence) return;
  // The members of a kept sequence serve to type other kept ops, but cannot be computed with.
  std::vector<TensorType> types = TypesOf(*found.sequence);
  tracer.symbols().Adopt(types);
  result.sequence.emplace();
  for (auto [type, original] : llvm::zip(types, *found.sequence)) {
    result.sequence->push_back(
        tracer.Unavailable(std::move(type), "it reads a sequence that a kept op makes"));
    Inherit(tracer, Traced(original), Traced(result.sequence->back()));
  }
}

// The sizes of a kept sequence's members are in scope only while another op is typed.
void DefineSizesOfMembers(Tracer& tracer, const NodePtr& node) {
  if (node->members() == nullptr) return;
  for (const NodePtr& member : *node->members()) {
    tracer.symbols().DefineAxes(member);
    DefineSizesOfMembers(tracer, member);
  }
}

}  // namespace

std::optional<Typed> TypeByDefinition(Tracer& tracer, Call call, size_t num_results, Attrs& regions,
                                      Facts* needs) {
  Trace& trace = tracer.trace();
  Typed typed;
  for (auto& [name, attr] : call.attrs) {
    if (!IsRegion(attr)) continue;
    auto watched = attr.as<Region>();
    watched.body = [&, &entry = regions[name],
                    depth = trace.depth()](const NodePtrList& arguments) {
      auto region = entry.as<Region>();
      region.argument_types.resize(arguments.size());
      // Only the source can spell the type of a sequence or an optional.
      for (auto [type, x] : llvm::zip(region.argument_types, arguments)) {
        if (x->members() == nullptr && (x->dtype() != DType::kNone || type.dtype != DType::kOpaque))
          type = x->type();
      }
      entry = region;
      typed.inlines |= trace.depth() == depth;
      return region.body(arguments);
    };
    attr = std::move(watched);
  }
  try {
    trace.DryRun([&, mark = trace.mark()] {
      for (const NodePtr& operand : call.operands) DefineSizesOfMembers(tracer, operand);
      typed.results = tracer.Dispatch(std::move(call), num_results);
      typed.assigns = AnyAssigns(trace.StepsSince(mark));
    });
  } catch (const Unsupported& error) {
    const auto* decline = dynamic_cast<const Declined*>(&error);
    if (needs != nullptr && decline != nullptr) *needs = decline->needs();
    return {};
  }
  if (typed.results.size() < num_results) return {};
  if (num_results > 0) typed.results.resize(num_results);
  return typed;
}

bool FoldsAway(const Call& call, const Typed& typed) {
  return !typed.assigns && std::ranges::all_of(typed.results, [&](const NodePtr& x) {
    return Traced(x).is_constant() && !Traced(x).computed &&
           (call.operands.empty() ||
            (HoldsSizes(x->dtype()) && Product(x->shape()).constant() <= kMaxKnownContents));
  });
}

NodePtrList Keep(Tracer& tracer, Call call, const std::optional<Typed>& typed) {
  if (typed && FoldsAway(call, *typed)) return typed->results;
  call.assigns = typed && typed->assigns;
  for (size_t i = 0; typed && i < typed->results.size(); ++i) {
    if (i == call.result_types.size()) call.result_types.emplace_back();
    const TensorType& type = typed->results[i]->type();
    if (type.is_known() || call.result_types[i].dtype == DType::kUnknown)
      call.result_types[i] = type;
    tracer.trace().repeatable &= type.is_known();
  }
  tracer.symbols().Adopt(call.result_types);

  std::vector<TraceBlock> blocks;
  for (const auto& [name, attr] : llvm::reverse(call.attrs)) {
    if (IsRegion(attr)) blocks.push_back(TraceRegion(tracer, name, attr.as<Region>(), 0));
  }
  NodePtrList results = tracer.Append(std::move(call), std::move(blocks));
  for (size_t i = 0; typed && i < results.size(); ++i) {
    Inherit(tracer, Traced(typed->results[i]), Traced(results[i]));
  }
  return results;
}

}  // namespace expander
