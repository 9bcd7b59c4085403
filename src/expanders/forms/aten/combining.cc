// The ATen forms of reductions, contractions, scans, sorts and scatters.
#include <algorithm>
#include <cstdint>
#include <string>

#include "expanders/forms/aten/aten_form.h"
#include "expanders/support/conventions.h"
#include "expanders/support/sliding_window.h"

namespace expander::aten_forms {
namespace {

// ---- Reductions ----

ShapeVector ReducedAxes(const IrBuilder* ib) {
  return NormalizeAxes(ib->attr<ShapeVector>("axis"), ib->input(0)->rank());
}

// Without it, PyTorch adds and multiplies integers up as i64.
Attrs InOwnDType(const IrBuilder* ib, Attrs attrs = {}) {
  if (!IsFloat(ib->input(0)->dtype())) attrs["dtype"] = ib->input(0)->dtype();
  return attrs;
}

NodePtrList AllAxesAtOnce(const IrBuilder* ib, std::string_view op, Attrs attrs = {}) {
  attrs.insert({{"dim", ReducedAxes(ib)}, {"keepdim", ib->attr<bool>("keepdims")}});
  return FirstOf(ib, {op}, ib->inputs(), attrs);
}

NodePtrList AxisByAxis(const IrBuilder* ib, std::string_view op, Attrs attrs = {}) {
  attrs["keepdim"] = ib->attr<bool>("keepdims");
  NodePtrList x = ib->inputs();
  for (ShapeVector axes = ReducedAxes(ib); !axes.empty(); axes.pop_back()) {
    attrs["dim"] = axes.back();
    x = FirstOf(ib, {op}, {x.front()}, attrs);
    if (x.empty()) return {};
  }
  return {x.front()};
}

NodePtrList Extremum(const IrBuilder* ib, std::string_view at_once, std::string_view by_axis) {
  for (const int64_t axis : ReducedAxes(ib)) {
    if (ib->input(0)->dim(axis) == 0) return ib->Decline("PyTorch refuses an empty axis");
  }
  const NodePtrList results = AllAxesAtOnce(ib, at_once);
  return results.empty() ? AxisByAxis(ib, by_axis) : results;
}

REG_ATEN_FORM("ReduceSum").SetBody(BODYFUNC(ib) {
  return AllAxesAtOnce(ib, "sum.dim_IntList", InOwnDType(ib));
});

REG_ATEN_FORM("ReduceProd").SetBody(BODYFUNC(ib) {
  return AxisByAxis(ib, "prod.dim_int", InOwnDType(ib));
});

REG_ATEN_FORM("ReduceMax").SetBody(BODYFUNC(ib) {
  return Extremum(ib, "amax.default", "max.dim");
});
REG_ATEN_FORM("ReduceMin").SetBody(BODYFUNC(ib) {
  return Extremum(ib, "amin.default", "min.dim");
});

REG_ATEN_FORM("ReduceMean").SetBody(BODYFUNC(ib) {
  return IsFloat(ib->input(0)->dtype()) ? AllAxesAtOnce(ib, "mean.dim") : NodePtrList();
});

NodePtrList Normalizing(const IrBuilder* ib, const std::string& name) {
  const ShapeVector axes = ReducedAxes(ib);
  if (axes.size() != 1) return ib->Decline("PyTorch takes one axis");
  const NodePtrList results = FirstOf(ib, {Text("_", name, ".default")}, ib->inputs(),
                                      {{"dim", axes[0]}, {"half_to_float", false}});
  return results.empty() ? FirstOf(ib, {name + ".int"}, ib->inputs(), {{"dim", axes[0]}}) : results;
}

REG_ATEN_FORM("Softmax").SetBody(BODYFUNC(ib) { return Normalizing(ib, "softmax"); });
REG_ATEN_FORM("LogSoftmax").SetBody(BODYFUNC(ib) { return Normalizing(ib, "log_softmax"); });

// ---- Contractions ----

REG_ATEN_FORM("MatMul").SetBody(BODYFUNC(ib) {
  const auto takes = [&](std::string_view op, int64_t rank) {
    const NodePtr sample = Sample(ib, ib->input(0)->dtype(), rank);
    return !FirstOf(ib, {op}, {sample, sample}).empty();
  };
  const bool any_rank = takes("matmul.default", 2);
  const bool flat = ib->input(1)->rank() == 2 && takes("mm.default", 2);
  if (!any_rank && !flat && !takes("bmm.default", 3)) return {};

  const auto operand = [&](size_t i, const char* transposed) {
    return ib->attr<bool>(transposed) ? ib->MoveAxis(ib->input(i), -1, -2) : ib->input(i);
  };
  const NodePtr a = operand(0, "transpose_a");
  const NodePtr b = operand(1, "transpose_b");
  if (any_rank) return ib->Emit("aten.matmul.default", {a, b});
  const Dims batch = BroadcastShapes(DimsBefore(a, -2), DimsBefore(b, -2));
  const Dims shape = Joined({batch, {a->dim(-2), b->dim(-1)}});
  if (flat) {
    const NodePtr rows = ib->Reshape(a, {Product(DimsBefore(a, -1)), a->dim(-1)});
    return {ib->Reshape(ib->Apply("aten.mm.default", {rows, b}), shape)};
  }
  const auto stacked = [&](const NodePtr& x) {
    return ib->Reshape(ib->BroadcastTo(x, Joined({batch, DimsFrom(x, -2)})),
                       {Product(batch), x->dim(-2), x->dim(-1)});
  };
  return {ib->Reshape(ib->Apply("aten.bmm.default", {stacked(a), stacked(b)}), shape)};
});

NodePtrList AsConvolution(const IrBuilder* ib) {
  NodePtrList operands = ib->inputs();
  operands.resize(3, ib->None());
  const int64_t rank = operands[1]->rank() - 2;
  if (rank < 1 || rank > 3 || !IsFloat(operands[0]->dtype())) return {};
  const auto convolve = [&](const NodePtrList& given, const SlidingWindow& window, Attr groups) {
    Attrs attrs = {{"stride", window.strides},
                   {"padding", window.before},
                   {"dilation", window.dilations},
                   {"groups", std::move(groups)}};
    const NodePtrList results = FirstOf(ib, {Text("conv", rank, "d.default")}, given, attrs);
    attrs.insert({{"transposed", false}, {"output_padding", ShapeVector(rank, 0)}});
    return results.empty() ? FirstOf(ib, {"convolution.default"}, given, attrs) : results;
  };
  const NodePtr sample = Sample(ib, operands[0]->dtype(), rank + 2);
  if (convolve({sample, sample, ib->None()}, SlidingWindow::Pointwise(rank), 1).empty()) return {};

  SlidingWindow window = SlidingWindow::Read(ib, DimsFrom(operands[1], 2));
  const auto may_crop = [](const SymInt& pad) { return pad.min() < 0; };
  if (window.before != window.after || std::ranges::any_of(window.before, may_crop)) {
    operands[0] = window.Padded(ib, operands[0], 0);
    window = window.Unpadded();
  }
  return convolve(operands, window, ib->attr("groups"));
}

REG_ATEN_FORM("Conv").SetBody(AsConvolution);
REG_ATEN_FORM("Convolution").SetBody(AsConvolution);

// ---- Scans, sorts and scatters ----

REG_ATEN_FORM("Cumulate").SetBody(BODYFUNC(ib) {
  const bool adds = ib->attr<std::string>("combine") == "add";
  return FirstOf(ib, {adds ? "cumsum.default" : "cumprod.default"}, ib->inputs(),
                 InOwnDType(ib, {{"dim", ib->attr("axis")}}));
});

REG_ATEN_FORM("ArgSort").SetBody(BODYFUNC(ib) {
  const NodePtrList results = FirstOf(
      ib, {"argsort.stable", "sort.stable"}, ib->inputs(),
      {{"stable", true}, {"dim", ib->attr("axis")}, {"descending", ib->attr<bool>("descending")}});
  return results.empty() ? results : NodePtrList{results.back()};
});

REG_ATEN_FORM("Scatter").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto combine = ib->attr<std::string>("combine");
  if (combine != "assign" && combine != "add") return ib->Decline("index_put assigns or adds");
  const auto put = [&](const NodePtrList& operands) {
    return FirstOf(ib, {"index_put.default"}, operands,
                   {{"indices", std::ssize(operands) - 2}, {"accumulate", combine == "add"}});
  };
  const NodePtr sample = Sample(ib, x->dtype(), 1);
  if (put({sample, Sample(ib, DType::kI64, 1), sample}).empty()) return {};

  const NodePtr indices = ib->Cast(ib->input(1), DType::kI64);
  NodePtrList operands = {x};
  for (int64_t i = 0; i < indices->dim(-1).constant(); ++i) {
    operands.push_back(ib->Squeeze(ib->Slice(indices, -1, i, i + 1), -1));
  }
  operands.push_back(ib->input(2));
  return put(operands);
});

}  // namespace
}  // namespace expander::aten_forms
