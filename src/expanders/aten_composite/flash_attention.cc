// What PyTorch turns scaled_dot_product_attention into on the CPU, and its gradients.
#include "expanders/aten/builder.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

Attrs FlashAttentionAttrs(const AtenBuilder* ib) {
  Require(ib->Is("dropout_p", 0), "dropout_p must be 0");
  return PassOn(ib, {"scale"}, {{"causal", ib->attr<bool>("is_causal")}});
}

// The second result is f32 even for 16-bit operands.
REG_ATEN(
    "_scaled_dot_product_flash_attention_for_cpu(Tensor query, Tensor key, Tensor value, "
    "float dropout_p=0., bool is_causal=False, *, Tensor? attn_mask=None, float? scale=None)")
    .SetBody(ATEN_BODY(ib) {
      const DType dtype = ib->self()->dtype();
      const auto wide = [&](const char* name) { return ib->As(name, WorkingFloat(dtype)); };
      const NodePtrList stages = ib->Emit(
          "Attention", {wide("query"), wide("key"), wide("value"), ib->None(), wide("attn_mask")},
          FlashAttentionAttrs(ib));
      const auto total =
          ib->Apply("ReduceLogSumExp", {stages[3]}, {{"axis", -1}, {"keepdims", false}});
      return {ib->Cast(stages[0], dtype), ib->Select(ib->Equal(total, -kInfinity), 0, total)};
    });

REG_ATEN(
    "_scaled_dot_product_flash_attention_for_cpu_backward(Tensor grad_out, Tensor query, "
    "Tensor key, Tensor value, Tensor out, Tensor logsumexp, float dropout_p, bool is_causal, *, "
    "Tensor? attn_mask=None, float? scale=None)")
    .SetBody(ATEN_BODY(ib) {
      return ib->Emit("AttentionGrad",
                      {ib->self(), ib->tensor("query"), ib->tensor("key"), ib->tensor("value"),
                       ib->tensor("attn_mask")},
                      FlashAttentionAttrs(ib));
    });

}  // namespace
}  // namespace expander
