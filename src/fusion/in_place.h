// Nodes that write over their first operand.
#ifndef EXPANDER_FUSION_IN_PLACE_H_
#define EXPANDER_FUSION_IN_PLACE_H_

#include <string_view>

#include "expander/graph.h"

namespace expander {

// An attribute of a concatenation or a scatter, on the way to kernels. Its result lies where its
// first operand does, so it writes only what is new.
inline constexpr std::string_view kInPlace = "in_place";

inline bool IsInPlace(const Operation& node) { return node.attrs.contains(kInPlace); }

}  // namespace expander

#endif  // EXPANDER_FUSION_IN_PLACE_H_
