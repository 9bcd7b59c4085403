// Reads target files: on each line an op and its conditions, or a directive about the whole device.
#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "emitter/targets/built_in_targets.h"
#include "emitter/targets/rules.h"
#include "emitter/targets/vocabulary.h"
#include "support/files.h"
#include "support/foreign_files.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace target_file {
namespace {

namespace fs = std::filesystem;
using Subject = Condition::Subject;
using Words = std::span<const std::string>;

// Files that include one another twice over would otherwise take exponential time.
constexpr int kMaxIncludes = 64;

// Splits at blanks and commas outside brackets and strings, up to a comment. Blanks around a
// relation or a `|` split nothing.
std::vector<std::string> WordsOf(std::string_view line) {
  constexpr std::string_view kJoiners = "=<>|";
  const auto joins = [&](char c) { return kJoiners.find(c) != std::string_view::npos; };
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
    const bool joined = !words.empty() && (joins(c) || joins(words.back().back()));
    if (std::exchange(gap, false) && !joined) words.emplace_back();
    words.back() += c;
    quoted ^= c == '"';
    if (!quoted) depth += static_cast<int>(c == '[') - static_cast<int>(c == ']');
  }
  return words;
}

std::vector<std::vector<std::string>> LinesOf(std::string_view text) {
  std::vector<std::vector<std::string>> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.push_back(WordsOf(text.substr(0, end)));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  return lines;
}

bool IsDirective(Words line) { return !line.empty() && line.front().starts_with('@'); }

std::string Found(Words words) { return words.empty() ? "nothing" : Quoted(Join(words, " ")); }

// The dtypes of a line make one condition, wherever they stand.
std::vector<Condition> ConditionsIn(Words words) {
  std::vector<Condition> conditions;
  for (const std::string& word : words) {
    Condition condition = Condition::Parse(word);
    const auto dtypes = std::ranges::find(conditions, Subject::kDType, &Condition::subject);
    if (condition.subject == Subject::kDType && dtypes != conditions.end()) {
      dtypes->values.push_back(condition.values.front());
    } else {
      conditions.push_back(std::move(condition));
    }
  }
  return conditions;
}

double CostIn(const Condition& condition) {
  const auto cost = Catching([&] { return condition.values.front().as<double>(); });
  Require(condition.relation == Condition::Relation::kOneOf && condition.values.size() == 1 &&
              cost.ok() && std::isfinite(*cost) && *cost >= 0,
          "expected cost=N, N from 0 up, but found ", condition);
  return *cost;
}

class TargetReader {
 public:
  Target Read(std::string_view text, std::string_view name) && {
    const fs::path path(name);
    target_.name = path.filename().string();
    target_.processor = path.stem().string();
    ReadFile(text, std::string(name));
    Require(!rules_.empty(), name, ": the target lists no op");
    Install(std::move(rules_), target_);
    return std::move(target_);
  }

 private:
  struct OpenFile {
    std::string name;
    // The first release had no directives, and let slips pass. Its files must still load.
    bool has_directives;
    size_t line = 0;
  };

  void ReadFile(std::string_view text, const std::string& name) {
    text = WithoutByteOrderMark(text);
    RefuseUnlessText(text, name);
    const auto lines = LinesOf(text);
    open_.push_back({name, std::ranges::any_of(lines, IsDirective)});
    for (const Words line : lines) {
      const size_t number = ++open_.back().line;
      if (line.empty()) continue;
      try {
        IsDirective(line) ? ReadDirective(line) : ReadRule(line);
      } catch (const Error&) {
        RethrowWithin(Text(name, ":", number));
      }
    }
    open_.pop_back();
  }

  void Warn(const std::string& message) {
    target_.warnings.push_back(Text(open_.back().name, ":", open_.back().line, ": ", message));
  }

  void ReportSlip(const std::string& message) {
    if (open_.back().has_directives) Fail(message);
    Warn(message);
  }

  // An op that nothing here defines is legal too: a plug-in or the device itself may know it.
  std::string ReadOp(const std::string& word) {
    const auto fits = [](char c) { return IsIdentifierPart(c) || c == ':' || c == '-'; };
    Require(std::ranges::all_of(word, fits), "expected an op name, but found ",
            Quoted(word.substr(0, 40)));
    std::string op = vocabulary_.OpNamed(word);
    if (vocabulary_.Knows(op)) return op;
    const std::string guess = vocabulary_.Suggestion(op);
    if (op.starts_with("onnx.") && !guess.empty()) {
      ReportSlip(Text("ONNX has no op ", op, guess));
    } else if (op.starts_with("onnx.") || !guess.empty()) {
      Warn(Text("no expander has the op ", op, guess));
    }
    return op;
  }

  void ReadRule(Words line) {
    const std::string op = ReadOp(line.front());
    Rule rule;
    for (Condition& condition : ConditionsIn(line.subspan(1))) {
      if (absl::AsciiStrToLower(condition.name) == "cost") {
        rule.cost = CostIn(condition);
        continue;
      }
      const std::string fault = vocabulary_.Fault(op, condition);
      if (!fault.empty()) ReportSlip(fault);
      if (condition.subject == Subject::kAttribute) {
        condition.operand = vocabulary_.OperandNamed(op, condition.name);
      }
      rule.conditions.push_back(std::move(condition));
    }
    rules_.emplace(op, std::move(rule));
  }

  void ReadDirective(Words line) {
    using Directive = std::pair<std::string_view, void (TargetReader::*)(Words)>;
    static constexpr std::array kDirectives = {Directive{"@formulas", &TargetReader::ReadFormulas},
                                               Directive{"@include", &TargetReader::ReadInclude},
                                               Directive{"@opset", &TargetReader::ReadOpset},
                                               Directive{"@static", &TargetReader::ReadStatic},
                                               Directive{"@tensors", &TargetReader::ReadTensors},
                                               Directive{"@without", &TargetReader::ReadWithout}};
    const std::string word = absl::AsciiStrToLower(line.front());
    std::vector<std::string> names;
    for (const auto& [name, read] : kDirectives) {
      if (name == word) return (this->*read)(line.subspan(1));
      names.emplace_back(name);
    }
    const std::string guess = DidYouMean(word.substr(0, word.find('=')), names);
    Fail("there is no directive ", Quoted(line.front()),
         guess.empty() ? Text("; there are ", Join(names)) : guess);
  }

  void ReadFormulas(Words words) {
    const std::string level = absl::AsciiStrToLower(Join(words, " "));
    Require(level == "guarded" || level == "plain", "expected guarded or plain, but found ",
            Found(words), DidYouMean(level, {"guarded", "plain"}));
    target_.formulas = level == "plain" ? Formulas::kPlain : Formulas::kGuarded;
  }

  void ReadOpset(Words words) {
    Require(words.size() == 1 && absl::SimpleAtoi(words.front(), &target_.max_opset) &&
                target_.max_opset > 0,
            "expected an opset such as 13, but found ", Found(words));
  }

  void ReadStatic(Words words) {
    Require(words.empty(), "expected nothing after @static, but found ", Found(words));
    target_.static_sizes = true;
  }

  void ReadTensors(Words words) {
    Require(!words.empty(), "expected dtypes or rank<=N after @tensors");
    target_.dtypes.clear();
    target_.max_rank.reset();
    for (const Condition& condition : ConditionsIn(words)) {
      if (condition.subject == Subject::kDType) {
        target_.dtypes = Attr(condition.values).as<std::vector<DType>>();
        continue;
      }
      Require(
          condition.subject == Subject::kRank && condition.relation == Condition::Relation::kAtMost,
          "expected dtypes or rank<=N after @tensors, but found ", condition);
      target_.max_rank = condition.values.front().as<int64_t>();
    }
  }

  void ReadWithout(Words words) {
    Require(!words.empty(), "expected ops after @without");
    for (const std::string& word : words) {
      const std::string op = rules_.contains(word) ? word : ReadOp(word);
      if (rules_.erase(op) > 0) continue;
      const std::string qualified = vocabulary_.OpNamed("onnx." + op);
      Require(!rules_.contains(qualified), "the target does not list ", op, "; did you mean ",
              qualified, "?");
      Warn(Text("the lines above do not list ", op));
    }
  }

  void ReadInclude(Words words) {
    std::string name = Join(words, " ");
    if (name.size() > 1 && name.starts_with('"') && name.ends_with('"')) {
      name = name.substr(1, name.size() - 2);
    }
    Require(!name.empty(), "expected a built-in target or a file after @include");
    Require(++includes_ <= kMaxIncludes, "a target may include at most ", kMaxIncludes, " files");
    // Text that came through a pipe has no folder of its own.
    const fs::path including = open_.back().name;
    const fs::path path = (fs::is_fifo(including) ? fs::path() : including.parent_path()) / name;
    if (MeansBuiltInTarget(name, path)) return IncludeBuiltIn(name);

    Require(!fs::exists(path) || fs::is_regular_file(path), path.string(), ": not a file");
    for (const OpenFile& open : open_) {
      std::error_code no_such_file;
      Require(!fs::equivalent(open.name, path, no_such_file), open.name, " includes itself");
    }
    ReadFile(LoadFile(path).bytes, path);
  }

  void IncludeBuiltIn(const std::string& name) {
    if (const auto text = EmbeddedTargetFile(name)) return ReadFile(*text, name);
    const Rule rule{.predicate = ValueOrThrow(BuiltInTarget(name)).is_legal};
    for (const std::string_view op : MetaOpNames::kAll) rules_.emplace(op, rule);
  }

  Vocabulary vocabulary_;
  Target target_;
  Rules rules_;
  std::vector<OpenFile> open_;
  int includes_ = 0;
};

}  // namespace
}  // namespace target_file

absl::StatusOr<Target> ParseTarget(std::string_view text, std::string_view name) {
  return Catching([&] { return target_file::TargetReader().Read(text, name); });
}

}  // namespace expander
