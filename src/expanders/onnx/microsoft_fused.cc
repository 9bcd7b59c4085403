// The fused activations, norms and products of the `com.microsoft` domain.
#include <string>
#include <vector>

#include "expander/ir_builder.h"
#include "expanders/onnx/sliding_window.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

// Adds an optional operand that holds one value for each element of the last axis.
NodePtr PlusBias(const IrBuilder* ib, const NodePtr& x, size_t operand) {
  return ib->has_input(operand) ? x + WithShape(ib, ib->input(operand), "a bias", {x->dim(-1)}) : x;
}

REG_EXPANDER_FUNC("com.microsoft.Gelu").Takes("X").SetBody(SameAs("Gelu"));

REG_EXPANDER_FUNC("com.microsoft.BiasGelu").Takes("A, B").ComputeInF32().SetBody(BODYFUNC(ib) {
  return ib->Emit("Gelu", {PlusBias(ib, ib->input(0), 1)});
});

REG_EXPANDER_FUNC("com.microsoft.FastGelu").Takes("X, bias?").ComputeInF32().SetBody(BODYFUNC(ib) {
  return ib->Emit("Gelu", {PlusBias(ib, ib->input(0), 1)}, {{"approximate", "tanh"}});
});

REG_EXPANDER_FUNC("com.microsoft.GemmFastGelu").Takes("X, W, bias?").SetBody(BODYFUNC(ib) {
  const auto product = ib->Apply("MatrixProduct", {ib->input(0), ib->input(1)});
  return ib->Emit("com.microsoft.FastGelu", {product, ib->input(2)});
});

REG_EXPANDER_FUNC("com.microsoft.QuickGelu").Takes("X; alpha=1.702").SetBody(SameAs("QuickGelu"));

REG_EXPANDER_FUNC("com.microsoft.BiasSplitGelu")
    .Takes("X, bias")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto x = PlusBias(ib, ib->input(0), 1);
      const auto halves = ib->Reshape(x, Joined({DimsBefore(x, -1), {2, FloorDiv(x->dim(-1), 2)}}));
      const auto half = [&](int64_t i) { return ib->Squeeze(ib->Slice(halves, -2, i, i + 1), -2); };
      return {half(0) * ib->Apply("Gelu", {half(1)})};
    });

REG_EXPANDER_FUNC("com.microsoft.BiasAdd")
    .Takes("X, bias, skip")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) { return {PlusBias(ib, ib->input(0), 1) + ib->input(2)}; });

// The results are the norm, the mean and the inverse deviation in f32, and the sum that went in.
NodePtrList SkipNorm(const IrBuilder* ib, bool centered) {
  const DType dtype = ib->input(0)->dtype();
  const auto wide = [&](size_t i) { return ib->Cast(ib->input(i), WorkingFloat(dtype)); };
  const size_t bias = centered ? 4 : 3;
  auto sum = wide(0) + ib->BroadcastTo(wide(1), ib->input(0)->shape());
  if (ib->has_input(bias)) sum = sum + WithShape(ib, wide(bias), "a bias", {sum->dim(-1)});
  const auto results =
      centered ? ib->Emit("LayerNorm", {sum, ib->input(2), ib->input(3)}, PassOn(ib, {"epsilon"}))
               : ib->Emit("RMSNorm", {sum, ib->input(2)}, PassOn(ib, {"epsilon"}));
  const auto rstd = ib->Cast(results.back(), DType::kF32);
  const auto mean =
      centered ? ib->Cast(results[1], DType::kF32) : ib->Full(rstd->shape(), 0, DType::kF32);
  return {ib->Cast(results[0], dtype), mean, rstd, ib->Cast(sum, dtype)};
}

REG_EXPANDER_FUNC("com.microsoft.SkipLayerNormalization")
    .Takes("input, skip, gamma, beta?, bias?; epsilon=1e-12")
    .SetBody(BODYFUNC(ib) { return SkipNorm(ib, true); });

REG_EXPANDER_FUNC("com.microsoft.SkipSimplifiedLayerNormalization")
    .Takes("input, skip, gamma, bias?; epsilon=1e-12")
    .SetBody(BODYFUNC(ib) { return SkipNorm(ib, false); });

// The second result is how many tokens of each sequence are unmasked.
REG_EXPANDER_FUNC("com.microsoft.EmbedLayerNormalization")
    .Takes(
        "input_ids, segment_ids?, word_embedding?, position_embedding?, segment_embedding?, "
        "gamma?, beta?, mask?, position_ids?; epsilon=1e-12, mask_index_type?")
    .SetBody(BODYFUNC(ib) {
      const auto& ids = ib->input(0);
      RequireRank(ids, "input_ids", 2);
      Require(ib->has_input(2) && ib->has_input(3) && ib->has_input(5) && ib->has_input(6),
              "word_embedding, position_embedding, gamma and beta are required");
      Require(ib->has_input(1) == ib->has_input(4),
              "segment_ids and segment_embedding come together");
      const DType dtype = ib->input(2)->dtype();

      const auto rows = [&](size_t table, const NodePtr& indices) {
        RequireRank(ib->input(table), "an embedding", 2);
        return ib->Cast(ib->Gather(ib->input(table), ib->BroadcastTo(indices, ids->shape()), 0),
                        WorkingFloat(dtype));
      };
      auto sum = rows(2, ids) + rows(3, ib->has_input(8) ? ib->input(8) : ib->Iota(ids->dim(1)));
      if (ib->has_input(1)) sum = sum + rows(4, ib->input(1));
      const auto y =
          ib->Apply("LayerNorm", {sum, ib->input(5), ib->input(6)}, PassOn(ib, {"epsilon"}));
      const auto lengths =
          ib->has_input(7)
              ? ib->ReduceSum(ib->Cast(ib->Equal(ib->input(7), 1), DType::kI32), 1, false)
              : ib->Full({ids->dim(0)}, 0, DType::kI32);
      return {ib->Cast(y, dtype), lengths, ib->Cast(sum, dtype)};
    });

REG_EXPANDER_FUNC("com.microsoft.FusedMatMul")
    .Takes("A, B; alpha=1.0, transA=0, transB=0, transBatchA=0, transBatchB=0")
    .SetBody(BODYFUNC(ib) {
      const auto arranged = [&](NodePtr x, const std::string& side) {
        if (ib->attr<bool>("transBatch" + side)) x = ib->MoveAxis(x, 0, -2);
        return ib->attr<bool>("trans" + side) && x->rank() > 1 ? ib->MoveAxis(x, -1, -2) : x;
      };
      const NodePtrList operands = {arranged(ib->input(0), "A"), arranged(ib->input(1), "B")};
      if (ib->attr<double>("alpha") == 1) return ib->Emit("MatrixProduct", operands);
      return ib->Emit("ScaledProduct", operands, PassOn(ib, {"alpha"}));
    });

// The ONNX op that the attribute "activation" names, if any, with these attributes.
NodePtr Activated(const IrBuilder* ib, const NodePtr& x, const Attrs& attrs) {
  if (!ib->attr("activation")) return x;
  return ApplyActivation(ib, "onnx." + ib->attr<std::string>("activation"), x, attrs);
}

REG_EXPANDER_FUNC("com.microsoft.FusedGemm")
    .Takes(
        "A, B, C?; alpha?, beta?, transA?, transB?, activation?, activation_alpha?, "
        "activation_beta?, activation_gamma?")
    .SetBody(BODYFUNC(ib) {
      Attrs attrs;
      for (const std::string name : {"alpha", "beta", "gamma"}) {
        if (const Attr value = ib->attr("activation_" + name)) attrs[name] = value;
      }
      const auto y =
          ib->Apply("onnx.Gemm", ib->inputs(), PassOn(ib, {"alpha", "beta", "transA", "transB"}));
      return {Activated(ib, y, attrs)};
    });

REG_EXPANDER_FUNC("com.microsoft.FusedConv")
    .Takes("X, W, B?, Z?; " EXPANDER_ONNX_CONV_ATTRS ", activation?, activation_params=[]")
    .SetBody(BODYFUNC(ib) {
      auto y = Convolve(ib, {ib->input(0), ib->input(1), ib->input(2)});
      if (ib->has_input(3)) y = y + WithShape(ib, ib->input(3), "Z", y->shape());
      const auto values = ib->attr<std::vector<double>>("activation_params");
      Require(values.size() <= 2, "expected at most two activation_params, but found ", values);
      if (ib->attr("activation") == Attr("Clip") && values.size() == 2) {
        return {ib->Clamp(y, values[0], values[1])};
      }
      Attrs attrs;
      for (size_t i = 0; i < values.size(); ++i) attrs[i == 0 ? "alpha" : "beta"] = values[i];
      return {Activated(ib, y, attrs)};
    });

}  // namespace
}  // namespace expander
