// Softmax, norms and scans on the axis and in the rank that the target has them for.
#include <cstdint>
#include <string>

#include "expanders/substitutes/axis_groups.h"
#include "expanders/support/axes.h"
#include "expanders/support/channels.h"

namespace expander {
namespace {

// The op being expanded along `axis` of `x`, in the shape of `x` but for the length of that axis.
NodePtrList AlongAxis(const DefaultIrBuilder* ib, const NodePtr& x, int64_t axis, bool as_it_is) {
  const auto whole = [&](const Dims& shape, int64_t along) {
    Attrs attrs = AttrsWith(ib, {{"axis", along}});
    if (attrs.contains("keepdims")) attrs["keepdims"] = true;
    const NodePtrList y = ib->EmitWhole(ib->name(), {ib->Reshape(x, shape)}, attrs);
    return y.empty() ? y : ReshapedTo(ib, y, ShapeWith(x, axis, y.front()->dim(along)));
  };
  const auto attempt = [&](const AxisGroups& groups) {
    return whole(groups.Merged(x->shape()), groups.GroupOf(axis));
  };
  const AxisKinds kinds = KindsWith(x->shape(), {axis});
  NodePtrList y = as_it_is ? InAnyRank(kinds, attempt) : InOtherRank(kinds, attempt);
  if (!y.empty()) return y;
  // As the channels of an image.
  return whole({Product(DimsBefore(x, axis)), x->dim(axis), Product(DimsFrom(x, axis + 1)), 1}, 1);
}

NodePtrList OnOtherAxis(const DefaultIrBuilder* ib) {
  const auto& input = ib->input(0);
  const ShapeVector axes = NormalizeAxes(ib->attr<ShapeVector>("axis"), input->rank());
  if (axes.empty() || axes != AxesBetween(axes.front(), axes.back() + 1))
    return ib->Decline("the axes are not neighbours");
  const int64_t axis = axes.front();
  const bool drops = ib->attr("keepdims") && !ib->attr<bool>("keepdims");
  NodePtr x = input;
  for (size_t i = 1; i < axes.size(); ++i) x = MergeWithNext(ib, x, axis);
  NodePtrList y = AlongAxis(ib, x, axis, axes.size() > 1 || drops);
  if (y.empty() && axis + 1 < x->rank()) {
    y = AlongAxis(ib, ib->MoveAxis(x, axis, -1), x->rank() - 1, true);
    if (!y.empty()) y = {ib->MoveAxis(y.front(), -1, axis)};
  }
  if (y.empty() || axes.size() > 1) return ReshapedTo(ib, y, input->shape());
  return {drops ? ib->Squeeze(y.front(), axis) : y.front()};
}

// Whether operand `i`, if given, is the same for every row of `x`.
bool SpansOnlyRow(const IrBuilder* ib, size_t i, int64_t row_rank) {
  if (!ib->has_input(i)) return true;
  const auto& parameter = ib->input(i);
  return parameter->rank() <= row_rank || Product(DimsBefore(parameter, -row_rank)) == 1;
}

// Operand `i` as one value for each element of a row; null if it is absent.
NodePtr RowParameter(const IrBuilder* ib, size_t i, const Dims& row) {
  if (!ib->has_input(i)) return nullptr;
  const auto& parameter = ib->input(i);
  const int64_t rank = std::min<int64_t>(parameter->rank(), std::ssize(row));
  const Dims own(parameter->shape().end() - rank, parameter->shape().end());
  return Flattened(ib, ib->BroadcastTo(ib->Reshape(parameter, own), row));
}

NodePtr ScaledAndShifted(const IrBuilder* ib, NodePtr y, const NodePtr& scale,
                         const NodePtr& bias) {
  if (scale) y = y * ib->Cast(scale, y->dtype());
  return bias ? y + ib->Cast(bias, y->dtype()) : y;
}

// The normalised axes become the last one. A scale and a bias that the target's op cannot take are
// applied after it.
NodePtrList NormOnLastAxis(const DefaultIrBuilder* ib) {
  const auto& input = ib->input(0);
  const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), input->rank());
  const Dims row = DimsFrom(input, axis);
  const Dims shape = Joined({DimsBefore(input, axis), {Product(row)}});
  const Attrs attrs = AttrsWith(ib, {{"axis", -1}});
  const auto given = [&](size_t i) { return ib->has_input(i) ? ib->input(i) : nullptr; };
  NodePtrList results = InAnyRank(KindsWith(shape, {axis}), [&](const AxisGroups& groups) {
    NodePtrList operands = {ib->Reshape(input, groups.Merged(shape))};
    NodePtrList bare = ib->EmitWhole(ib->name(), operands, attrs);
    if (bare.empty()) return bare;
    if (SpansOnlyRow(ib, 1, std::ssize(row)) && SpansOnlyRow(ib, 2, std::ssize(row))) {
      for (size_t i = 1; i < ib->inputs().size(); ++i) operands.push_back(RowParameter(ib, i, row));
      NodePtrList whole = ib->EmitWhole(ib->name(), operands, attrs);
      if (!whole.empty()) return whole;
    }
    bare[0] = ScaledAndShifted(ib, ib->Reshape(bare[0], input->shape()), given(1), given(2));
    return bare;
  });
  const Dims per_row = Joined({DimsBefore(input, axis), Dims(row.size(), 1)});
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = ib->Reshape(results[i], i == 0 ? input->shape() : per_row);
  return results;
}

[[maybe_unused]] const bool kRowsRegistered = [] {
  const auto add = [](const char* op, const ExpandFunc& body) {
    IrBuilderRegistry::RegHelper(op, EXPANDER_REGISTRATION_ORIGIN)
        .AsForm("on another axis")
        .SetOrder(kRestated)
        .SetBody(body);
  };
  for (const char* op : {"Softmax", "LogSoftmax", "ArgMax", "ArgMin", "Cumulate", "ArgSort"})
    add(op, OnOtherAxis);
  for (const char* op : {"LayerNorm", "RMSNorm"}) add(op, NormOnLastAxis);
  return true;
}();

REG_EXPANDER_FUNC("GroupNorm").AsForm("as LayerNorm").SetOrder(kBorrowed).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto groups = ib->attr<SymInt>("groups");
  if (x->rank() < 2 || groups.max() <= 0 || Mod(x->dim(1), groups) != 0) return {};
  const Dims per_group = {x->dim(0), groups};
  const SymInt length = FloorDiv(x->dim(1), groups) * Product(DimsFrom(x, 2));
  const NodePtrList rows = ib->EmitWhole(
      "LayerNorm", {ib->Reshape(x, Joined({per_group, {length}}))}, PassOn(ib, {"epsilon"}));
  if (rows.empty()) return {};
  const auto per_channel = [&](size_t i) {
    return ib->has_input(i) ? AlongChannels(ib, Flattened(ib, ib->input(i)), x, 1) : nullptr;
  };
  return {ScaledAndShifted(ib, ib->Reshape(rows[0], x->shape()), per_channel(1), per_channel(2)),
          ib->Reshape(rows[1], per_group), ib->Reshape(rows[2], per_group)};
});

}  // namespace
}  // namespace expander
