#include <algorithm>
#include <array>
#include <optional>
#include <random>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "cli/command.h"
#include "expander/expander.h"
#include "fmt/core.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

struct SignatureParts {
  std::string operands;
  std::string attributes;
};

SignatureParts PartsOf(const std::string& signature) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(signature, absl::MaxSplits(';', 1));
  return {std::string(absl::StripAsciiWhitespace(parts.first)),
          std::string(absl::StripAsciiWhitespace(parts.second))};
}

// The names in a list that are neither optional nor have a default.
std::vector<std::string> RequiredNames(const std::string& list) {
  std::vector<std::string> names;
  for (const absl::string_view entry : absl::StrSplit(list, ',')) {
    std::string name(absl::StripSuffix(absl::StripAsciiWhitespace(entry), "..."));
    const auto is_letter = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    if (!name.empty() && !absl::ascii_isdigit(name[0]) && std::ranges::all_of(name, is_letter)) {
      names.push_back(std::move(name));
    }
  }
  return names;
}

// A signature has no types, so a sample is found by trying calls until one expands. A type stands
// for an input of the graph, and a tensor for a constant.
constexpr std::array kSampleOperands = {
    "f32[n, 4]", "f32[4, 4]", "f32[4, 4, 4, 4]", "f32[4, 4, 4]", "i64[4, 4]", "bool[4, 4]",
    "f32[4]",    "f32[]",     "i8[4, 4]",        "i64[4]",       "i32[4, 4]", "i64[1](1)",
    "i64[](1)",  "i8[](0)",   "i64[2](4, 4)",    "f32[](1.0)",   "i64[4, 1]"};
constexpr std::array kSampleAttributes = {"1", "[2, 2]", "2", "[1, 1]", "f32", "[1, 0]", "0", "i8"};

class SampleCalls {
 public:
  SampleCalls(std::string op, const SignatureParts& signature)
      : op_(std::move(op)),
        operands_(RequiredNames(signature.operands)),
        attributes_(RequiredNames(signature.attributes)) {}

  // The first calls give all operands one type; later ones vary more and more of them.
  std::string Next() {
    const size_t usual = calls_ % kSampleOperands.size();
    const size_t percent_varied = calls_++ / kSampleOperands.size();
    std::vector<std::string> inputs;
    std::vector<std::string> operands;
    for (const std::string& name : operands_) {
      const bool vary = bits_() % 100 < percent_varied;
      const std::string_view sample =
          kSampleOperands[vary ? bits_() % kSampleOperands.size() : usual];
      if (!sample.ends_with(')')) inputs.push_back(Text("%", name, ": ", sample));
      operands.push_back(sample.ends_with(')') ? std::string(sample) : "%" + name);
    }
    std::vector<std::string> attributes;
    attributes.reserve(attributes_.size());
    for (const std::string& name : attributes_) {
      attributes.push_back(
          Text(name, " = ", kSampleAttributes[bits_() % kSampleAttributes.size()]));
    }
    return Text("xir 1\ngraph @sample(", Join(inputs), ") {\n  %result = ", QuotedUnlessPlain(op_),
                "(", Join(operands), ")", attributes.empty() ? "" : " {" + Join(attributes) + "}",
                "\n  return %result\n}\n");
  }

 private:
  std::string op_;
  std::vector<std::string> operands_;
  std::vector<std::string> attributes_;
  size_t calls_ = 0;
  std::mt19937 bits_;
};

std::string SampleExpansion(const OpInfo& op, const Target& target) {
  constexpr int kAttempts = 3000;
  // Without a signature, the number of operands is a guess too.
  const std::vector<std::string> signatures = op.signature.empty()
                                                  ? std::vector<std::string>{"x", "a, b", "a, b, c"}
                                                  : std::vector{op.signature};
  for (const std::string& signature : signatures) {
    SampleCalls calls(op.name, PartsOf(signature));
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const std::string call = calls.Next();
      const absl::StatusOr<Graph> source = ParseXir(call);
      const absl::StatusOr<Graph> result = source.ok() ? Expand(*source, target) : source;
      if (!result.ok()) continue;
      return Text("A sample call:\n", call, "\nExpanded for ", target.name, ":\n",
                  PrintXir(*result));
    }
  }
  return "No simple call suits this op. Write one in a .xir file, and run 'expander expand' on "
         "it.\n";
}

std::string_view KindOf(const OpInfo& op) {
  return op.is_meta_op ? "meta-op" : op.is_built_in ? "built-in" : "plug-in";
}

class OpsCommand : public Command {
 public:
  void Declare(Options& options) override {
    options.push_back({"NAME", "OP", &name_, "Show this op's operands, attributes and expansion"});
    options.push_back({"-t,--target", "NAME|FILE", &target_, "The target of the sample expansion"});
  }

  std::string Examples() const override {
    return "  expander ops\n  expander ops Softmax\n  expander ops Tanh --target aicore";
  }

  bool Run() override {
    const std::vector<OpInfo> ops = ListOps();
    if (name_.empty()) {
      for (const OpInfo& op : ops)
        fmt::print("{:<40} {:<8} {}\n", op.name, KindOf(op), op.signature);
      return true;
    }
    const OpInfo& op = Find(ops);
    const Target target = ValueOrThrow(LoadTarget(target_));
    fmt::print("{} ({})\n", op.name, KindOf(op));
    if (!op.signature.empty()) {
      const SignatureParts parts = PartsOf(op.signature);
      fmt::print("operands:   {}\nattributes: {}\n",
                 parts.operands.empty() ? "none" : parts.operands,
                 parts.attributes.empty() ? "none" : parts.attributes);
    }
    fmt::print("\n{}", SampleExpansion(op, target));
    return true;
  }

 private:
  const OpInfo& Find(const std::vector<OpInfo>& ops) const {
    std::vector<std::string> names;
    for (const OpInfo& op : ops) {
      if (op.name == name_) return op;
      names.push_back(op.name);
    }
    Fail("there is no op ", Quoted(name_), DidYouMean(name_, names));
  }

  std::string name_;
  std::string target_ = "primitives";
};

const bool kOpsRegistered = RegisterCommand<OpsCommand>("ops", "List the ops, or describe one");

}  // namespace
}  // namespace expander::cli
