// PyTorch's linear layers, products and attention.
#include <algorithm>
#include <string>

#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// ---- Products ----

REG_ATEN("matmul(Tensor self, Tensor other)").SetBody(SameAs("MatrixProduct"));
REG_ATEN("dot(Tensor self, Tensor tensor)").SetBody(SameAs("MatrixProduct"));
REG_ATEN("vdot(Tensor self, Tensor other)").SetBody(SameAs("MatrixProduct"));
REG_ATEN("mv(Tensor self, Tensor vec)").SetBody(SameAs("MatrixProduct"));

REG_ATEN("linear(Tensor input, Tensor weight, Tensor? bias=None)").SetBody(ATEN_BODY(ib) {
  const auto& x = ib->self();
  const auto w = ib->tensor("weight");
  RequireRankAtLeast(x, "an input", 1);
  if (x->rank() == 2 && w->rank() == 2)
    return ib->Emit("Gemm", ib->inputs(), {{"transpose_b", true}});
  Require(w->rank() == 1 || w->rank() == 2, "expected a weight of rank 1 or 2, but found ",
          w->type());
  const auto y = x->rank() > 2 && w->rank() == 2
                     ? ib->MatMul(x, w, false, true)
                     : ib->Apply("MatrixProduct", {x, ib->MoveAxis(w, 0, -1)});
  return {ib->has("bias") ? y + ib->tensor("bias") : y};
});

NodePtr ScaledProductPlus(const AtenBuilder* ib, const NodePtr& a, const NodePtr& b,
                          const NodePtr& addend) {
  return ib->Apply("Gemm", {a, b, addend},
                   {{"alpha", ib->number("alpha")}, {"beta", ib->number("beta")}});
}

#define EXPANDER_BETA_AND_ALPHA ", *, Scalar beta=1, Scalar alpha=1)"

REG_ATEN("baddbmm(Tensor self, Tensor batch1, Tensor batch2" EXPANDER_BETA_AND_ALPHA)
    .SetBody(ATEN_BODY(ib) {
      RequireRank(ib->input(1), "batch1", 3);
      RequireRank(ib->input(2), "batch2", 3);
      return {ScaledProductPlus(ib, ib->input(1), ib->input(2), ib->self())};
    });

REG_ATEN("addbmm(Tensor self, Tensor batch1, Tensor batch2" EXPANDER_BETA_AND_ALPHA)
    .SetBody(ATEN_BODY(ib) {
      RequireRank(ib->input(1), "batch1", 3);
      RequireRank(ib->input(2), "batch2", 3);
      return {ScaledProductPlus(ib, MergeWithNext(ib, ib->MoveAxis(ib->input(1), 0, 1), 1),
                                MergeWithNext(ib, ib->input(2), 0), ib->self())};
    });

REG_ATEN("addmv(Tensor self, Tensor mat, Tensor vec" EXPANDER_BETA_AND_ALPHA)
    .SetBody(ATEN_BODY(ib) {
      RequireRank(ib->input(1), "mat", 2);
      RequireRank(ib->input(2), "vec", 1);
      return {ib->Squeeze(ScaledProductPlus(ib, ib->input(1), ib->Unsqueeze(ib->input(2), 1),
                                            ib->Unsqueeze(ib->self(), -1)),
                          1)};
    });

#undef EXPANDER_BETA_AND_ALPHA

REG_ATEN("outer(Tensor self, Tensor vec2)").SetBody(ATEN_BODY(ib) {
  RequireRank(ib->self(), "self", 1);
  RequireRank(ib->input(1), "vec2", 1);
  return ib->Forward("aten.mul.Tensor",
                     {{"self", ib->Unsqueeze(ib->self(), 1)}, {"other", ib->input(1)}});
});

REG_ATEN("einsum(str equation, Tensor[] tensors, *, int[]? path=None)").SetBody(ATEN_BODY(ib) {
  return ib->Emit("Einsum", CastAll(ib, ib->inputs(), ib->ResultDType({"tensors"})),
                  PassOn(ib, {"equation"}));
});

REG_ATEN("bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None)")
    .SetBody(ATEN_BODY(ib) {
      const auto y = ib->Apply("Einsum", {ib->input(0), ib->input(2), ib->input(1)},
                               {{"equation", "...i,oij,...j->...o"}});
      return {ib->has("bias") ? y + ib->tensor("bias") : y};
    });

// Each pair of summed axes shares a letter, and every other axis has its own.
REG_ATEN("tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other)")
    .SetBody(ATEN_BODY(ib) {
      const auto left_axes = ib->attr<ShapeVector>("dims_self");
      const auto right_axes = ib->attr<ShapeVector>("dims_other");
      Require(left_axes.size() == right_axes.size(), "the lists ", left_axes, " and ", right_axes,
              " differ in length");
      const int64_t left_rank = ib->self()->rank();
      const int64_t right_rank = ib->input(1)->rank();
      if (std::max(left_rank, right_rank) > 26) return ib->Decline("there are too few letters");
      const std::string left = std::string("abcdefghijklmnopqrstuvwxyz", left_rank);
      std::string right = std::string("ABCDEFGHIJKLMNOPQRSTUVWXYZ", right_rank);
      for (size_t i = 0; i < left_axes.size(); ++i)
        right[NormalizeAxis(right_axes[i], right_rank)] =
            left[NormalizeAxis(left_axes[i], left_rank)];
      const std::string all = left + right;
      std::string kept = all;
      std::erase_if(kept, [&](char letter) { return std::ranges::count(all, letter) > 1; });
      return ib->Emit("Einsum", ib->inputs(), {{"equation", Text(left, ",", right, "->", kept)}});
    });

REG_ATEN("inner(Tensor self, Tensor other)").SetBody(ATEN_BODY(ib) {
  if (ib->self()->rank() == 0 || ib->input(1)->rank() == 0) return ib->Forward("aten.mul.Tensor");
  return ib->Forward("aten.tensordot.default", {{"dims_self", -1}, {"dims_other", -1}});
});

REG_ATEN("linalg_cross(Tensor self, Tensor other, *, int dim=-1)").SetBody(ATEN_BODY(ib) {
  return ib->Emit("CrossProduct", ib->inputs(), {{"axis", ib->attr("dim")}});
});

// The experts of a mixture. The transformers library has an op of its own for the same.
REG_ATEN(
    "_grouped_mm(Tensor self, Tensor mat2, Tensor? offs=None, Tensor? bias=None, "
    "ScalarType? out_dtype=None)")
    .SetBody(ATEN_BODY(ib) {
      if (ib->self()->rank() != 2 || ib->input(1)->rank() != 3 || ib->has("bias") ||
          ib->has("out_dtype"))
        return ib->Decline("only groups of rows are supported, with no bias and no out_dtype");
      return ib->Emit("GroupedProduct", {ib->self(), ib->input(1), ib->tensor("offs")});
    });
REG_ATEN("transformers::grouped_mm_fallback(Tensor input, Tensor weight, Tensor offs)")
    .SetBody(SameAs("GroupedProduct"));

// ---- Attention ----

// `Attention` has one axis before its heads, and PyTorch any number, which broadcast.
NodePtrList BatchedAttention(const AtenBuilder* ib) {
  if (!ib->Is("dropout_p", 0)) return ib->Decline("attention with dropout is not supported");
  const int64_t own_axes = ib->attr<bool>("enable_gqa") ? 3 : 2;
  NodePtrList operands = {ib->tensor("query"), ib->tensor("key"), ib->tensor("value")};
  Dims outer;
  for (const NodePtr& x : operands) outer = BroadcastShapes(outer, DimsBefore(x, -own_axes));
  for (NodePtr& x : operands) x = ib->BroadcastTo(x, Joined({outer, DimsFrom(x, -own_axes)}));
  const Dims rows = DimsBefore(operands[0], -1);

  const auto with_rank = [&](const NodePtr& x, int64_t rank) {
    return ib->Reshape(x, Joined({Dims(std::max<int64_t>(rank - x->rank(), 0), 1), x->shape()}));
  };
  const auto one_batch_axis = [&](NodePtr x) {
    x = with_rank(x, 4);
    return ib->Reshape(x, Joined({{Product(DimsBefore(x, -3))}, DimsFrom(x, -3)}));
  };
  NodePtr mask = ib->tensor("attn_mask");
  if (ib->has("attn_mask") && rows.size() > 3) {
    mask = with_rank(mask, std::ssize(rows) + 1);
    mask = one_batch_axis(
        ib->BroadcastTo(mask, Joined({DimsBefore(operands[0], -3), DimsFrom(mask, -3)})));
  }
  for (NodePtr& x : operands) x = one_batch_axis(x);
  if (IsFloat(mask->dtype())) operands.push_back(ib->None());
  operands.push_back(mask);

  const auto y =
      ib->Apply("Attention", operands, PassOn(ib, {"scale"}, {{"causal", ib->attr("is_causal")}}));
  return {ib->Reshape(y, Joined({rows, {y->dim(-1)}}))};
}

REG_ATEN(
    "scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, "
    "float dropout_p=0.0, bool is_causal=False, *, float? scale=None, bool enable_gqa=False)")
    .SetBody(BatchedAttention);

}  // namespace
}  // namespace expander
