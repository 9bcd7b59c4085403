// How expander bodies report misuse. Public entry points catch it and return an `absl::Status`.
#ifndef EXPANDER_ERROR_H_
#define EXPANDER_ERROR_H_

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "expander/types.h"

namespace expander {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace internal {

std::string ShortestText(double value);

template <typename T>
void AppendText(std::string& text, const T& part) {
  if constexpr (std::is_convertible_v<T, std::string_view> || std::is_same_v<T, char>) {
    text += part;
  } else if constexpr (std::is_same_v<T, DType>) {
    text += NameOf(part);
  } else if constexpr (std::is_floating_point_v<T>) {
    text += ShortestText(part);
  } else if constexpr (std::is_integral_v<T>) {
    text += std::to_string(part);
  } else if constexpr (requires { part.ToString(); }) {
    text += part.ToString();
  } else {
    const char* separator = "";
    text += '[';
    for (const auto& item : part) {
      text += separator;
      AppendText(text, item);
      separator = ", ";
    }
    text += ']';
  }
}

}  // namespace internal

// Joins strings, numbers, dtypes, types, sizes and lists of them.
template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::string text;
  (internal::AppendText(text, parts), ...);
  return text;
}

template <typename... Parts>
[[noreturn]] void Fail(const Parts&... parts) {
  throw Error(Text(parts...));
}

// Say what was expected and what was found; the driver adds the op and the source node.
template <typename... Parts>
void Require(bool condition, const Parts&... parts) {
  if (!condition) Fail(parts...);
}

}  // namespace expander

#endif  // EXPANDER_ERROR_H_
