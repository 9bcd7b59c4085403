// Nodes are placed from the last to the first. Each is inlined into all that read it, or joins the
// first group that reads it, or starts a group; then its own reads go on to its operands.
#include "fusion/fusion.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "fusion/chains.h"
#include "fusion/in_place.h"
#include "fusion/loop_nest.h"
#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "llvm/ADT/STLExtras.h"

namespace expander {
namespace {

// Arithmetic of at most this many ops is quicker to repeat than to store.
constexpr int kCheapOps = 4;
// The same for a chain's mask, which would otherwise take memory for every score.
constexpr int kCheapMaskOps = 16;
constexpr int kCostly = kCheapMaskOps + 1;
// These bound the size of a kernel's source, and the depth of its index arithmetic.
constexpr size_t kMaxGroupNodes = 3000;
constexpr size_t kMaxInlinedReads = 64;
constexpr int kMaxInlinedDepth = 128;
constexpr size_t kMaxIndexSize = 200;
// A phase of a kernel may repeat the arithmetic of those before it, so the source grows with their
// square.
constexpr int kMaxReductions = 16;

MetaOp OpOf(const Operation& node) { return *MetaOpNamed(node.op); }
OpClass ClassOf(const Operation& node) { return InfoOf(OpOf(node)).op_class; }

size_t SizeOf(const SymInt& index) {
  size_t size = 1;
  if (!UsesIndex(index)) return size;
  for (const SymInt& operand : index.operands()) size += SizeOf(operand);
  return size;
}

class Fuser {
 public:
  Fuser(const Graph& graph, const ValueFacts& facts, const BasicBlock& run,
        const std::function<void(std::string_view)>& explain, const GroupLimits& limits)
      : graph_(graph), facts_(facts), explain_(explain), nodes_(run.nodes), limits_(limits) {
    DelayProducts();
    for (const ValueId id : facts.Escaping(run)) in_memory_.insert(id);
    for (const Operation* node : nodes_) Survey(*node);
  }

  std::vector<Group> Run() && {
    for (position_ = nodes_.size(); position_-- > 0;) Place(*nodes_[position_]);
    std::vector<Group> groups;
    for (LoopNest& nest : llvm::reverse(nests_)) {
      for (const ValueId loaded : llvm::make_first_range(nest.reads)) nest.SplitAxesFor(loaded);
      std::ranges::reverse(nest.group.members);
      std::ranges::reverse(nest.group.inlined);
      groups.push_back(std::move(nest.group));
    }
    return groups;
  }

 private:
  // What lies upstream of a value, within the basic block.
  struct Ancestry {
    // Arithmetic ops back to memory, or `kCostly`.
    int cost = 0;
    // The same, counted only back to the nearest op that is not element-wise.
    int chain = 0;
    bool combines = false;
    // Set for a reduction, and for arithmetic on its result that has as many elements.
    const Operation* reduction = nullptr;
    // The position of a MatMul that it follows from, with no other product between.
    std::optional<size_t> product;
    // Whether it follows from positions and literals alone.
    bool positional = true;
    // The one that makes it.
    const Operation* node = nullptr;
  };

  const Dims& ShapeOf(ValueId id) const { return *graph_.type(id).shape; }
  const Dims& ShapeOf(const Operation& node) const { return ShapeOf(node.results.front()); }

  // A product's first operand may also be summed, to divide the result by. Only if that sum comes
  // first can both be in one chain.
  void DelayProducts() {
    for (auto product = nodes_.begin(); product != nodes_.end(); ++product) {
      if (OpOf(**product) != MetaOp::MatMul) continue;
      const auto uses = [](ValueId id) {
        return [id](const Operation* node) { return llvm::is_contained(node->operands, id); };
      };
      const auto user = std::find_if(product, nodes_.end(), uses((*product)->results.front()));
      const auto sum = std::find_if(product + 1, user, uses((*product)->operands.front()));
      if (sum != user && OpOf(**sum) == MetaOp::ReduceSum) std::rotate(product, sum, sum + 1);
    }
  }

  void Survey(const Operation& node) {
    const OpClass op_class = ClassOf(node);
    const int own = op_class == OpClass::kElementwise ? 1 : 0;
    Ancestry ancestry{own, own};
    for (const ValueId operand : std::set(node.operands.begin(), node.operands.end())) {
      const auto found = ancestries_.find(operand);
      ancestry.positional &=
          found == ancestries_.end() ? IsLiteral(operand) : found->second.positional;
      if (found == ancestries_.end()) continue;
      const Ancestry& before = found->second;
      ancestry.cost = std::min(ancestry.cost + before.cost, kCostly);
      ancestry.chain = std::min(ancestry.chain + before.chain, kCostly);
      ancestry.combines |= before.combines;
      if (!ancestry.product) ancestry.product = before.product;
      if (before.reduction != nullptr && Product(ShapeOf(operand)) == Product(ShapeOf(node))) {
        ancestry.reduction = before.reduction;
      }
    }
    if (op_class >= OpClass::kReduction) ancestry = {kCostly, 0, true, {}, ancestry.product, false};
    if (op_class > OpClass::kReduction) ancestry.product.reset();
    if (OpOf(node) == MetaOp::MatMul) ancestry.product = ancestries_.size();
    if (op_class == OpClass::kReduction) ancestry.reduction = &node;
    ancestry.node = &node;
    ancestries_[node.results.front()] = ancestry;
  }

  void Place(const Operation& node) {
    const ValueId id = node.results.front();
    const std::set<size_t> readers = std::move(readers_[id]);
    if (readers.empty() && !in_memory_.contains(id)) return;
    for (const size_t reader : readers) nests_[reader].SplitAxesFor(id);
    if (chained_.contains(&node) || ChainsRepeat(node, readers)) return Inline(node, readers);
    const bool may_inline = !in_memory_.contains(id) && MayInline(node, readers);
    const bool is_free = IsFree(node) || facts_.IsWidenedWeight(id);
    const bool repeatable = may_inline && (is_free || ancestries_[id].cost <= kCheapOps);
    if (repeatable && (is_free || readers.size() > 1)) return Inline(node, readers);

    // A nest made later runs earlier.
    const std::string obstacle =
        readers.empty() ? "" : Join(node, *readers.rbegin(), readers.size() > 1);
    if (readers.empty() ? JoinSibling(node) : obstacle.empty()) return;
    if (repeatable || (may_inline && IsReadOnce(node, readers))) return Inline(node, readers);
    if (explain_ && !readers.empty()) {
      explain_(Text(Describe(node), " is not fused with ",
                    Describe(*nests_[*readers.rbegin()].group.members.back().node), ": ",
                    obstacle));
    }
    Start(node);
  }

  // Ops that amount to a way of reading memory.
  bool IsFree(const Operation& node) const {
    if (OpOf(node) != MetaOp::Cast) return ClassOf(node) != OpClass::kElementwise;
    const DType from = graph_.type(node.operands.front()).dtype;
    return WidensBytes(node) || (graph_.type(node.results.front()).dtype == DType::kF32 &&
                                 BitWidth(from) == 16 && IsFloat(from));
  }

  bool WidensBytes(const Operation& node) const {
    if (OpOf(node) != MetaOp::Cast) return false;
    const DType from = graph_.type(node.operands.front()).dtype;
    return graph_.type(node.results.front()).dtype == DType::kI32 &&
           (from == DType::kU8 || from == DType::kI8);
  }

  // A narrow weight is widened by the products and the look-ups that read it. Any other arithmetic
  // on constants runs once.
  bool MayInlineAt(const Operation& node, const LoopNest& nest, const Read& read) const {
    const ValueId id = node.results.front();
    if (facts_.IsWidenedWeight(id) && (read.feeds_product || read.repeats)) return true;
    if (read.feeds_product) return ClassOf(node) == OpClass::kView || WidensBytes(node);
    return !facts_.FollowsFromConstants(id) || nest.constant || IsFree(node);
  }

  // The operands would take the place of the node's result, unless that is to be `stored`.
  bool HasRoom(const LoopNest& nest, const Operation& node, bool stored = false) const {
    std::set<ValueId> added;
    for (const ValueId operand : node.operands) {
      if (!IsLiteral(operand) && !nest.reads.contains(operand)) added.insert(operand);
    }
    if (ClassOf(node) == OpClass::kReduction && nest.reductions == kMaxReductions) return false;
    const size_t reads = nest.reads.size() + nest.reads_to_come + added.size() - (stored ? 0 : 1);
    const bool starts_checking = OpOf(node) == MetaOp::Gather && !nest.checks_indices;
    return reads + nest.WrittenTensors() + (starts_checking ? 1 : 0) <= limits_.tensors &&
           nest.group.members.size() + nest.group.inlined.size() < kMaxGroupNodes;
  }

  bool IsLiteral(ValueId id) const {
    return facts_.ConstantOf(id) != nullptr && Product(ShapeOf(id)) == 1;
  }

  // A chain computes its masks where it needs them, and copies its factors block by block anyway.
  bool ChainsRepeat(const Operation& node, const std::set<size_t>& readers) {
    const ValueId id = node.results.front();
    const Ancestry& ancestry = ancestries_[id];
    if (readers.empty() || in_memory_.contains(id)) return false;
    const auto repeats = [&](const LoopNest& nest, const Read& read) {
      if (read.feeds_product) return IsFree(node) || IsPrologue(node);
      return ancestry.cost <= kCheapMaskOps &&
             (ancestry.positional || nest.SpansScores(read.access));
    };
    return std::ranges::all_of(readers, [&](size_t reader) {
      LoopNest& nest = nests_[reader];
      return nest.group.chain && CanInline(node, nest) &&
             std::ranges::all_of(nest.reads[id],
                                 [&](const Read& read) { return repeats(nest, read); });
    });
  }

  // Whether it casts or scales one tensor, and no kernel before it could do that on the way.
  bool IsPrologue(const Operation& node) const {
    std::vector<ValueId> tensors = node.operands;
    std::erase_if(tensors, [&](ValueId id) { return Product(ShapeOf(id)) == 1; });
    if (tensors.size() != 1) return false;
    if (!ancestries_.contains(tensors[0])) return true;
    const Operation& source = *ancestries_.at(tensors[0]).node;
    return ClassOf(source) < OpClass::kReduction && IsFree(source);
  }

  bool MayInline(const Operation& node, const std::set<size_t>& readers) {
    const ValueId id = node.results.front();
    return std::ranges::all_of(readers, [&](size_t reader) {
      LoopNest& nest = nests_[reader];
      return CanInline(node, nest) && std::ranges::all_of(nest.reads[id], [&](const Read& read) {
               return MayInlineAt(node, nest, read);
             });
    });
  }

  // A look-up, or arithmetic on data for each key, would be done again for every row of every head.
  bool BurdensChain(const Operation& node, const LoopNest& nest, const Read& read) const {
    if (!nest.group.chain || read.feeds_product || ClassOf(node) == OpClass::kView ||
        ancestries_.at(node.results.front()).positional) {
      return false;
    }
    const auto uses_keys = [&](const SymInt& i) { return i.Uses(nest.group.chain->keys.index); };
    return std::ranges::any_of(read.access.index, uses_keys) &&
           (OpOf(node) == MetaOp::Gather || !(IsFree(node) || nest.SpansScores(read.access)));
  }

  bool CanInline(const Operation& node, LoopNest& nest) const {
    const ValueId id = node.results.front();
    return ClassOf(node) < OpClass::kReduction && !StandsAlone(node, limits_) &&
           HasRoom(nest, node) && nest.reads[id].size() <= kMaxInlinedReads &&
           std::ranges::all_of(
               nest.reads[id],
               [&](const Read& read) {
                 return read.depth < kMaxInlinedDepth && !BurdensChain(node, nest, read) &&
                        std::ranges::all_of(
                            read.access.index,
                            [](const SymInt& i) { return SizeOf(i) <= kMaxIndexSize; });
               });
  }

  // Whether inlining would compute no element twice.
  bool IsReadOnce(const Operation& node, const std::set<size_t>& readers) {
    const ValueId id = node.results.front();
    LoopNest& nest = nests_[*readers.begin()];
    if (readers.size() > 1 || nest.reads[id].size() > 1) return false;
    const Read& read = nest.reads[id].front();
    // Under a guard, the work is done also where its result is not wanted.
    if (read.repeats || (!read.access.guards.empty() && ancestries_[id].chain > kCheapOps))
      return false;
    return std::ranges::all_of(nest.group.axes, [&](const Axis& axis) {
      return std::ranges::any_of(read.access.index,
                                 [&](const SymInt& i) { return i.Uses(axis.index); });
    });
  }

  void Inline(const Operation& node, const std::set<size_t>& readers) {
    for (const size_t reader : readers) {
      LoopNest& nest = nests_[reader];
      nest.group.inlined.push_back(&node);
      auto entry = nest.reads.extract(node.results.front());
      for (Read& read : entry.mapped()) {
        ++read.depth;
        Dims inner;
        if (chained_.contains(&node)) {
          inner = InnerIndex(graph_, node, *nest.group.chain);
          read.feeds_product = OpOf(node) == MetaOp::MatMul;
          read.depth = 0;
          if (read.feeds_product) nest.reads_to_come = 0;
        }
        ReadOperands(reader, node, read, inner);
      }
    }
  }

  // Returns what stands in the way, or nothing once the node has joined.
  std::string Join(const Operation& node, size_t reader, bool has_other_readers) {
    const ValueId id = node.results.front();
    LoopNest& nest = nests_[reader];
    const Read read = nest.reads[id].front();
    if (StandsAlone(node, limits_)) return "it takes more than one loop nest, or must run in order";
    if (facts_.FollowsFromConstants(id) != nest.constant)
      return "it is computed once, from constants";
    if (first_needed_in_[id] > reader) return "an earlier kernel needs its result";
    if (read.feeds_product) return "a product reads each element many times";
    if (nest.reads[id].size() > 1) return "it is read at more than one position";
    const bool stored = has_other_readers || in_memory_.contains(id);
    if (!HasRoom(nest, node, stored)) return "the kernel would be too large";
    const std::optional<AxisSet> used =
        CoveringAxes(read.access.index, ShapeOf(node), nest.group.axes);
    if (!used || !read.access.guards.empty()) return "its elements are not read one to one";

    if (std::string obstacle = FitAxes(node, nest, *used, stored); !obstacle.empty())
      return obstacle;
    nest.reads.erase(id);
    AddMember(node, reader, read.access.index, stored);
    return "";
  }

  // Makes the axes that `node` does not use into the reduced ones, where that is what they are.
  std::string FitAxes(const Operation& node, LoopNest& nest, AxisSet used, bool stored) {
    const AxisSet parallel = nest.Axes(false);
    const AxisSet reduced = nest.Axes(true);
    const Operation* reduction = ancestries_[node.results.front()].reduction;
    const auto is_row = [&](AxisSet axes) {
      return reduction != nullptr && Product(InnerSizes(graph_, *reduction)) == nest.CountOf(axes);
    };
    const OpClass op_class = ClassOf(node);
    if (op_class == OpClass::kContraction) {
      if (reduced != 0 || nest.has_product) return "the kernel already combines elements";
      return used == parallel ? "" : "its result is broadcast";
    }
    if (reduced == 0 && used != parallel && is_row(parallel & ~used) && !nest.has_product) {
      nest.MakeReduced(parallel & ~used);
      return "";
    }
    if (op_class == OpClass::kReduction) {
      if (nest.has_product) return "the kernel already holds a product";
      const bool fits = used == parallel && (reduced == 0 || is_row(reduced));
      return fits ? "" : "it reduces other axes than the kernel has";
    }
    const bool fits = used == parallel || used == (parallel | reduced) || (used == 0 && !stored);
    return fits ? "" : "its result is broadcast";
  }

  // A result that no group reads can still be written by one that has its shape at hand.
  bool JoinSibling(const Operation& node) {
    const ValueId id = node.results.front();
    if (ClassOf(node) > OpClass::kReduction) return false;
    const auto join_at = [&](size_t reader, Dims index) {
      nests_[reader].AddRead(id, {{std::move(index)}});
      if (Join(node, reader, true).empty()) return true;
      nests_[reader].reads.erase(id);
      return false;
    };
    for (const ValueId operand : node.operands) {
      const std::set<size_t>& readers = readers_[operand];
      if (readers.empty() || !ancestries_.contains(operand) ||
          Product(ShapeOf(operand)) != Product(ShapeOf(id)))
        continue;
      const Dims index = nests_[*readers.rbegin()].reads[operand].front().access.index;
      if (join_at(*readers.rbegin(), ReshapeIndex(index, ShapeOf(operand), ShapeOf(id))))
        return true;
    }
    if (nests_.empty() || nests_.back().has_product) return false;
    const LoopNest& next = nests_.back();
    const Group::Member& root = next.group.members.front();
    if (StandsAlone(*root.node, limits_)) return false;
    if (!ancestries_[id].combines)
      return ShapeOf(*root.node) == ShapeOf(id) && join_at(nests_.size() - 1, root.index);
    // A statistic of the rows that the next group works on.
    const Operation* reduction = ancestries_[id].reduction;
    const auto reduces_alike = [&](const Operation* other) {
      return other != nullptr && other->attrs.at("axis") == reduction->attrs.at("axis") &&
             ShapeOf(other->operands.front()) == ShapeOf(reduction->operands.front());
    };
    return reduction != nullptr &&
           std::ranges::any_of(next.group.members, reduces_alike,
                               [&](const Group::Member& member) {
                                 return ancestries_[member.node->results.front()].reduction;
                               }) &&
           Product(ShapeOf(id)) == next.CountOf(next.Axes(false)) &&
           join_at(nests_.size() - 1, next.IndexInto(ShapeOf(id), /*reduced=*/false));
  }

  void Start(const Operation& node) {
    LoopNest& nest = nests_.emplace_back();
    nest.constant = facts_.FollowsFromConstants(node.results.front());
    if (!StandsAlone(node, limits_)) {
      return AddMember(node, nests_.size() - 1, AddAxes(nest.group.axes, ShapeOf(node), false),
                       true);
    }
    nest.group.members.push_back({&node, {}, {}, true});
    for (const ValueId operand : node.operands) NeedInMemory(operand, nests_.size() - 1);
  }

  void NeedInMemory(ValueId id, size_t nest) {
    in_memory_.insert(id);
    first_needed_in_[id] = std::max(first_needed_in_[id], nest);
  }

  void AddMember(const Operation& node, size_t reader, const Dims& index, bool stored) {
    LoopNest& nest = nests_[reader];
    const Dims sizes = InnerSizes(graph_, node);
    const Dims inner =
        nest.Axes(true) == 0 ? AddAxes(nest.group.axes, sizes, true) : nest.IndexInto(sizes, true);
    const bool is_product = ClassOf(node) == OpClass::kContraction;
    nest.has_product |= is_product;
    nest.reductions += ClassOf(node) == OpClass::kReduction ? 1 : 0;
    nest.group.members.push_back({&node, index, inner, stored});
    ReadOperands(reader, node, {.access = {index}, .feeds_product = is_product}, inner);
    if (OpOf(node) == MetaOp::MatMul && !nest.constant) TryChain(node, reader);
  }

  void TryChain(const Operation& second, size_t reader) {
    const auto weights = ancestries_.find(second.operands.front());
    if (weights == ancestries_.end() || !weights->second.product) return;
    const size_t first = *weights->second.product;
    const auto needed_elsewhere = [&](ValueId id) {
      return in_memory_.contains(id) || readers_[id].size() > readers_[id].count(reader);
    };
    for (const Operation* node : StartChain(graph_, facts_, nests_[reader],
                                            std::span(nodes_).subspan(first, position_ - first),
                                            limits_, needed_elsewhere)) {
      chained_.insert(node);
    }
  }

  void ReadOperands(size_t reader, const Operation& node, const Read& at, Dims inner) {
    const MetaOp op = OpOf(node);
    if (op == MetaOp::Gather) {
      inner = {NewIndex(ShapeOf(node.operands[0])[AttrOf<int64_t>(node, "axis")])};
      nests_[reader].checks_indices = true;
    }
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const ValueId operand = node.operands[i];
      std::optional<Access> access = OperandAccess(graph_, node, i, at.access, inner);
      if (IsLiteral(operand)) continue;
      if (!access) {
        // No kernel reads it, but the node still names it.
        NeedInMemory(operand, reader);
        continue;
      }
      const bool repeats = at.repeats || op == MetaOp::Unfold || (op == MetaOp::Gather && i == 0);
      nests_[reader].AddRead(operand, {*std::move(access), repeats, at.feeds_product, at.depth});
      readers_[operand].insert(reader);
    }
  }

  const Graph& graph_;
  const ValueFacts& facts_;
  const std::function<void(std::string_view)>& explain_;
  std::vector<const Operation*> nodes_;
  GroupLimits limits_;
  // Of the node that is being placed.
  size_t position_ = 0;
  // The nodes that a chain has claimed.
  std::set<const Operation*> chained_;
  std::unordered_map<ValueId, Ancestry> ancestries_;
  // Values that must be stored whoever reads them.
  std::set<ValueId> in_memory_;
  // For those that a nest uses without being among their readers: the first such nest to run.
  std::unordered_map<ValueId, size_t> first_needed_in_;
  std::deque<LoopNest> nests_;
  std::unordered_map<ValueId, std::set<size_t>> readers_;
};

}  // namespace

std::vector<Group> GroupsOf(const Graph& graph, const ValueFacts& facts, const BasicBlock& run,
                            const std::function<void(std::string_view)>& explain,
                            const GroupLimits& limits) {
  return Fuser(graph, facts, run, explain, limits).Run();
}

bool StandsAlone(const Operation& node, const GroupLimits& limits) {
  // In one nest, every operand of a concatenation is tried for every element.
  constexpr size_t kMaxOverlaid = 8;
  return ClassOf(node) == OpClass::kSequential ||
         node.operands.size() > std::min(kMaxOverlaid, limits.tensors - 1) || IsInPlace(node);
}

}  // namespace expander
