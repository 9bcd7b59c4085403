// ONNX ops that combine elements along axes: reductions, softmaxes and running totals.
#include <string>

#include "expander/ir_builder.h"
#include "expanders/onnx/operands.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// ---- Reductions ----

constexpr const char* kReduces = "x, axes?; axes?, keepdims=1, noop_with_empty_axes=0";

// Applies the reduction `op` to `x`, over the axes that the ONNX node names.
NodePtr Reduce(const IrBuilder* ib, const std::string& op, const NodePtr& x) {
  const ShapeVector axes = IntsOperand(ib, 1, "axes").value_or(ShapeVector{});
  // Reducing over no axis still squares, or takes the magnitude, so it is given one of size 1.
  if (axes.empty() && (ib->attr<bool>("noop_with_empty_axes") || x->rank() == 0)) {
    return ib->Apply(op, {ib->Unsqueeze(x, 0)}, {{"axis", ShapeVector{0}}, {"keepdims", false}});
  }
  return ib->Apply(op, {x}, {{"axis", axes}, {"keepdims", ib->attr<bool>("keepdims")}});
}

ExpandFunc Reduced(const char* op) {
  return [op](const DefaultIrBuilder* ib) -> NodePtrList { return {Reduce(ib, op, ib->input(0))}; };
}

ExpandFunc ReducedInFloats(const char* op) {
  return [op](const DefaultIrBuilder* ib) -> NodePtrList {
    return {ThroughFloats(ib, ib->input(0), [&](const NodePtr& x) { return Reduce(ib, op, x); })};
  };
}

// Of no bools at all, the maximum comes out negative and so false, and the minimum true.
ExpandFunc Extreme(const char* op) {
  return [op](const DefaultIrBuilder* ib) -> NodePtrList {
    const auto& x = ib->input(0);
    if (x->dtype() != DType::kBool) return {Reduce(ib, op, x)};
    return {Reduce(ib, op, ib->Cast(x, DType::kI32)) > 0};
  };
}

REG_EXPANDER_FUNC("onnx.ReduceSum").Takes(kReduces).SetBody(Reduced("ReduceSum"));
REG_EXPANDER_FUNC("onnx.ReduceProd").Takes(kReduces).SetBody(Reduced("ReduceProd"));
REG_EXPANDER_FUNC("onnx.ReduceMean").Takes(kReduces).SetBody(Reduced("ReduceMean"));
REG_EXPANDER_FUNC("onnx.ReduceMax").Takes(kReduces).SetBody(Extreme("ReduceMax"));
REG_EXPANDER_FUNC("onnx.ReduceMin").Takes(kReduces).SetBody(Extreme("ReduceMin"));
REG_EXPANDER_FUNC("onnx.ReduceL2").Takes(kReduces).SetBody(ReducedInFloats("ReduceL2"));
REG_EXPANDER_FUNC("onnx.ReduceLogSumExp")
    .Takes(kReduces)
    .SetBody(ReducedInFloats("ReduceLogSumExp"));

REG_EXPANDER_FUNC("onnx.ReduceL1").Takes(kReduces).SetBody(BODYFUNC(ib) {
  return {Reduce(ib, "ReduceSum", ib->Abs(ib->input(0)))};
});

REG_EXPANDER_FUNC("onnx.ReduceSumSquare").Takes(kReduces).ComputeInF32().SetBody(BODYFUNC(ib) {
  return {Reduce(ib, "ReduceSum", ib->input(0) * ib->input(0))};
});

REG_EXPANDER_FUNC("onnx.ReduceLogSum").Takes(kReduces).ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ThroughFloats(ib, ib->input(0),
                        [&](const NodePtr& x) { return ib->Log(Reduce(ib, "ReduceSum", x)); })};
});

ExpandFunc IndexOfExtreme(const char* op) {
  return [op](const DefaultIrBuilder* ib) {
    return ib->Emit(op, ib->inputs(),
                    {{"axis", ib->attr("axis")},
                     {"keepdims", ib->attr<bool>("keepdims")},
                     {"last", ib->attr<bool>("select_last_index")}});
  };
}

constexpr const char* kFindsIndex = "x; axis=0, keepdims=1, select_last_index=0";
REG_EXPANDER_FUNC("onnx.ArgMax").Takes(kFindsIndex).SetBody(IndexOfExtreme("ArgMax"));
REG_EXPANDER_FUNC("onnx.ArgMin").Takes(kFindsIndex).SetBody(IndexOfExtreme("ArgMin"));

// ---- Softmax and its kin ----

// Applies `along(x, axis)`. Before opset 13 a row runs over all axes from `axis`, by default 1, on.
template <typename Along>
NodePtrList OverRows(const IrBuilder* ib, const Along& along) {
  const auto& x = ib->input(0);
  const bool flattens = Opset(ib) < 13;
  const int64_t fallback = flattens ? 1 : -1;
  const int64_t axis =
      NormalizeAxis(ib->attr("axis") ? ib->attr<int64_t>("axis") : fallback, x->rank());
  if (!flattens || axis == x->rank() - 1) return {along(x, axis)};
  return {ib->Reshape(along(AsMatrix(ib, x, axis), 1), x->shape())};
}

ExpandFunc RowWise(const char* op) {
  return [op](const DefaultIrBuilder* ib) {
    return OverRows(
        ib, [&](const NodePtr& x, int64_t axis) { return ib->Apply(op, {x}, {{"axis", axis}}); });
  };
}

REG_EXPANDER_FUNC("onnx.Softmax").Takes("x; axis?").SetBody(RowWise("Softmax"));
REG_EXPANDER_FUNC("onnx.LogSoftmax").Takes("x; axis?").SetBody(RowWise("LogSoftmax"));

REG_EXPANDER_FUNC("onnx.Hardmax").Takes("x; axis?").SetBody(BODYFUNC(ib) {
  return OverRows(ib, [&](const NodePtr& x, int64_t axis) {
    if (x->dim(axis) == 0) return x;
    const NodePtr winner = ib->Apply("ArgMax", {x}, {{"axis", axis}, {"keepdims", true}});
    return ib->Cast(ib->Equal(IndexAlong(ib, x, axis), winner), x->dtype());
  });
});

// ---- Running totals ----

ExpandFunc Running(const char* combine, int identity) {
  return [combine, identity](const DefaultIrBuilder* ib) -> NodePtrList {
    NodePtr x = ib->input(0);
    const ShapeVector axes = Required(IntsOperand(ib, 1, "axis"), "axis");
    Require(axes.size() == 1, "axis must be one integer, but is ", axes);
    const int64_t axis = NormalizeAxis(axes[0], x->rank());
    const bool reverse = ib->attr<bool>("reverse");
    if (reverse) x = Reversed(ib, x, axis);
    if (ib->attr<bool>("exclusive")) x = PadAlong(ib, x, axis, 1, -1, identity);
    x = ib->Cumulate(x, axis, combine);
    return {reverse ? Reversed(ib, x, axis) : x};
  };
}

constexpr const char* kRuns = "x, axis; exclusive=0, reverse=0";
REG_EXPANDER_FUNC("onnx.CumSum").Takes(kRuns).SetBody(Running("add", 0));
REG_EXPANDER_FUNC("onnx.CumProd").Takes(kRuns).SetBody(Running("mul", 1));

// log(e^a + e^b). An infinite maximum is the result, and would give NaN if taken from itself.
NodePtr LogAddExp(const IrBuilder* ib, const NodePtr& a, const NodePtr& b) {
  const NodePtr high = ib->Maximum(a, b);
  return ib->Select(ib->IsInf(high), high, high + ib->Log1p(ib->Exp(ib->Minimum(a, b) - high)));
}

// No one shift suits every prefix, so each element takes in twice as many others at each step.
REG_EXPANDER_FUNC("onnx.LogCumSumExp").Takes("X; axis=0").ComputeInF32().SetBody(BODYFUNC(ib) {
  NodePtr x = ib->input(0);
  RequireFloat(x);
  const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), x->rank());
  const SymInt length = x->dim(axis);
  if (length.is_constant()) {
    for (int64_t reach = 1; reach < length.constant(); reach *= 2) {
      x = LogAddExp(ib, x, PadAlong(ib, x, axis, reach, -reach, -kInfinity));
    }
    return {x};
  }
  const auto step = [&](const NodePtrList& state) -> NodePtrList {
    const NodePtr& reach = state[3];
    const NodePtr earlier = ib->Gather(state[2], ib->Maximum(ib->Iota(length) - reach, 0), axis);
    const NodePtr joined = LogAddExp(ib, state[2], earlier);
    return {reach * 2 < length, ib->Select(IndexAlong(ib, x, axis) < reach, state[2], joined),
            reach * 2};
  };
  const NodePtr one = ib->Scalar(1, DType::kI64);
  return {ib->Loop(ib->Scalar(length, DType::kI64), one < length, {x, one}, step).front()};
});

// ---- Linear algebra ----

REG_EXPANDER_FUNC("onnx.Einsum").Takes("x, rest...; equation").SetBody(SameAs("Einsum"));
REG_EXPANDER_FUNC("onnx.Det").Takes("x").SetBody(SameAs("Det"));

}  // namespace
}  // namespace expander
