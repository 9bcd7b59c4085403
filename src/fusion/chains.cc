#include "fusion/chains.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/meta_op_table.h"
#include "llvm/ADT/STLExtras.h"

namespace expander {
namespace {

constexpr size_t kMaxMiddleNodes = 1000;
constexpr size_t kMaxMiddleReads = 4;
constexpr int kMaxMiddleReductions = 6;

class ChainSearch {
 public:
  ChainSearch(const Graph& graph, const ValueFacts& facts, const LoopNest& nest,
              const Operation& first, const GroupLimits& limits)
      : graph_(graph), facts_(facts), nest_(nest), first_(first), limits_(limits) {}

  // The axes that the chain would have.
  std::optional<Group::Chain> Axes() const {
    const auto is_narrow = [&](const SymInt& size) {
      return size.is_constant() && size.constant() > 1 && size.constant() <= limits_.chain_width;
    };
    const Group::Member& second = nest_.group.members.back();
    const auto axis_of = [&](const SymInt& index) {
      return std::ranges::find(nest_.group.axes, index, &Axis::index);
    };
    const auto keys = axis_of(second.inner.front());
    const auto columns = axis_of(second.index.back());
    const SymInt depth = InnerSizes(graph_, first_).front();
    if (keys == nest_.group.axes.end() || columns == nest_.group.axes.end() ||
        !is_narrow(columns->extent) || !is_narrow(depth) || !Suits(first_) ||
        !Suits(*second.node)) {
      return {};
    }
    return Group::Chain{*keys, {NewIndex(depth), depth, true}, *columns};
  }

  // Follows the reads of the nest back through `middle`, as inlining would.
  bool CanInline(const std::vector<const Operation*>& middle, const Group::Chain& chain) {
    for (const auto& [id, reads] : nest_.reads) {
      for (const Read& read : reads) AddRead(id, read.access);
    }
    bool computes = false;
    for (const Operation* node : llvm::reverse(middle)) {
      const auto entry = reads_.extract(node->results.front());
      if (entry.empty() || !Admits(*node, entry.mapped(), chain)) return false;
      computes |= node != &first_ && ClassOfNode(*node) != OpClass::kView;
      const Dims inner = InnerIndex(graph_, *node, chain);
      for (const Access& at : entry.mapped()) {
        for (size_t i = 0; i < node->operands.size(); ++i) {
          const std::optional<Access> access = OperandAccess(graph_, *node, i, at, inner);
          if (!access || (node == &first_ && !IsFactor(*access, i, chain))) return false;
          AddRead(node->operands[i], *access);
        }
      }
    }
    // Without a reduction, a chain saves only the storing of rows that are longer than its own.
    const bool saves = reductions_ > 0 || chain.keys.extent.max() > chain.columns.extent.max();
    return computes && saves && reads() + nest_.WrittenTensors() <= limits_.tensors;
  }
  size_t reads() const { return reads_.size(); }

 private:
  static OpClass ClassOfNode(const Operation& node) {
    return InfoOf(*MetaOpNamed(node.op)).op_class;
  }
  static bool Uses(const Access& access, const Axis& axis) {
    return std::ranges::any_of(access.index, [&](const SymInt& i) { return i.Uses(axis.index); });
  }
  DType DTypeOf(const Operation& node) const { return graph_.type(node.results.front()).dtype; }

  // Weights are better packed once, for a product of their own.
  bool Suits(const Operation& product) const {
    return IsFloat(DTypeOf(product)) && BitWidth(DTypeOf(product)) <= 32 &&
           !facts_.FollowsFromConstants(product.operands[1]);
  }

  void AddRead(ValueId id, const Access& access) {
    if (facts_.ConstantOf(id) != nullptr && Product(*graph_.type(id).shape) == 1) return;
    if (!llvm::is_contained(reads_[id], access)) reads_[id].push_back(access);
  }

  bool Admits(const Operation& node, const std::vector<Access>& reads, const Group::Chain& chain) {
    const Access& at = reads.front();
    if (std::ranges::any_of(reads, [&](const Access& read) { return Uses(read, chain.columns); }))
      return false;
    const OpClass op_class = ClassOfNode(node);
    if (op_class < OpClass::kReduction) {
      return reads.size() <= kMaxMiddleReads && !StandsAlone(node, limits_) &&
             MetaOpNamed(node.op) != MetaOp::Gather;
    }
    if (reads.size() > 1 || !at.guards.empty()) return false;
    if (op_class == OpClass::kReduction) {
      return ++reductions_ <= kMaxMiddleReductions && !Uses(at, chain.keys) &&
             BitWidth(DTypeOf(node)) <= 32 && DTypeOf(node) != DType::kBool &&
             Product(InnerSizes(graph_, node)) == chain.keys.extent;
    }
    // No score is computed twice.
    return &node == &first_ && std::ranges::all_of(nest_.group.axes, [&](const Axis& axis) {
      return axis.index == chain.columns.index || Uses(at, axis);
    });
  }

  // The keys must come from the second operand alone.
  static bool IsFactor(const Access& access, size_t operand, const Group::Chain& chain) {
    return operand == 0 ? !Uses(access, chain.keys) : Uses(access, chain.keys);
  }

  const Graph& graph_;
  const ValueFacts& facts_;
  const LoopNest& nest_;
  const Operation& first_;
  const GroupLimits& limits_;
  std::map<ValueId, std::vector<Access>> reads_;
  int reductions_ = 0;
};

}  // namespace

std::vector<const Operation*> StartChain(const Graph& graph, const ValueFacts& facts,
                                         LoopNest& nest, std::span<const Operation* const> earlier,
                                         const GroupLimits& limits,
                                         llvm::function_ref<bool(ValueId)> needed_elsewhere) {
  ChainSearch search(graph, facts, nest, *earlier.front(), limits);
  const std::optional<Group::Chain> chain = search.Axes();
  if (!chain) return {};
  std::vector<const Operation*> middle;
  std::set<ValueId> values;
  const auto follows = [&](ValueId id) { return values.contains(id); };
  for (const Operation* node : earlier) {
    if (!middle.empty() && std::ranges::none_of(node->operands, follows)) continue;
    if (needed_elsewhere(node->results.front()) || middle.size() == kMaxMiddleNodes) return {};
    middle.push_back(node);
    values.insert(node->results.front());
  }
  if (follows(nest.group.members.back().node->operands[1]) || !search.CanInline(middle, *chain))
    return {};
  nest.group.chain = chain;
  nest.reads_to_come = search.reads();
  nest.group.axes.push_back(chain->depth);
  return middle;
}

Dims InnerIndex(const Graph& graph, const Operation& node, const Group::Chain& chain) {
  const Dims sizes = InnerSizes(graph, node);
  if (MetaOpNamed(node.op) == MetaOp::MatMul) return {chain.depth.index};
  return sizes.empty() ? sizes : ReshapeIndex({chain.keys.index}, {chain.keys.extent}, sizes);
}

}  // namespace expander
