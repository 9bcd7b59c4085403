// The tokens of `.xir`.
#ifndef EXPANDER_IR_XIR_LEXER_H_
#define EXPANDER_IR_XIR_LEXER_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "expander/error.h"

namespace expander {

inline constexpr int kXirVersion = 1;

struct Token {
  enum class Kind { kEnd, kWord, kNumber, kString, kValue, kPunctuation };
  Kind kind = Kind::kEnd;
  // Without quotes, escapes or the leading `%`.
  std::string text;
  size_t offset = 0;
};

// White space and `#` comments separate tokens, and mean nothing else.
class Lexer {
 public:
  Lexer(std::string_view text, std::string_view file_name);

  const Token& peek() const { return token_; }
  Token Next();
  // Whether the next token is this word or punctuation.
  bool At(std::string_view text) const;
  bool Accept(std::string_view text);
  void Expect(std::string_view text);
  // A word or a string.
  std::string ExpectName(std::string_view what);

  // Parses `item, item, ...` up to and including `close`; a trailing comma is fine.
  template <typename ParseItem>
  void ParseList(std::string_view close, const ParseItem& parse_item) {
    while (!Accept(close)) {
      parse_item();
      if (!At(close) && !Accept(",")) FailExpecting(Text("',' or '", close, "'"));
    }
  }

  [[noreturn]] void FailAt(size_t offset, const std::string& message) const;
  [[noreturn]] void FailExpecting(std::string_view what, std::string_view hint = "") const;

 private:
  Token Scan();
  std::string ScanWhile(bool (*belongs)(char));
  std::string ScanNumber();
  std::string ScanString();

  std::string_view text_;
  std::string_view file_name_;
  size_t position_ = 0;
  Token token_;
};

// An `Error` that already says where in the file it is.
class SyntaxError : public Error {
 public:
  using Error::Error;
};

}  // namespace expander

#endif  // EXPANDER_IR_XIR_LEXER_H_
