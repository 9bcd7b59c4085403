#include <algorithm>
#include <chrono>
#include <cstdio>
#include <optional>
#include <utility>

#include "cli/command.h"
#include "cli/dot.h"
#include "cli/expansion_check.h"
#include "cli/file_formats.h"
#include "cli/flags.h"
#include "cli/json_reports.h"
#include "cli/smallest_change.h"
#include "cli/statistics.h"
#include "cli/target_flags.h"
#include "expander/obstacle.h"
#include "expander/onnx.h"
#include "fmt/format.h"
#include "support/file_writing.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

class ExpandCommand : public Command {
 public:
  void Declare(Options& options) override {
    constexpr auto kComma = Option::Separator::kComma;
    model_.Declare(options);
    target_.Declare(options, TargetFlags::Presence::kOptional);
    options.insert(
        options.end(),
        {{"-o,--output", "OUT", &output_, "Write .xir, .onnx or .dot instead of printing"},
         {"--partial", "", &partial_, "Leave in place the ops that cannot be made legal"},
         {"--passes",
          "",
          &passes_,
          "The passes to run (default: raise,expand,simplify)",
          false,
          {"raise", "expand", "simplify", "fuse"},
          kComma},
         {"--check", "", &check_, "Run source and result; name the first node that differs"},
         InputOption(inputs_, "Tensors for --check; the other inputs are random"),
         {"--report", "FILE.json", &report_, "Write what was rewritten, assumed and left illegal"},
         {"--explain", "", &explain_,
          "Tell which expanders fired or declined, and what was not fused"},
         {"--provenance", "", &provenance_, "Note on each node the expanders that made it"},
         {"--print-after-all", "", &print_after_all_, "Show the graph after each pass"},
         {"--stats", "", &stats_, "Count every op before and after"}});
  }

  std::string Examples() const override {
    return "  expander expand model.onnx\n"
           "  expander expand model.onnx --target npu.target --check -o lowered.onnx\n"
           "  expander expand model.onnx --keep Softmax,LayerNorm --dim batch=1 -o graph.dot";
  }

  bool Run() override {
    format_ = output_.empty() ? ".xir" : ExtensionOf(output_);
    if (format_ != ".xir" && format_ != ".onnx" && format_ != ".dot") {
      throw UsageError(Text("--output: ", Quoted(output_), " must end in .xir, .onnx or .dot"));
    }
    if (!inputs_.empty() && !check_) throw UsageError("--input is for --check, which is not given");
    if (!report_.empty() && ExtensionOf(report_) != ".json" && !report_.starts_with("/dev/")) {
      throw UsageError(Text("--report: ", Quoted(report_), " must end in .json"));
    }
    Model model = model_.Load();
    const Target target = target_.Load();
    // Made first, so that a report that cannot be written costs no old output.
    std::optional<Draft> report;
    if (!report_.empty()) report.emplace(report_);
    std::optional<Graph> result;
    const absl::Status status = Catching([&] { LowerCheckAndWrite(model, target, result); });
    if (report) {
      findings_.error = std::string(status.message());
      report->Write(ReportJson(model, target, result ? &*result : nullptr, findings_));
      report->Commit();
    }
    ThrowUnlessOk(status);
    return true;
  }

 private:
  void LowerCheckAndWrite(Model& model, const Target& target, std::optional<Graph>& result) {
    const ExpandOptions quiet = OptionsFor(model);
    ExpandOptions verbose = WithReports(quiet);
    findings_.Listen(verbose);

    const auto start = std::chrono::steady_clock::now();
    absl::StatusOr<Graph> lowered = Lower(model.graph, target, verbose);
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    if (!lowered.ok()) {
      Fail(model.path, ": ", std::string(lowered.status().message()),
           SuggestChange(model.graph, target, quiet));
    }
    result = *std::move(lowered);
    if (!partial_) findings_.obstacles.clear();
    for (const Obstacle& obstacle : findings_.obstacles) {
      fmt::print(stderr, "left illegal: {}\n", SummaryText(obstacle));
    }
    if (explain_ && passes_.empty() && format_ == ".xir") ExplainFusion(*result, target, verbose);
    if (check_) CheckExpansion(model, {&*result}, inputs_);
    const Length length = stats_ ? Length::kFull : Length::kShort;
    const std::string statistics =
        stats_ || !output_.empty() ? StatisticsText(model.graph, *result, length) : "";
    // Writing would otherwise be the peak of memory.
    if (report_.empty()) model.graph = {};
    Write(*result);
    fmt::print(stderr, "{}", statistics);
    if (stats_) fmt::print(stderr, "expanded in {:.1f} ms\n", time.count());
  }

  absl::StatusOr<Graph> Lower(const Graph& graph, const Target& target,
                              const ExpandOptions& options) const {
    const auto runs = [&](const char* pass) {
      return std::ranges::count(options.passes, pass) > 0;
    };
    // A device that names an opset takes ONNX, so text shows what the file would hold.
    if (format_ == ".onnx" || (target.max_opset != 0 && !runs("fuse"))) {
      return ExpandToOnnx(graph, target, options);
    }
    absl::StatusOr<Graph> result = Expand(graph, target, options);
    if (!result.ok() || options.partial || !runs("expand")) return result;
    const absl::Status status = CheckLegal(*result, target, options);
    if (!status.ok()) return status;
    return result;
  }

  std::string SuggestChange(const Graph& graph, const Target& target, ExpandOptions options) {
    const auto lower_with = [&](const Lines& lines, std::vector<Obstacle>& obstacles) {
      const absl::StatusOr<Target> amended = target_.Amended(target, lines);
      options.obstacle = [&](const Obstacle& obstacle) { obstacles.push_back(obstacle); };
      return amended.ok() ? Lower(graph, *amended, options) : amended.status();
    };
    const Trial trial = [&](const Lines& lines, std::vector<Obstacle>& obstacles) {
      return lower_with(lines, obstacles).ok();
    };
    findings_.change = SmallestChange(findings_.obstacles, trial);
    // A meta-op is written as ONNX ops, and those are what a target of ONNX ops has to list.
    const auto names_meta_op = [](const std::string& line) {
      return MetaOpNamed(line.substr(0, line.find(' '))).has_value();
    };
    if (format_ == ".onnx" && std::ranges::any_of(findings_.change, names_meta_op)) {
      std::vector<Obstacle> written;
      const absl::StatusOr<Graph> result = lower_with(findings_.change, written);
      if (result.ok()) CheckLegal(*result, target, options).IgnoreError();
      const Lines lines = SmallestChange(written, trial);
      if (!lines.empty() && lines.size() <= findings_.change.size() + 1) findings_.change = lines;
    }
    if (findings_.change.empty()) return "";
    return Text("\nthe whole model lowers with this added to ", target.name, ":\n  ",
                Join(findings_.change, "\n  "));
  }

  ExpandOptions OptionsFor(const Model& model) const {
    ExpandOptions options = target_.OptionsFor(model);
    options.partial = partial_;
    if (!passes_.empty()) {
      options.passes = passes_;
    } else if (format_ == ".dot") {
      options.passes.emplace_back("fuse");
    }
    return options;
  }

  ExpandOptions WithReports(ExpandOptions options) const {
    if (explain_) options.explain = [](std::string_view line) { fmt::print(stderr, "{}\n", line); };
    if (print_after_all_) {
      options.after_pass = [this](std::string_view pass, const Graph& graph) {
        fmt::print(stderr, "# after {}\n{}", pass,
                   PrintXir(graph, {.provenance = provenance_, .elide_weights = true}));
      };
    }
    return options;
  }

  // The default passes do not fuse, but what fusion would do is part of the explanation.
  static void ExplainFusion(const Graph& result, const Target& target,
                            const ExpandOptions& options) {
    ExpandOptions fusion;
    fusion.passes = {"fuse"};
    fusion.explain = options.explain;
    ValueOrThrow(Expand(result, target, fusion));
  }

  void Write(const Graph& result) const {
    if (format_ == ".onnx") return ThrowUnlessOk(SaveOnnx(result, output_));
    const std::string text =
        format_ == ".dot" ? PrintDot(result) : PrintXir(result, {.provenance = provenance_});
    if (output_.empty()) {
      fmt::print("{}", text);
    } else {
      WriteFileAtomically(output_, text);
    }
  }

  ModelFlags model_;
  TargetFlags target_;
  std::string output_;
  std::string report_;
  std::string format_;
  Findings findings_;
  std::vector<std::string> passes_;
  std::vector<std::string> inputs_;
  bool partial_ = false;
  bool check_ = false;
  bool explain_ = false;
  bool provenance_ = false;
  bool print_after_all_ = false;
  bool stats_ = false;
};

const bool kExpandRegistered =
    RegisterCommand<ExpandCommand>("expand", "Rewrite a model into the ops of a target");

}  // namespace
}  // namespace expander::cli
