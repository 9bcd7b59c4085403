// Common subexpressions, and rewrites that keep every bit.
#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "emitter/graph_emitter.h"
#include "ir/graph_walk.h"
#include "ir/shapes.h"
#include "passes/passes.h"
#include "support/hash.h"

namespace expander {
namespace {

using enum MetaOp;

// Whether `to` holds every value of `from`.
bool HoldsExactly(DType to, DType from) {
  if (IsStorageOnly(to)) return false;
  if (from == DType::kBool) return true;
  if (IsFloat(from)) return IsFloat(to) && BitWidth(to) > BitWidth(from) && BitWidth(to) >= 32;
  return IsInteger(to) && BitWidth(to) > BitWidth(from) && (IsUnsigned(from) || !IsUnsigned(to));
}

class Simplifier {
 public:
  Simplifier(Graph& graph, const Target& target)
      : graph_(graph),
        target_(target),
        replacements_(graph.values.size()),
        producers_(graph.values.size()) {
    std::iota(replacements_.begin(), replacements_.end(), 0);
  }

  void Run() {
    Visit(graph_.body, /*sees_outside=*/true);
    for (Update& update : graph_.updates) update.value = replacements_[update.value];
  }

 private:
  using Table = absl::flat_hash_map<size_t, const Operation*>;

  void Visit(Block& block, bool sees_outside) {
    std::vector<Table> hidden;
    if (!sees_outside) std::swap(hidden, scopes_);
    scopes_.emplace_back();
    for (Operation& node : block.nodes) {
      Replace(node.operands);
      for (Block& nested : node.blocks)
        Visit(nested, node.op != kFusedOp && nested.name != kFunctionBlock);
      const std::optional<MetaOp> op = MetaOpNamed(node.op);
      // A kept op of the source may be random, or have effects.
      const bool pure =
          op || node.op == kConstantOp || (node.provenance && node.provenance->parent);
      if (!pure || !node.blocks.empty() || node.results.empty()) continue;
      const ValueId same = op && IsTyped(node) ? Rewrite(*op, node) : kAbsent;
      if (same != kAbsent && graph_.type(same) == graph_.type(node.results.front())) {
        replacements_[node.results.front()] = same;
      } else if (const Operation* twin = FindOrAdd(node)) {
        for (size_t i = 0; i < node.results.size(); ++i)
          replacements_[node.results[i]] = twin->results[i];
      } else if (node.op == kConstantOp || (op && IsTyped(node))) {
        producers_[node.results.front()] = &node;
      }
    }
    Replace(block.results);
    scopes_.pop_back();
    if (!sees_outside) scopes_ = std::move(hidden);
  }

  void Replace(std::vector<ValueId>& ids) const {
    for (ValueId& id : ids) id = id == kAbsent ? id : replacements_[id];
  }

  // False for a node as a source may write it: untyped, or with parameters as operands.
  bool IsTyped(const Operation& node) const {
    const auto known = [&](ValueId id) { return graph_.type(id).is_known(); };
    return std::ranges::all_of(node.operands, known) && known(node.results.front()) &&
           ((node.op != "Transpose" && node.op != "Reshape") || node.operands.size() == 1);
  }

  const Operation* FindOrAdd(const Operation& node) {
    size_t hash = std::hash<std::string>()(node.op);
    for (const ValueId operand : node.operands) hash = MixHash(hash, operand);
    for (const auto& [name, attr] : node.attrs) hash = MixHash(hash, attr.Hash());
    const auto type_of = [&](ValueId id) -> const TensorType& { return graph_.type(id); };
    for (const Table& scope : scopes_) {
      const auto found = scope.find(hash);
      if (found == scope.end()) continue;
      const Operation& other = *found->second;
      if (other.op == node.op && other.operands == node.operands && other.attrs == node.attrs &&
          std::ranges::equal(other.results, node.results, {}, type_of, type_of)) {
        return &other;
      }
    }
    scopes_.back().emplace(hash, &node);
    return nullptr;
  }

  // Whether the value is a constant scalar with the bits of `number`.
  bool Is(ValueId id, double number) const {
    const Operation* producer = producers_[id];
    if (producer == nullptr || producer->op != kConstantOp) return false;
    const auto tensor = AttrOf<Tensor>(*producer, "value");
    return tensor.size() == 1 &&
           tensor == Tensor::FromDoubles(tensor.dtype(), tensor.shape(), {number});
  }

  // Returns a value that equals the node's result if the types agree, or `kAbsent`. It may also
  // let the node skip the one before it.
  ValueId Rewrite(MetaOp op, Operation& node) const {
    if (node.operands.empty()) return kAbsent;
    const ValueId first = node.operands.front();
    const ValueId last = node.operands.back();
    if (op == Mul && Is(first, 1)) return last;
    if ((op == Mul || op == Div) && Is(last, 1)) return first;
    // Adding 0 would turn -0 into 0, so for floats it is -0 that changes nothing.
    if ((op == Add && Is(last, -0.0)) || (op == Sub && Is(last, 0))) return first;
    if (op == Add && Is(first, -0.0)) return last;
    if (op == Select && (Is(first, 1) || node.operands[1] == last)) return node.operands[1];
    if (op == Select && Is(first, 0)) return last;

    const Operation* before = producers_[first];
    if (before == nullptr || before->op != node.op) return kAbsent;
    const ValueId origin = before->operands.empty() ? kAbsent : before->operands.front();
    if (op == Neg || op == LogicalNot || op == Bitcast) return origin;
    if (op == Cast && HoldsExactly(graph_.type(first).dtype, graph_.type(origin).dtype))
      return origin;
    if (op == Reshape) {
      node.attrs["shape"] = *graph_.type(node.results.front()).shape;
      return node.operands.front() = origin;
    }
    if (op != Transpose) return kAbsent;
    const auto inner = AttrOf<ShapeVector>(*before, "perm");
    auto perm = AttrOf<ShapeVector>(node, "perm");
    for (int64_t& axis : perm)
      axis = NormalizeAxis(inner[NormalizeAxis(axis, std::ssize(perm))], std::ssize(perm));
    if (std::ranges::is_sorted(perm)) return origin;
    // A target may take some orders only.
    GraphEmitter nodes(graph_);
    const Call merged{node.op,          {nodes.NodeOf(origin)},
                      {{"perm", perm}}, {graph_.type(node.results.front())},
                      node.provenance,  target_.processor};
    if (target_.is_legal && target_.is_legal(merged)) {
      node.attrs = merged.attrs;
      node.operands = {origin};
    }
    return kAbsent;
  }

  Graph& graph_;
  const Target& target_;
  std::vector<ValueId> replacements_;
  // Constants and typed meta-ops only.
  std::vector<const Operation*> producers_;
  std::vector<Table> scopes_;
};

}  // namespace

Graph Simplify(Graph graph, const Target& target) {
  Simplifier(graph, target).Run();
  return RemoveDeadCode(std::move(graph));
}

}  // namespace expander
