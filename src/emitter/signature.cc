#include "emitter/signature.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "emitter/dialects.h"
#include "ir/xir_literals.h"
#include "support/strings.h"

namespace expander {
namespace {

std::string_view Trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \n") + 1);
}

// Splits at the commas that lie outside brackets and strings.
std::vector<std::string_view> Entries(std::string_view text) {
  std::vector<std::string_view> entries;
  int depth = 0;
  bool quoted = false;
  size_t start = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    const char c = i < text.size() ? text[i] : ',';
    quoted ^= c == '"';
    if (quoted) continue;
    depth += static_cast<int>(c == '[' || c == '(') - static_cast<int>(c == ']' || c == ')');
    if (c != ',' || depth != 0) continue;
    const std::string_view entry = Trimmed(text.substr(start, i - start));
    if (!entry.empty()) entries.push_back(entry);
    start = i + 1;
  }
  return entries;
}

// A signature in parentheses is in a front end's own notation, and the body checks calls against
// it.
bool IsLeftToBody(std::string_view text) { return text.starts_with('('); }

}  // namespace

Signature::Signature(std::string text) : text_(std::move(text)) {
  if (IsLeftToBody(text_)) return;
  const auto parse = [&](std::string_view source) {
    const size_t end = source.find_first_of("?=");
    Entry entry{std::string(Trimmed(source.substr(0, end))), end != std::string_view::npos};
    Require(std::ranges::all_of(entry.name, IsIdentifierPart), "the signature (", text_,
            ") has the malformed entry ", Quoted(source));
    if (entry.optional && source[end] == '=')
      entry.fallback = ParseAttrText(source.substr(end + 1));
    return entry;
  };
  const std::string_view all = text_;
  const size_t split = std::min(all.find(';'), all.size());
  for (const std::string_view entry : Entries(all.substr(0, split))) {
    if (entry.ends_with("...")) {
      variadic_ = true;
    } else if (variadic_) {
      ++trailing_;
    } else {
      operands_.push_back(parse(entry));
      Require(!operands_.back().fallback, "the signature (", text_, ") gives the operand ",
              operands_.back().name, " a default; attributes come after a semicolon");
    }
  }
  for (const std::string_view entry : Entries(all.substr(std::min(split + 1, all.size())))) {
    attrs_.push_back(parse(entry));
  }
}

std::vector<std::string> Signature::NamesOf(const std::vector<Entry>& entries) {
  std::vector<std::string> names(entries.size());
  std::ranges::transform(entries, names.begin(), &Entry::name);
  return names;
}

void Signature::Complete(Call& call, Emitter& emitter) const {
  if (IsLeftToBody(text_)) return;
  const auto reject = [&](const auto&... parts) { Fail(parts..., "; the op takes (", text_, ")"); };
  const auto absent = [](const NodePtr& node) { return node->dtype() == DType::kNone; };
  NodePtrList& operands = call.operands;
  while (!variadic_ && operands.size() > operands_.size() && absent(operands.back())) {
    operands.pop_back();
  }
  if (!variadic_ && operands.size() > operands_.size()) {
    reject("expected at most ", operands_.size(), " operands, but found ", operands.size());
  }
  if (trailing_ > 0 && operands.size() < operands_.size() + trailing_) {
    reject("expected at least ", operands_.size() + trailing_, " operands, but found ",
           operands.size());
  }
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (i == operands.size()) operands.push_back(emitter.EmitValue({}));
    if (!operands_[i].optional && absent(operands[i])) {
      reject("the operand ", operands_[i].name, " is required");
    }
  }

  std::erase_if(call.attrs, [](const auto& entry) { return !entry.second; });
  for (const auto& [name, value] : call.attrs) {
    if (name != kVersionAttr && std::ranges::count(attrs_, name, &Entry::name) == 0) {
      reject("there is no attribute ", QuotedUnlessPlain(name));
    }
  }
  for (const Entry& entry : attrs_) {
    if (call.attrs.contains(entry.name)) continue;
    if (!entry.optional) reject("the attribute ", entry.name, " is required");
    if (entry.fallback) call.attrs.emplace(entry.name, entry.fallback);
  }
}

}  // namespace expander
