#include "support/strings.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "fmt/format.h"

namespace expander {
namespace {

// Levenshtein's, ignoring case.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replaced =
          diagonal + (absl::ascii_tolower(c) == absl::ascii_tolower(b[j]) ? 0 : 1);
      diagonal = std::exchange(row[j + 1], std::min({replaced, row[j] + 1, row[j + 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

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
  size_t best_distance = word.size() > 4 ? 3 : 2;
  for (const std::string& candidate : candidates) {
    if (word.size() >= candidate.size() + best_distance) continue;
    const size_t distance = EditDistance(word, candidate);
    if (distance < best_distance) {
      best = &candidate;
      best_distance = distance;
    }
  }
  return best != nullptr ? Text("; did you mean ", *best, "?") : "";
}

}  // namespace expander
