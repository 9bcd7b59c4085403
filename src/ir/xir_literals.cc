#include "ir/xir_literals.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/charconv.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "ir/dtype_table.h"
#include "ir/polynomial.h"
#include "ir/shapes.h"
#include "ir/tensor_text.h"
#include "support/limits.h"

namespace expander {
namespace {

// Apple's library has no `std::from_chars` for floats.
template <typename T>
bool ReadFloat(const std::string& text, T& value) {
  const char* end = text.data() + text.size();
  const auto [stop, error] = absl::from_chars(text.data(), end, value);
  return stop == end && error == std::errc();
}

}  // namespace

std::optional<DType> LiteralParser::AcceptDType() {
  if (lexer_.peek().kind != Token::Kind::kWord) return std::nullopt;
  const std::optional<DType> dtype = DTypeNamed(lexer_.peek().text);
  if (dtype) lexer_.Next();
  return dtype;
}

std::optional<Dims> LiteralParser::ParseShape() {
  lexer_.Expect("[");
  if (lexer_.Accept("*")) {
    lexer_.Expect("]");
    return std::nullopt;
  }
  Dims shape;
  lexer_.ParseList("]", [&] { shape.push_back(ParseSum(0)); });
  return shape;
}

TensorType LiteralParser::ParseType() {
  const std::optional<DType> dtype = AcceptDType();
  if (!dtype)
    lexer_.FailExpecting("a type such as f32[batch, 768]", DidYouMeanDType(lexer_.peek().text));
  if (*dtype == DType::kOpaque) {
    lexer_.Expect("(");
    TensorType type{.dtype = *dtype, .spelling = lexer_.ExpectName("a type in quotes")};
    lexer_.Expect(")");
    return type;
  }
  if ((dtype == DType::kUnknown || dtype == DType::kNone) && !lexer_.At("[")) return {*dtype};
  return {*dtype, ParseShape()};
}

Attr LiteralParser::ParseAttr(int depth) {
  Require(depth <= kMaxNesting, "lists nest deeper than ", kMaxNesting);
  if (lexer_.peek().kind == Token::Kind::kString) return lexer_.Next().text;
  if (lexer_.At("true") || lexer_.At("false")) return lexer_.Next().text == "true";
  if (lexer_.Accept("none")) return {};
  if (lexer_.Accept("[")) {
    std::vector<Attr> items;
    lexer_.ParseList("]", [&] { items.push_back(ParseAttr(depth + 1)); });
    return items;
  }
  if (const std::optional<DType> dtype = AcceptDType()) {
    return lexer_.At("[") ? Attr(ParseTensor(*dtype)) : Attr(*dtype);
  }
  const bool negative = lexer_.Accept("-");
  return AtFloat() ? Attr(ParseFloat(negative, DType::kF64)) : Attr(ParseSum(0, negative));
}

Tensor LiteralParser::ParseTensor(DType dtype) {
  const std::optional<Dims> dims = ParseShape();
  Require(dims.has_value(), "a tensor needs a fixed shape");
  // No memory is taken before the text has shown the elements.
  const Tensor layout(dtype, StaticShape(*dims), nullptr, nullptr);
  const auto bytes = std::make_shared<std::string>();
  if (lexer_.peek().kind == Token::Kind::kString) {
    Require(absl::Base64Unescape(lexer_.peek().text, bytes.get()), "this is not valid base64");
    Require(bytes->size() == layout.byte_size(), layout.type(), " needs ", layout.byte_size(),
            " bytes, but there are ", bytes->size());
    lexer_.Next();
  } else {
    const size_t start = lexer_.peek().offset;
    lexer_.Expect("(");
    Tensor element(dtype, {});
    lexer_.ParseList(")", [&] {
      ParseElement(element, 0);
      bytes->append(reinterpret_cast<const char*>(element.data()), element.byte_size());
    });
    if (bytes->size() != layout.byte_size()) {
      lexer_.FailAt(start, Text(layout.type(), " needs ", layout.size(),
                                " elements, but there are ", bytes->size() / element.byte_size()));
    }
  }
  return {dtype, layout.shape(), bytes->data(), bytes};
}

void LiteralParser::ParseElement(Tensor& tensor, int64_t i) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::kBool && (lexer_.At("true") || lexer_.At("false"))) {
    tensor.SetInt(i, lexer_.Next().text == "true" ? 1 : 0);
    return;
  }
  const size_t start = lexer_.peek().offset;
  const bool negative = lexer_.Accept("-");
  if (IsFloat(dtype)) {
    tensor.SetDouble(i, ParseFloat(negative, dtype));
    return;
  }
  const uint64_t magnitude = ParseMagnitude();
  const uint64_t limit = negative ? -static_cast<uint64_t>(LowestInt(dtype)) : HighestInt(dtype);
  if (magnitude > limit) lexer_.FailAt(start, Text("this number does not fit ", dtype));
  tensor.SetInt(i, static_cast<int64_t>(negative ? -magnitude : magnitude));
}

bool LiteralParser::AtFloat() const {
  const Token& token = lexer_.peek();
  return lexer_.At("inf") || lexer_.At("nan") ||
         (token.kind == Token::Kind::kNumber &&
          token.text.find_first_of(".eE") != std::string::npos);
}

double LiteralParser::ParseFloat(bool negative, DType dtype) {
  const Token& token = lexer_.peek();
  double value = 0;
  const bool numeric = token.kind == Token::Kind::kNumber || AtFloat();
  if (!numeric || !ReadFloat(token.text, value)) lexer_.FailExpecting("a number");
  // Going through a double could round twice.
  if (float single = 0; dtype != DType::kF64 && ReadFloat(token.text, single)) value = single;
  lexer_.Next();
  return negative ? -value : value;
}

uint64_t LiteralParser::ParseMagnitude() {
  uint64_t value = 0;
  if (lexer_.peek().kind != Token::Kind::kNumber || !absl::SimpleAtoi(lexer_.peek().text, &value)) {
    lexer_.FailExpecting("an integer of at most 64 bits");
  }
  lexer_.Next();
  return value;
}

SymInt LiteralParser::ParseSum(int depth, bool negative) {
  // Each level of an expression may be printed inside two pairs of parentheses.
  Require(depth <= 2 * kMaxExpressionDepth + 1, "this expression nests deeper than ",
          kMaxExpressionDepth);
  const SymInt first = ParseProduct(depth, negative || lexer_.Accept("-"));
  // Adding the terms one by one would take quadratic time.
  std::vector<Term> terms = Polynomial::TermsOf(first);
  while (lexer_.At("+") || lexer_.At("-")) {
    const bool subtract = lexer_.Next().text == "-";
    const SymInt next = ParseProduct(depth, false);
    std::ranges::move(Polynomial::TermsOf(subtract ? -next : next), std::back_inserter(terms));
  }
  return Polynomial::Sum(std::move(terms));
}

SymInt LiteralParser::ParseProduct(int depth, bool negative) {
  SymInt product = ParseFactor(depth, negative);
  while (lexer_.At("*") || lexer_.At("//") || lexer_.At("%")) {
    const std::string op = lexer_.Next().text;
    const SymInt factor = ParseFactor(depth, lexer_.Accept("-"));
    product = op == "*" ? product * factor : (op == "%" ? Mod : FloorDiv)(product, factor);
  }
  return product;
}

SymInt LiteralParser::ParseFactor(int depth, bool negative) {
  if (lexer_.peek().kind == Token::Kind::kNumber) {
    const uint64_t magnitude = ParseMagnitude();
    Require(magnitude <= uint64_t{std::numeric_limits<int64_t>::max()} + (negative ? 1 : 0),
            "the integer ", magnitude, " does not fit 64 bits");
    return static_cast<int64_t>(negative ? -magnitude : magnitude);
  }
  if (negative) return -ParseFactor(depth, false);
  if (lexer_.Accept("(")) {
    SymInt inner = ParseSum(depth + 1);
    lexer_.Expect(")");
    return inner;
  }
  if (lexer_.Accept("?")) return SymInt::Symbol(Text("?_", unnamed_sizes_++));
  if (lexer_.peek().kind != Token::Kind::kWord) lexer_.FailExpecting("a value");
  const Token word = lexer_.Next();
  if (!lexer_.Accept("(")) return SymInt::Symbol(word.text);

  SymInt result;
  if (word.text == "size") {
    result = SymInt::Symbol(lexer_.ExpectName("a name in quotes"));
  } else if (word.text == "min" || word.text == "max" || word.text == "bcast") {
    const SymInt a = ParseSum(depth + 1);
    lexer_.Expect(",");
    const SymInt b = ParseSum(depth + 1);
    result = (word.text == "min" ? Min : word.text == "max" ? Max : Bcast)(a, b);
  } else {
    lexer_.FailAt(word.offset, Text("expected min, max, bcast or size, but found ", word.text));
  }
  lexer_.Expect(")");
  return result;
}

Attr ParseAttrText(std::string_view text) {
  Lexer lexer(text, "value");
  Attr value = LiteralParser(lexer).ParseAttr();
  if (lexer.peek().kind != Token::Kind::kEnd) lexer.FailExpecting("the end of the value");
  return value;
}

}  // namespace expander
