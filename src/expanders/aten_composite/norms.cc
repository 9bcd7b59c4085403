// PyTorch's normalisation layers and softmaxes.
#include <limits>
#include <string>
#include <utility>

#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"
#include "expanders/support/channels.h"

namespace expander {
namespace {

REG_ATEN(
    "layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, Tensor? bias=None, "
    "float eps=1e-05, bool cudnn_enable=True)")
    .SetBody(ATEN_BODY(ib) { return {ib->Forward("aten.native_layer_norm.default").front()}; });

REG_ATEN("rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, float? eps=None)")
    .SetBody(ATEN_BODY(ib) {
      const auto shape = ib->attr<Dims>("normalized_shape");
      const int64_t axis = -std::ssize(shape);
      Require(axis < 0, "normalized_shape must not be empty");
      const auto x =
          WithShape(ib, ib->self(), "an input", Joined({DimsBefore(ib->self(), axis), shape}));
      const double least = x->dtype() == DType::kF64 ? std::numeric_limits<double>::epsilon()
                                                     : std::numeric_limits<float>::epsilon();
      const double epsilon = ib->has("eps") ? ib->attr<double>("eps") : least;
      return {
          ib->Apply("RMSNorm", {x, ib->tensor("weight")}, {{"axis", axis}, {"epsilon", epsilon}})};
    });

NodePtr GroupNormed(const AtenBuilder* ib, const Attr& groups) {
  return ib->Apply("GroupNorm", {ib->self(), ib->tensor("weight"), ib->tensor("bias")},
                   {{"groups", groups}, {"epsilon", ib->attr("eps")}});
}

REG_ATEN(
    "group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, "
    "float eps=1e-05, bool cudnn_enabled=True)")
    .SetBody(ATEN_BODY(ib) { return {GroupNormed(ib, ib->attr("num_groups"))}; });

// ---- With running statistics ----

#define EXPANDER_NORM_TENSORS \
  "Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var"

constexpr char kUpdatesStatistics[] =
    "it would write to its running statistics; use aten._native_batch_norm_legit_functional";

NodePtrList NormByMode(const AtenBuilder* ib, bool training) {
  if (!training) return ib->Forward("aten._native_batch_norm_legit_no_training.default");
  if (ib->has("running_mean")) return ib->Decline(kUpdatesStatistics);
  return ib->Forward("aten._native_batch_norm_legit.no_stats");
}

REG_ATEN("native_batch_norm(" EXPANDER_NORM_TENSORS ", bool training, float momentum, float eps)")
    .SetBody(ATEN_BODY(ib) { return NormByMode(ib, ib->attr<bool>("training")); });

REG_ATEN("batch_norm(" EXPANDER_NORM_TENSORS
         ", bool training, float momentum, float eps, bool cudnn_enabled)")
    .SetBody(ATEN_BODY(ib) {
      NodePtrList results = NormByMode(ib, ib->attr<bool>("training"));
      if (!results.empty()) results.resize(1);
      return results;
    });

// The last result is cuDNN's workspace.
REG_ATEN("_batch_norm_no_update(" EXPANDER_NORM_TENSORS ", float momentum, float eps)")
    .SetBody(ATEN_BODY(ib) {
      NodePtrList results = NormByMode(ib, false);
      results.push_back(ib->Value(Tensor(DType::kU8, {0})));
      return results;
    });

REG_ATEN("instance_norm(" EXPANDER_NORM_TENSORS
         ", bool use_input_stats, float momentum, float eps, bool cudnn_enabled)")
    .SetBody(ATEN_BODY(ib) {
      if (!ib->attr<bool>("use_input_stats")) return {NormByMode(ib, false).front()};
      if (ib->has("running_mean")) return ib->Decline("it would write to its running statistics");
      return {GroupNormed(ib, ib->self()->dim(1))};
    });

REG_ATEN(
    "_native_batch_norm_legit_functional(Tensor input, Tensor? weight, Tensor? bias, "
    "Tensor running_mean, Tensor running_var, bool training, float momentum, float eps)")
    .SetBody(ForwardTo("aten._native_batch_norm_legit.default"));

#undef EXPANDER_NORM_TENSORS

// ---- By a norm ----

REG_ATEN("_weight_norm(Tensor v, Tensor g, int dim=0)").ComputeInF32().SetBody(ATEN_BODY(ib) {
  const auto& v = ib->self();
  const auto dim = ib->attr<int64_t>("dim");
  // To this op, -1 means no axis.
  const ShapeVector axes = dim == -1 ? AxesBetween(0, v->rank()) : AxesOtherThan(dim, v);
  const auto norm =
      axes.empty() ? ib->Abs(v) : ib->Apply("ReduceL2", {v}, {{"axis", axes}, {"keepdims", true}});
  return {v * (ib->tensor("g") / norm)};
});

REG_ATEN("cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08)")
    .SetBody(ATEN_BODY(ib) {
      const Dims shape = BroadcastShapes(ib->input(0)->shape(), ib->input(1)->shape());
      NodePtrList operands = CastAll(ib, ib->inputs(), ib->ResultDType({"x1", "x2"}));
      for (NodePtr& x : operands) x = AtLeastVector(ib, ib->BroadcastTo(x, shape));
      return ib->Emit("CosineSimilarity", operands,
                      {{"axis", ib->attr("dim")}, {"epsilon", ib->attr("eps")}});
    });

// ---- Softmax ----

AtenBody SoftmaxIn(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) {
    return ib->Forward(
        op, {{"self", ib->As("self", ib->DTypeOr(ib->self()->dtype()))}, {"half_to_float", false}});
  };
}

REG_ATEN("softmax.int(Tensor self, int dim, ScalarType? dtype=None)")
    .SetBody(SoftmaxIn("aten._softmax.default"));
REG_ATEN("log_softmax.int(Tensor self, int dim, ScalarType? dtype=None)")
    .SetBody(SoftmaxIn("aten._log_softmax.default"));

REG_ATEN("_safe_softmax(Tensor self, int dim, ScalarType? dtype=None)").SetBody(ATEN_BODY(ib) {
  const auto dim = ib->attr<int64_t>("dim");
  const auto x = AtLeastVector(ib, ib->As("self", ib->DTypeOr(ib->self()->dtype())));
  const auto y = ib->Apply("AttentionWeights", {ib->MoveAxis(x, dim, -1)});
  return {ib->Reshape(ib->MoveAxis(y, -1, dim), ib->self()->shape())};
});

}  // namespace
}  // namespace expander
