// Small text helpers.
#ifndef EXPANDER_SUPPORT_STRINGS_H_
#define EXPANDER_SUPPORT_STRINGS_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "expander/error.h"

namespace expander {

template <typename Items>
std::string Join(const Items& items, std::string_view separator = ", ") {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!first) text += separator;
    first = false;
    internal::AppendText(text, item);
  }
  return text;
}

// In double quotes, with backslash escapes for quotes, backslashes and control characters.
std::string Quoted(std::string_view text);
// `text` itself if it is a plain identifier, else `Quoted(text)`.
std::string QuotedUnlessPlain(std::string_view text);
bool IsIdentifierStart(char c);
bool IsIdentifierPart(char c);

std::string_view WithoutByteOrderMark(std::string_view text);

// "; did you mean X?" for the closest candidate, or nothing if none is close.
std::string DidYouMean(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace expander

#endif  // EXPANDER_SUPPORT_STRINGS_H_
