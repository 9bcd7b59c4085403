// How the files of plans spell the operators of a size.
#ifndef EXPANDER_PLAN_SIZE_OPERATORS_H_
#define EXPANDER_PLAN_SIZE_OPERATORS_H_

#include <array>
#include <string_view>

#include "expander/sym_int.h"

namespace expander {

// By `SymInt::Kind`.
inline constexpr auto kSizeOperators =
    std::to_array<std::string_view>({"", "", "+", "*", "//", "%", "min", "max", "bcast"});

inline std::string_view OperatorOf(const SymInt& size) {
  return kSizeOperators[static_cast<size_t>(size.kind())];
}

}  // namespace expander

#endif  // EXPANDER_PLAN_SIZE_OPERATORS_H_
