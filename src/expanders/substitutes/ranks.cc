// Element-wise ops, reductions and matrix products in a rank that the target takes them in.
#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "expanders/substitutes/axis_groups.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

std::vector<Dims> ShapesOf(const NodePtrList& nodes) {
  std::vector<Dims> shapes;
  for (const NodePtr& node : nodes) {
    if (node->dtype() != DType::kNone) shapes.push_back(node->shape());
  }
  return shapes;
}

// Whether even the lowest rank that devices are held to will do.
bool ComesDown(const AxisKinds& kinds, int64_t more_axes = 0) {
  return AxisGroups::Of(kinds, 3 - more_axes).has_value();
}

NodePtrList ElementwiseInOtherRank(const DefaultIrBuilder* ib) {
  Dims shape;
  for (const Dims& each : ShapesOf(ib->inputs())) shape = BroadcastShapes(shape, each);
  NodePtrList operands = ib->inputs();
  const auto is_scalar = [&](size_t i) {
    return !ib->has_input(i) || (i > 0 && ib->input(i)->rank() == 0);
  };
  const auto attempt = [&](const AxisGroups& groups) {
    NodePtrList merged = operands;
    for (size_t i = 0; i < merged.size(); ++i) {
      if (!is_scalar(i)) merged[i] = groups.Merged(ib, merged[i]);
    }
    return ReshapedTo(ib, ib->EmitWhole(ib->name(), merged, ib->attrs()), shape);
  };
  // Operands that stretch along every other axis are stretched first, one after another.
  for (size_t i = operands.size();;) {
    const AxisKinds kinds = BroadcastKinds(ShapesOf(operands), shape);
    NodePtrList results = InOtherRank(kinds, attempt);
    if (!results.empty() || ComesDown(kinds) || i == 0) return results;
    if (!is_scalar(--i)) operands[i] = ib->BroadcastTo(operands[i], shape);
  }
}

// With the reduced axes kept; nothing if no rank will do.
NodePtrList ReducedWhole(const DefaultIrBuilder* ib, const NodePtr& x, const ShapeVector& axes,
                         bool own_rank_too) {
  AxisKinds kinds = KindsWith(x->shape(), {});
  Dims shape = x->shape();
  for (const int64_t axis : axes) {
    kinds[axis] = kPlainAxis + 1;
    shape[axis] = 1;
  }
  const auto attempt = [&](const AxisGroups& groups) {
    ShapeVector merged;
    for (const int64_t axis : axes) merged.push_back(groups.GroupOf(axis));
    merged.erase(std::ranges::unique(merged).begin(), merged.end());
    return ib->EmitWhole(ib->name(), {groups.Merged(ib, x)},
                         {{"axis", merged}, {"keepdims", true}});
  };
  return ReshapedTo(ib, own_rank_too ? InAnyRank(kinds, attempt) : InOtherRank(kinds, attempt),
                    shape);
}

// Each of these reductions can also be taken one axis after another.
NodePtrList ReductionInOtherRank(const DefaultIrBuilder* ib) {
  const auto& x = ib->input(0);
  if (x->rank() == 0) return {};
  const ShapeVector axes = NormalizeAxes(ib->attr<ShapeVector>("axis"), x->rank());
  const bool keepdims = ib->attr<bool>("keepdims");
  NodePtrList results = ReducedWhole(ib, x, axes, !keepdims);
  if (results.empty() && x->rank() > 3 && axes.size() > 1 && IsFloat(x->dtype())) {
    results = {x};
    for (size_t i = 0; i < axes.size() && !results.empty(); ++i)
      results = ReducedWhole(ib, results.front(), {axes[i]}, true);
  }
  if (keepdims) return results;
  Dims shape;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(x->dim(axis));
  }
  return ReshapedTo(ib, results, shape);
}

[[maybe_unused]] const bool kRanksRegistered = [] {
  const auto add = [](std::string_view op, const ExpandFunc& body) {
    IrBuilderRegistry::RegHelper(std::string(op), EXPANDER_REGISTRATION_ORIGIN)
        .AsForm("in another rank")
        .SetOrder(kRestated)
        .SetBody(body);
  };
  using enum MetaOp;
  for (const MetaOp op :
       {Abs,       Neg,        Floor,     Round,      Reciprocal, Sqrt,         Rsqrt,
        Exp,       Log,        Erf,       Sin,        Cos,        Tanh,         Sinh,
        Cosh,      IsInf,      IsNan,     Add,        Sub,        Mul,          Div,
        Rem,       Maximum,    Minimum,   Equal,      Greater,    GreaterEqual, Less,
        LessEqual, LogicalAnd, LogicalOr, LogicalNot, BitAnd,     BitOr,        BitXor,
        ShiftLeft, ShiftRight, Fma,       Select,     Cast,       Bitcast}) {
    add(MetaOpStr[op], ElementwiseInOtherRank);
  }
  for (const char* op :
       {"Acos",      "Acosh", "Asin",     "Asinh",    "Atan", "Atanh",       "Ceil",
        "Celu",      "Clip",  "Elu",      "FloorMod", "Gelu", "HardSigmoid", "HardSwish",
        "LeakyRelu", "Mish",  "Pow",      "PRelu",    "Relu", "Selu",        "Sigmoid",
        "Sign",      "Silu",  "Softplus", "Softsign", "Tan"}) {
    add(op, ElementwiseInOtherRank);
  }
  for (const char* op : {"ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceMean",
                         "ReduceL2", "ReduceLogSumExp"}) {
    add(op, ReductionInOtherRank);
  }
  return true;
}();

// Only the batch axes merge, unless there is one matrix on the right: then the rows join them.
REG_EXPANDER_FUNC("MatMul").AsForm("in another rank").SetOrder(kRestated).SetBody(BODYFUNC(ib) {
  NodePtr a = ib->input(0);
  NodePtr b = ib->input(1);
  const bool flip_a = ib->attr<bool>("transpose_a");
  const Dims batch = BroadcastShapes(DimsBefore(a, -2), DimsBefore(b, -2));
  const Dims shape =
      Joined({batch, {a->dim(flip_a ? -1 : -2), b->dim(ib->attr<bool>("transpose_b") ? -2 : -1)}});
  const auto product = [&](const NodePtr& left, const NodePtr& right) {
    return ReshapedTo(ib, ib->EmitWhole("MatMul", {left, right}, ib->attrs()), shape);
  };
  if (!batch.empty() && !flip_a && Product(DimsBefore(b, -2)) == 1) {
    NodePtrList rows = product(AsMatrix(ib, a, a->rank() - 1), ib->Reshape(b, DimsFrom(b, -2)));
    if (!rows.empty()) return rows;
  }
  for (bool stretched = false;; stretched = true) {
    AxisKinds kinds = BroadcastKinds({DimsBefore(a, -2), DimsBefore(b, -2)}, batch);
    const bool comes_down = ComesDown(kinds, 2);
    kinds.insert(kinds.end(), {OwnKind(std::ssize(batch)), OwnKind(std::ssize(batch) + 1)});
    NodePtrList results = InOtherRank(kinds, [&](const AxisGroups& groups) {
      return product(groups.Merged(ib, a), groups.Merged(ib, b));
    });
    if (!results.empty() || comes_down || stretched) return results;
    a = ib->BroadcastTo(a, Joined({batch, DimsFrom(a, -2)}));
    b = ib->BroadcastTo(b, Joined({batch, DimsFrom(b, -2)}));
  }
});

}  // namespace
}  // namespace expander
