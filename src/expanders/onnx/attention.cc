// ONNX's attention ops.
#include "expanders/support/attention.h"

#include "expander/ir_builder.h"
#include "expanders/onnx/operands.h"
#include "expanders/support/axes.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

NodePtr ByHead(const IrBuilder* ib, const NodePtr& x, std::string_view heads) {
  if (x->rank() == 3) return SplitHeads(ib, x, PositiveAttr(ib, heads));
  Require(x->rank() == 4, "expected an operand of rank 3 or 4, but found ", x->type());
  return x;
}

// The dtype of `x`, unless `softmax_precision` asks for more than the f32 that is used anyway.
DType ScoreType(const IrBuilder* ib, const NodePtr& x) {
  if (!ib->attr("softmax_precision")) return x->dtype();
  return FloatTypeAttr(ib, "softmax_precision") == DType::kF64 ? DType::kF64 : x->dtype();
}

// What the causal rule, the window and the count of real keys allow.
NodePtr PositionMask(const IrBuilder* ib, const NodePtr& query, const SymInt& keys) {
  auto mask = ib->None();
  Operand first = ib->has_input(4) ? ib->input(4)->dim(2) : 0;
  if (ib->has_input(6)) {
    Require(!ib->has_input(4), "nonpad_kv_seqlen cannot be combined with a past");
    const auto lengths = PerBatch(ib, ib->input(6), query->dim(0));
    mask = ib->Iota(keys) < lengths;
    first = lengths - query->dim(2);
  }
  const auto age = KeyAge(ib, query->dim(2), keys, first);
  const auto left = ib->attr<int64_t>("left_window_size");
  const auto right = ib->attr<int64_t>("right_window_size");
  Require(left >= -1 && right >= -1, "a window size must be -1 or more");
  if (ib->attr<bool>("is_causal")) mask = BothMasks(mask, age >= 0);
  if (left >= 0) mask = BothMasks(mask, age <= left);
  if (right >= 0) mask = BothMasks(mask, age >= -right);
  return mask;
}

// From opset 24 a mask may stop short of the last keys, which it then hides.
NodePtr FullLengthMask(const IrBuilder* ib, const NodePtr& mask, const SymInt& keys) {
  if (Opset(ib) < 24 || mask->rank() == 0 || mask->dim(-1) == keys) return mask;

  const Attr hidden = mask->dtype() == DType::kBool ? Attr(false) : Attr(-kInfinity);
  return PadAlong(ib, mask, -1, 0, Max(keys - mask->dim(-1), 0), ib->Scalar(hidden, mask->dtype()));
}

REG_EXPANDER_FUNC("onnx.Attention")
    .Takes(
        "Q, K, V, attn_mask?, past_key?, past_value?, nonpad_kv_seqlen?; is_causal=0, scale?, "
        "q_num_heads?, kv_num_heads?, softcap=0.0, softmax_precision?, "
        "qk_matmul_output_mode=0, left_window_size=-1, right_window_size=-1")
    .SetBody(BODYFUNC(ib) {
      const auto query = ByHead(ib, ib->input(0), "q_num_heads");
      auto key = ByHead(ib, ib->input(1), "kv_num_heads");
      auto value = ByHead(ib, ib->input(2), "kv_num_heads");
      Require(ib->has_input(4) == ib->has_input(5), "past_key and past_value come together");
      if (ib->has_input(4)) {
        key = ib->Concat({ib->input(4), key}, 2);
        value = ib->Concat({ib->input(5), value}, 2);
      }
      const DType dtype = ScoreType(ib, query);
      auto mask = PositionMask(ib, query, key->dim(2));
      auto bias = ib->None();
      if (ib->has_input(3)) {
        const bool boolean = ib->input(3)->dtype() == DType::kBool;
        const auto given =
            FullLengthMask(ib, boolean ? ib->input(3) : ib->Cast(ib->input(3), dtype), key->dim(2));
        if (boolean) {
          mask = BothMasks(mask, given);
        } else {
          bias = given;
        }
      }
      const auto results = ib->Emit(
          "Attention",
          {ib->Cast(query, dtype), ib->Cast(key, dtype), ib->Cast(value, dtype), mask, bias},
          PassOn(ib, {"scale", "softcap"}));
      const auto stage = ib->attr<int64_t>("qk_matmul_output_mode");
      Require(stage >= 0 && stage <= 3, "qk_matmul_output_mode must be 0 to 3, but is ", stage);
      const auto y = ib->Cast(results[0], query->dtype());
      return {ib->input(0)->rank() == 3 ? MergeHeads(ib, y) : y, key, value,
              ib->Cast(results[1 + stage], query->dtype())};
    });

REG_EXPANDER_FUNC("onnx.RotaryEmbedding")
    .Takes(
        "X, cos_cache, sin_cache, position_ids?; interleaved=0, num_heads?, "
        "rotary_embedding_dim=0")
    .SetBody(BODYFUNC(ib) {
      const auto x = ByHead(ib, ib->input(0), "num_heads");
      const auto stated = ib->attr<int64_t>("rotary_embedding_dim");
      const SymInt rotated = stated == 0 ? x->dim(3) : stated;
      Require(!ProvablyDifferent(Mod(rotated, 2), 0), "cannot rotate ", rotated,
              " elements in pairs");
      const auto angles = [&](NodePtr cache) {
        if (ib->has_input(3)) cache = ib->Gather(cache, ib->input(3), 0);
        RequireRank(cache, "angles for [batch, length, pairs]", 3);
        const Dims shape = {cache->dim(0), cache->dim(1), FloorDiv(rotated, 2)};
        return ib->Unsqueeze(WithShape(ib, cache, "angles", shape), 1);
      };
      const auto y = ib->Apply("RotaryEmbedding", {x, angles(ib->input(1)), angles(ib->input(2))},
                               {{"interleaved", ib->attr<bool>("interleaved")}});
      return {ib->input(0)->rank() == 3 ? MergeHeads(ib, y) : y};
    });

REG_EXPANDER_FUNC("onnx.LinearAttention")
    .Takes(
        "query, key, value, past_state?, decay?, beta?; q_num_heads, kv_num_heads, scale=0.0, "
        R"(update_rule="gated_delta", chunk_size=64, v_num_heads=0)")
    .SetBody(BODYFUNC(ib) {
      const auto rule = ChoiceOf(ib, "update_rule", {"linear", "gated", "delta", "gated_delta"});
      Require(ib->has_input(4) == rule.starts_with("gated"),
              "decay goes with the gated rules only, and they need it");
      Require(ib->has_input(5) == rule.ends_with("delta"),
              "beta goes with the delta rules only, and they need it");
      const DType dtype = ib->input(0)->dtype();
      const DType real = WorkingFloat(dtype);
      const auto heads = [&](size_t operand, const SymInt& count) {
        if (!ib->has_input(operand)) return ib->None();
        const auto& x = ib->input(operand);
        const Dims shape = Joined({DimsBefore(ib->input(0), -1), {x->dim(-1)}});
        return ib->Cast(SplitHeads(ib, WithShape(ib, x, "a sequence", shape), count), real);
      };
      const int64_t keys = PositiveAttr(ib, "kv_num_heads");
      const int64_t queries = PositiveAttr(ib, "q_num_heads");
      const bool own_count = ib->attr<int64_t>("v_num_heads") != 0;
      const int64_t count = own_count ? PositiveAttr(ib, "v_num_heads") : keys;
      Require(!own_count || (queries == keys && count % keys == 0),
              "v_num_heads must be a multiple of kv_num_heads, which must equal q_num_heads");
      const auto for_each_value_head = [&](const NodePtr& x) {
        return count == keys ? x : ib->Gather(x, ib->Iota(count) / (count / keys), 1);
      };
      const auto query = for_each_value_head(heads(0, queries));
      const auto key = for_each_value_head(heads(1, keys));
      const auto value = heads(2, count);
      const Dims shape = {key->dim(0), count, key->dim(3), value->dim(3)};
      const auto state = ib->has_input(3) ? WithShape(ib, ib->input(3), "past_state", shape)
                                          : ib->Full(shape, 0, dtype);
      const auto rate = heads(5, ib->has_input(5) ? ib->input(5)->dim(-1) : 1);
      const auto results = ib->Emit(
          "LinearAttention", {query, key, value, ib->Cast(state, real), heads(4, count), rate},
          {{"every_state", ib->num_results() > 2}});
      const auto scale = ib->attr<double>("scale") == 0 ? DefaultScale(ib, query->dim(3), real)
                                                        : ib->Scalar(ib->attr("scale"), real);
      NodePtrList outputs = {ib->Cast(MergeHeads(ib, results[0] * scale), dtype)};
      for (size_t i = 1; i < results.size(); ++i) {
        outputs.push_back(ib->Cast(results[i], state->dtype()));
      }
      return outputs;
    });

// Passes `x` through the sub-graph of this name, if there is one.
NodePtr Modified(const IrBuilder* ib, std::string_view name, const NodePtr& x) {
  if (!ib->attr(name)) return x;
  const NodePtrList results = ib->attr<Region>(name).body({x});
  Require(results.size() == 1, name, " must have one output, but has ", results.size());
  return WithShape(ib, results[0], Text("from ", name, " an output"), x->shape());
}

REG_EXPANDER_FUNC("ai.onnx.preview.FlexAttention")
    .Takes("Q, K, V; scale?, score_mod?, prob_mod?, softmax_precision?")
    .SetBody(BODYFUNC(ib) {
      const DType dtype = ib->input(0)->dtype();
      const DType real = ib->attr("softmax_precision") ? FloatTypeAttr(ib, "softmax_precision")
                                                       : WorkingFloat(dtype);
      NodePtrList operands;
      for (const auto& x : ib->inputs()) operands.push_back(ib->Cast(x, WorkingFloat(dtype)));
      const auto scores = ib->Cast(ib->Emit("Attention", operands, PassOn(ib, {"scale"}))[1], real);
      const auto weights = ib->Apply("AttentionWeights", {Modified(ib, "score_mod", scores)});
      const auto modified = ib->Cast(Modified(ib, "prob_mod", weights), WorkingFloat(dtype));
      return {ib->Cast(GroupedMatMul(ib, modified, operands[2], false), dtype)};
    });

}  // namespace
}  // namespace expander
