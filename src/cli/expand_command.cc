#include <algorithm>
#include <chrono>
#include <cstdio>
#include <optional>

#include "cli/command.h"
#include "cli/dot.h"
#include "cli/expansion_check.h"
#include "cli/file_formats.h"
#include "cli/flags.h"
#include "cli/statistics.h"
#include "cli/target_flags.h"
#include "expander/onnx.h"
#include "fmt/core.h"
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
          "The passes to run (default: expand,simplify)",
          false,
          {"expand", "simplify", "fuse"},
          kComma},
         {"--check", "", &check_, "Interpret source and result; name the first node that differs"},
         InputOption(inputs_, "Tensors for --check; the other inputs are random"),
         {"--explain", "", &explain_,
          "Tell which expanders fired or declined, and what was not fused"},
         {"--provenance", "", &provenance_, "Note on each node the expanders that made it"},
         {"--print-after-all", "", &print_after_all_, "Show the graph after each pass"},
         {"--stats", "", &stats_, "Count the ops before and after"}});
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
    const Model model = model_.Load();
    const Target target = target_.Load();
    const ExpandOptions quiet = OptionsFor(model);
    const ExpandOptions verbose = WithReports(quiet);
    // A device that names an opset takes ONNX, so text shows what the file would hold.
    const bool fuses = std::ranges::count(quiet.passes, "fuse") > 0;
    const auto expand =
        format_ == ".onnx" || (target.max_opset != 0 && !fuses) ? ExpandToOnnx : Expand;

    const auto start = std::chrono::steady_clock::now();
    const Graph result = model.Must(expand(model.graph, target, verbose));
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    if (stats_) {
      fmt::print(stderr, "{}expanded in {:.1f} ms\n", StatisticsText(model.graph, result),
                 time.count());
    }
    if (explain_ && passes_.empty() && format_ == ".xir") ExplainFusion(result, target, verbose);
    if (check_) {
      CheckExpansion(model, result, inputs_,
                     [&](const Graph& graph) { return expand(graph, target, quiet); });
      fmt::print(stderr, "check: the source and the result agree\n");
    }
    Write(result);
    return true;
  }

 private:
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
    options.note = [](std::string_view line) { fmt::print(stderr, "note: {}\n", line); };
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
  std::string format_;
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
