// The ops that move elements, in a rank and with indices that the target takes them with.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "expanders/substitutes/axis_groups.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// Applies the op being expanded to `x` along `axes` only, which `groups` has kept apart.
using Step =
    std::function<NodePtrList(const NodePtr& x, const ShapeVector& axes, const AxisGroups& groups)>;

// An op that treats each of `axes` of `x` on its own: all at once, or else one by one.
NodePtrList AxisByAxis(const IrBuilder* ib, const NodePtr& x, const ShapeVector& axes,
                       const Step& step) {
  const auto along = [&](const NodePtr& input, const ShapeVector& some) {
    return InOtherRank(KindsWith(input->shape(), some), [&](const AxisGroups& groups) {
      const NodePtrList y = step(input, some, groups);
      if (y.empty()) return y;
      Dims shape = input->shape();
      for (const int64_t axis : some) shape[axis] = y.front()->dim(groups.GroupOf(axis));
      return ReshapedTo(ib, y, shape);
    });
  };
  NodePtrList results = along(x, axes);
  if (!results.empty() || axes.size() < 2 || x->rank() <= 3) return results;
  results = {x};
  for (size_t i = 0; i < axes.size() && !results.empty(); ++i)
    results = along(results.front(), {axes[i]});
  return results;
}

// One entry for each group: that of `list` for `axes`, and that of `others` elsewhere.
template <typename List>
List Regrouped(const List& list, const ShapeVector& axes, const AxisGroups& groups, List others) {
  for (const int64_t axis : axes) others[groups.GroupOf(axis)] = list[axis];
  return others;
}

template <typename Predicate>
ShapeVector AxesWhere(size_t count, const Predicate& holds) {
  ShapeVector axes = AxesBetween(0, static_cast<int64_t>(count));
  std::erase_if(axes, std::not_fn(holds));
  return axes;
}

#define EXPANDER_IN_ANOTHER_RANK(op) \
  REG_EXPANDER_FUNC(op).AsForm("in another rank").SetOrder(kRestated)

EXPANDER_IN_ANOTHER_RANK("BroadcastTo").SetBody(BODYFUNC(ib) {
  const auto shape = ib->attr<Dims>("shape");
  const Dims own = Joined({Dims(shape.size() - ib->input(0)->rank(), 1), ib->input(0)->shape()});
  const ShapeVector grown = AxesWhere(shape.size(), [&](int64_t i) { return own[i] != shape[i]; });
  if (grown.empty()) return {ib->Reshape(ib->input(0), shape)};
  return AxisByAxis(
      ib, ib->Reshape(ib->input(0), own), grown, [&](const NodePtr& x, auto& axes, auto& groups) {
        const NodePtr merged = groups.Merged(ib, x);
        return ib->EmitWhole("BroadcastTo", {merged},
                             {{"shape", Regrouped(shape, axes, groups, merged->shape())}});
      });
});

EXPANDER_IN_ANOTHER_RANK("StridedSlice").SetBody(BODYFUNC(ib) {
  const auto begin = ib->attr<Dims>("begin");
  const auto end = ib->attr<Dims>("end");
  const auto strides = ib->attr<ShapeVector>("strides");
  const ShapeVector cut = AxesWhere(begin.size(), [&](int64_t i) {
    return begin[i] != 0 || strides[i] != 1 || !ProvablyLessEqual(ib->input(0)->dim(i), end[i]);
  });
  return AxisByAxis(ib, ib->input(0), cut, [&](const NodePtr& x, auto& axes, auto& groups) {
    const NodePtr merged = groups.Merged(ib, x);
    return ib->EmitWhole(
        "StridedSlice", {merged},
        {{"begin", Regrouped(begin, axes, groups, Dims(groups.rank(), 0))},
         {"end", Regrouped(end, axes, groups, merged->shape())},
         {"strides", Regrouped(strides, axes, groups, ShapeVector(groups.rank(), 1))}});
  });
});

EXPANDER_IN_ANOTHER_RANK("Pad").SetBody(BODYFUNC(ib) {
  const auto before = ib->attr<Dims>("before");
  const auto after = ib->attr<Dims>("after");
  const ShapeVector padded =
      AxesWhere(before.size(), [&](int64_t i) { return before[i] != 0 || after[i] != 0; });
  return AxisByAxis(ib, ib->input(0), padded, [&](const NodePtr& x, auto& axes, auto& groups) {
    const Dims none(groups.rank(), 0);
    return ib->EmitWhole("Pad", {groups.Merged(ib, x), ib->input(1)},
                         {{"before", Regrouped(before, axes, groups, none)},
                          {"after", Regrouped(after, axes, groups, none)}});
  });
});

EXPANDER_IN_ANOTHER_RANK("Concat").SetBody(BODYFUNC(ib) {
  const auto axis = ib->attr<int64_t>("axis");
  SymInt total = 0;
  for (const NodePtr& part : ib->inputs()) total = total + part->dim(axis);
  const Dims shape = ShapeWith(ib->input(0), axis, total);
  const auto attempt = [&](const AxisGroups& groups) {
    NodePtrList parts;
    for (const NodePtr& part : ib->inputs()) parts.push_back(groups.Merged(ib, part));
    return ib->EmitWhole("Concat", parts, {{"axis", groups.GroupOf(axis)}});
  };
  return ReshapedTo(ib, InOtherRank(KindsWith(shape, {axis}), attempt), shape);
});

EXPANDER_IN_ANOTHER_RANK("Split").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), x->rank());
  NodePtrList parts = InOtherRank(KindsWith(x->shape(), {axis}), [&](const AxisGroups& groups) {
    return ib->EmitWhole("Split", {groups.Merged(ib, x)},
                         AttrsWith(ib, {{"axis", groups.GroupOf(axis)}}));
  });
  const auto sizes = ib->attr<Dims>("sizes");
  for (size_t i = 0; i < parts.size(); ++i)
    parts[i] = ib->Reshape(parts[i], ShapeWith(x, axis, sizes[i]));
  return parts;
});

// With a vector of indices, the result has the rank of the table. Some devices look up rows only.
EXPANDER_IN_ANOTHER_RANK("Gather").SetBody(BODYFUNC(ib) {
  const auto axis = ib->attr<int64_t>("axis");
  const NodePtr indices = Flattened(ib, ib->input(1));
  const auto gathered = [&](const NodePtr& x, int64_t along) {
    const auto attempt = [&](const AxisGroups& groups) {
      return ib->EmitWhole("Gather", {groups.Merged(ib, x), indices},
                           {{"axis", groups.GroupOf(along)}});
    };
    return ReshapedTo(ib, InAnyRank(KindsWith(x->shape(), {along}), attempt),
                      ShapeWith(x, along, indices->dim(0)));
  };
  const auto& x = ib->input(0);
  NodePtrList results = gathered(x, axis);
  if (results.empty() && axis > 0 && !ib->input(1)->GetValue()) {
    results = gathered(ib->MoveAxis(x, axis, 0), 0);
    if (!results.empty()) results = {ib->MoveAxis(results.front(), 0, axis)};
  }
  return ReshapedTo(ib, results,
                    Joined({DimsBefore(x, axis), ib->input(1)->shape(), DimsFrom(x, axis + 1)}));
});

#undef EXPANDER_IN_ANOTHER_RANK

// An index that is in range fits i32.
NodePtrList WithNarrowIndices(const DefaultIrBuilder* ib) {
  NodePtrList operands = ib->inputs();
  const DType dtype = operands[1]->dtype();
  if (!IsInteger(dtype) || ib->TargetHolds(dtype) || !ib->TargetHolds(DType::kI32)) return {};
  operands[1] = ib->Cast(operands[1], DType::kI32);
  return ib->EmitWhole(ib->name(), operands, ib->attrs());
}

[[maybe_unused]] const bool kNarrowIndicesRegistered = [] {
  for (const char* op :
       {"Gather", "GatherElements", "Scatter", "ScatterElements", "TensorScatterAdd"}) {
    IrBuilderRegistry::RegHelper(op, EXPANDER_REGISTRATION_ORIGIN)
        .AsForm("with i32 indices")
        .SetOrder(kRestated - 1)
        .SetBody(WithNarrowIndices);
  }
  return true;
}();

}  // namespace
}  // namespace expander
