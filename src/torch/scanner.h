// Takes tokens off the front of a line of Python. What does not fit throws `Error`.
#ifndef EXPANDER_TORCH_SCANNER_H_
#define EXPANDER_TORCH_SCANNER_H_

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>

#include "expander/error.h"
#include "support/strings.h"

namespace expander::torch_io {

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool Accept(std::string_view token) {
    Take(rest_.find_first_not_of(' '));
    return rest_.starts_with(token) && !Take(token.size()).empty();
  }
  void Expect(std::string_view token) { Require(Accept(token), "expected ", token); }
  void ExpectEnd() const { Require(rest_.empty(), "text follows the expression"); }

  // Letters, digits and underscores.
  std::string_view Word() {
    Take(rest_.find_first_not_of(' '));
    const auto is_part = [](char c) { return c != '.' && IsIdentifierPart(c); };
    return Take(std::ranges::find_if_not(rest_, is_part) - rest_.begin());
  }

  // Without `end`, which is taken too.
  std::string_view UpTo(char end) {
    const std::string_view text = Take(rest_.find(end));
    Require(!Take(1).empty(), "the text ends early");
    return text;
  }

  static int64_t Integer(std::string_view digits) {
    int64_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    Require(error == std::errc() && end == digits.end(), "expected an integer of 64 bits");
    return value;
  }

 private:
  std::string_view Take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
};

}  // namespace expander::torch_io

#endif  // EXPANDER_TORCH_SCANNER_H_
