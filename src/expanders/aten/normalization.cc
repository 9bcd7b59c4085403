// Core ATen's softmax and normalisation layers, with their gradients.
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

AtenBody AlongDim(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) -> NodePtrList {
    const auto x = ib->attr<bool>("half_to_float") ? ib->As("self", DType::kF32) : ib->self();
    const auto y = ib->Apply(op, {AtLeastVector(ib, x)}, {{"axis", ib->attr<int64_t>("dim")}});
    return {ib->Reshape(y, x->shape())};
  };
}

REG_ATEN("_softmax(Tensor self, int dim, bool half_to_float)").SetBody(AlongDim("Softmax"));
REG_ATEN("_log_softmax(Tensor self, int dim, bool half_to_float)").SetBody(AlongDim("LogSoftmax"));

// A 16-bit input may come with f32 parameters. Its statistics and their gradients are then f32 too.
DType ParameterDType(const AtenBuilder* ib) {
  const auto x = ib->tensor("input");
  RequireFloat(x);
  for (const NodePtr& other : ib->inputs()) {
    if (other->dtype() == WideDType(x->dtype())) return other->dtype();
  }
  return x->dtype();
}

// Emits `op` in `ParameterDType`. Only the first result goes back to the input's dtype.
NodePtrList NormalizedBy(const AtenBuilder* ib, std::string op, const NodePtrList& operands,
                         Attrs attrs) {
  if (ib->has("eps")) attrs["epsilon"] = ib->attr("eps");
  NodePtrList results =
      ib->Emit(std::move(op), CastAll(ib, operands, ParameterDType(ib)), std::move(attrs));
  results[0] = ib->Cast(results[0], ib->tensor("input")->dtype());
  return results;
}

NodePtr ParameterOfShape(const AtenBuilder* ib, std::string_view name, const Dims& shape) {
  return ib->has(name) ? WithShape(ib, ib->tensor(name), name, shape) : ib->None();
}

NodePtr WeightOrOnes(const AtenBuilder* ib, const Dims& shape) {
  return ib->has("weight") ? ParameterOfShape(ib, "weight", shape)
                           : ib->Full(shape, 1, ParameterDType(ib));
}

// ---- Layer norm ----

// "input", whose last axes have "normalized_shape".
NodePtr LayerInput(const AtenBuilder* ib, const Dims& shape) {
  Require(!shape.empty(), "normalized_shape must not be empty");
  const auto x = ib->tensor("input");
  RequireRankAtLeast(x, "an input", std::ssize(shape));
  return WithShape(ib, x, "an input", Joined({DimsBefore(x, -std::ssize(shape)), shape}));
}

REG_ATEN(
    "native_layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, "
    "float eps)")
    .SetBody(ATEN_BODY(ib) {
      const auto shape = ib->attr<Dims>("normalized_shape");
      return NormalizedBy(ib, "LayerNorm",
                          {LayerInput(ib, shape), ParameterOfShape(ib, "weight", shape),
                           ParameterOfShape(ib, "bias", shape)},
                          {{"axis", -std::ssize(shape)}});
    });

REG_ATEN(
    "native_layer_norm_backward(Tensor grad_out, Tensor input, SymInt[] normalized_shape, "
    "Tensor mean, Tensor rstd, Tensor? weight, Tensor? bias, bool[3] output_mask)")
    .SetBody(ATEN_BODY(ib) {
      const auto shape = ib->attr<Dims>("normalized_shape");
      const auto x = LayerInput(ib, shape);
      const Dims rows = Joined({DimsBefore(x, -std::ssize(shape)), Dims(shape.size(), 1)});
      return NormalizedBy(
          ib, "LayerNormGrad",
          {ParameterOfShape(ib, "grad_out", x->shape()), x, WeightOrOnes(ib, shape),
           ib->Reshape(ib->tensor("mean"), rows), ib->Reshape(ib->tensor("rstd"), rows)},
          {{"axis", -std::ssize(shape)}});
    });

// ---- Group norm ----

// "input", which is [N, C, ...] with HxW elements in a channel.
NodePtr GroupInput(const AtenBuilder* ib) {
  const auto x = ib->tensor("input");
  RequireRankAtLeast(x, "an input", 2);
  const auto pixels = ib->attr<SymInt>("HxW");
  Require(!ProvablyDifferent(Product(DimsFrom(x, 2)), pixels), "HxW is ", pixels,
          ", but the input is ", x->type());
  return WithSize(ib, WithSize(ib, x, 0, ib->attr<SymInt>("N")), 1, ib->attr<SymInt>("C"));
}

REG_ATEN(
    "native_group_norm(Tensor input, Tensor? weight, Tensor? bias, SymInt N, SymInt C, "
    "SymInt HxW, int group, float eps)")
    .SetBody(ATEN_BODY(ib) {
      return NormalizedBy(ib, "GroupNorm",
                          {GroupInput(ib), ib->tensor("weight"), ib->tensor("bias")},
                          {{"groups", ib->attr("group")}});
    });

REG_ATEN(
    "native_group_norm_backward(Tensor grad_out, Tensor input, Tensor mean, Tensor rstd, "
    "Tensor? weight, SymInt N, SymInt C, SymInt HxW, int group, bool[3] output_mask)")
    .SetBody(ATEN_BODY(ib) {
      const auto x = GroupInput(ib);
      return NormalizedBy(ib, "GroupNormGrad",
                          {ib->tensor("grad_out"), x, WeightOrOnes(ib, {x->dim(1)}),
                           ib->tensor("mean"), ib->tensor("rstd")},
                          {{"groups", ib->attr("group")}});
    });

// ---- Batch norm ----

// y, and the batch's mean, biased variance and rstd, none of them rounded to 16 bits yet.
NodePtrList ByBatch(const AtenBuilder* ib) {
  return ib->Emit("BatchNormTraining",
                  Widen(ib, {ib->self(), ib->tensor("weight"), ib->tensor("bias")}),
                  {{"epsilon", ib->attr("eps")}});
}

NodePtrList SavedFrom(const AtenBuilder* ib, const NodePtrList& batch) {
  const DType dtype = ParameterDType(ib);
  return {ib->Cast(batch[0], ib->self()->dtype()), ib->Cast(batch[1], dtype),
          ib->Cast(batch[3], dtype)};
}

// Outside training no statistics are saved.
NodePtrList ByRunningStatistics(const AtenBuilder* ib) {
  const auto nothing = ib->Full({0}, 0, ParameterDType(ib));
  return {NormalizedBy(ib, "BatchNorm", ib->inputs(), {}).front(), nothing, nothing};
}

REG_ATEN(
    "_native_batch_norm_legit_no_training(Tensor input, Tensor? weight, Tensor? bias, "
    "Tensor running_mean, Tensor running_var, float momentum, float eps)")
    .SetBody(ByRunningStatistics);

REG_ATEN(
    "_native_batch_norm_legit.no_stats(Tensor input, Tensor? weight, Tensor? bias, "
    "bool training, float momentum, float eps)")
    .SetBody(ATEN_BODY(ib) {
      Require(ib->attr<bool>("training"), "without running statistics, training must be true");
      return SavedFrom(ib, ByBatch(ib));
    });

// The new running mean and variance follow the schema's results.
REG_ATEN(
    "_native_batch_norm_legit(Tensor input, Tensor? weight, Tensor? bias, "
    "Tensor(a!) running_mean, Tensor(b!) running_var, bool training, float momentum, float eps)")
    .SetBody(ATEN_BODY(ib) {
      const auto mean = ib->tensor("running_mean");
      const auto var = ib->tensor("running_var");
      if (!ib->attr<bool>("training")) {
        const NodePtrList y = ByRunningStatistics(ib);
        return {y[0], y[1], y[2], mean, var};
      }
      const NodePtrList batch = ByBatch(ib);
      const SymInt count = Product(ShapeWith(ib->self(), 1, 1));
      const NodePtrList moved = ib->Emit(
          "BatchNormUpdate", CastAll(ib, {mean, var, batch[1], batch[2]}, batch[1]->dtype()),
          PassOn(ib, {"momentum"}, {{"count", count}}));
      const NodePtrList y = SavedFrom(ib, batch);
      return {y[0], y[1], y[2], ib->Cast(moved[0], mean->dtype()),
              ib->Cast(moved[1], var->dtype())};
    });

}  // namespace
}  // namespace expander
