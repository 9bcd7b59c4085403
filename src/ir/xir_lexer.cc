#include "ir/xir_lexer.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "support/strings.h"

namespace expander {

Lexer::Lexer(std::string_view text, std::string_view file_name)
    : text_(WithoutByteOrderMark(text)), file_name_(file_name) {
  token_ = Scan();
}

Token Lexer::Next() { return std::exchange(token_, Scan()); }

bool Lexer::At(std::string_view text) const {
  return (token_.kind == Token::Kind::kWord || token_.kind == Token::Kind::kPunctuation) &&
         token_.text == text;
}

bool Lexer::Accept(std::string_view text) {
  if (!At(text)) return false;
  Next();
  return true;
}

void Lexer::Expect(std::string_view text) {
  if (!Accept(text)) FailExpecting(Text("'", text, "'"));
}

std::string Lexer::ExpectName(std::string_view what) {
  if (token_.kind != Token::Kind::kWord && token_.kind != Token::Kind::kString) FailExpecting(what);
  return Next().text;
}

void Lexer::FailAt(size_t offset, const std::string& message) const {
  const std::string_view before = text_.substr(0, offset);
  const size_t line_start = before.rfind('\n') + 1;
  throw SyntaxError(Text(file_name_, ":", std::ranges::count(before, '\n') + 1, ":",
                         offset - line_start + 1, ": ", message));
}

void Lexer::FailExpecting(std::string_view what, std::string_view hint) const {
  constexpr size_t kShown = 40;
  const std::string found =
      token_.kind == Token::Kind::kEnd
          ? "the end of the text"
          : Quoted(text_.substr(token_.offset, std::min(position_ - token_.offset, kShown)));
  FailAt(token_.offset, Text("expected ", what, ", but found ", found, hint));
}

Token Lexer::Scan() {
  while (position_ < text_.size() &&
         (absl::ascii_isspace(text_[position_]) || text_[position_] == '#')) {
    position_ = text_[position_] == '#'
                    ? std::min(text_.find_first_of("\r\n", position_), text_.size())
                    : position_ + 1;
  }
  const size_t start = position_;
  const std::string_view rest = text_.substr(start);
  if (rest.empty()) return {Token::Kind::kEnd, "", start};
  if (rest[0] == '"') return {Token::Kind::kString, ScanString(), start};
  if (IsIdentifierStart(rest[0])) return {Token::Kind::kWord, ScanWhile(IsIdentifierPart), start};
  if (absl::ascii_isdigit(rest[0]) ||
      (rest[0] == '.' && rest.size() > 1 && absl::ascii_isdigit(rest[1]))) {
    return {Token::Kind::kNumber, ScanNumber(), start};
  }
  if (rest[0] == '%' && rest.size() > 1 && (rest[1] == '"' || IsIdentifierPart(rest[1]))) {
    ++position_;
    return {Token::Kind::kValue, rest[1] == '"' ? ScanString() : ScanWhile(IsIdentifierPart),
            start};
  }
  const size_t length = rest.starts_with("//") ? 2 : 1;
  position_ += length;
  return {Token::Kind::kPunctuation, std::string(rest.substr(0, length)), start};
}

std::string Lexer::ScanWhile(bool (*belongs)(char)) {
  const size_t start = position_;
  while (position_ < text_.size() && belongs(text_[position_])) ++position_;
  return std::string(text_.substr(start, position_ - start));
}

std::string Lexer::ScanNumber() {
  std::string number = ScanWhile(IsIdentifierPart);
  const bool signed_exponent = absl::ascii_tolower(number.back()) == 'e' &&
                               position_ < text_.size() &&
                               (text_[position_] == '-' || text_[position_] == '+');
  if (!signed_exponent) return number;
  number += text_[position_++];
  return number + ScanWhile(IsIdentifierPart);
}

std::string Lexer::ScanString() {
  const size_t start = position_++;
  std::string value;
  while (true) {
    const size_t stop = text_.find_first_of("\"\\\n", position_);
    if (stop == std::string_view::npos || text_[stop] == '\n')
      FailAt(start, "this string is not closed");
    value += text_.substr(position_, stop - position_);
    position_ = stop + 1;
    if (text_[stop] == '"') return value;

    const std::string_view escape = text_.substr(position_, 3);
    unsigned char byte = 0;
    if (escape.starts_with('"') || escape.starts_with('\\') || escape.starts_with('n')) {
      value += escape[0] == 'n' ? '\n' : escape[0];
      position_ += 1;
    } else if (escape.size() == 3 && escape[0] == 'x' &&
               std::from_chars(&escape[1], &escape[1] + 2, byte, 16).ptr == &escape[1] + 2) {
      value += static_cast<char>(byte);
      position_ += 3;
    } else {
      FailAt(stop, R"(unknown escape; use \", \\, \n or \xHH)");
    }
  }
}

}  // namespace expander
