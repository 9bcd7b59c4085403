#include "passes/simplify/layout.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "ir/shapes.h"
#include "passes/simplify/rules.h"
#include "support/permutation.h"

namespace expander {
namespace {

// Whether the op keeps its operand's rank, and its attributes can follow the axes.
bool FollowsAxes(const CanonicalOp& op) {
  if (op.meta == MetaOp::Concat || op.meta == MetaOp::Pad) return true;
  const bool reduces = op.meta ? InfoOf(*op.meta).op_class == OpClass::kReduction
                               : op.op == "ReduceMean" || op.op == "ReduceL2";
  return reduces && op.attrs.at("keepdims").as<bool>();
}

// The attributes of such an op for operands that have yet to be transposed by `perm`.
Attrs BeforeTransposition(Attrs attrs, const ShapeVector& perm) {
  for (auto& [name, attr] : attrs) {
    if (name == "axis") {
      auto axes = attr.as<ShapeVector>();
      for (int64_t& axis : axes) axis = perm[NormalizeAxis(axis, std::ssize(perm))];
      attr = attr.kind() == Attr::Kind::kList ? Attr(axes) : Attr(axes.front());
    } else if (name == "before" || name == "after") {
      const auto amounts = attr.as<Dims>();
      Dims moved(amounts.size());
      for (size_t i = 0; i < perm.size(); ++i) moved[perm[i]] = amounts[i];
      attr = moved;
    }
  }
  return attrs;
}

// Whether a value is the same in every order of its axes.
bool IsScalarLike(const Rewriter& r, ValueId id) {
  return id == kAbsent || (r.graph().type(id).shape && Product(r.shape(id)) == 1);
}

class LayoutPlanner {
 public:
  explicit LayoutPlanner(Rewriter& r)
      : r_(r), users_(r.graph().values.size()), regions_(r.graph().values.size()) {}

  LayoutPlan Run() && {
    const Block& body = r_.graph().body;
    ForEachNode(body, [&](const Operation& node) {
      for (const ValueId id : node.operands) {
        if (id != kAbsent && !r_.IsConstant(id)) users_[id].push_back(&node);
      }
    });
    ForEachNode(body, [&](const Operation& node) {
      const std::optional<ShapeVector> perm = PermOf(&node);
      if (!perm) return;
      for (const Operation* user : users_[node.results.front()]) Grow(*user, *perm);
      for (const ValueId id : DataOf(node)) {
        if (const Operation* producer = r_.counts().producer(id))
          Grow(*producer, InversePermutation(*perm));
      }
    });
    return std::move(plan_);
  }

 private:
  const CanonicalOp* CanonicalOf(const Operation& node) {
    if (node.op == kConstantOp || node.results.size() != 1) return nullptr;
    const std::optional<CanonicalOp>& canonical = r_.MeaningOf(node).canonical;
    return canonical ? &*canonical : nullptr;
  }

  std::optional<ShapeVector> PermOf(const Operation* node) {
    if (node == nullptr || r_.meanings().LikelyArithmetic(node->op)) return {};
    const CanonicalOp* op = CanonicalOf(*node);
    if (op == nullptr || op->meta != MetaOp::Transpose) return {};
    return op->attrs.at("perm").as<ShapeVector>();
  }

  // The operands that it costs a node to transpose.
  absl::InlinedVector<ValueId, 4> DataOf(const Operation& node) const {
    absl::InlinedVector<ValueId, 4> data;
    for (const ValueId id : node.operands) {
      if (!IsScalarLike(r_, id) && !r_.IsConstant(id)) data.push_back(id);
    }
    return data;
  }

  bool CanJoin(const Operation& node, size_t rank, const Block* block) {
    if (node.results.size() != 1 || node.op == kConstantOp) return false;
    const ValueId result = node.results.front();
    const TensorType& type = r_.graph().type(result);
    if (regions_[result] != 0 || !type.shape || type.shape->size() != rank ||
        r_.counts().block(result) != block) {
      return false;
    }
    if (r_.meanings().LikelyArithmetic(node.op)) return true;
    const CanonicalOp* op = CanonicalOf(node);
    return (op != nullptr && FollowsAxes(*op)) || IsFreeOfLayout(r_, node);
  }

  // Finds the region around `seed`, and plans to move it if that pays.
  void Grow(const Operation& seed, const ShapeVector& perm) {
    if (seed.results.empty()) return;
    const Block* block = r_.counts().block(seed.results.front());
    std::vector<const Operation*> members;
    const auto add = [&](const Operation* node) {
      if (node == nullptr || !CanJoin(*node, perm.size(), block)) return;
      regions_[node->results.front()] = region_;
      members.push_back(node);
    };
    ++region_;
    add(&seed);
    for (size_t i = 0; i < members.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
      const Operation& member = *members[i];
      for (const ValueId id : DataOf(member)) add(r_.counts().producer(id));
      for (const Operation* user : users_[member.results.front()]) add(user);
    }
    if (members.empty() || AddedNodes(members, perm) >= 0) return;
    for (const Operation* member : members) plan_[member->results.front()] = perm;
  }

  bool IsMember(const Operation* node) const {
    return node != nullptr && node->results.size() == 1 &&
           regions_[node->results.front()] == region_;
  }

  int64_t AddedNodes(const std::vector<const Operation*>& members, const ShapeVector& perm) {
    const ShapeVector inverse = InversePermutation(perm);
    absl::flat_hash_map<ValueId, int64_t> uses_of_inputs;
    int64_t added = 0;
    for (const Operation* member : members) {
      for (const ValueId id : DataOf(*member)) {
        if (!IsMember(r_.counts().producer(id))) ++uses_of_inputs[id];
      }
      // A transposition after it takes in the new one, or cancels with it.
      const ValueId result = member->results.front();
      int64_t in_old_order = r_.counts().uses(result);
      for (const Operation* user : users_[result]) {
        const std::optional<ShapeVector> after = IsMember(user) ? std::nullopt : PermOf(user);
        in_old_order -= static_cast<int>(IsMember(user) || after);
        added -= static_cast<int>(after == inverse);
      }
      added += static_cast<int>(in_old_order > 0);
    }
    for (const auto& [id, uses] : uses_of_inputs) {
      const std::optional<ShapeVector> before = PermOf(r_.counts().producer(id));
      added +=
          static_cast<int>(before != perm) + static_cast<int>(r_.shape(id).size() < perm.size());
      added -= static_cast<int>(before && uses == r_.counts().uses(id));
    }
    return added;
  }

  Rewriter& r_;
  std::vector<absl::InlinedVector<const Operation*, 2>> users_;
  // By a node's result; 0 for none. No node is tried in two regions, which keeps the work linear.
  std::vector<int64_t> regions_;
  int64_t region_ = 0;
  LayoutPlan plan_;
};

// The value that gives `id` when it is broadcast to the rank of `perm` and transposed by it.
ValueId BeforeTransposition(Rewriter& r, ValueId id, const ShapeVector& perm) {
  if (IsScalarLike(r, id)) return id;
  Dims shape = r.shape(id);
  if (shape.size() > perm.size()) return kNoWay;
  shape.insert(shape.begin(), perm.size() - shape.size(), 1);
  const std::optional<Tensor> tensor = r.ConstantOf(id);
  id = tensor ? r.Constant(tensor->Reshaped(StaticShape(shape)))
              : r.Emit("Reshape", {id}, {{"shape", shape}});
  return EmitTransposed(r, id, InversePermutation(perm));
}

}  // namespace

LayoutPlan PlanLayouts(Rewriter& r) { return LayoutPlanner(r).Run(); }

bool SinkTranspose(Rewriter& r, const Operation& node, const LayoutPlan& plan) {
  const auto found = plan.find(node.results.front());
  if (found == plan.end()) return false;
  const ShapeVector& perm = found->second;
  const Reading reading = r.Read(node);
  const bool follows_axes = reading && FollowsAxes(*reading.canonical);
  if (!follows_axes && !IsFreeOfLayout(r, node)) return false;
  std::vector<ValueId> operands = follows_axes ? reading.operands : node.operands;
  for (ValueId& id : operands) id = BeforeTransposition(r, id, perm);
  const ValueId moved = follows_axes ? r.Emit(reading.canonical->op, operands,
                                              BeforeTransposition(reading.canonical->attrs, perm))
                                     : r.EmitLike(node, operands);
  return r.Replace(node.results.front(), r.Emit("Transpose", {moved}, {{"perm", perm}}));
}

}  // namespace expander
