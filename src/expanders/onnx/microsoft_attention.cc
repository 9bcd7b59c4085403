// The attention ops that ONNX Runtime's tools write into the `com.microsoft` domain.
#include <cstdint>

#include "expander/ir_builder.h"
#include "expanders/support/attention.h"
#include "expanders/support/axes.h"
#include "expanders/support/channels.h"
#include "expanders/support/conventions.h"

#define EXPANDER_MASKED_ATTENTION_ATTRS \
  "num_heads, scale=0.0, unidirectional=0, mask_filter_value=-10000.0"

namespace expander {
namespace {

// Each of [batch, heads, length, size].
struct Heads {
  NodePtr query;
  NodePtr key;
  NodePtr value;
};

// Here a scale of 0 asks for the default.
Attrs ScaleAttrs(const IrBuilder* ib) {
  return ib->attr<double>("scale") == 0 ? PassOn(ib, {"softcap"})
                                        : PassOn(ib, {"softcap", "scale"});
}

// The three parts of the last axis.
NodePtrList SplitInThree(const IrBuilder* ib, const NodePtr& packed, const Dims& widths) {
  Require(widths.size() == 3, "expected three hidden sizes, but found ", widths);
  const auto whole = WithShape(ib, packed, "packed queries, keys and values",
                               ShapeWith(packed, -1, widths[0] + widths[1] + widths[2]));
  NodePtrList parts;
  SymInt start = 0;
  for (const SymInt& width : widths) {
    const auto part = ib->Slice(whole, -1, start, start + width);
    parts.push_back(WithSize(ib, part, -1, width));
    start = start + width;
  }
  return parts;
}

// A padding mask is 0 or 1 for each key, or for each query and key. As a vector it holds where each
// sequence ends, and if it has two entries per sequence, then where each starts.
NodePtr VisibleKeys(const IrBuilder* ib, const NodePtr& mask, const SymInt& batch,
                    const SymInt& keys) {
  Require(IsInteger(mask->dtype()) && mask->rank() >= 1 && mask->rank() <= 3,
          "expected an integer mask of rank 1 to 3, but found ", mask->type());
  if (mask->rank() > 1)
    return ib->Unsqueeze(mask->rank() == 2 ? ib->Unsqueeze(mask, 1) : mask, 1) > 0;
  const SymInt count = mask->dim(0);
  Require(!ProvablyDifferent(count, batch) || !ProvablyDifferent(count, 2 * batch) ||
              !ProvablyDifferent(count, 3 * batch + 2),
          "a mask of ", count, " entries does not suit a batch of ", batch);
  const auto entries = [&](const SymInt& first) {
    return PerBatch(ib, ib->Gather(mask, ib->Iota(batch) + first, 0), batch);
  };
  const auto before_end = ib->Iota(keys) < entries(0);
  if (count == batch) return before_end;
  const SymInt has_starts = IsEqual(count, 2 * batch);
  return before_end & (ib->Iota(keys) >= entries(has_starts * batch) * has_starts);
}

// Masked keys are not removed, but have `mask_filter_value` added to their scores.
NodePtrList MaskedAttention(const IrBuilder* ib, const Heads& heads, const SymInt& past,
                            const NodePtr& padding, NodePtr bias) {
  const SymInt keys = heads.key->dim(2);
  if (padding->dtype() != DType::kNone) {
    const auto filter = ib->Scalar(ib->attr("mask_filter_value"), heads.query->dtype());
    const auto penalty = ib->Select(VisibleKeys(ib, padding, heads.query->dim(0), keys), 0, filter);
    bias = bias->dtype() == DType::kNone ? penalty : bias + penalty;
  }
  const auto causal = ib->attr<bool>("unidirectional")
                          ? KeyAge(ib, heads.query->dim(2), keys, past) >= 0
                          : ib->None();
  return ib->Emit("Attention", {heads.query, heads.key, heads.value, causal, bias}, ScaleAttrs(ib));
}

// For Attention and QAttention. The past and the present stack the keys and the values.
NodePtrList PackedAttention(const IrBuilder* ib, const NodePtr& projected, const NodePtr& padding,
                            const NodePtr& past, const NodePtr& bias) {
  if (ib->attr<bool>("do_rotary") || ib->attr<bool>("past_present_share_buffer")) {
    return ib->Decline("do_rotary and past_present_share_buffer are not supported");
  }
  const auto parts =
      SplitInThree(ib, projected,
                   ib->attr("qkv_hidden_sizes") ? ib->attr<Dims>("qkv_hidden_sizes")
                                                : Dims(3, FloorDiv(projected->dim(-1), 3)));
  const int64_t count = PositiveAttr(ib, "num_heads");
  const auto with_past = [&](int64_t i) {
    const auto fresh = SplitHeads(ib, parts[1 + i], count);
    if (past->dtype() == DType::kNone) return fresh;
    return ib->Concat({ib->Squeeze(ib->Slice(past, 0, i, i + 1), 0), fresh}, 2);
  };
  const Heads heads{SplitHeads(ib, parts[0], count), with_past(0), with_past(1)};
  const SymInt past_length = heads.key->dim(2) - heads.query->dim(2);
  const auto y = MergeHeads(ib, MaskedAttention(ib, heads, past_length, padding, bias)[0]);
  if (ib->num_results() == 1 || ProvablyDifferent(heads.key->dim(3), heads.value->dim(3)))
    return {y};
  return {y, ib->Concat({ib->Unsqueeze(heads.key, 0), ib->Unsqueeze(heads.value, 0)}, 0)};
}

REG_EXPANDER_FUNC("com.microsoft.Attention")
    .Takes(
        "input, weights, bias?, mask_index?, past?, attention_bias?, "
        "past_sequence_length?; " EXPANDER_MASKED_ATTENTION_ATTRS
        ", qkv_hidden_sizes?, do_rotary=0, "
        "rotary_embedding_dim?, past_present_share_buffer=0")
    .SetBody(BODYFUNC(ib) {
      const auto projected = ib->Apply("Gemm", {ib->input(0), ib->input(1), ib->input(2)});
      return PackedAttention(ib, projected, ib->input(3), ib->input(4), ib->input(5));
    });

REG_EXPANDER_FUNC("com.microsoft.QAttention")
    .Takes(
        "input, weight, bias, input_scale, weight_scale, mask_index?, input_zero_point?, "
        "weight_zero_point?, past?; " EXPANDER_MASKED_ATTENTION_ATTRS
        ", do_rotary=0, past_present_share_buffer=0")
    .SetBody(BODYFUNC(ib) {
      const auto& in = ib->inputs();
      const auto projected = ib->Apply("com.microsoft.MatMulIntegerToFloat",
                                       {in[0], in[1], in[3], in[4], in[6], in[7], in[2]});
      return PackedAttention(ib, projected, in[5], in[8], ib->None());
    });

// Queries may be packed with keys and values as [batch, length, heads, 3, size], and keys with
// values likewise. Keys and values of rank 4 come from a cache, and have their bias already.
Heads MultiHeadOperands(const IrBuilder* ib) {
  const int64_t count = PositiveAttr(ib, "num_heads");
  NodePtrList parts;
  for (size_t i = 0; i < 3 && ib->has_input(i); ++i) {
    const auto& x = ib->input(i);
    if (x->rank() != 5) {
      parts.push_back(x->rank() == 4 && i > 0 ? x : SplitHeads(ib, x, count));
      continue;
    }
    const auto packed_count = static_cast<int64_t>(3 - i);
    const auto packed = WithShape(ib, x, "a packed operand",
                                  {x->dim(0), x->dim(1), count, packed_count, x->dim(4)});
    for (int64_t k = 0; k < packed_count; ++k) {
      parts.push_back(ib->MoveAxis(ib->Squeeze(ib->Slice(packed, 3, k, k + 1), 3), 2, 1));
    }
  }
  Require(parts.size() == 3, "expected queries, keys and values, apart or packed");
  if (ib->has_input(3)) {
    const SymInt width = count * parts[0]->dim(3);
    const auto biases = SplitInThree(ib, ib->input(3), {width, width, count * parts[2]->dim(3)});
    const size_t biased = ib->has_input(1) && ib->input(1)->rank() == 4 ? 1 : 3;
    for (size_t i = 0; i < biased; ++i) {
      parts[i] = parts[i] + ib->Reshape(biases[i], {count, 1, parts[i]->dim(3)});
    }
  }
  return {parts[0], parts[1], parts[2]};
}

REG_EXPANDER_FUNC("com.microsoft.MultiHeadAttention")
    .Takes(
        "query, key?, value?, bias?, key_padding_mask?, attention_bias?, past_key?, past_value?, "
        "past_sequence_length?, cache_indirection?; " EXPANDER_MASKED_ATTENTION_ATTRS)
    .SetBody(BODYFUNC(ib) {
      if (ib->has_input(8) || ib->has_input(9)) {
        return ib->Decline("past_sequence_length and cache_indirection are not supported");
      }
      Require(ib->has_input(6) == ib->has_input(7), "past_key and past_value come together");
      Heads heads = MultiHeadOperands(ib);
      if (ib->has_input(6)) {
        heads.key = ib->Concat({ib->input(6), heads.key}, 2);
        heads.value = ib->Concat({ib->input(7), heads.value}, 2);
      }
      const SymInt past = ib->has_input(6) ? ib->input(6)->dim(2) : 0;
      const auto results = MaskedAttention(ib, heads, past, ib->input(4), ib->input(5));
      return {MergeHeads(ib, results[0]), heads.key, heads.value, results[3]};
    });

// Rotates x [batch, heads, length, size] by the rows `positions` [batch or 1, length] of two
// tables.
NodePtr Rotated(const IrBuilder* ib, const NodePtr& x, const NodePtr& positions, const NodePtr& cos,
                const NodePtr& sin, bool interleaved) {
  RequireRank(positions, "positions", 2);
  const auto rows = [&](const NodePtr& table) {
    RequireRank(table, "a table of angles", 2);
    return ib->Unsqueeze(ib->Gather(table, positions, 0), 1);
  };
  return ib->Apply("RotaryEmbedding", {x, rows(cos), rows(sin)}, {{"interleaved", interleaved}});
}

REG_EXPANDER_FUNC("com.microsoft.RotaryEmbedding")
    .Takes(
        "input, position_ids, cos_cache, sin_cache; interleaved=0, num_heads=0, "
        "rotary_embedding_dim=0, scale=1.0, is_packed_batching=0")
    .SetBody(BODYFUNC(ib) {
      if (ib->attr<double>("scale") != 1) return ib->Decline("only a scale of 1 is supported");
      auto x = ib->input(0);
      const auto stated = ib->attr<int64_t>("rotary_embedding_dim");
      const SymInt rotated = stated > 0 ? stated : 2 * ib->input(2)->dim(-1);
      if (x->rank() != 4) {
        const bool counted = stated > 0 || ib->attr<bool>("num_heads");
        x = SplitHeads(ib, x,
                       counted ? PositiveAttr(ib, "num_heads") : FloorDiv(x->dim(-1), rotated));
      }
      // A single position is that of the first token.
      auto positions = ib->input(1);
      if (positions->rank() < 2) {
        positions = ib->Reshape(positions, {1, 1}) + ib->Iota(x->dim(2));
      }
      const auto table = [&](size_t i) {
        return ib->Slice(ib->input(i), -1, 0, FloorDiv(rotated, 2));
      };
      const auto y = Rotated(ib, x, positions, table(2), table(3), ib->attr<bool>("interleaved"));
      return {ib->input(0)->rank() == 4 ? y : MergeHeads(ib, y)};
    });

// ---- GroupQueryAttention ----

enum GroupQueryOperand : uint8_t {
  kPastKey = 3,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCos,
  kSin,
  kPositionIds,
  kBias,
  kHeadSink,
};

Heads GroupQueryOperands(const IrBuilder* ib) {
  const SymInt heads = PositiveAttr(ib, "num_heads");
  const SymInt shared = PositiveAttr(ib, "kv_num_heads");
  NodePtrList parts = ib->inputs();
  Require(ib->has_input(1) == ib->has_input(2), "key and value come together");
  if (!ib->has_input(1)) {
    const SymInt size = FloorDiv(parts[0]->dim(-1), heads + 2 * shared);
    parts = SplitInThree(ib, parts[0], {heads * size, shared * size, shared * size});
  }
  return {SplitHeads(ib, parts[0], heads), SplitHeads(ib, parts[1], shared),
          SplitHeads(ib, parts[2], shared)};
}

// A cache of `capacity` rows: each sequence's `first` rows of the past, the fresh ones, then zeros.
NodePtr UpdatedCache(const IrBuilder* ib, const NodePtr& past, const NodePtr& fresh,
                     const NodePtr& first, const SymInt& capacity) {
  const bool has_past = past->dtype() != DType::kNone;
  const auto all = has_past ? ib->Concat({past, fresh}, 2) : fresh;
  const Dims shape = {all->dim(0), all->dim(1), capacity};
  const auto row = ib->Iota(capacity);
  const auto step = row - ib->Squeeze(first, -1);
  const auto source =
      ib->Select(step < 0, row, ib->Minimum(step - fresh->dim(2), -1) + all->dim(2));
  const auto heads = ib->Reshape(ib->Iota(shape[0] * shape[1]), {shape[0], shape[1], 1});
  const auto rows = AsMatrix(ib, all, 3);
  return ib->Select(ib->Unsqueeze(step < fresh->dim(2), -1),
                    ib->Gather(rows, heads * all->dim(2) + source, 0), 0);
}

// The same, in a form that can be computed in place: rows after the fresh ones keep what they held.
NodePtr OverwrittenCache(const IrBuilder* ib, const NodePtr& past, const NodePtr& fresh,
                         const NodePtr& first, const SymInt& capacity) {
  const auto added =
      ib->BroadcastTo(ib->Scalar(0, past->dtype()), ShapeWith(past, 2, capacity - past->dim(2)));
  NodePtrList places;
  for (int64_t axis = 0; axis < 3; ++axis) {
    const auto index = IndexAlong(ib, fresh, axis);
    places.push_back(ib->BroadcastTo(axis == 2 ? index + first : index, ShapeWith(fresh, 3, 1)));
  }
  return ib->Scatter(ib->Concat({past, added}, 2), ib->Concat(places, 3), fresh, "assign");
}

NodePtr Sinks(const IrBuilder* ib, const NodePtr& query) {
  if (ib->has_input(kHeadSink))
    return AlongChannels(ib, ib->input(kHeadSink), query, 1, "head_sink");
  return ib->attr<int64_t>("smooth_softmax") == 1 ? ib->Scalar(0, query->dtype()) : ib->None();
}

// On a first prompt, ONNX Runtime counts up from the very first entry, for every sequence.
NodePtr GivenPositions(const IrBuilder* ib, const SymInt& queries) {
  const auto given = ib->Cast(ib->input(kPositionIds), DType::kI64);
  const auto counted = ib->Slice(Flattened(ib, given), 0, 0, 1) + ib->Iota(queries);
  const auto total = AsScalar(ib, ib->input(kTotalLength), "total_sequence_length");
  return ib->Select(ib->Equal(total, queries), counted, given);
}

// Sequences are padded on the right, and each has its own length in the cache.
REG_EXPANDER_FUNC("com.microsoft.GroupQueryAttention")
    .Takes(
        "query, key?, value?, past_key?, past_value?, seqlens_k?, total_sequence_length?, "
        "cos_cache?, sin_cache?, position_ids?, attention_bias?, head_sink?; num_heads, "
        "kv_num_heads, scale=0.0, softcap=0.0, local_window_size=-1, do_rotary=0, "
        "rotary_interleaved=0, smooth_softmax=0, causal=1, past_present_share_buffer=0")
    .SetBody(BODYFUNC(ib) {
      Require(ib->has_input(kLastPositions) && ib->has_input(kTotalLength),
              "seqlens_k and total_sequence_length are required");
      Require(ib->has_input(kPastKey) == ib->has_input(kPastValue),
              "past_key and past_value come together");
      auto [query, key, value] = GroupQueryOperands(ib);
      const SymInt queries = query->dim(2);
      const auto lengths = PerBatch(ib, ib->input(kLastPositions), query->dim(0)) + 1;
      const auto first = ib->Maximum(lengths - queries, 0);
      if (ib->attr<bool>("do_rotary")) {
        Require(ib->has_input(kCos) && ib->has_input(kSin),
                "do_rotary needs cos_cache and sin_cache");
        const auto positions = ib->has_input(kPositionIds)
                                   ? GivenPositions(ib, queries)
                                   : ib->Reshape(first, {query->dim(0), 1}) + ib->Iota(queries);
        for (NodePtr* x : {&query, &key}) {
          *x = Rotated(ib, *x, positions, ib->input(kCos), ib->input(kSin),
                       ib->attr<bool>("rotary_interleaved"));
        }
      }
      SymInt capacity = ExtentsIn(ib, ib->input(kTotalLength), "total_sequence_length", 1).front();
      if (ib->has_input(kPastKey)) capacity = Max(capacity, ib->input(kPastKey)->dim(2));
      const bool shares = ib->has_input(kPastKey) && ib->attr<bool>("past_present_share_buffer");
      const auto update = shares ? OverwrittenCache : UpdatedCache;
      key = update(ib, ib->input(kPastKey), key, first, capacity);
      value = update(ib, ib->input(kPastValue), value, first, capacity);

      const auto age = KeyAge(ib, queries, capacity, first);
      auto mask = ib->Iota(capacity) < lengths;
      if (ib->attr<bool>("causal")) mask = mask & (age >= 0);
      if (const auto window = ib->attr<int64_t>("local_window_size"); window >= 0)
        mask = mask & (age < window);
      auto bias = ib->input(kBias);
      if (ib->has_input(kBias)) {
        RequireRank(bias, "attention_bias", 4);
        bias = PadAlong(ib, bias, 3, 0, capacity - bias->dim(3), 0);
      }
      const auto y =
          ib->Apply("Attention", {query, key, value, mask, bias, Sinks(ib, query)}, ScaleAttrs(ib));
      return {MergeHeads(ib, y), key, value};
    });

}  // namespace
}  // namespace expander
