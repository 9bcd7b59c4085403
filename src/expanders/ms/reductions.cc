// MindSpore's reductions, softmaxes and losses.
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "expander/ir_builder.h"
#include "expanders/ms/operands.h"
#include "expanders/support/channels.h"

namespace expander {
namespace {

// ---- Reductions. An empty list of axes means all. ----

Attrs ReductionAttrs(const Attr& axis, bool keepdims) {
  return {{"axis", axis}, {"keepdims", keepdims}};
}

NodePtr SumOfAll(const IrBuilder* ib, const NodePtr& x) {
  return ib->ReduceSum(x, ShapeVector{}, false);
}

REG_EXPANDER_FUNC("ms.ReduceMean").Takes("x; axis, keep_dims").SetBody(BODYFUNC(ib) {
  return ib->Emit("ReduceMean", ib->inputs(),
                  ReductionAttrs(ib->attr("axis"), ib->attr<bool>("keep_dims")));
});

ExpandFunc ReduceByOperands(std::string op) {
  return [op = std::move(op)](const DefaultIrBuilder* ib) -> NodePtrList {
    const NodePtr x = Widen(ib, {ib->input(0)}).front();
    const DType result = DTypeInput(ib, 3, ib->input(0)->dtype());
    const Attr axis = ib->has_input(1) ? KnownInput(ib, 1) : ShapeVector{};
    const auto reduced = ib->Apply(op, {ib->Cast(x, CommonDType(x->dtype(), result))},
                                   ReductionAttrs(axis, KnownInput(ib, 2).as<bool>()));
    return {ib->Cast(reduced, result)};
  };
}

constexpr char kReduceByOperands[] = "x, axis?, keep_dims, dtype?";
REG_EXPANDER_FUNC("ms.MeanExt").Takes(kReduceByOperands).SetBody(ReduceByOperands("ReduceMean"));
REG_EXPANDER_FUNC("ms.SumExt").Takes(kReduceByOperands).SetBody(ReduceByOperands("ReduceSum"));

REG_EXPANDER_FUNC("ms.ReduceFusion")
    .Takes("x, axis?; mode, axis?, keep_dims, coeff")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto mode = ib->attr<int64_t>("mode");
      if (mode != 0 && mode != 4)
        return ib->Decline(Text("mode ", mode, " is not 0 (mean) or 4 (sum)"));
      const Attr axis = HasOperandFor(ib, 1, "axis") ? KnownInput(ib, 1) : ib->attr<Attr>("axis");
      const auto reduced = ib->Apply(mode == 0 ? "ReduceMean" : "ReduceSum", {ib->input(0)},
                                     ReductionAttrs(axis, ib->attr<bool>("keep_dims")));
      return {reduced * ib->attr<double>("coeff")};
    });

ExpandFunc PositionAndValue(std::string search, std::string reduce) {
  return [search = std::move(search),
          reduce = std::move(reduce)](const DefaultIrBuilder* ib) -> NodePtrList {
    const Attrs attrs = ReductionAttrs(ib->attr<int64_t>("axis"), ib->attr<bool>("keep_dims"));
    return {ib->Cast(ib->Apply(search, ib->inputs(), attrs), DType::kI32),
            ib->Apply(reduce, ib->inputs(), attrs)};
  };
}

REG_EXPANDER_FUNC("ms.ArgMaxWithValue")
    .Takes("x; axis=0, keep_dims=false")
    .SetBody(PositionAndValue("ArgMax", "ReduceMax"));

REG_EXPANDER_FUNC("ms.ArgMinWithValue")
    .Takes("x; axis=0, keep_dims=false")
    .SetBody(PositionAndValue("ArgMin", "ReduceMin"));

REG_EXPANDER_FUNC("ms.EqualCount").Takes("x, y").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto equal = ib->Equal(x, WithShape(ib, ib->input(1), "y", x->shape()));
  return {ib->Cast(ib->Reshape(SumOfAll(ib, ib->Cast(equal, DType::kI64)), {1}), x->dtype())};
});

REG_EXPANDER_FUNC("ms.FloatStatus").Takes("x").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto faults = SumOfAll(ib, ib->Cast(ib->IsNan(x) | ib->IsInf(x), DType::kF32));
  return {ib->Reshape(ib->Minimum(faults, 1), {1})};
});

REG_EXPANDER_FUNC("ms.SquareSumAll").Takes("x, y").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto y = WithShape(ib, ib->input(1), "y", x->shape());
  return {SumOfAll(ib, x * x), SumOfAll(ib, y * y)};
});

REG_EXPANDER_FUNC("ms.ClipByNorm").Takes("x, limit; axis").SetBody(BODYFUNC(ib) {
  const NodePtrList wide = Widen(ib, ib->inputs());
  const auto norm = ib->Apply("ReduceL2", {wide[0]}, ReductionAttrs(ib->attr("axis"), true));
  return {ib->Cast(wide[0] * (wide[1] / ib->Maximum(wide[1], norm)), DType::kF32)};
});

REG_EXPANDER_FUNC("ms.BiasAddGrad").Takes(R"(dy; data_format="NCHW")").SetBody(BODYFUNC(ib) {
  const auto& dy = ib->input(0);
  RequireRankAtLeast(dy, "dy", 2);
  return {SumOver(ib, dy, AxesOtherThan(ChannelAxis(ib), dy))};
});

// ---- Softmax ----

REG_EXPANDER_FUNC("ms.Softmax").Takes("x; axis=[-1]").SetBody(SameAs("Softmax"));
REG_EXPANDER_FUNC("ms.LogSoftmax").Takes("x; axis=-1").SetBody(SameAs("LogSoftmax"));

REG_EXPANDER_FUNC("ms.LogSoftmaxGrad")
    .Takes("y, dy; axis=-1")
    .SetBody(Reordered("LogSoftmaxGrad", {1, 0}));

REG_EXPANDER_FUNC("ms.SoftmaxBackward").Takes("dy, y, dim").SetBody(BODYFUNC(ib) {
  return ib->Emit("SoftmaxGrad", {ib->input(0), ib->input(1)},
                  {{"axis", KnownInput(ib, 2).as<int64_t>()}});
});

REG_EXPANDER_FUNC("ms.SoftmaxGradExt").Takes("dy, y, z; axis").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {ib->Apply("SoftmaxGrad", {ib->input(0), ib->input(1)}, ib->attrs()) * ib->input(2)};
});

// ---- Losses ----

// Applies the optional weight and the reduction that are the operands at these positions.
NodePtrList ReducedLoss(const IrBuilder* ib, NodePtr loss, size_t weight, size_t reduction) {
  if (ib->has_input(weight)) loss = loss * ib->input(weight);
  const int64_t mode = ib->has_input(reduction) ? KnownInput(ib, reduction).as<int64_t>() : 1;
  Require(0 <= mode && mode <= 2, "reduction must be 0 (sum), 1 (mean) or 2 (none), but is ", mode);
  return mode == 2 ? NodePtrList{loss} : ib->Emit(mode == 0 ? "ReduceSum" : "ReduceMean", {loss});
}

REG_EXPANDER_FUNC("ms.BCEWithLogitsLoss")
    .Takes("x, target, weight?, pos_weight?, reduction?")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto loss =
          ib->Apply("SigmoidCrossEntropy", {ib->input(0), ib->input(1), ib->input(3)});
      return ReducedLoss(ib, loss, 2, 4);
    });

REG_EXPANDER_FUNC("ms.BinaryCrossEntropy")
    .Takes("p, target, weight?, reduction?")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      return ReducedLoss(ib, ib->Apply("BinaryCrossEntropy", {ib->input(0), ib->input(1)}), 2, 3);
    });

REG_EXPANDER_FUNC("ms.SigmoidCrossEntropyWithLogits")
    .Takes("x, target")
    .SetBody(SameAs("SigmoidCrossEntropy"));

REG_EXPANDER_FUNC("ms.SigmoidCrossEntropyWithLogitsGrad")
    .Takes("x, target, dy")
    .SetBody(Reordered("SigmoidCrossEntropyGrad", {2, 0, 1}));

REG_EXPANDER_FUNC("ms.SoftmaxCrossEntropyWithLogits")
    .Takes("x, target")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const auto target = WithShape(ib, ib->input(1), "a target", x->shape());
      return {ib->Apply("SoftmaxCrossEntropy", {x, target}), ib->Apply("Softmax", {x}) - target};
    });

}  // namespace
}  // namespace expander
