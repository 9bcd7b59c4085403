// Limits that turn hostile or runaway input into an error. `docs/limits.md` lists them for users.
#ifndef EXPANDER_SUPPORT_LIMITS_H_
#define EXPANDER_SUPPORT_LIMITS_H_

#include <cstddef>
#include <cstdint>

namespace expander {

inline constexpr size_t kMaxRank = 32;
// Of a dimension, and of a tensor's element count.
inline constexpr int64_t kMaxSize = int64_t{1} << 48;
// Of sub-graphs and lists.
inline constexpr int kMaxNesting = 64;
// Symbols and operators in one `SymInt`, and those other than `+` and `*` inside one another.
inline constexpr size_t kMaxExpressionSize = 4096;
inline constexpr int kMaxExpressionDepth = 128;
// Parts of a size past which it becomes a symbol of its own.
inline constexpr size_t kMaxUnnamedSize = 48;
inline constexpr int kMaxExpansionDepth = 128;
// Nodes made, kept or not, while one source node expands.
inline constexpr size_t kMaxNodesPerExpansion = 1'000'000;
// Elements of a tensor whose contents are tracked, and of a folded constant.
inline constexpr int64_t kMaxKnownContents = 64;
inline constexpr int64_t kMaxFoldedElements = 16'384;

}  // namespace expander

#endif  // EXPANDER_SUPPORT_LIMITS_H_
