// The ONNX forms of activations, norms and other composites, so that expansion can stop at them.
#include <cstdint>
#include <string>

#include "expanders/forms/onnx_form.h"
#include "expanders/support/constants.h"
#include "expanders/support/conventions.h"

namespace expander::onnx_forms {
namespace {

NodePtrList OnInputs(const IrBuilder* ib, const std::string& op, Attrs attrs) {
  return Instead(ib, {op, ib->input(0)->dtype(), ib->inputs(), std::move(attrs)});
}

// ONNX has these under the same name, with the same operands and attributes.
[[maybe_unused]] const bool kNamesakesRegistered = [] {
  for (const char* op :
       {"Acos", "Acosh",   "Asin",        "Asinh",     "Atan",      "Atanh", "Ceil", "Celu",
        "Elu",  "Gelu",    "HardSigmoid", "HardSwish", "LeakyRelu", "Mish",  "Pow",  "Relu",
        "Selu", "Sigmoid", "Sign",        "Softplus",  "Softsign",  "Tan"}) {
    IrBuilderRegistry::RegHelper(op, EXPANDER_REGISTRATION_ORIGIN)
        .AsForm("onnx")
        .SetBody([op](const IrBuilder* ib) { return OnInputs(ib, op, ib->attrs()); });
  }
  return true;
}();

REG_EXPANDER_FUNC("Silu").AsForm("onnx").SetBody(BODYFUNC(ib) {
  return OnInputs(ib, "Swish", {});
});

REG_EXPANDER_FUNC("FloorMod").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const auto& a = ib->input(0);
  if (!IsInteger(a->dtype())) return ib->Decline("onnx.Mod floors integers only");
  return Division(ib, {"Mod", a->dtype(), ib->inputs()}, a);
});

// ---- Along axes ----

// Before opset 13 these work on all axes from the given one on.
NodePtrList AlongOneAxis(const DefaultIrBuilder* ib) {
  const int64_t rank = ib->input(0)->rank();
  const ShapeVector axes = NormalizeAxes(ib->attr<ShapeVector>("axis"), rank);
  const bool old = ib->onnx_opset() < 13 && !axes.empty() &&
                   (axes.size() > 1 || Product(DimsFrom(ib->input(0), axes.back() + 1)) != 1);
  if (axes.empty() || axes != AxesBetween(axes.front(), old ? rank : axes.front() + 1)) {
    return ib->Decline(Text("this opset has no ", ib->name(), " over the axes ", axes));
  }
  return OnInputs(ib, ib->name(), {{"axis", axes.front()}});
}

REG_EXPANDER_FUNC("Softmax").AsForm("onnx").SetBody(AlongOneAxis);
REG_EXPANDER_FUNC("LogSoftmax").AsForm("onnx").SetBody(AlongOneAxis);

NodePtrList NamesakeReduction(const DefaultIrBuilder* ib) {
  return Reduction(ib, ib->name(), ib->input(0));
}

REG_EXPANDER_FUNC("ReduceMean").AsForm("onnx").SetBody(NamesakeReduction);
REG_EXPANDER_FUNC("ReduceL2").AsForm("onnx").SetBody(NamesakeReduction);
REG_EXPANDER_FUNC("ReduceLogSumExp").AsForm("onnx").SetBody(NamesakeReduction);

NodePtrList NamesakeSearch(const DefaultIrBuilder* ib) {
  Attrs attrs = {{"axis", ib->attr("axis")}, {"keepdims", ib->attr<int64_t>("keepdims")}};
  if (ib->attr<bool>("last")) {
    if (ib->onnx_opset() < 12) return ib->Decline("the last index needs opset 12");
    attrs["select_last_index"] = 1;
  }
  return OnInputs(ib, ib->name(), attrs);
}

REG_EXPANDER_FUNC("ArgMax").AsForm("onnx").SetBody(NamesakeSearch);
REG_EXPANDER_FUNC("ArgMin").AsForm("onnx").SetBody(NamesakeSearch);

// ---- Norms ----

// Operand `i` in the first one's dtype and with `shape`, or `absent` everywhere if there is none.
NodePtr NormParameter(const IrBuilder* ib, size_t i, const Dims& shape, int absent) {
  const DType dtype = ib->input(0)->dtype();
  if (!ib->has_input(i)) return Filled(ib, shape, absent, dtype);
  return ib->BroadcastTo(ib->Cast(ib->input(i), dtype), shape);
}

// The scale, and the bias if there is one, must span the normalised axes and no others.
NodePtrList TrailingNorm(const IrBuilder* ib, const char* op) {
  const auto& x = ib->input(0);
  const Dims shape = DimsFrom(x, NormalizeAxis(ib->attr<int64_t>("axis"), x->rank()));
  NodePtrList operands = {x, NormParameter(ib, 1, shape, 1)};
  if (ib->has_input(2)) operands.push_back(NormParameter(ib, 2, shape, 0));
  NodePtrList results = WithOwnResults(ib, {op, x->dtype(), operands, ib->attrs()});
  for (NodePtr& result : results) result = ib->Cast(result, x->dtype());
  return results;
}

REG_EXPANDER_FUNC("LayerNorm").AsForm("onnx").SetBody(BODYFUNC(ib) {
  return TrailingNorm(ib, "LayerNormalization");
});

// ONNX's op does not give the second result.
REG_EXPANDER_FUNC("RMSNorm").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const NodePtrList y = TrailingNorm(ib, "RMSNormalization");
  if (y.empty()) return {};
  const NodePtr x = ib->Cast(ib->input(0), WorkingFloat(ib->input(0)->dtype()));
  const ShapeVector axes =
      AxesBetween(NormalizeAxis(ib->attr<int64_t>("axis"), x->rank()), x->rank());
  const NodePtr mean_square =
      ib->Apply("ReduceMean", {x * x}, {{"axis", axes}, {"keepdims", true}});
  return {y[0], ib->Cast(ib->Rsqrt(mean_square + ib->attr<double>("epsilon")), y[0]->dtype())};
});

REG_EXPANDER_FUNC("BatchNorm").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  if (NormalizeAxis(ib->attr<int64_t>("axis"), x->rank()) != 1)
    return ib->Decline("ONNX's channels are axis 1");
  NodePtrList operands = {x};
  for (size_t i = 1; i <= 4; ++i)
    operands.push_back(NormParameter(ib, i, {x->dim(1)}, i == 1 ? 1 : 0));
  return Instead(ib, {"BatchNormalization", x->dtype(), operands, PassOn(ib, {"epsilon"})});
});

// ---- Indexing and rearranging ----

REG_EXPANDER_FUNC("GatherElements").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return Instead(ib,
                 {"GatherElements", x->dtype(), {x, Indices(ib, ib->input(1), true)}, ib->attrs()});
});

REG_EXPANDER_FUNC("GatherND").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  if (ib->onnx_opset() < 12) return ib->Decline("batch_dims needs opset 12");
  return Instead(ib, {"GatherND", x->dtype(), {x, Indices(ib, ib->input(1), false)}, ib->attrs()});
});

REG_EXPANDER_FUNC("Tile").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto repeats = ib->attr<Dims>("repeats");
  if (std::ssize(repeats) != x->rank()) return ib->Decline("ONNX needs one repeat for each axis");
  return Instead(ib, {"Tile", x->dtype(), {x, ib->Sizes(repeats)}});
});

REG_EXPANDER_FUNC("Trilu").AsForm("onnx").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  return Instead(ib, {"Trilu",
                      x->dtype(),
                      {x, ib->Scalar(ib->attr("k"), DType::kI64)},
                      {{"upper", ib->attr<int64_t>("upper")}}});
});

REG_EXPANDER_FUNC("DepthToSpace").AsForm("onnx").SetBody(BODYFUNC(ib) {
  return OnInputs(ib, "DepthToSpace",
                  PassOn(ib, {"mode"}, {{"blocksize", ib->attr<int64_t>("block")}}));
});

}  // namespace
}  // namespace expander::onnx_forms
