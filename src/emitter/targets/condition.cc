#include "emitter/targets/condition.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "emitter/expansion_context.h"
#include "emitter/targets/onnx_conventions.h"
#include "ir/xir_literals.h"
#include "support/limits.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander::target_file {
namespace {

using Subject = Condition::Subject;
using Relation = Condition::Relation;
using Kind = Attr::Kind;

constexpr const char* kConstant = "constant";
constexpr const char* kAbsentOperand = "absent";

DType ParseDType(const std::string& word, std::string_view expected,
                 std::vector<std::string> other_words = {}) {
  const std::string lower = absl::AsciiStrToLower(word);
  if (const std::optional<DType> dtype = DTypeNamed(lower)) return *dtype;
  // NumPy's and ONNX's spellings are too far from ours for a guess by letters.
  std::string guess = lower == "float" ? "f32" : lower == "half" ? "f16" : lower;
  for (const std::string_view kind : {"float", "fp", "int", "uint"}) {
    if (guess.starts_with(kind)) guess.erase(1, kind.size() - 1);
  }
  other_words.insert(other_words.end(),
                     {"bool", "f16", "bf16", "f32", "f64", "i8", "u8", "i32", "i64"});
  Fail("expected ", expected, ", but found ", Quoted(word),
       DTypeNamed(guess) ? Text("; did you mean ", guess, "?") : DidYouMean(lower, other_words));
}

std::vector<std::string> Choices(std::string_view text) {
  std::vector<std::string> choices(1);
  bool quoted = false;
  for (const char c : text) {
    quoted ^= c == '"';
    if (c == '|' && !quoted) {
      choices.emplace_back();
    } else {
      choices.back() += c;
    }
  }
  return choices;
}

Attr ParseValue(const Condition& condition, const std::string& text) {
  if (condition.subject == Subject::kResult) return ParseDType(text, "a dtype such as f32");
  if (condition.subject == Subject::kOperand) {
    const std::string lower = absl::AsciiStrToLower(text);
    if (lower == kConstant || lower == kAbsentOperand) return lower;
    if (lower == "const") Fail("expected constant, but found ", Quoted(text));
    return ParseDType(text, "constant, absent or a dtype", {kConstant, kAbsentOperand});
  }
  if (condition.subject == Subject::kRank) {
    int64_t rank = 0;
    Require(absl::SimpleAtoi(text, &rank) && rank >= 0, "expected a rank, but found ",
            Quoted(text));
    return rank;
  }
  Require(!text.empty(), "expected a value after ", condition.name);
  const Attr value = ParseAttrText(text);
  // A bare word reads as a symbol, or `none` as no value, but means a string here.
  const bool bare = !value || (value.kind() == Kind::kInt && !value.as<SymInt>().is_constant());
  Require(condition.relation == Relation::kOneOf ||
              (!bare && (value.kind() == Kind::kInt || value.kind() == Kind::kFloat)),
          "expected a number as the bound of ", condition.name, ", but found ", Quoted(text));
  return bare ? Attr(text) : value;
}

// As f32, which is all that an ONNX file keeps of a float.
std::optional<std::vector<float>> NumbersIn(const Attr& value) {
  if (!value || value.kind() == Kind::kString) return {};
  auto numbers = Catching([&] { return value.as<std::vector<float>>(); });
  return numbers.ok() ? std::optional(*std::move(numbers)) : std::nullopt;
}

// An axis is the same from whichever end it is counted, and a set of axes in whichever order.
std::optional<std::vector<float>> CanonicalNumbers(const Call& call, std::string_view name,
                                                   const Attr& value) {
  std::optional<std::vector<float>> numbers = NumbersIn(value);
  if (!numbers || (name != "axis" && name != "axes")) return numbers;
  if (call.operands.empty() || !call.operands[0]->type().shape) return numbers;
  const size_t added = call.op == "onnx.Unsqueeze" ? numbers->size() : call.op == "onnx.OneHot";
  for (float& axis : *numbers) {
    if (axis < 0) axis += static_cast<float>(call.operands[0]->shape().size() + added);
  }
  std::ranges::sort(*numbers);
  return numbers;
}

const Node* OperandOf(const Condition& condition, const Call& call) {
  if (!condition.operand || *condition.operand >= call.operands.size()) return nullptr;
  const Node* operand = call.operands[*condition.operand].get();
  return operand->dtype() == DType::kNone ? nullptr : operand;
}

// Null if the call has no such attribute, and nothing if its value is not known.
std::optional<Attr> AttributeOf(const Condition& condition, const Call& call) {
  if (const auto found = call.attrs.find(condition.name); found != call.attrs.end()) {
    return found->second;
  }
  const Node* operand = OperandOf(condition, call);
  if (operand == nullptr) return ImpliedAttr(call, condition.name);
  const Attr value = operand->GetValue();
  const bool small =
      value.kind() != Kind::kTensor || value.as<Tensor>().size() <= kMaxKnownContents;
  const std::optional<std::vector<float>> numbers = small ? NumbersIn(value) : std::nullopt;
  if (!numbers) return {};
  if (numbers->empty()) return ImpliedAttr(call, condition.name);
  return IsFloat(operand->dtype()) ? Attr(*numbers) : Attr(value.as<ShapeVector>());
}

// `rank<=N` is about every operand and result, and the other relations about the first operand.
std::optional<Attr> RankOf(const Condition& condition, const Call& call) {
  std::vector<const TensorType*> types;
  for (const NodePtr& operand : call.operands) types.push_back(&operand->type());
  for (const TensorType& type : call.result_types) types.push_back(&type);
  if (condition.relation != Relation::kAtMost && !types.empty()) types.resize(1);
  int64_t rank = 0;
  for (const TensorType* type : types) {
    if (type->dtype == DType::kNone) continue;
    if (!type->shape) return {};
    rank = std::max<int64_t>(rank, std::ssize(*type->shape));
  }
  return rank;
}

// What the condition is held against: null if the call has none, and nothing if it is not known.
std::optional<Attr> Observed(const Condition& condition, const Call& call) {
  const auto dtype_or_null = [](DType dtype) { return dtype == DType::kNone ? Attr() : dtype; };
  switch (condition.subject) {
    case Subject::kDType:
      return dtype_or_null(WorkingDType(call).value_or(DType::kNone));
    case Subject::kResult:
      return dtype_or_null(call.result_types.empty() ? DType::kNone : call.result_types[0].dtype);
    case Subject::kOperand: {
      const Node* operand = OperandOf(condition, call);
      return dtype_or_null(operand == nullptr ? DType::kNone : operand->dtype());
    }
    case Subject::kRank:
      return RankOf(condition, call);
    case Subject::kAttribute:
      return AttributeOf(condition, call);
  }
  return {};
}

bool IsAmongChoices(const Condition& condition, const Call& call, const Attr& value) {
  if (std::ranges::count(condition.values, value) > 0) return true;
  if (value.kind() == Kind::kDType) return false;
  const auto numbers = CanonicalNumbers(call, condition.name, value);
  if (!numbers) return false;
  const auto is_choice = [&](const std::vector<float>& entries) {
    return std::ranges::any_of(condition.values, [&](const Attr& choice) {
      return CanonicalNumbers(call, condition.name, choice) == entries;
    });
  };
  // `strides=1|2` is a choice for each entry.
  return is_choice(*numbers) ||
         (condition.values.size() > 1 &&
          std::ranges::all_of(*numbers, [&](float entry) { return is_choice({entry}); }));
}

std::string ValueText(const Attr& value) {
  if (value.kind() == Kind::kDType) return Text(value.as<DType>());
  return value.kind() == Kind::kString ? QuotedUnlessPlain(value.as<std::string>()) : Text(value);
}

std::string ValuesText(const std::vector<Attr>& values, std::string_view separator) {
  std::vector<std::string> texts(values.size());
  std::ranges::transform(values, texts.begin(), ValueText);
  return Join(texts, separator);
}

}  // namespace

Condition Condition::Parse(const std::string& word) {
  const size_t split = word.find_first_of("=<>");
  if (split == std::string::npos) {
    const DType dtype = ParseDType(word, "a dtype such as f32, rank<=N or attr=value");
    return {Subject::kDType, Relation::kOneOf, "", {dtype}};
  }
  Condition condition{Subject::kAttribute, Relation::kOneOf, word.substr(0, split)};
  const bool bound = word[split] != '=';
  if (bound) condition.relation = word[split] == '<' ? Relation::kAtMost : Relation::kAtLeast;
  const std::string text = word.substr(std::min(split + (bound ? 2 : 1), word.size()));
  Require(!condition.name.empty() && std::ranges::all_of(condition.name, IsIdentifierPart) &&
              (!bound || word[split + 1] == '=') && text.find_first_of("=<>") != 0,
          "expected NAME=VALUE, NAME<=N or NAME>=N, but found ", Quoted(word));

  constexpr std::string_view kOperand = "operand";
  const std::string lower = absl::AsciiStrToLower(condition.name);
  uint32_t position = 0;
  if (lower == "rank") {
    condition.subject = Subject::kRank;
  } else if (lower == "result") {
    condition.subject = Subject::kResult;
  } else if (lower.starts_with(kOperand) &&
             absl::SimpleAtoi(lower.substr(kOperand.size()), &position)) {
    condition.subject = Subject::kOperand;
    condition.operand = position;
  }
  if (condition.subject != Subject::kAttribute) condition.name = lower;
  Require(!bound || condition.subject == Subject::kRank || condition.subject == Subject::kAttribute,
          "expected = after ", condition.name, ", but found ", Quoted(word));
  for (const std::string& choice : bound ? std::vector{text} : Choices(text)) {
    condition.values.push_back(ParseValue(condition, choice));
  }
  return condition;
}

bool Condition::Holds(const Call& call) const {
  const std::optional<Attr> value = Observed(*this, call);
  if (!value) return false;
  if (!*value) return subject != Subject::kAttribute || relation != Relation::kOneOf;
  if (subject == Subject::kOperand && std::ranges::count(values, Attr(kConstant)) > 0 &&
      call.operands[*operand]->GetValue()) {
    return true;
  }
  if (relation == Relation::kOneOf) return IsAmongChoices(*this, call, *value);
  const auto numbers = CanonicalNumbers(call, name, *value);
  const float bound = CanonicalNumbers(call, name, values.front())->front();
  return numbers && std::ranges::all_of(*numbers, [&](float entry) {
           return relation == Relation::kAtMost ? entry <= bound : entry >= bound;
         });
}

std::optional<Condition> Condition::FittedTo(const Call& call) const {
  if (Holds(call)) return *this;
  const std::optional<Attr> value = Observed(*this, call);
  if (!value || !*value || (subject == Subject::kOperand && values[0].kind() == Kind::kString)) {
    return {};
  }
  Condition fitted = *this;
  fitted.values = {*value};
  if (relation == Relation::kOneOf) return fitted;
  const auto numbers = CanonicalNumbers(call, name, *value);
  if (!numbers) return {};
  const auto [least, most] = std::ranges::minmax(*numbers);
  const float bound = relation == Relation::kAtMost ? most : least;
  const bool whole = -1e9F < bound && bound < 1e9F && bound == static_cast<int32_t>(bound);
  fitted.values = {whole ? Attr(static_cast<int32_t>(bound)) : Attr(bound)};
  return fitted;
}

std::string Condition::ToString() const {
  if (subject == Subject::kDType) return ValuesText(values, " ");
  const char* sign = relation == Relation::kOneOf    ? "="
                     : relation == Relation::kAtMost ? "<="
                                                     : ">=";
  return Text(name, sign, ValuesText(values, "|"));
}

std::string Condition::Demand() const {
  if (subject == Subject::kDType) return Text("for ", ValuesText(values, ", "));
  const bool highest_rank = subject == Subject::kRank && relation == Relation::kAtMost;
  return highest_rank ? Text("up to rank ", values.front()) : Text("with ", ToString());
}

}  // namespace expander::target_file
