// The ATen forms of the meta-ops that move elements, and of sizes as tensors.
#include <algorithm>
#include <cstdint>

#include "expanders/forms/aten/aten_form.h"
#include "expanders/support/conventions.h"

namespace expander::aten_forms {
namespace {

REG_ATEN_FORM("Reshape").SetBody(BODYFUNC(ib) {
  const Attr shape = ib->attr("shape");
  const NodePtrList results =
      FirstOf(ib, {"view.default", "_unsafe_view.default", "view_copy.default"}, ib->inputs(),
              {{"size", shape}});
  if (!results.empty()) return results;
  return FirstOf(ib, {"reshape.default"}, ib->inputs(), {{"shape", shape}});
});

REG_ATEN_FORM("BroadcastTo").SetBody(BODYFUNC(ib) {
  return FirstOf(ib, {"expand.default", "expand_copy.default"}, ib->inputs(),
                 {{"size", ib->attr("shape")}});
});

REG_ATEN_FORM("Transpose").SetBody(BODYFUNC(ib) {
  const auto perm = ib->attr<ShapeVector>("perm");
  NodePtrList x =
      FirstOf(ib, {"permute.default", "permute_copy.default"}, ib->inputs(), {{"dims", perm}});
  if (!x.empty()) return x;
  x = ib->inputs();
  ShapeVector order = AxesBetween(0, std::ssize(perm));
  for (int64_t i = 0; i < std::ssize(perm) && !x.empty(); ++i) {
    const int64_t place = std::ranges::find(order, perm[i]) - order.begin();
    if (place == i) continue;
    std::swap(order[i], order[place]);
    x = FirstOf(ib, {"transpose.int"}, x, {{"dim0", i}, {"dim1", place}});
  }
  return x;
});

REG_ATEN_FORM("StridedSlice").SetBody(BODYFUNC(ib) {
  const auto begin = ib->attr<Dims>("begin");
  const auto end = ib->attr<Dims>("end");
  const auto strides = ib->attr<ShapeVector>("strides");
  NodePtrList x = ib->inputs();
  for (int64_t i = 0; i < std::ssize(begin) && !x.empty(); ++i) {
    // PyTorch steps only forwards. Once the axis is flipped, position p is called -1 - p.
    const bool flips = strides[i] < 0;
    if (flips) x = FirstOf(ib, {"flip.default"}, x, {{"dims", ShapeVector{i}}});
    const SymInt start = flips ? -1 - begin[i] : begin[i];
    const SymInt stop = flips ? -1 - end[i] : end[i];
    const int64_t step = std::abs(strides[i]);
    if (x.empty() || (start == 0 && step == 1 && ProvablyLessEqual(x[0]->dim(i), stop))) continue;
    x = FirstOf(ib, {"slice.Tensor", "slice_copy.Tensor"}, x,
                {{"dim", i}, {"start", start}, {"end", stop}, {"step", step}});
  }
  return x;
});

REG_ATEN_FORM("Concat").SetBody(BODYFUNC(ib) {
  return FirstOf(ib, {"cat.default"}, ib->inputs(), {{"dim", ib->attr("axis")}});
});

REG_ATEN_FORM("Pad").SetBody(BODYFUNC(ib) {
  const Attr value = NumberIn(ib->input(1));
  if (!value) return ib->Decline("the padding is no constant");
  const auto before = ib->attr<Dims>("before");
  const auto after = ib->attr<Dims>("after");
  Dims pad;
  for (size_t i = before.size(); i-- > 0;) {
    if (!ProvablyLessEqual(Max(-before[i], 0) + Max(-after[i], 0), ib->input(0)->dim(i))) {
      return ib->Decline("PyTorch crops before it pads");
    }
    pad.insert(pad.end(), {before[i], after[i]});
  }
  return FirstOf(ib, {"constant_pad_nd.default"}, {ib->input(0)}, {{"pad", pad}, {"value", value}});
});

// Of PyTorch's ops that gather, only indexing counts a negative index from the end.
REG_ATEN_FORM("Gather").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto axis = ib->attr<int64_t>("axis");
  const auto takes = [&](std::string_view op, int64_t rank, const Attrs& attrs) {
    return !FirstOf(ib, {op}, {Sample(ib, x->dtype(), 2), Sample(ib, DType::kI64, rank)}, attrs)
                .empty();
  };
  const bool indexes = takes("index.Tensor", 1, {});
  const bool selects = !indexes && takes("index_select.default", 1, {{"dim", 0}});
  if (!indexes && !selects && !takes("embedding.default", 1, {})) return {};

  NodePtr indices = ib->Cast(ib->input(1), DType::kI64);
  if (indexes) {
    NodePtrList operands(axis + 2, ib->None());
    operands.front() = x;
    operands.back() = indices;
    return FirstOf(ib, {"index.Tensor"}, operands);
  }
  indices = ib->Reshape(ib->Select(indices < 0, indices + x->dim(axis), indices), {-1});
  const Dims shape = Joined({DimsBefore(x, axis), ib->input(1)->shape(), DimsFrom(x, axis + 1)});
  if (selects) {
    return {
        ib->Reshape(ib->Apply("aten.index_select.default", {x, indices}, {{"dim", axis}}), shape)};
  }
  const NodePtr rows = ib->MoveAxis(x, axis, 0);
  const NodePtr table = ib->Reshape(rows, {rows->dim(0), Product(DimsFrom(rows, 1))});
  const NodePtr taken = ib->Reshape(ib->Apply("aten.embedding.default", {table, indices}),
                                    Joined({{indices->dim(0)}, DimsFrom(rows, 1)}));
  return {ib->Reshape(ib->MoveAxis(taken, 0, axis), shape)};
});

NodePtrList Range(const IrBuilder* ib, const SymInt& start, const SymInt& end) {
  return FirstOf(ib, {"arange.start_step", "arange.start"}, {},
                 {{"start", start}, {"end", end}, {"dtype", DType::kI64}});
}

REG_ATEN_FORM("Iota").SetBody(BODYFUNC(ib) {
  const auto size = ib->attr<SymInt>("size");
  const NodePtrList results = Range(ib, 0, size);
  if (!results.empty()) return results;
  return FirstOf(ib, {"arange.default"}, {}, {{"end", size}, {"dtype", DType::kI64}});
});

// PyTorch computes sizes as Python's integers, so only the last step needs an op.
REG_ATEN_FORM("Sizes").SetBody(BODYFUNC(ib) {
  NodePtrList elements;
  for (const SymInt& size : ib->attr<Dims>("values")) {
    NodePtrList made = FirstOf(ib, {"full.default"}, {},
                               {{"size", Dims{1}}, {"fill_value", size}, {"dtype", DType::kI64}});
    if (made.empty()) made = Range(ib, size, size + 1);
    if (made.empty())
      made = FirstOf(ib, {"scalar_tensor.default"}, {}, {{"s", size}, {"dtype", DType::kI64}});
    if (made.empty()) return {};
    elements.push_back(ib->Reshape(made.front(), {1}));
  }
  const NodePtr list = ib->Reshape(ib->Concat(elements, 0), ib->attr<Dims>("shape"));
  return {ib->Cast(list, ib->attr<DType>("dtype"))};
});

}  // namespace
}  // namespace expander::aten_forms
