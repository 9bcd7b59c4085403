#include "cli/target_flags.h"

#include <algorithm>
#include <cstdio>

#include "cli/statistics.h"
#include "fmt/format.h"
#include "support/strings.h"

namespace expander::cli {

Target LoadTargetAndWarn(const std::string& name_or_path) {
  Target target = ValueOrThrow(LoadTarget(name_or_path));
  for (const std::string& warning : target.warnings) fmt::print(stderr, "warning: {}\n", warning);
  return target;
}

void TargetFlags::Declare(Options& options, Presence presence) {
  const bool required = presence == Presence::kRequired;
  options.push_back({"-t,--target", "NAME|FILE", &target_,
                     Text("One that 'expander targets' lists, or a target file",
                          required ? "" : " (default: primitives)"),
                     required});
  options.push_back({.names = "--keep",
                     .value_name = "OP,OP",
                     .value = &keep_,
                     .help = "Ops that are legal besides the target's",
                     .separator = Option::Separator::kComma});
  options.push_back({"--opset", "N", &opset_,
                     "The ONNX opset to write (default: the target's, else the model's)"});
  options.push_back({.names = "--formulas",
                     .value = &formulas_,
                     .help = "Accurate over the whole range, or short (default: the target's)",
                     .choices = {"guarded", "plain"}});
  options.push_back({"--retype-io", "", &retype_io_,
                     "Give inputs and outputs the target's dtypes, instead of a Cast"});
}

Target TargetFlags::Load() const {
  Target target = LoadTargetAndWarn(target_);
  if (!formulas_.empty()) {
    target.formulas = formulas_ == "plain" ? Formulas::kPlain : Formulas::kGuarded;
  }
  return target;
}

absl::StatusOr<Target> TargetFlags::Amended(const Target& target,
                                            const std::vector<std::string>& lines) const {
  absl::StatusOr<Target> amended = ParseTarget(
      Text("@include \"", target_, "\"\n", Join(lines, "\n")), Text(target.name, ", amended"));
  if (amended.ok()) {
    amended->processor = target.processor;
    amended->formulas = target.formulas;
  }
  return amended;
}

ExpandOptions TargetFlags::OptionsFor(const Model& model) const {
  WarnOfMisspeltKeeps(model.graph);
  ExpandOptions options{model.bindings};
  options.keep = keep_;
  options.onnx_opset = opset_;
  options.retype_io = retype_io_;
  return options;
}

// Only a warning: one list may serve many models, and name ops that have no expander.
void TargetFlags::WarnOfMisspeltKeeps(const Graph& graph) const {
  if (keep_.empty()) return;
  std::vector<std::string> known;
  for (const OpInfo& op : ListOps()) known.push_back(op.name);
  for (const auto& [op, count] : OpsIn(graph)) known.push_back(op);
  for (const std::string& op : keep_) {
    if (std::ranges::count(known, op) > 0) continue;
    fmt::print(stderr, "warning: --keep: no expander or node has the op {}{}\n", Quoted(op),
               DidYouMean(op, known));
  }
}

}  // namespace expander::cli
