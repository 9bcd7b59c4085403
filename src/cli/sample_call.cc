// A signature has no types, so a call is found by trial: change one thing in an earlier call, and
// keep the change if it brings an error not seen before, which means that the body got further.
#include "cli/sample_call.h"

#include <algorithm>
#include <array>
#include <random>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

// A type stands for an input of the graph, and a tensor for a constant.
constexpr std::array kSampleOperands = {"f32[n, 4]",       "f32[4, 4]",
                                        "f32[4, 4, 4, 4]", "f32[4, 4, 4]",
                                        "i64[4, 4]",       "bool[4, 4]",
                                        "f32[4]",          "f32[]",
                                        "i8[4, 4]",        "i64[4]",
                                        "i64[1](1)",       "i64[2](2, 2)",
                                        "i64[](1)",        "i8[]",
                                        "f32[4, 2]",       "i64[4, 1]",
                                        "f32[4, 4, 4, 2]", "i64[4](1, 1, 2, 2)",
                                        "i8[4, 4, 4, 4]"};
constexpr std::array kSampleAttributes = {"1", "[2, 2]", "2",       "[1, 1]",   "[1, 0]",
                                          "0", "[4]",    "\"add\"", "\"ij->i\""};
constexpr std::array kSampleDTypes = {"i8", "f16"};

// An operand or an attribute of the call. An empty value leaves it out.
struct Slot {
  std::string name;
  bool is_operand = false;
  bool is_optional = false;
  std::string_view value;
};
using SampleCall = std::vector<Slot>;

// Attributes that have a default are left to it, and so get no slot.
void AddSlots(const std::string& list, bool are_operands, SampleCall& call) {
  for (absl::string_view entry : absl::StrSplit(list, ',')) {
    entry = absl::StripSuffix(absl::StripAsciiWhitespace(entry), "...");
    const bool is_optional = absl::ConsumeSuffix(&entry, "?");
    if (!entry.empty() && IsIdentifierStart(entry[0]) &&
        std::ranges::all_of(entry, IsIdentifierPart)) {
      call.push_back({std::string(entry), are_operands, is_optional});
    }
  }
}

void DrawValue(Slot& slot, size_t draw) {
  const auto pick = [&](const auto& values) { return values[draw % values.size()]; };
  const bool is_dtype = slot.name.ends_with("type") || slot.name == "to";
  slot.value = slot.is_operand ? pick(kSampleOperands)
               : is_dtype      ? pick(kSampleDTypes)
                               : pick(kSampleAttributes);
}

std::string CallText(const std::string& op, const SampleCall& call) {
  std::vector<std::string> inputs;
  std::vector<std::string> operands;
  std::vector<std::string> attributes;
  for (const auto& [name, is_operand, is_optional, value] : call) {
    if (!is_operand) {
      if (!value.empty()) attributes.push_back(Text(name, " = ", value));
    } else if (value.ends_with(']')) {
      inputs.push_back(Text("%", name, ": ", value));
      operands.push_back("%" + name);
    } else {
      operands.emplace_back(value.empty() ? "_" : value);
    }
  }
  while (!operands.empty() && operands.back() == "_") operands.pop_back();
  return Text("xir 1\ngraph @sample(", Join(inputs), ") {\n  %sample = ", QuotedUnlessPlain(op),
              "(", Join(operands), ")", attributes.empty() ? "" : " {" + Join(attributes) + "}",
              "\n  return %sample\n}\n");
}

// The words of a message, without the types and numbers that differ from call to call.
std::string KindOfError(const absl::Status& status) {
  std::set<std::string> words;
  for (const absl::string_view word : absl::StrSplit(status.message(), absl::ByAnyChar(" \n:"))) {
    if (std::ranges::all_of(word, absl::ascii_isalpha)) words.emplace(word);
  }
  return Join(words);
}

// Gives every required operand one type.
SampleCall UniformCall(const SignatureParts& signature, size_t draw) {
  SampleCall call;
  AddSlots(signature.operands, true, call);
  AddSlots(signature.attributes, false, call);
  for (Slot& slot : call) {
    if (!slot.is_optional) DrawValue(slot, slot.is_operand ? draw : 0);
  }
  return call;
}

std::optional<std::string> Search(const std::string& op, const SignatureParts& signature,
                                  const Target& target) {
  constexpr size_t kAttempts = 5000;
  std::mt19937 bits;
  std::vector<SampleCall> kept;
  std::set<std::string> errors_seen;
  for (size_t attempt = 0; attempt < kAttempts; ++attempt) {
    const bool is_start = attempt < kSampleOperands.size();
    // The larger of two draws favours the calls that were kept last.
    SampleCall call = is_start ? UniformCall(signature, attempt)
                               : kept[std::max(bits() % kept.size(), bits() % kept.size())];
    for (bool again = !is_start && !call.empty(); again; again = bits() % 2 == 0) {
      Slot& slot = call[bits() % call.size()];
      DrawValue(slot, bits());
      if (slot.is_optional && bits() % 2 == 0) slot.value = "";
    }
    const std::string text = CallText(op, call);
    // A call on a constant would fold away, and show nothing.
    if (!call.empty() && call.front().value.ends_with(')')) continue;
    absl::StatusOr<Graph> graph = ParseXir(text);
    if (graph.ok()) graph = Expand(*graph, target);
    if (graph.ok()) return text;
    if (errors_seen.insert(KindOfError(graph.status())).second) kept.push_back(std::move(call));
  }
  return std::nullopt;
}

}  // namespace

SignatureParts PartsOf(const std::string& signature) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(signature, absl::MaxSplits(';', 1));
  return {std::string(absl::StripAsciiWhitespace(parts.first)),
          std::string(absl::StripAsciiWhitespace(parts.second))};
}

std::optional<std::string> FindSampleCall(const OpInfo& op, const Target& target) {
  // Without a signature, the number of operands is a guess too.
  return Search(op.name, PartsOf(op.signature.empty() ? "x, y?, z?" : op.signature), target);
}

}  // namespace expander::cli
