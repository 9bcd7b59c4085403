// What nn.MultiheadAttention and nn.TransformerEncoderLayer call when no gradient is needed.
#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

NodePtr LinearLayer(const AtenBuilder* ib, const NodePtr& x, const NodePtr& w, const NodePtr& b) {
  return ib->Apply("aten.linear.default", {x, w, b});
}

// Gives the output, and each head's weights. Whatever is not 0 in the mask hides its key.
NodePtrList ProjectedAttention(const AtenBuilder* ib, NodePtrList operands, const SymInt& heads) {
  constexpr int kMaskOfPadding = 1;
  const SymInt width = ib->attr<SymInt>("embed_dim");
  for (int64_t i = 0; i < 3; ++i) {
    RequireRank(operands[i], "a sequence", 3);
    const auto part = [&](const char* name) {
      return ib->Slice(ib->tensor(name), 0, width * i, width * (i + 1));
    };
    const auto x = LinearLayer(ib, operands[i], part("qkv_weight"), part("qkv_bias"));
    operands[i] =
        ib->MoveAxis(ib->Reshape(x, {x->dim(0), x->dim(1), heads, FloorDiv(width, heads)}), 2, 1);
  }
  if (ib->has("mask")) {
    const auto open = ib->LogicalNot(ib->As("mask", DType::kBool));
    const bool pads = open->rank() == 2 && ib->Is("mask_type", kMaskOfPadding);
    operands.push_back(pads ? ib->Unsqueeze(ib->Unsqueeze(open, 1), 1) : open);
  }
  const NodePtrList stages = ib->Emit("Attention", operands);
  const auto y = MergeWithNext(ib, ib->MoveAxis(stages.front(), 1, 2), 2);
  return {LinearLayer(ib, y, ib->tensor("proj_weight"), ib->tensor("proj_bias")), stages.back()};
}

REG_ATEN(
    "_native_multi_head_attention(Tensor query, Tensor key, Tensor value, int embed_dim, "
    "int num_head, Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, "
    "Tensor? mask=None, bool need_weights=True, bool average_attn_weights=True, "
    "int? mask_type=None)")
    .SetBody(ATEN_BODY(ib) {
      NodePtrList results = ProjectedAttention(ib, {ib->input(0), ib->input(1), ib->input(2)},
                                               ib->attr<SymInt>("num_head"));
      if (!ib->attr<bool>("need_weights")) {
        results[1] = ib->Slice(Flattened(ib, results[0]), 0, 0, 0);
      } else if (ib->attr<bool>("average_attn_weights")) {
        results[1] = ib->Apply("ReduceMean", {results[1]}, {{"axis", 1}, {"keepdims", false}});
      }
      return results;
    });

REG_ATEN(
    "_transformer_encoder_layer_fwd(Tensor src, int embed_dim, int num_heads, Tensor qkv_weight, "
    "Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, bool use_gelu, bool norm_first, "
    "float eps, Tensor norm_weight_1, Tensor norm_bias_1, Tensor norm_weight_2, "
    "Tensor norm_bias_2, Tensor ffn_weight_1, Tensor ffn_bias_1, Tensor ffn_weight_2, "
    "Tensor ffn_bias_2, Tensor? mask=None, int? mask_type=None)")
    .SetBody(ATEN_BODY(ib) {
      const auto residual = [&](const NodePtr& x, int number, const auto& branch) {
        const auto norm = [&](const NodePtr& y) {
          return ib->Apply(
              "LayerNorm",
              {y, ib->tensor(Text("norm_weight_", number)), ib->tensor(Text("norm_bias_", number))},
              {{"epsilon", ib->attr("eps")}});
        };
        return ib->attr<bool>("norm_first") ? x + branch(norm(x)) : norm(x + branch(x));
      };
      const auto attended = residual(ib->self(), 1, [&](const NodePtr& x) {
        return ProjectedAttention(ib, {x, x, x}, ib->attr<SymInt>("num_heads")).front();
      });
      return {residual(attended, 2, [&](const NodePtr& x) {
        const auto wide = LinearLayer(ib, x, ib->tensor("ffn_weight_1"), ib->tensor("ffn_bias_1"));
        return LinearLayer(ib, ib->Apply(ib->attr<bool>("use_gelu") ? "Gelu" : "Relu", {wide}),
                           ib->tensor("ffn_weight_2"), ib->tensor("ffn_bias_2"));
      })};
    });

}  // namespace
}  // namespace expander
