// ONNX's normalisations.
#include "expander/ir_builder.h"
#include "expanders/onnx/operands.h"
#include "expanders/support/channels.h"
#include "expanders/support/conventions.h"
#include "expanders/support/promotion.h"

namespace expander {
namespace {

DType StashType(const IrBuilder* ib) { return FloatTypeAttr(ib, "stash_type"); }

// The composites compute in f32 at least, so a narrower stash type changes nothing. Where the
// statistics are results, a narrow input is widened first, or they would be rounded to its dtype.
NodePtrList StashedOperands(const IrBuilder* ib) {
  NodePtrList operands = ib->inputs();
  RequireFloat(operands[0]);
  const DType stash = StashType(ib);
  const bool matters = stash == DType::kF64 || ib->num_results() > 1;
  if (matters && BitWidth(stash) > BitWidth(operands[0]->dtype())) {
    operands[0] = ib->Cast(operands[0], stash);
  }
  return operands;
}

REG_EXPANDER_FUNC("onnx.LayerNormalization")
    .Takes("X, Scale, B?; axis=-1, epsilon=1e-5, stash_type=1")
    .SetBody(BODYFUNC(ib) {
      const auto results =
          ib->Emit("LayerNorm", StashedOperands(ib), PassOn(ib, {"axis", "epsilon"}));
      return {ib->Cast(results[0], ib->input(0)->dtype()), ib->Cast(results[1], StashType(ib)),
              ib->Cast(results[2], StashType(ib))};
    });

// The result takes the dtype of the scale.
NodePtrList RmsNormalization(const DefaultIrBuilder* ib) {
  const auto results = ib->Emit("RMSNorm", StashedOperands(ib), PassOn(ib, {"axis", "epsilon"}));
  return {ib->Cast(results[0], ib->input(1)->dtype()), ib->Cast(results[1], StashType(ib))};
}

constexpr const char* kRmsSignature = "X, scale; axis=-1, epsilon=1e-5, stash_type=1";
REG_EXPANDER_FUNC("onnx.RMSNormalization").Takes(kRmsSignature).SetBody(BODYFUNC(ib) {
  return {RmsNormalization(ib)[0]};
});
// ONNX Runtime's forerunner of it, which it writes into either domain.
REG_EXPANDER_FUNC("onnx.SimplifiedLayerNormalization")
    .Takes(kRmsSignature)
    .SetBody(RmsNormalization);
REG_EXPANDER_FUNC("com.microsoft.SimplifiedLayerNormalization")
    .Takes(kRmsSignature)
    .SetBody(RmsNormalization);

REG_EXPANDER_FUNC("onnx.GroupNormalization")
    .Takes("X, scale, bias; num_groups, epsilon=1e-5, stash_type=1")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      RequireRankAtLeast(x, "an input", 2);
      const int64_t groups = PositiveAttr(ib, "num_groups");
      auto operands = StashedOperands(ib);
      // Before opset 21, the scale and the bias have one entry per group.
      if (Opset(ib) < 21) {
        const auto group_of = ib->Iota(x->dim(1)) / FloorDiv(x->dim(1), groups);
        for (const size_t i : {1, 2}) {
          const auto values = WithShape(ib, operands[i], "a scale and a bias", {groups});
          operands[i] = ib->Gather(values, group_of, 0);
        }
      }
      const auto y =
          ib->Apply("GroupNorm", operands, PassOn(ib, {"epsilon"}, {{"groups", groups}}));
      return {ib->Cast(y, x->dtype())};
    });

REG_EXPANDER_FUNC("onnx.InstanceNormalization")
    .Takes("input, scale, B; epsilon=1e-5")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      RequireRankAtLeast(x, "an input", 3);
      return {ib->Apply("LayerNorm",
                        {x, AlongChannels(ib, ib->input(1), x, 1, "a scale"),
                         AlongChannels(ib, ib->input(2), x, 1, "a bias")},
                        PassOn(ib, {"epsilon"}, {{"axis", 2}}))};
    });

// From opset 14 an attribute says so. Before, it is the outputs past the first that ask for it.
bool IsTraining(const IrBuilder* ib) {
  const auto opset = Opset(ib);
  if (opset >= 14) return ib->attr<bool>("training_mode");
  return ib->num_results() > 1 && !ib->attr<bool>("is_test");
}

REG_EXPANDER_FUNC("onnx.BatchNormalization")
    .Takes(
        "X, scale, B, mean, var; epsilon=1e-5, momentum=0.9, training_mode=0, spatial=1, "
        "is_test=0")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      RequireRankAtLeast(x, "an input", 1);
      auto operands = ib->inputs();
      // Without `spatial`, every element of a sample is a channel of its own.
      if (x->rank() == 1 || !ib->attr<bool>("spatial")) {
        const SymInt channels = Product(DimsFrom(x, 1));
        operands[0] = ib->Reshape(operands[0], {x->dim(0), channels});
        for (size_t i = 1; i < 5; ++i) operands[i] = ib->Reshape(operands[i], {channels});
      }
      const auto like = [&](size_t i, const NodePtr& value) {
        return ib->Reshape(ib->Cast(value, ib->input(i)->dtype()), ib->input(i)->shape());
      };
      const Attrs attrs = PassOn(ib, {"epsilon"});
      if (!IsTraining(ib)) return {like(0, ib->Apply("BatchNorm", operands, attrs))};
      const NodePtrList wide = Widen(ib, operands);
      const auto batch = ib->Emit("BatchNormTraining", {wide[0], wide[1], wide[2]}, attrs);
      const auto momentum = ib->attr<double>("momentum");
      const auto running = [&](size_t i) {
        return like(3, wide[3 + i] * momentum + batch[1 + i] * (1 - momentum));
      };
      return {like(0, batch[0]), running(0), running(1), like(3, batch[1]), like(3, batch[2])};
    });

REG_EXPANDER_FUNC("onnx.MeanVarianceNormalization")
    .Takes("X; axes=[0, 2, 3], epsilon=1e-9")
    .SetBody(BODYFUNC(ib) {
      return ib->Emit("MeanVarianceNorm", ib->inputs(),
                      PassOn(ib, {"epsilon"}, {{"axis", ib->attr("axes")}}));
    });

REG_EXPANDER_FUNC("onnx.LpNormalization").Takes("input; axis=-1, p=2").SetBody(BODYFUNC(ib) {
  const auto p = ib->attr<int64_t>("p");
  Require(p == 1 || p == 2, "p must be 1 or 2, but is ", p);
  return ib->Emit("LpNormalize", ib->inputs(), PassOn(ib, {"axis", "p"}));
});

REG_EXPANDER_FUNC("onnx.LRN")
    .Takes("X; size, alpha=1e-4, beta=0.75, bias=1.0")
    .SetBody(SameAs("LocalResponseNorm"));

}  // namespace
}  // namespace expander
