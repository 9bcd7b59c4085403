// What the name of an ATen overload, such as "aten.add_.Tensor", says of it.
#ifndef EXPANDER_TORCH_OP_NAMES_H_
#define EXPANDER_TORCH_OP_NAMES_H_

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace expander::torch_io {

// "add_" of "aten.add_.Tensor". Empty for an op that is not ATen's.
std::string_view AtenNameOf(std::string_view op);

inline bool IsOneOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

// For an op that writes to its first operand: the one that returns that value instead.
std::optional<std::string> WithoutInPlace(std::string_view op);
// Likewise, for one that writes to its argument `out`.
std::optional<std::string> WithoutOut(std::string_view op);

}  // namespace expander::torch_io

#endif  // EXPANDER_TORCH_OP_NAMES_H_
