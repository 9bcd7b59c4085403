#include "onnx/schemas.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "onnx/opsets.h"

namespace expander::onnx_io {
namespace {

// A formal is its type variable or `_`, then the bits of its dtypes in hex unless the variable has
// come before, then `?` if it is optional or `*` if it is variadic.
struct Row {
  const char* op;
  int64_t since;
  const char* operands;
  const char* results;
  const char* attrs;
};

constexpr auto kRows = std::to_array<Row>({
#include "onnx/schemas.inc"
});

std::vector<Formal> ParseFormals(const char* text, std::map<char, uint64_t>& variables) {
  std::vector<Formal> formals;
  for (const auto word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    uint64_t& dtypes = variables[word.front()];
    std::from_chars(word.data() + 1, word.data() + word.size(), dtypes, 16);
    formals.push_back({word.front() == '_' ? '\0' : word.front(), dtypes, word.back() == '?',
                       word.back() == '*'});
  }
  return formals;
}

Schema Parse(const Row& row) {
  std::map<char, uint64_t> variables;
  Schema schema{row.since, ParseFormals(row.operands, variables),
                ParseFormals(row.results, variables)};
  for (const auto word : absl::StrSplit(row.attrs, ' ', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(word, '=');
    double number = 0;
    schema.attrs[parts.first] = absl::SimpleAtod(parts.second, &number) ? Attr(number)
                                : parts.second.empty()                  ? Attr()
                                                                        : Attr(parts.second);
  }
  return schema;
}

}  // namespace

bool Formal::Takes(DType dtype) const {
  if (dtype == DType::kUnknown || dtype == DType::kNone) return true;
  return (dtypes >> (dtype == DType::kOpaque ? 0 : static_cast<int>(dtype)) & 1) != 0;
}

const std::vector<Schema>& SchemasOf(std::string_view op) {
  static const auto* const by_op = [] {
    auto* schemas = new absl::flat_hash_map<std::string, std::vector<Schema>>{{"", {}}};
    for (const Row& row : kRows) (*schemas)[OpName(kOnnxDomain, row.op)].push_back(Parse(row));
    return schemas;
  }();
  const auto found = by_op->find(absl::string_view(op.data(), op.size()));
  return found != by_op->end() ? found->second : by_op->at("");
}

const Schema* SchemaOf(std::string_view op, int64_t opset) {
  const std::vector<Schema>& schemas = SchemasOf(op);
  const auto later = std::ranges::upper_bound(schemas, opset, {}, &Schema::since);
  return later == schemas.begin() ? nullptr : &*(later - 1);
}

}  // namespace expander::onnx_io
