#include "expanders/aten/schema.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <utility>

#include "absl/strings/numbers.h"
#include "expander/error.h"

namespace expander {
namespace {

// Splits what a pair of brackets holds at the commas that no other brackets hold.
std::vector<std::string_view> SchemaItems(std::string_view text) {
  std::vector<std::string_view> items;
  int depth = 0;
  size_t start = 1;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    depth += static_cast<int>(c == '[' || c == '(') - static_cast<int>(c == ']' || c == ')');
    if (depth > 1 || (depth == 1 && c != ',')) continue;
    start = text.find_first_not_of(' ', start);
    if (start < i) items.push_back(text.substr(start, i - start));
    if (depth == 0) break;
    start = i + 1;
  }
  return items;
}

Attr SchemaLiteral(std::string_view text) {
  if (text == "None") return {};
  if (text == "True" || text == "False") return text == "True";
  if (text.starts_with('"') || text.starts_with('\''))
    return std::string(text.substr(1, text.size() - 2));
  if (text.starts_with('[')) {
    std::vector<Attr> items;
    for (const std::string_view item : SchemaItems(text)) items.push_back(SchemaLiteral(item));
    return items;
  }
  const std::string number(text);
  if (int64_t whole = 0; absl::SimpleAtoi(number, &whole)) return whole;
  if (double real = 0; absl::SimpleAtod(number, &real)) return real;
  Fail("the schema has the malformed default ", text);
}

AtenParameter::Type SchemaType(std::string_view name) {
  using enum AtenParameter::Type;
  static constexpr auto kTypes = std::to_array<std::pair<std::string_view, AtenParameter::Type>>({
      {"Tensor", kTensor},
      {"Scalar", kScalar},
      {"int", kInteger},
      {"SymInt", kInteger},
      {"bool", kInteger},
      {"SymBool", kInteger},
      {"float", kFloat},
      {"str", kString},
      {"ScalarType", kDType},
      {"Layout", kPlacement},
      {"Device", kPlacement},
      {"MemoryFormat", kPlacement},
      {"Generator", kPlacement},
  });
  for (const auto& [spelling, type] : kTypes) {
    if (spelling == name) return type;
  }
  Fail("the schema has the unknown type ", name);
}

AtenParameter SchemaParameter(std::string_view text) {
  const size_t equals = std::min(text.find('='), text.size());
  const size_t blank = text.rfind(' ', equals);
  Require(blank != std::string_view::npos, "the schema has the malformed argument ", text);
  const std::string_view type = text.substr(0, blank);
  AtenParameter parameter{.name = std::string(text.substr(blank + 1, equals - blank - 1)),
                          .type = SchemaType(type.substr(0, type.find_first_of("(?[")))};
  const bool placement = parameter.type == AtenParameter::Type::kPlacement;
  parameter.takes_none = type.ends_with('?') || placement;
  if (const size_t bracket = type.find('['); bracket != std::string_view::npos) {
    parameter.is_list = true;
    std::from_chars(type.data() + bracket + 1, type.data() + type.size(), parameter.length);
  }
  if (equals == text.size() || placement) return parameter;
  const std::string_view fallback = text.substr(equals + 1);
  // PyTorch prints a dtype as its number, and the only one that is a default is int64.
  const bool int64 = parameter.type == AtenParameter::Type::kDType && fallback == "4";
  parameter.fallback = int64 ? Attr(DType::kI64) : SchemaLiteral(fallback);
  return parameter;
}

}  // namespace

AtenSchema ParseAtenSchema(std::string_view text) {
  AtenSchema schema;
  for (const std::string_view item : SchemaItems(text)) {
    if (item != "*") schema.push_back(SchemaParameter(item));
  }
  return schema;
}

}  // namespace expander
