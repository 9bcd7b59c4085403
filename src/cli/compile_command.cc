#include <algorithm>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "cli/command.h"
#include "cli/flags.h"
#include "expander/plan.h"
#include "fmt/format.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

// Names may hold '=', so an input's name decides where one ends.
void AddStateBinding(const std::string& binding, const Graph& graph, PlanOptions& options) {
  size_t equals = binding.find('=');
  if (equals == std::string::npos)
    throw UsageError(Text("--state: expected INPUT=OUTPUT or auto, but found ", Quoted(binding)));
  for (const ValueId id : graph.body.arguments) {
    const std::string& name = graph.value(id).name;
    if (binding.starts_with(name + "=")) equals = std::max(equals, name.size());
  }
  const std::string input = binding.substr(0, equals);
  if (!options.state.emplace(input, binding.substr(equals + 1)).second)
    throw UsageError(Text("--state: ", Quoted(input), " is given twice"));
}

std::string PlanText(const std::string& path, const PlanInfo& plan) {
  std::string text =
      Text(path, ": ", kBackendNames[static_cast<size_t>(plan.backend)], " (", plan.machine, ")\n");
  const auto add = [&](const char* role, const ValueInfo& value, const std::string& more) {
    text += Text("  ", role, " ", QuotedUnlessPlain(value.name), ": ", value.type, more, "\n");
  };
  for (const ValueInfo& input : plan.inputs) add("input", input, "");
  for (const StateInfo& state : plan.states) {
    add("state", state.input,
        Text(" <- ", QuotedUnlessPlain(state.output), state.in_place ? ", in place" : ""));
  }
  for (const ValueInfo& output : plan.outputs) add("output", output, "");
  return text;
}

class CompileCommand : public Command {
 public:
  void Declare(Options& options) override {
    model_.Declare(options);
    options.push_back({"-o,--output", "FILE", &path_, "The plan to write", /*required=*/true});
    options.push_back(
        {"--isa", "LEVEL", &isa_,
         "What kernels may use, such as portable, avx2 or avx512 (default: all here)"});
    options.push_back({.names = "--state",
                       .value_name = "INPUT=OUTPUT",
                       .value = &states_,
                       .help = "Keep an input on the device, and replace it by an output after "
                               "each run; * is a wildcard, and auto finds caches",
                       .separator = Option::Separator::kComma});
    backend_.Declare(options);
    backend_.DeclareLimits(options);
  }

  std::string Examples() const override {
    return "  expander compile model.onnx -o model.xplan --isa avx2\n"
           "  expander compile decoder.onnx -o decoder.xplan --state 'past.*=present.*'\n"
           "A plan holds machine code: run only those that you would trust as a library.";
  }

  bool Run() override {
    const Model model = model_.Load();
    std::error_code ignored;
    Require(!std::filesystem::equivalent(model.path, path_, ignored), path_,
            ": a plan cannot take the place of its model, which it does not hold");
    PlanOptions options{backend_.OptionsWith(model.bindings), isa_};
    for (const std::string& state : states_) {
      options.find_state |= state == "auto";
      if (state != "auto") AddStateBinding(state, model.graph, options);
    }
    fmt::print(
        "{}",
        PlanText(path_, model.Must(SavePlan(model.graph, backend_.backend(), path_, options))));
    return true;
  }

 private:
  ModelFlags model_;
  BackendFlags backend_;
  std::string path_;
  std::string isa_;
  std::vector<std::string> states_;
};

const bool kCompileRegistered = RegisterCommand<CompileCommand>(
    "compile", "Save a model as a plan, which runs with no compiler");

}  // namespace
}  // namespace expander::cli
