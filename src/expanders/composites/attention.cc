// Attention and rotary embeddings on tensors of [batch, heads, length, size].
#include "expanders/support/attention.h"

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

// Softmax over the last axis, but zeros for a row that is all minus infinity. `sink` is one more
// logit, which takes a share of the weight and has no value to go with it.
REG_EXPANDER_FUNC("AttentionWeights").Takes("logits, sink?").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& logits = ib->input(0);
  auto weights = ib->Apply("Softmax", {logits});
  if (ib->has_input(1)) {
    const auto total = ib->Apply("ReduceLogSumExp", {logits}, {{"axis", -1}, {"keepdims", true}});
    weights = weights * ib->Sigmoid(total - ib->input(1));
  }
  return {ib->Select(ib->Equal(ib->ReduceMax(logits, -1, true), -kInfinity), 0, weights)};
});

// `mask` is true where a query may see a key, and `bias` is added to the scores. Keys and values
// may have fewer heads than the queries. After the output come the stages of the scores: scaled,
// capped, masked, and as weights.
REG_EXPANDER_FUNC("Attention")
    .Takes("query, key, value, mask?, bias?, sink?; scale?, softcap=0.0, causal=false")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) { return Attend(ib, /*rows_are_open=*/false); });

REG_EXPANDER_FUNC("Attention").AsPlain().ComputeInF32().SetBody(BODYFUNC(ib) {
  return Attend(ib, /*rows_are_open=*/!ib->has_input(3) && !ib->has_input(4) && !ib->has_input(5));
});

// Rotates pairs of the last axis: neighbours if `interleaved`, else the two halves. `cos` and `sin`
// hold one entry per pair and broadcast; what lies past those pairs is left as it is.
REG_EXPANDER_FUNC("RotaryEmbedding")
    .Takes("x, cos, sin; interleaved=false")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const SymInt pairs = ib->input(1)->dim(-1);
      const Dims half = Joined({DimsBefore(x, -1), {pairs}});
      Require(!ProvablyLessEqual(x->dim(-1) + 1, 2 * pairs), "cannot rotate ", pairs, " pairs of ",
              x->type());
      const int64_t axis = ib->attr<bool>("interleaved") ? -1 : -2;
      const auto cos = ib->Unsqueeze(ib->BroadcastTo(ib->input(1), half), axis);
      const auto sin = ib->Unsqueeze(ib->BroadcastTo(ib->input(2), half), axis);
      const auto paired =
          ib->Reshape(ib->Slice(x, -1, 0, 2 * pairs),
                      Joined({DimsBefore(x, -1), axis == -1 ? Dims{pairs, 2} : Dims{2, pairs}}));
      const auto re = ib->Slice(paired, axis, 0, 1);
      const auto im = ib->Slice(paired, axis, 1, 2);
      const auto rotated = ib->Reshape(ib->Concat({re * cos - im * sin, re * sin + im * cos}, axis),
                                       Joined({DimsBefore(x, -1), {2 * pairs}}));
      if (x->dim(-1) == 2 * pairs) return {rotated};
      const auto whole = ib->Concat({rotated, ib->Slice(x, -1, 2 * pairs, x->dim(-1))}, -1);
      return {ib->Reshape(whole, x->shape())};
    });

// Attention through a state [batch, heads, key size, value size] that each token first decays by
// exp(log_decay), then writes its value into. With `rate` it writes that share of what the state
// gets wrong for its key. Gives the unscaled output and the last state, and with `every_state`
// also the states after each token as [batch, length, heads, key size, value size].
REG_EXPANDER_FUNC("LinearAttention")
    .Takes("query, key, value, state, log_decay?, rate?; every_state=false")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& query = FloatInput(ib);
      RequireRank(query, "queries", 4);
      const bool every_state = ib->attr<bool>("every_state");
      const auto step = [&](const NodePtrList& args) -> NodePtrList {
        const auto row = [&](size_t operand) {
          return ib->Unsqueeze(ib->Gather(ib->input(operand), args[0], 2), 2);
        };
        auto state = args[2];
        if (ib->has_input(4)) state = state * ib->MoveAxis(ib->Exp(row(4)), 3, 2);
        const auto news = ib->has_input(5) ? row(5) * (row(2) - ib->MatMul(row(1), state)) : row(2);
        state = ib->Reshape(state + ib->MoveAxis(row(1), 3, 2) * news, args[2]->shape());
        const auto output = ib->Squeeze(GroupedMatMul(ib, row(0), state, false), 2);
        if (every_state) return {args[1], state, output, state};
        return {args[1], state, output};
      };
      const auto results = ib->Loop(ib->Scalar(query->dim(2), DType::kI64),
                                    ib->Scalar(true, DType::kBool), {ib->input(3)}, step);
      const Dims shape = Joined({DimsBefore(query, 3), {ib->input(3)->dim(3)}});
      const auto outputs = ib->Reshape(ib->MoveAxis(results[1], 0, 2), shape);
      if (every_state) return {outputs, results[0], ib->MoveAxis(results[2], 0, 1)};
      return {outputs, results[0]};
    });

}  // namespace
}  // namespace expander
