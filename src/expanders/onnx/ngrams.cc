// ONNX's TfIdfVectorizer, for integer tokens.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "expander/ir_builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// How often each row of `grams` [count, n] occurs along the last axis of `tokens`, with its items
// evenly spaced at most `widest` apart. The result is [..., count].
NodePtr Occurrences(const IrBuilder* ib, const NodePtr& tokens, const NodePtr& grams,
                    const SymInt& widest) {
  const SymInt& length = tokens->dim(-1);
  const NodePtr spacings = WithTrailingAxes(ib, ib->Iota(Min(widest, length)) + 1, 2);
  // As [spacing, start, item].
  const NodePtr places = ib->Unsqueeze(ib->Iota(length), 1) + spacings * ib->Iota(grams->dim(1));
  const NodePtr found = ib->Gather(ib->Unsqueeze(tokens, -2), ib->Minimum(places, length - 1), -1);
  const NodePtr wanted = ib->Reshape(grams, {grams->dim(0), 1, 1, grams->dim(1)});
  const NodePtr matches = ib->Cast((places < length) & ib->Equal(found, wanted), DType::kF32);
  return ib->ReduceSum(ib->ReduceMin(matches, -1, false), {-2, -1}, false);
}

// The count of each n-gram of the pool, which holds the 1-grams, then the 2-grams, and so on.
NodePtr PoolCounts(const IrBuilder* ib, const NodePtr& tokens) {
  const auto pool = ib->attr<ShapeVector>("pool_int64s");
  auto bounds = ib->attr<ShapeVector>("ngram_counts");
  bounds.push_back(std::ssize(pool));
  const auto max_skip = ib->attr<SymInt>("max_skip_count");
  Require(max_skip.min() >= 0, "max_skip_count must not be negative, but is ", max_skip);
  NodePtrList counts;
  for (int64_t n = 1; n < std::ssize(bounds); ++n) {
    const int64_t begin = bounds[n - 1];
    const int64_t end = bounds[n];
    Require(0 <= begin && begin <= end && end <= bounds.back() && (end - begin) % n == 0,
            "ngram_counts does not mark off whole ", n, "-grams in a pool of ", pool.size());
    const NodePtr grams = ib->Value(Tensor::FromInts(DType::kI64, {(end - begin) / n, n},
                                                     {pool.begin() + begin, pool.begin() + end}));
    const bool counted =
        PositiveAttr(ib, "min_gram_length") <= n && n <= PositiveAttr(ib, "max_gram_length");
    counts.push_back(Occurrences(ib, tokens, grams, !counted ? 0 : n == 1 ? 1 : max_skip + 1));
  }
  return ib->Concat(counts, -1);
}

REG_EXPANDER_FUNC("onnx.TfIdfVectorizer")
    .Takes(
        "x; max_gram_length, max_skip_count, min_gram_length, mode, ngram_counts, ngram_indexes, "
        "pool_int64s?, pool_strings?, weights?")
    .SetBody(BODYFUNC(ib) {
      if (ib->attr("pool_strings")) return ib->Decline("strings cannot be computed");
      const auto& x = ib->input(0);
      Require(IsInteger(x->dtype()) && (x->rank() == 1 || x->rank() == 2),
              "expected a vector or a matrix of integers, but found ", x->type());
      const auto mode = ChoiceOf(ib, "mode", {"TF", "IDF", "TFIDF"});
      const auto slots = ib->attr<ShapeVector>("ngram_indexes");
      Require(!slots.empty() && std::ranges::min(slots) >= 0,
              "ngram_indexes must hold an index for each n-gram, but is ", slots);

      NodePtr scores =
          WithSize(ib, PoolCounts(ib, ib->Cast(x, DType::kI64)), -1, std::ssize(slots));
      if (mode == "IDF") scores = ib->Minimum(scores, 1);
      if (mode != "TF" && ib->attr("weights")) {
        scores = scores * ib->Value(Tensor::FromDoubles(DType::kF32, {std::ssize(slots)},
                                                        ib->attr<std::vector<double>>("weights")));
      }
      const SymInt width = SymInt(std::ranges::max(slots)) + 1;
      return ib->Emit("ScatterElements",
                      {ib->Full(ShapeWith(x, -1, width), 0, DType::kF32),
                       ib->BroadcastTo(ib->Tensor(slots), scores->shape()), scores},
                      {{"axis", -1}, {"combine", "add"}});
    });

}  // namespace
}  // namespace expander
