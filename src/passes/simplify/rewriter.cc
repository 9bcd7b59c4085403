#include "passes/simplify/rewriter.h"

#include <algorithm>
#include <utility>

#include "driver/folding.h"
#include "emitter/targets/graph_calls.h"
#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "ir/shapes.h"
#include "llvm/ADT/STLExtras.h"
#include "support/limits.h"
#include "support/status.h"

namespace expander {
namespace {

bool MayHoldSizes(const TensorType& type) {
  return HoldsSizes(type.dtype) && type.shape && IsStatic(*type.shape) &&
         Product(*type.shape).constant() <= kMaxKnownContents;
}

}  // namespace

Rewriter::Rewriter(Graph& graph, const Target& target, Meanings& meanings, Options options)
    : graph_(graph),
      target_(target),
      meanings_(meanings),
      options_(options),
      counts_(graph),
      table_(graph),
      facts_(graph.values.size()),
      contents_([this](ValueId id) { return Contents(id); }) {
  for (ValueId id = 0; id < std::ssize(facts_); ++id) {
    facts_[id].constant =
        counts_.producer(id) != nullptr && counts_.producer(id)->op == kConstantOp;
  }
}

bool Rewriter::Walk(const std::function<void(const Operation&)>& rule) {
  const size_t count = graph_.values.size();
  Visit(graph_.body, /*isolated=*/true, rule);
  for (auto& update : graph_.updates) update.value = Latest(update.value);
  if (!changed_) graph_.values.resize(count);
  if (changed_ && !insertions_.empty()) Commit(graph_.body);
  return changed_;
}

void Rewriter::Visit(Block& block, bool isolated,
                     const std::function<void(const Operation&)>& rule) {
  table_.Enter(block, isolated);
  places_.push_back({&block});
  for (const ValueId id : block.arguments) table_.NoteSymbols(id);
  for (Operation& node : block.nodes) {
    Renew(node.operands);
    for (Block& nested : node.blocks) {
      Visit(nested, node.op == kFusedOp || nested.name == kFunctionBlock, rule);
    }
    current_ = &node;
    first_new_ = static_cast<ValueId>(graph_.values.size());
    const bool simple = node.blocks.empty() && !node.assigns && !node.results.empty();
    if (simple && !counts_.IsDead(node) && !MergeWithTwin(node)) rule(node);
    // Arithmetic defines no symbol.
    for (const ValueId id : node.results) {
      if (options_.thorough && !Hint(id)) table_.NoteSymbols(id);
    }
    ++places_.back().next;
  }
  Renew(block.results);
  places_.pop_back();
  table_.Leave();
}

void Rewriter::Renew(std::vector<ValueId>& ids) const {
  for (ValueId& id : ids) id = Latest(id);
}

ValueId Rewriter::Latest(ValueId id) const {
  return id >= 0 && facts_[id].replacement != kAbsent ? facts_[id].replacement : id;
}

// Also true for a constant, which no rule rewrites.
bool Rewriter::MergeWithTwin(const Operation& node) {
  const ValueId result = node.results.front();
  if (IsConstant(result)) {
    const Attr& value = node.attrs.at("value");
    if (!Replace(result, table_.FindConstant(value, options_.thorough)) &&
        table_.outermost_visible() + 1 == places_.size()) {
      table_.AddConstant(value, options_.thorough, result);
    }
    return true;
  }
  // A kept op of the source may be random, or have effects. And each quantised op needs
  // conversions of its own.
  const auto may_merge = [&] {
    const bool made = MetaOpNamed(node.op) || (node.provenance && node.provenance->parent);
    if (!options_.thorough) return made;
    return (made || MeaningOf(node).pure) && !MeaningOf(node).dequantizes;
  };
  const Operation* twin = table_.FindOrAdd(node);
  if (twin != nullptr && may_merge()) {
    for (const auto& [own, other] : llvm::zip(node.results, twin->results)) Replace(own, other);
    return true;
  }
  return Replace(result, Learn(node), When::kNoMoreNodes);
}

ValueId Rewriter::Learn(const Operation& node) {
  const ValueId result = node.results.front();
  std::optional<MetaOp>& hint = facts_[result].hint;
  hint = options_.thorough ? meanings_.LikelyArithmetic(node.op) : MetaOpNamed(node.op);
  if (!options_.thorough || (hint && !MayHoldSizes(graph_.type(result)))) return result;
  const std::optional<CanonicalOp>& canonical = MeaningOf(node).canonical;
  hint = canonical ? canonical->meta : std::nullopt;
  if (hint != MetaOp::Sizes) return result;
  facts_[result].holds_sizes = true;
  return table_.FindOrAddSizes(sizes_[result] = canonical->attrs.at("values"), result);
}

bool Rewriter::IsConstant(ValueId id) const { return id >= 0 && facts_[id].constant; }

std::optional<Tensor> Rewriter::ConstantOf(ValueId id) const {
  if (!IsConstant(id)) return {};
  return AttrOf<Tensor>(*counts_.producer(id), "value");
}

Attr Rewriter::Contents(ValueId id) const {
  if (facts_[id].holds_sizes) return sizes_.at(id);
  const bool known = IsConstant(id) && MayHoldSizes(graph_.type(id));
  return known ? counts_.producer(id)->attrs.at("value") : Attr();
}

const Meaning& Rewriter::MeaningOf(const Operation& node) {
  return meanings_.Of(graph_, node, contents_);
}

Reading Rewriter::Read(const Operation& node) {
  if (!options_.thorough && !MetaOpNamed(node.op)) return {};
  const std::optional<CanonicalOp>& canonical = MeaningOf(node).canonical;
  if (!canonical) return {};
  Reading reading{&node, &*canonical};
  for (const auto& [position, constant] : canonical->operands) {
    reading.operands.push_back(position   ? node.operands[*position]
                               : constant ? Constant(constant)
                                          : kAbsent);
  }
  return reading;
}

Reading Rewriter::ReadProducer(ValueId id) {
  const Operation* node = id < 0 || IsConstant(id) ? nullptr : counts_.producer(id);
  return node != nullptr && node->results.front() == id ? Read(*node) : Reading();
}

bool Rewriter::HasSoleUse(ValueId id) const {
  return counts_.uses(id) == 1 && counts_.block(id) == places_.back().block;
}

ValueId Rewriter::Constant(const Attr& tensor) {
  const ValueId known = table_.FindConstant(tensor, options_.thorough);
  if (known != kAbsent) return known;
  const ValueId id = NewValue(tensor.as<Tensor>().type());
  facts_[id].constant = true;
  Insert({std::string(kConstantOp), {}, {id}, {{"value", tensor}}},
         places_[table_.outermost_visible()]);
  table_.AddConstant(tensor, options_.thorough, id);
  return id;
}

ValueId Rewriter::Emit(std::string_view op, std::vector<ValueId> operands, Attrs attrs) {
  return Lower({std::string(op),
                std::move(operands),
                {kAbsent},
                std::move(attrs),
                {},
                current_->provenance});
}

ValueId Rewriter::EmitLike(const Operation& like, std::vector<ValueId> operands) {
  return Lower({like.op, std::move(operands), {kAbsent}, like.attrs, {}, like.provenance});
}

ValueId Rewriter::Lower(Operation node) {
  if (std::ranges::count(node.operands, kNoWay) > 0 || !target_.is_legal) return kNoWay;
  const auto value_of = [&](ValueId id) {
    return IsConstant(id) ? counts_.producer(id)->attrs.at("value") : Attr();
  };
  // A meta-op that the target takes needs no driver.
  if (const std::optional<MetaOp> op = MetaOpNamed(node.op)) {
    Call call{node.op, {}, node.attrs, {}, node.provenance, target_.processor};
    for (const ValueId id : node.operands) {
      call.operands.push_back(StandInFor(graph_.type(id), value_of(id)));
    }
    if (!Catching([&] { return InferResultType(*op, call); }).ok()) return kNoWay;
    if (IsIdentity(*op, call)) return node.operands.front();
    // Legalising leaves reshapes of too high a rank to be merged here, and expands what comes of
    // it.
    if ((op == MetaOp::Reshape && !options_.thorough) || target_.is_legal(call)) {
      node.attrs = std::move(call.attrs);
      node.results = {NewValue(std::move(call.result_types.front()))};
      return InsertUnlessKnown(std::move(node)).results.front();
    }
    if (!options_.thorough) return kNoWay;
  }
  const auto definer = [&](const std::string& symbol) { return table_.Definer(symbol); };
  auto excerpt = ExpandAlone(graph_, node, target_, {value_of, definer, options_.opset});
  return excerpt ? Splice(*std::move(excerpt)) : kNoWay;
}

ValueId Rewriter::Splice(Excerpt excerpt) {
  Block& body = excerpt.graph.body;
  std::vector<ValueId> ids(excerpt.graph.values.size());
  for (const auto& [argument, id] : llvm::zip(body.arguments, excerpt.inputs)) ids[argument] = id;
  for (Operation& node : body.nodes) {
    if (!node.blocks.empty()) return kNoWay;
    const std::vector<ValueId> results = node.results;
    if (node.op == kConstantOp) {
      ids[results.front()] = Constant(node.attrs.at("value"));
      continue;
    }
    for (ValueId& id : node.operands) id = id == kAbsent ? id : ids[id];
    for (ValueId& id : node.results) id = NewValue(excerpt.graph.type(id));
    const Operation& placed = InsertUnlessKnown(std::move(node));
    for (const auto& [own, id] : llvm::zip(results, placed.results)) ids[own] = id;
    ValueId& first = ids[results.front()];
    if (facts_[first].holds_sizes) {
      const ValueId holder = Learn(placed);
      if (holder != current_->results.front()) first = holder;
    }
    first = Latest(first);
  }
  return ids[body.results.front()];
}

ValueId Rewriter::NewValue(TensorType type) {
  facts_.emplace_back();
  return graph_.AddValue({"", std::move(type)});
}

const Operation& Rewriter::Insert(Operation node, const Place& place) {
  Operation& placed = new_nodes_.emplace_back(std::move(node));
  insertions_[place.block].push_back({place.next, &placed});
  counts_.Add(placed, *place.block);
  return placed;
}

// The current node is no twin: it comes after what is inserted for it.
const Operation& Rewriter::InsertUnlessKnown(Operation node) {
  const Operation& placed = Insert(std::move(node), places_.back());
  const Operation* twin = table_.FindOrAdd(placed);
  if (twin != nullptr && twin != current_) return *twin;
  Learn(placed);
  return placed;
}

bool Rewriter::Replace(ValueId result, ValueId by, When condition) {
  by = Latest(by);
  if (by < 0 || by == result || graph_.type(by) != graph_.type(result)) return false;
  const int64_t uses = counts_.uses(result);
  const auto [born, died] = counts_.Move(result, by, uses);
  // At equal cost, one node may take the place of another.
  const bool pays = born < died || (condition == When::kNoMoreNodes && born == died && born <= 1);
  if (!pays && condition != When::kAlways) {
    counts_.Move(by, result, uses);
    return false;
  }
  facts_[result].replacement = by;
  changed_ = true;
  if (graph_.value(by).name.empty()) graph_.values[by].name = graph_.value(result).name;
  if (by < first_new_) return true;
  rebuilt_ |= born != died || condition == When::kAlways;
  for (Operation& node : llvm::reverse(new_nodes_)) {
    if (node.results.front() < first_new_) break;
    if (node.results.front() == by && node.op == current_->op)
      node.provenance = current_->provenance;
  }
  return true;
}

void Rewriter::Commit(Block& block) {
  for (Operation& node : block.nodes) {
    for (Block& nested : node.blocks) Commit(nested);
  }
  const auto found = insertions_.find(&block);
  if (found == insertions_.end()) return;
  std::vector<Operation> nodes;
  nodes.reserve(block.nodes.size() + found->second.size());
  auto next = found->second.begin();
  for (size_t i = 0; i < block.nodes.size(); ++i) {
    for (; next != found->second.end() && next->before == i; ++next) {
      nodes.push_back(std::move(*next->node));
    }
    nodes.push_back(std::move(block.nodes[i]));
  }
  block.nodes = std::move(nodes);
}

}  // namespace expander
