#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>

#include "absl/strings/numbers.h"
#include "cli/command.h"
#include "cli/file_formats.h"
#include "cli/flags.h"
#include "cli/inputs.h"
#include "cli/target_flags.h"
#include "expander/audit.h"
#include "fmt/format.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

constexpr int64_t kAuditedSize = 32;

// The one element of `input` that broadcasting puts at the finding's place, else its range.
std::string InputAtFinding(const Tensor& input, const AuditFinding& finding) {
  if (input.size() == 0) return "empty";
  const ShapeVector& shape = input.shape();
  bool aligned = shape.size() <= finding.shape.size();
  int64_t position = 0;
  for (size_t back = shape.size(); aligned && back > 0; --back) {
    const int64_t size = shape[shape.size() - back];
    const size_t axis = finding.shape.size() - back;
    aligned = size == 1 || size == finding.shape[axis];
    position = position * size + finding.index[axis] % size;
  }
  if (aligned) return fmt::format("= {:.9g}", input.GetDouble(position));
  std::vector<double> values = input.ToDoubles();
  const bool has_nan = std::erase_if(values, [](double x) { return std::isnan(x); }) > 0;
  if (values.empty()) return "all NaN";
  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  return fmt::format("in [{:.9g}, {:.9g}]{}", *low, *high, has_nan ? " or NaN" : "");
}

std::string UlpText(double ulp) { return fmt::format("{:.3g} ULP", ulp); }

std::string FindingText(const Graph& graph, const AuditFinding& finding) {
  std::vector<std::string> inputs;
  for (const Tensor& input : finding.inputs) {
    const std::string& name = graph.value(graph.body.arguments[inputs.size()]).name;
    inputs.push_back(Text(QuotedUnlessPlain(name), " ", InputAtFinding(input, finding)));
  }
  std::string text = UlpText(finding.ulp);
  if (text != UlpText(finding.plain_ulp)) {
    text += Text(" (", UlpText(finding.plain_ulp), " before allowing for the condition number)");
  }
  if (!inputs.empty()) text += Text(" at ", Join(inputs));
  text += fmt::format("\n  element {} is {:.9g}, and should be {:.9g}\n", Text(finding.index),
                      finding.actual, finding.expected);
  if (!finding.lost_in.empty()) text += Text("  first lost in ", finding.lost_in, "\n");
  if (!finding.shows_in.empty()) text += Text("  shows in ", finding.shows_in, "\n");
  return text;
}

class AuditCommand : public Command {
 public:
  void Declare(Options& options) override {
    model_.Declare(options);
    options.push_back(InputOption(inputs_, "Tensors for the first run; they also give the sizes"));
    options.push_back({"--max-ulp", "X", &max_ulp_, "Fail if an output's error is larger"});
    options.push_back({"--plain", "", &plain_, "Do not divide errors by the condition number"});
    options.push_back({"--samples", "N", &samples_,
                       Text("Values to try for each float input (default ", samples_,
                            "); 0 audits only the first run")});
    options.push_back(
        {"-o,--output-dir", "DIR", &folder_, "Write the inputs that give the worst error here"});
    backend_.Declare(options);
    options.push_back({"--range", "", &range_,
                       "Instead, find the input sizes at which the graph is accurate on --target"});
    target_.Declare(options, TargetFlags::Presence::kOptional);
  }

  std::string Examples() const override {
    return "  expander audit softplus.xir --max-ulp 4\n"
           "  expander audit my_op.xir --plugin libmy_ops.so --backend vulkan -o worst\n"
           "  expander audit model.onnx --input image.npy --samples 0";
  }

  bool Run() override {
    const double limit = Limit();
    const Model model = model_.Load(inputs_);
    if (range_) return PrintRange(model);
    const AuditOptions options{backend_.OptionsWith(model.bindings), samples_, model.bindings.seed,
                               !plain_};
    std::vector<OutputAudit> audits;
    const auto run = [&](const std::vector<Tensor>& tensors) {
      return Catching(
          [&] { audits = ValueOrThrow(Audit(model.graph, backend_.backend(), tensors, options)); });
    };
    const FilledInputs inputs =
        model.Must(FindInputsThatRun(model.graph, model.bindings, inputs_, {kAuditedSize}, run));

    const AuditFinding* worst = nullptr;
    for (const OutputAudit& audit : audits) {
      const std::string name = QuotedUnlessPlain(audit.name);
      if (!audit.non_finite && !audit.worst) fmt::print("{}: {}\n", name, UlpText(0));
      for (const auto* finding : {&audit.non_finite, &audit.worst}) {
        if (!*finding) continue;
        fmt::print("{}: {}", name, FindingText(model.graph, **finding));
        if (worst == nullptr || (*finding)->ulp > worst->ulp) worst = &**finding;
      }
    }
    if (!folder_.empty())
      SaveTensors(worst ? worst->inputs : inputs.tensors, {}, folder_, "input", "npy");
    if (worst == nullptr || worst->ulp <= limit) return true;
    std::fflush(stdout);
    fmt::print(stderr, "{}: an error of {} is over --max-ulp {}\n", model.path, UlpText(worst->ulp),
               max_ulp_);
    return false;
  }

 private:
  bool PrintRange(const Model& model) const {
    const Graph lowered =
        model.Must(Expand(model.graph, target_.Load(), target_.OptionsFor(model)));
    RangeAudit audit;
    const auto run = [&](const std::vector<Tensor>& tensors) {
      return Catching(
          [&] { audit = ValueOrThrow(AuditRange(model.graph, lowered, tensors, model.bindings)); });
    };
    model.Must(FindInputsThatRun(model.graph, model.bindings, inputs_, {kAuditedSize}, run));
    fmt::print("error {:.1e} at a deviation of 3\n", audit.error);
    if (audit.greatest_deviation == 0) {
      fmt::print("not within {:.0e} even at a deviation of 1\n", audit.tolerance);
    } else {
      fmt::print("within {:.0e} for deviations from {:.0e} to {:.0e}\n", audit.tolerance,
                 audit.least_deviation, audit.greatest_deviation);
    }
    return true;
  }

  double Limit() const {
    double limit = std::numeric_limits<double>::infinity();
    if (!max_ulp_.empty() && !(absl::SimpleAtod(max_ulp_, &limit) && limit >= 0)) {
      throw UsageError(Text("--max-ulp takes a number of 0 or more, but is ", Quoted(max_ulp_)));
    }
    return limit;
  }

  ModelFlags model_;
  BackendFlags backend_;
  std::vector<std::string> inputs_;
  std::string max_ulp_;
  bool plain_ = false;
  bool range_ = false;
  TargetFlags target_;
  int64_t samples_ = AuditOptions().samples;
  std::string folder_;
};

const bool kAuditRegistered = RegisterCommand<AuditCommand>(
    "audit", "Find each output's worst error in ULP, its input and the node at fault");

}  // namespace
}  // namespace expander::cli
