#include "support/strings.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "fmt/format.h"
#include "llvm/ADT/edit_distance.h"

namespace expander {

std::string internal::ShortestText(double value) { return fmt::format("{}", value); }

std::string Quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      quoted += {'\\', c};
    } else if (absl::ascii_iscntrl(c)) {
      quoted += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

bool IsIdentifierStart(char c) {
  return absl::ascii_isalpha(c) || c == '_' || c == '?' || c == '$' || !absl::ascii_isascii(c);
}

bool IsIdentifierPart(char c) { return IsIdentifierStart(c) || absl::ascii_isdigit(c) || c == '.'; }

std::string QuotedUnlessPlain(std::string_view text) {
  const bool plain = !text.empty() && IsIdentifierStart(text.front()) &&
                     std::ranges::all_of(text, IsIdentifierPart);
  return plain ? std::string(text) : Quoted(text);
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

std::string DidYouMean(std::string_view word, const std::vector<std::string>& candidates) {
  const std::string* best = nullptr;
  unsigned best_distance = word.size() > 4 ? 3 : 2;
  for (const std::string& candidate : candidates) {
    const unsigned distance = llvm::ComputeMappedEditDistance<char>(
        {word.data(), word.size()}, {candidate.data(), candidate.size()},
        [](char c) { return absl::ascii_tolower(c); }, true, best_distance);
    if (distance < best_distance) {
      best = &candidate;
      best_distance = distance;
    }
  }
  return best != nullptr ? Text("; did you mean ", *best, "?") : "";
}

}  // namespace expander
