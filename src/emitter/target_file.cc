// Target files: one op a line, then any of dtypes, `rank<=N` and `attr=value`.
#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "emitter/expansion_context.h"
#include "expander/expander.h"
#include "expander/registry.h"
#include "ir/xir_literals.h"
#include "support/foreign_files.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

// One line. An op is legal if any of its lines takes it.
struct Rule {
  std::vector<DType> dtypes;
  std::optional<int64_t> max_rank;
  Attrs attrs;
};
using Rules = std::multimap<std::string, Rule, std::less<>>;

// Splits at blanks and commas outside brackets and strings, up to a comment. Blanks around `=` and
// `<=` split nothing.
std::vector<std::string> Words(std::string_view line) {
  std::vector<std::string> words;
  int depth = 0;
  bool quoted = false;
  bool gap = true;
  for (const char c : line) {
    if (c == '#' && !quoted) break;
    if (!quoted && depth == 0 && (c == ',' || absl::ascii_isspace(c))) {
      gap = true;
      continue;
    }
    const bool joins = !words.empty() && (c == '=' || c == '<' || words.back().ends_with('='));
    if (std::exchange(gap, false) && !joins) words.emplace_back();
    words.back() += c;
    quoted ^= c == '"';
    if (!quoted) depth += static_cast<int>(c == '[') - static_cast<int>(c == ']');
  }
  return words;
}

// An op that nothing defines is legal too, unless it looks like a slip for one that exists.
std::string OpNamed(const std::string& word, const std::vector<std::string>& known) {
  Require(
      std::ranges::all_of(
          word,
          [](char c) { return IsIdentifierPart(c) || c == '.' || c == ':' || c == '-' || c < 0; }),
      "expected an op name, but found ", Quoted(word.substr(0, 40)));
  if (std::ranges::binary_search(known, word)) return word;
  const auto same_letters = std::ranges::find_if(known, [&](const std::string& name) {
    return absl::AsciiStrToLower(name) == absl::AsciiStrToLower(word);
  });
  return same_letters != known.end() ? *same_letters : word;
}

void AddCondition(Rule& rule, const std::string& word) {
  const std::string lower = absl::AsciiStrToLower(word);
  constexpr std::string_view kRank = "rank<=";
  if (lower.starts_with(kRank)) {
    const char* end = word.data() + word.size();
    const auto parsed = std::from_chars(word.data() + kRank.size(), end, rule.max_rank.emplace());
    Require(parsed.ec == std::errc() && parsed.ptr == end && *rule.max_rank >= 0,
            "expected a rank after rank<=, but found ", Quoted(word));
  } else if (const size_t equals = word.find('='); equals != std::string::npos) {
    const std::string name = word.substr(0, equals);
    Require(!name.empty() && std::ranges::all_of(name, IsIdentifierPart),
            "expected rank<=N or attr=value, but found ", Quoted(word));
    const std::string text = word.substr(equals + 1);
    const Attr value = ParseAttrText(text);
    // A bare word reads as a symbol, but means a string here.
    const bool bare = value.kind() == Attr::Kind::kInt && !value.as<SymInt>().is_constant();
    rule.attrs[name] = bare ? Attr(text) : value;
  } else {
    const std::optional<DType> dtype = DTypeNamed(lower);
    Require(dtype.has_value(), "expected a dtype such as f32, rank<=N or attr=value, but found ",
            Quoted(word),
            DidYouMean(lower, {"bool", "f16", "bf16", "f32", "f64", "i8", "u8", "i32", "i64"}));
    rule.dtypes.push_back(*dtype);
  }
}

// Numbers compare by value, and as f32, which is all that an ONNX file keeps of them.
bool SameValue(const Attr& a, const Attr& b) {
  if (a == b) return true;
  return Catching([&] { return a.as<std::vector<float>>() == b.as<std::vector<float>>(); })
      .value_or(false);
}

// An axis is the same from whichever end it is counted.
Attr Canonical(const Call& call, std::string_view name, const Attr& value) {
  const bool is_axis = name == "axis" && value.kind() == Attr::Kind::kInt &&
                       !call.operands.empty() && call.operands[0]->type().shape;
  return is_axis && value.as<SymInt>().max() < 0
             ? Attr(value.as<SymInt>() + call.operands[0]->rank())
             : value;
}

// Empty if `rule` takes the call.
std::string Objection(const Rule& rule, const Call& call) {
  const auto only = [&](const auto&... what) {
    return Text("the target takes ", call.op, " ", what..., " only");
  };
  const std::optional<DType> dtype = WorkingDType(call);
  if (dtype && !rule.dtypes.empty() && std::ranges::count(rule.dtypes, *dtype) == 0) {
    return only("for ", Join(rule.dtypes));
  }
  if (rule.max_rank) {
    const auto fits = [&](const TensorType& type) {
      return type.dtype == DType::kNone ||
             (type.shape && std::ssize(*type.shape) <= *rule.max_rank);
    };
    if (!std::ranges::all_of(call.operands, fits, [](const NodePtr& x) { return x->type(); }) ||
        !std::ranges::all_of(call.result_types, fits)) {
      return only("up to rank ", *rule.max_rank);
    }
  }
  for (const auto& [name, value] : rule.attrs) {
    const auto found = call.attrs.find(name);
    if (found == call.attrs.end() ||
        !SameValue(Canonical(call, name, found->second), Canonical(call, name, value))) {
      return only("with ", name, "=", value);
    }
  }
  return "";
}

Rules ParseRules(std::string_view text, std::string_view name) {
  RefuseUnlessText(text, name);
  std::vector<std::string> known;
  for (OpInfo& info : ListOps()) known.push_back(std::move(info.name));
  Rules rules;
  for (int number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    try {
      const std::vector<std::string> words = Words(text.substr(0, end));
      Rule rule;
      const std::string op = words.empty() ? "" : OpNamed(words.front(), known);
      for (size_t i = 1; i < words.size(); ++i) AddCondition(rule, words[i]);
      if (!words.empty()) rules.emplace(op, std::move(rule));
    } catch (const Error&) {
      RethrowWithin(Text(name, ":", number));
    }
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  Require(!rules.empty(), name, ": the target lists no op");
  return rules;
}

}  // namespace

absl::StatusOr<Target> ParseTarget(std::string_view text, std::string_view name) {
  return Catching([&] {
    const auto rules = std::make_shared<const Rules>(ParseRules(WithoutByteOrderMark(text), name));
    const std::filesystem::path path(name);
    Target target{path.filename().string(), path.stem().string()};
    target.is_legal = [rules](const Call& call) {
      const auto [first, last] = rules->equal_range(call.op);
      return std::any_of(first, last,
                         [&](const auto& line) { return Objection(line.second, call).empty(); });
    };
    std::vector<std::string> undefined;
    for (const auto& [op, rule] : *rules) {
      if (!MetaOpNamed(op) && !IrBuilderRegistry::Instance().HasOp(op)) undefined.push_back(op);
    }
    target.why_not = [rules, undefined](const Call& call) {
      if (const auto line = rules->find(call.op); line != rules->end())
        return Objection(line->second, call);
      for (const std::string& op : undefined) {
        if (DidYouMean(op, {call.op}).empty()) continue;
        return Text("the target lists ", op, " (did you mean ", call.op, "?)");
      }
      return std::string();
    };
    return target;
  });
}

}  // namespace expander
