// Layouts and masks that the attention ops share.
#ifndef EXPANDER_EXPANDERS_SUPPORT_ATTENTION_H_
#define EXPANDER_EXPANDERS_SUPPORT_ATTENTION_H_

#include <cmath>
#include <cstdint>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"

namespace expander {

// [batch, length, heads * size] as [batch, heads, length, size].
inline NodePtr SplitHeads(const IrBuilder* ib, const NodePtr& x, const SymInt& heads) {
  RequireRank(x, "[batch, length, hidden]", 3);
  Require(!ProvablyDifferent(Mod(x->dim(2), heads), 0), "the last size of ", x->type(),
          " does not divide into ", heads, " heads");
  return ib->MoveAxis(ib->Reshape(x, {x->dim(0), x->dim(1), heads, FloorDiv(x->dim(2), heads)}), 2,
                      1);
}

inline NodePtr MergeHeads(const IrBuilder* ib, const NodePtr& x) {
  return ib->Reshape(ib->MoveAxis(x, 1, 2), {x->dim(0), x->dim(2), x->dim(1) * x->dim(3)});
}

// One integer per batch entry, as i64 laid out to broadcast against the scores.
inline NodePtr PerBatch(const IrBuilder* ib, const NodePtr& values, const SymInt& batch) {
  Require(IsInteger(values->dtype()), "expected integer lengths, but found ", values->type());
  return ib->Reshape(ib->Cast(values, DType::kI64), {batch, 1, 1, 1});
}

// How far each key lies behind each query, where the first query stands at position `first`.
inline NodePtr KeyAge(const IrBuilder* ib, const SymInt& queries, const SymInt& keys,
                      const Operand& first) {
  return ib->Unsqueeze(ib->Iota(queries), 1) + first - ib->Iota(keys);
}

// What both masks allow. Either may be `None`.
inline NodePtr BothMasks(const NodePtr& a, const NodePtr& b) {
  if (a->dtype() == DType::kNone) return b;
  return b->dtype() == DType::kNone ? a : a & b;
}

// 1/sqrt(size), folded in double where the size is known.
inline NodePtr DefaultScale(const IrBuilder* ib, const SymInt& size, DType dtype) {
  if (!size.is_constant()) return ib->Rsqrt(CountAs(ib, size, dtype));
  return ib->Scalar(1 / std::sqrt(static_cast<double>(size.constant())), dtype);
}

// Multiplies each head of a [batch, heads, m, k] by the head of b that its group shares. The
// group's rows are stacked, so b is not repeated.
inline NodePtr GroupedMatMul(const IrBuilder* ib, const NodePtr& a, const NodePtr& b,
                             bool transpose_b) {
  const SymInt group = FloorDiv(a->dim(1), b->dim(1));
  Require(!ProvablyDifferent(group * b->dim(1), a->dim(1)), "the ", a->dim(1),
          " query heads are not a multiple of the ", b->dim(1), " key and value heads");
  const auto stacked = ib->Reshape(a, {a->dim(0), b->dim(1), group * a->dim(2), a->dim(3)});
  const auto product = ib->MatMul(stacked, b, false, transpose_b);
  return ib->Reshape(product, {product->dim(0), a->dim(1), a->dim(2), product->dim(3)});
}

// The body of the composite `Attention`. With `rows_are_open`, each query is taken to see some key.
inline NodePtrList Attend(const IrBuilder* ib, bool rows_are_open) {
  const auto& query = FloatInput(ib);
  const auto& key = ib->input(1);
  RequireRank(query, "queries", 4);
  RequireRank(key, "keys", 4);
  RequireRank(ib->input(2), "values", 4);
  const auto value = WithShape(ib, ib->input(2), "values",
                               Joined({DimsBefore(key, 3), DimsFrom(ib->input(2), 3)}));
  const auto scale = ib->attr("scale") ? ib->Scalar(ib->attr("scale"), query->dtype())
                                       : DefaultScale(ib, query->dim(3), query->dtype());
  const auto scores = GroupedMatMul(ib, query, key, true) * scale;
  const auto cap = ib->attr<double>("softcap");
  const auto capped = cap > 0 ? cap * ib->Tanh(scores / cap) : scores;

  auto logits = capped;
  if (ib->has_input(4)) logits = logits + ib->BroadcastTo(ib->input(4), scores->shape());
  auto mask = ib->input(3);
  if (ib->attr<bool>("causal")) {
    mask = BothMasks(mask, KeyAge(ib, query->dim(2), key->dim(2), 0) >= 0);
  }
  if (mask->dtype() != DType::kNone) {
    logits = ib->Select(ib->BroadcastTo(mask, scores->shape()), logits, -kInfinity);
  }
  const auto weights = rows_are_open ? ib->Apply("Softmax", {logits})
                                     : ib->Apply("AttentionWeights", {logits, ib->input(5)});
  return {GroupedMatMul(ib, weights, value, false), scores, capped, logits, weights};
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUPPORT_ATTENTION_H_
