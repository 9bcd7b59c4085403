// ONNX's random ops. The operand `random_key` is ours: see `passes/random_keys.h`.
#include <cstddef>
#include <optional>

#include "expander/ir_builder.h"
#include "expanders/onnx/operands.h"

namespace expander {
namespace {

NodePtr Key(const IrBuilder* ib) {
  const size_t last = ib->inputs().size() - 1;
  if (ib->has_input(last)) return ib->input(last);
  return ib->Unavailable({DType::kU64, Dims{}}, "a random op needs its operand random_key here");
}

DType DTypeOrThatOf(const IrBuilder* ib, const NodePtr& x) {
  return ib->attr("dtype") ? ib->attr<DType>("dtype") : x->dtype();
}

NodePtrList Normal(const IrBuilder* ib, const Dims& shape, DType dtype) {
  const NodePtr draw = ib->Apply("RandomNormal", {Key(ib)}, {{"shape", shape}, {"dtype", dtype}});
  return {draw * ib->attr<double>("scale") + ib->attr<double>("mean")};
}

NodePtrList Uniform(const IrBuilder* ib, const Dims& shape, DType dtype) {
  const NodePtr draw = ib->Apply("RandomUniform", {Key(ib)}, {{"shape", shape}, {"dtype", dtype}});
  const auto low = ib->attr<double>("low");
  return {draw * (ib->attr<double>("high") - low) + low};
}

REG_EXPANDER_FUNC("onnx.RandomNormal")
    .Takes("random_key?; shape, dtype=1, mean=0.0, scale=1.0, seed?")
    .SetBody(BODYFUNC(ib) {
      return Normal(ib, ib->attr<Dims>("shape"), ib->attr<DType>("dtype"));
    });

REG_EXPANDER_FUNC("onnx.RandomNormalLike")
    .Takes("x, random_key?; dtype?, mean=0.0, scale=1.0, seed?")
    .SetBody(BODYFUNC(ib) {
      return Normal(ib, ib->input(0)->shape(), DTypeOrThatOf(ib, ib->input(0)));
    });

REG_EXPANDER_FUNC("onnx.RandomUniform")
    .Takes("random_key?; shape, dtype=1, low=0.0, high=1.0, seed?")
    .SetBody(BODYFUNC(ib) {
      return Uniform(ib, ib->attr<Dims>("shape"), ib->attr<DType>("dtype"));
    });

REG_EXPANDER_FUNC("onnx.RandomUniformLike")
    .Takes("x, random_key?; dtype?, low=0.0, high=1.0, seed?")
    .SetBody(BODYFUNC(ib) {
      return Uniform(ib, ib->input(0)->shape(), DTypeOrThatOf(ib, ib->input(0)));
    });

REG_EXPANDER_FUNC("onnx.Bernoulli").Takes("p, random_key?; dtype?, seed?").SetBody(BODYFUNC(ib) {
  const auto& p = ib->input(0);
  return {ib->Cast(ib->Apply("RandomBernoulli", {Key(ib), p}), DTypeOrThatOf(ib, p))};
});

REG_EXPANDER_FUNC("onnx.Multinomial")
    .Takes("logits, random_key?; dtype=6, sample_size=1, seed?")
    .SetBody(BODYFUNC(ib) {
      const NodePtr classes = ib->Apply("RandomCategorical", {Key(ib), ib->input(0)},
                                        {{"count", PositiveAttr(ib, "sample_size")}});
      return {ib->Cast(classes, ib->attr<DType>("dtype"))};
    });

// The share of the elements to drop, which is 0 outside training.
NodePtr DroppedShare(const IrBuilder* ib, DType dtype) {
  const bool trains = Opset(ib) < 7 && !(ib->attr("is_test") && ib->attr<bool>("is_test"));
  const NodePtr training = ib->has_input(2) ? AsScalar(ib, ib->input(2), "training_mode")
                                            : ib->Scalar(trains, DType::kBool);
  const NodePtr ratio = ScalarOperand(ib, 1, "ratio", dtype);
  if (training->contents() == std::optional(Dims{0})) return ib->Scalar(0, dtype);
  return ib->Select(training, ratio ? ib->Cast(ratio, dtype) : ib->Scalar(0.5, dtype), 0);
}

REG_EXPANDER_FUNC("onnx.Dropout")
    .Takes("x, ratio?, training_mode?, random_key?; is_test?, ratio?, seed?")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const DType mask_dtype = Opset(ib) < 10 ? x->dtype() : DType::kBool;
      const NodePtr share = DroppedShare(ib, WorkingFloat(x->dtype()));
      if (const Attr known = share->GetValue(); known && known.as<double>() == 0) {
        return {x, ib->Full(x->shape(), 1, mask_dtype)};
      }
      const NodePtrList dropped = ib->Emit("RandomDropout", {Key(ib), x, share});
      return {dropped[0], ib->Cast(dropped[1], mask_dtype)};
    });

}  // namespace
}  // namespace expander
