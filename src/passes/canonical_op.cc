#include "passes/canonical_op.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "emitter/targets/graph_calls.h"
#include "expander/registry.h"
#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/passes.h"
#include "support/hash.h"
#include "support/status.h"

namespace expander {
namespace {

const TensorType& TypeOf(const Graph& graph, ValueId id) {
  static const TensorType kAbsentType{DType::kNone};
  return id == kAbsent ? kAbsentType : graph.type(id);
}

size_t HashOf(const TensorType& type) {
  auto hash = static_cast<size_t>(type.dtype);
  if (!type.shape) return hash;
  for (const SymInt& dim : *type.shape) hash = MixHash(hash, dim.Hash());
  return hash;
}

// A meta-op that has only its operands as operands needs no tracing.
std::optional<CanonicalOp> AsItself(MetaOp op, const Graph& graph, const Operation& node) {
  if (InfoOf(op).rule == nullptr || InfoOf(op).op_class == OpClass::kEffect) return {};
  CanonicalOp canonical{node.op, op, {}, node.attrs};
  Typing typing{.attrs = canonical.attrs};
  for (const ValueId id : node.operands) {
    canonical.operands.push_back({canonical.operands.size()});
    typing.operands.push_back(&TypeOf(graph, id));
  }
  if (!Catching([&] { return InferType(op, typing); }).ok()) return {};
  return canonical;
}

// The one op by which the excerpt of `node` computes its first result.
std::optional<CanonicalOp> SoleOp(Excerpt excerpt, const Operation& node, const Target& target) {
  excerpt.graph.body.results.resize(1);
  const Graph graph = RemoveDeadCode(std::move(excerpt.graph));
  std::vector<CanonicalOp::Operand> sources(graph.values.size());
  for (const auto& [argument, id] : llvm::zip(graph.body.arguments, excerpt.inputs)) {
    if (id == kAbsent) continue;
    sources[argument].position = std::ranges::find(node.operands, id) - node.operands.begin();
  }
  const Operation* sole = nullptr;
  for (const Operation& step : graph.body.nodes) {
    if (step.op == kConstantOp) {
      sources[step.results.front()].constant = step.attrs.at("value");
    } else if (std::exchange(sole, &step) != nullptr) {
      return {};
    }
  }
  const ValueId result = graph.body.results.front();
  if (sole == nullptr) return CanonicalOp{std::string(kIdentityOp), {}, {sources[result]}};
  if (sole->results.front() != result || !sole->blocks.empty()) return {};
  CanonicalOp canonical{
      sole->op, MetaOpNamed(sole->op), {}, GraphCalls(graph, target).Of(*sole).attrs};
  for (const ValueId id : sole->operands) {
    canonical.operands.push_back(id == kAbsent ? CanonicalOp::Operand() : sources[id]);
  }
  return canonical;
}

}  // namespace

Target CanonicalTarget(std::string processor, std::vector<std::string> expanded) {
  const auto takes = [expanded = std::move(expanded)](const Call& call) {
    return call.op.find('.') == std::string::npos && std::ranges::count(expanded, call.op) == 0 &&
           (MetaOpNamed(call.op) || IrBuilderRegistry::Instance().HasOp(call.op));
  };
  return {"canonical ops", std::move(processor), PurePredicate{takes}};
}

Target MetaOpTarget(std::string processor) {
  const auto takes = [](const Call& call) { return MetaOpNamed(call.op).has_value(); };
  return {"meta-ops", std::move(processor), PurePredicate{takes, /*takes_just_meta_ops=*/true}};
}

Meanings::Meanings(const std::string& processor, int64_t opset)
    : canonical_(CanonicalTarget(processor, {"MatrixProduct"})),
      meta_ops_(MetaOpTarget(processor)),
      opset_(opset) {}

const Meaning& Meanings::Of(const Graph& graph, const Operation& node,
                            const std::function<Attr(ValueId)>& contents) {
  Entry& entry = EntryFor(graph, node, contents);
  if (entry.meaning) return *entry.meaning;
  entry.meaning = Trace(graph, node, contents);
  const std::optional<CanonicalOp>& found = entry.meaning->canonical;
  if (found && found->meta && found->attrs.empty() &&
      InfoOf(*found->meta).op_class == OpClass::kElementwise) {
    arithmetic_.try_emplace(node.op, *found->meta);
  }
  return *entry.meaning;
}

bool Meanings::IsElementwise(const Graph& graph, const Operation& node) {
  const auto in_place = [](const Operation& step) {
    const std::optional<MetaOp> op = MetaOpNamed(step.op);
    return !op || op == MetaOp::BroadcastTo || InfoOf(*op).op_class == OpClass::kElementwise;
  };
  if (const std::optional<MetaOp> op = MetaOpNamed(node.op)) {
    return InfoOf(*op).op_class == OpClass::kElementwise;
  }
  Entry& entry = EntryFor(graph, node, nullptr);
  if (entry.elementwise) return *entry.elementwise;
  const auto excerpt = ExpandAlone(graph, node, meta_ops_, {.opset = opset_});
  if (!excerpt || !std::ranges::all_of(excerpt->graph.body.nodes, in_place)) {
    return entry.elementwise.emplace(false);
  }
  // A table among the constants, or a broadcast past the operands, ties the op to its axes.
  const auto is_table = [&](const Operation& step) {
    return step.op == kConstantOp && AttrOf<Tensor>(step, "value").size() != 1;
  };
  Dims joint;
  for (const ValueId id : node.operands) {
    if (id != kAbsent) joint = BroadcastShapes(joint, graph.type(id).shape.value_or(Dims()));
  }
  return entry.elementwise.emplace(std::ranges::none_of(excerpt->graph.body.nodes, is_table) &&
                                   joint == graph.type(node.results.front()).shape);
}

std::optional<MetaOp> Meanings::LikelyArithmetic(const std::string& op) const {
  const auto found = arithmetic_.find(op);
  return found != arithmetic_.end() ? std::optional(found->second) : std::nullopt;
}

Meanings::Entry& Meanings::EntryFor(const Graph& graph, const Operation& node,
                                    const std::function<Attr(ValueId)>& contents) {
  absl::InlinedVector<const TensorType*, 4> types;
  absl::InlinedVector<Attr, 4> known;
  absl::InlinedVector<size_t, 4> firsts;
  size_t hash = std::hash<std::string>()(node.op);
  for (const ValueId id : node.operands) {
    hash = MixHash(hash, HashOf(*types.emplace_back(&TypeOf(graph, id))));
    hash =
        MixHash(hash, known.emplace_back(id != kAbsent && contents ? contents(id) : Attr()).Hash());
    firsts.push_back(std::ranges::find(node.operands, id) - node.operands.begin());
  }
  for (const ValueId id : node.results) types.push_back(&graph.type(id));
  for (const auto& [name, attr] : node.attrs) hash = MixHash(hash, attr.Hash());

  std::vector<Entry*>& bucket = by_hash_[hash];
  const auto same_type = [](const TensorType& a, const TensorType* b) { return a == *b; };
  for (Entry* entry : bucket) {
    if (entry->op == node.op && entry->attrs == node.attrs &&
        std::ranges::equal(entry->types, types, same_type) &&
        std::ranges::equal(entry->contents, known) && std::ranges::equal(entry->firsts, firsts)) {
      return *entry;
    }
  }
  Entry& entry = *bucket.emplace_back(&entries_.emplace_back(Entry{
      node.op, node.attrs, {}, {known.begin(), known.end()}, {firsts.begin(), firsts.end()}}));
  for (const TensorType* type : types) entry.types.push_back(*type);
  return entry;
}

Meaning Meanings::Trace(const Graph& graph, const Operation& node,
                        const std::function<Attr(ValueId)>& contents) const {
  if (node.results.empty() || node.assigns || !node.blocks.empty()) return {};
  if (const std::optional<MetaOp> op = MetaOpNamed(node.op)) {
    std::optional<CanonicalOp> canonical = AsItself(*op, graph, node);
    return {.pure = canonical.has_value(), .canonical = std::move(canonical)};
  }
  auto excerpt = ExpandAlone(graph, node, canonical_, {.contents = contents, .opset = opset_});
  if (!excerpt) return {};
  Meaning meaning{.pure = true};
  ForEachNode(excerpt->graph.body, [&](const Operation& step) {
    meaning.pure &= !step.assigns;
    meaning.quantizes |= step.op == "Quantize";
    meaning.dequantizes |= step.op == "Dequantize";
  });
  const TensorType& type = excerpt->graph.type(excerpt->graph.body.results.front());
  if (meaning.pure && type.is_known() && type == graph.type(node.results.front())) {
    meaning.canonical = SoleOp(*std::move(excerpt), node, canonical_);
  }
  return meaning;
}

}  // namespace expander
