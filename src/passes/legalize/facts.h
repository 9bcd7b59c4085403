// What a target says of every tensor, apart from the ops that it takes: dtypes and rank.
#ifndef EXPANDER_PASSES_LEGALIZE_FACTS_H_
#define EXPANDER_PASSES_LEGALIZE_FACTS_H_

#include <string_view>

#include "expander/target.h"

namespace expander {

bool LimitsTensors(const Target& target);
// Whether `dtype` is that of a tensor, and the target has no such tensors.
bool Lacks(const Target& target, DType dtype);

// The dtype in which the target holds values of `dtype`. That is `dtype` itself if the target has
// it, or has nothing to stand in for it.
DType CarrierOf(const Target& target, DType dtype);
// The float in which masks, and integers that have no better place, are held; else `kUnknown`.
DType FloatCarrier(const Target& target);

// A meta-op or an unqualified composite, as opposed to an op of a front-end set.
inline bool IsCanonical(std::string_view op) { return op.find('.') == std::string_view::npos; }

// Which casts may touch a dtype that the target lacks.
enum class EdgeCasts { kAllowed, kRefused };

// `target`, with a predicate that also holds each op to the dtypes and the rank.
Target WithinFacts(const Target& target, EdgeCasts casts = EdgeCasts::kAllowed);

}  // namespace expander

#endif  // EXPANDER_PASSES_LEGALIZE_FACTS_H_
