// The ONNX forms of reductions, contractions, scans, sorts and scatters.
#include <algorithm>
#include <cstdint>

#include "expanders/forms/onnx_form.h"
#include "expanders/forms/window_attrs.h"
#include "expanders/support/conventions.h"
#include "expanders/support/sliding_window.h"

namespace expander::onnx_forms {
namespace {

MetaForm Reducing(const char* op) {
  return [op](const IrBuilder* ib, const NodePtrList& operands) {
    return Reduction(ib, op, operands[0]);
  };
}

EXPANDER_META_FORM(ReduceSum, Reducing("ReduceSum"));
EXPANDER_META_FORM(ReduceProd, Reducing("ReduceProd"));
EXPANDER_META_FORM(ReduceMax, Reducing("ReduceMax"));
EXPANDER_META_FORM(ReduceMin, Reducing("ReduceMin"));

// ---- Contractions ----

EXPANDER_META_FORM(MatMul, [](const IrBuilder* ib, const NodePtrList& operands) {
  if (ib->attr<bool>("transpose_a") || ib->attr<bool>("transpose_b")) {
    return ib->Decline("onnx.MatMul does not transpose");
  }
  return Instead(ib, {"MatMul", operands[0]->dtype(), operands});
});

NodePtrList AsGemm(const IrBuilder* ib, const NodePtrList& operands, Attrs attrs) {
  if (operands[0]->rank() != 2 || operands[1]->rank() != 2)
    return ib->Decline("onnx.Gemm takes matrices only");
  attrs["transA"] = ib->attr<int64_t>("transpose_a");
  attrs["transB"] = ib->attr<int64_t>("transpose_b");
  return Instead(ib, {"Gemm", operands[0]->dtype(), operands, attrs});
}

REG_EXPANDER_FUNC("MatMul").AsForm("onnx, as Gemm").SetOrder(1).SetBody(BODYFUNC(ib) {
  return AsGemm(ib, ib->inputs(), {});
});

REG_EXPANDER_FUNC("Gemm").AsForm("onnx").SetBody(BODYFUNC(ib) {
  return AsGemm(ib, ib->inputs(), PassOn(ib, {"alpha", "beta"}));
});

NodePtrList AsConv(const IrBuilder* ib, NodePtrList operands) {
  RequireRankAtLeast(operands[1], "weights", 3);
  SlidingWindow window = SlidingWindow::Read(ib, DimsFrom(operands[1], 2));
  if (!WindowAttrs(window)) {
    operands[0] = window.Padded(ib, operands[0], 0);
    window = window.Unpadded();
  }
  Attrs attrs = *WindowAttrs(window);
  attrs["group"] = ib->attr("groups");
  return Instead(ib, {"Conv", operands[0]->dtype(), operands, attrs});
}

EXPANDER_META_FORM(Conv, AsConv);

REG_EXPANDER_FUNC("Convolution").AsForm("onnx").SetBody(BODYFUNC(ib) {
  return AsConv(ib, ib->inputs());
});

// ---- Pooling ----

// The node, or nothing if ONNX cannot say it. Its `ceil_mode` has changed its meaning over time.
std::optional<OnnxNode> PoolNode(const IrBuilder* ib, const char* op) {
  const auto& x = ib->input(0);
  const SlidingWindow window = SlidingWindow::Read(ib, ib->attr<Dims>("window"));
  std::optional<Attrs> attrs = WindowAttrs(window);
  const bool ceil_mode = ib->attr<bool>("ceil_mode");
  if (!attrs || !attrs->contains("kernel_shape") || x->rank() != window.rank() + 2 ||
      window.rank() > 3 || (ceil_mode && ib->onnx_opset() < 22)) {
    return {};
  }
  for (int64_t i = 0; i < window.rank(); ++i) {
    if (Max(window.before[i], window.after[i]).constant() >= window.size[i].constant()) return {};
  }
  if (ceil_mode) (*attrs)["ceil_mode"] = 1;
  return OnnxNode{op, x->dtype(), {x}, *attrs};
}

// ONNX counts an index from the start of the tensor, not of its plane.
REG_EXPANDER_FUNC("MaxPool").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const std::optional<OnnxNode> node = PoolNode(ib, "MaxPool");
  if (!node) return ib->Decline("onnx.MaxPool has no such window");
  NodePtrList results = WithOwnResults(ib, *node);
  if (!results.empty()) results[1] = ib->Rem(results[1], Product(DimsFrom(ib->input(0), 2)));
  return results;
});

REG_EXPANDER_FUNC("MaxPoolValues").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const std::optional<OnnxNode> node = PoolNode(ib, "MaxPool");
  return node ? Instead(ib, *node) : ib->Decline("onnx.MaxPool has no such window");
});

REG_EXPANDER_FUNC("AveragePool").AsForm("onnx").SetBody(BODYFUNC(ib) {
  std::optional<OnnxNode> node = PoolNode(ib, "AveragePool");
  if (!node || ib->attr("divisor") ||
      (node->attrs.contains("dilations") && ib->onnx_opset() < 19)) {
    return ib->Decline("onnx.AveragePool has no such window");
  }
  node->attrs["count_include_pad"] = ib->attr<int64_t>("count_include_pad");
  return Instead(ib, *node);
});

// ---- Scans and sorts ----

EXPANDER_META_FORM(Cumulate, [](const IrBuilder* ib, const NodePtrList& operands) {
  const char* op = ib->attr<std::string>("combine") == "add" ? "CumSum" : "CumProd";
  return Instead(
      ib, {op, operands[0]->dtype(), {operands[0], ib->Scalar(ib->attr("axis"), DType::kI64)}});
});

OnnxNode TopKNode(const IrBuilder* ib, const NodePtr& x, const SymInt& k, bool largest) {
  return {"TopK",
          x->dtype(),
          {x, ib->Sizes({k})},
          {{"axis", ib->attr("axis")}, {"largest", static_cast<int64_t>(largest)}}};
}

// TopK is stable, but has no place for NaN. So floats are sorted with infinity in its stead, and
// then again by whether they are NaN.
EXPANDER_META_FORM(ArgSort, [](const IrBuilder* ib, const NodePtrList& operands) -> NodePtrList {
  const NodePtr& x = operands[0];
  const auto axis = ib->attr<int64_t>("axis");
  const auto sorted = [&](const NodePtr& key) {
    return WithOwnResults(ib, TopKNode(ib, key, x->dim(axis), ib->attr<bool>("descending")));
  };
  const auto in_order = [&](const NodePtr& values, const NodePtr& order) {
    return ib->Apply("GatherElements", {values, order}, {{"axis", axis}});
  };
  const bool floats = IsFloat(x->dtype());
  const NodePtrList first = sorted(floats ? ib->Select(ib->IsNan(x), kInfinity, x) : x);
  if (first.empty()) return {};
  if (!floats) return {first[1]};
  return {in_order(first[1], sorted(in_order(ib->Cast(ib->IsNan(x), x->dtype()), first[1]))[1])};
});

REG_EXPANDER_FUNC("TopK").AsForm("onnx").SetBody(BODYFUNC(ib) {
  return Instead(ib, TopKNode(ib, ib->input(0), ib->attr<SymInt>("k"), ib->attr<bool>("largest")));
});

// ---- Scatters ----

NodePtrList Scattering(const IrBuilder* ib, OnnxNode node, const std::string& combine) {
  if (combine != "assign") {
    const int64_t since = combine == "add" || combine == "mul" ? 16 : 18;
    if (ib->onnx_opset() < since) return ib->Decline(Text("to ", combine, " needs opset ", since));
    if (node.dtype == DType::kF16) return ib->Decline("ONNX Runtime cannot combine f16");
    node.attrs["reduction"] = combine;
  }
  node.operands[1] = Indices(ib, node.operands[1], node.op == "ScatterElements");
  return Instead(ib, node);
}

EXPANDER_META_FORM(Scatter, [](const IrBuilder* ib, const NodePtrList& operands) {
  return Scattering(ib, {"ScatterND", operands[0]->dtype(), operands},
                    ib->attr<std::string>("combine"));
});

EXPANDER_META_FORM(TensorScatterAdd, [](const IrBuilder* ib, const NodePtrList& operands) {
  return Scattering(ib, {"ScatterND", operands[0]->dtype(), operands}, "add");
});

REG_EXPANDER_FUNC("ScatterElements").AsForm("onnx").SetBody(BODYFUNC(ib) {
  if (ib->input(1)->shape() != ib->input(2)->shape()) {
    return ib->Decline("ONNX needs an update for each index");
  }
  return Scattering(ib,
                    {"ScatterElements", ib->input(0)->dtype(), ib->inputs(), PassOn(ib, {"axis"})},
                    ib->attr<std::string>("combine"));
});

}  // namespace
}  // namespace expander::onnx_forms
