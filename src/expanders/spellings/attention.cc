// How exporters spell attention out.
#include <cmath>
#include <string>

#include "expanders/support/conventions.h"

namespace expander {
namespace {

// What is multiplied by the scale. PyTorch gives its root to both the queries and the keys.
enum class Scaling { kScores, kQueries, kBoth };

NodePtr Scores(const IrBuilder* ib, Scaling scaling) {
  const auto& query = ib->input(0);
  const auto key = ib->Transpose(ib->input(1), {0, 1, 3, 2});
  const auto scale = ib->attr<double>("scale");
  Require(scale > 0, "the scale is not positive");
  if (scaling == Scaling::kScores) return ib->MatMul(query, key) * scale;
  if (scaling == Scaling::kQueries) return ib->MatMul(query * scale, key);
  return ib->MatMul(query * std::sqrt(scale), key * std::sqrt(scale));
}

// With `zeroes_nan`, a row that is masked out gets no weights instead of NaN.
NodePtrList Attention(const IrBuilder* ib, Scaling scaling, bool zeroes_nan) {
  const auto& value = ib->input(2);
  for (const NodePtr& x : {ib->input(0), ib->input(1), value}) {
    RequireRank(x, "an operand", 4);
    Require(DimsBefore(x, 2) == DimsBefore(value, 2), "the batch or the heads are broadcast");
  }
  if (ib->has_input(3)) return ib->Decline("a mask is spelled as a bias");
  const auto scores = Scores(ib, scaling);
  const auto logits = ib->has_input(4) ? scores + ib->input(4) : scores;
  const auto weights = ib->Apply("Softmax", {logits}, {{"axis", -1}});
  return {ib->MatMul(zeroes_nan ? ib->Select(ib->IsNan(weights), 0, weights) : weights, value)};
}

bool RegisterSpellings(Scaling scaling, const std::string& label) {
  for (const bool zeroes_nan : {false, true}) {
    IrBuilderRegistry::RegHelper("Attention", EXPANDER_REGISTRATION_ORIGIN)
        .AsSpelling(zeroes_nan ? label + ", NaN zeroed" : label)
        .Takes("query, key, value, mask?, bias?; scale=0.3")
        .SetBody([=](const IrBuilder* ib) { return Attention(ib, scaling, zeroes_nan); });
  }
  return true;
}

[[maybe_unused]] const bool kSpellingsRegistered =
    RegisterSpellings(Scaling::kScores, "scaled scores") &&
    RegisterSpellings(Scaling::kQueries, "scaled queries") &&
    RegisterSpellings(Scaling::kBoth, "scaled queries and keys");

}  // namespace
}  // namespace expander
