#include <algorithm>
#include <cstdio>

#include "cli/command.h"
#include "cli/flags.h"
#include "cli/inputs.h"
#include "cli/statistics.h"
#include "fmt/format.h"
#include "nlohmann/json.hpp"
#include "support/strings.h"

namespace expander::cli {
namespace {

struct Measurement {
  // Sorted.
  std::vector<double> microseconds;
  ExecutableStats stats;
  std::vector<KernelProfile> profile;

  double median() const {
    const size_t count = microseconds.size();
    return (microseconds[(count - 1) / 2] + microseconds[count / 2]) / 2;
  }
};

double BillionsPerSecond(double amount, const KernelProfile& kernel) {
  return kernel.microseconds > 0 ? amount / kernel.microseconds / 1e3 : 0;
}

std::string MeasurementText(const Measurement& measured) {
  std::string text =
      fmt::format("median: {:.1f} us (least {:.1f}, most {:.1f}, {} runs)\n{}", measured.median(),
                  measured.microseconds.front(), measured.microseconds.back(),
                  measured.microseconds.size(), StatisticsText(measured.stats));
  if (measured.profile.empty()) return text;
  text +=
      fmt::format("\n{:>10} {:>8} {:>8}  {}\n", "us", "GB/s", "GFLOP/s", "kernel: source nodes");
  for (const KernelProfile& kernel : measured.profile) {
    std::vector<std::string> nodes;
    for (const std::string& node : kernel.source_nodes) nodes.push_back(QuotedUnlessPlain(node));
    text += fmt::format("{:10.1f} {:8.1f} {:8.1f}  {}: {}\n", kernel.microseconds,
                        BillionsPerSecond(kernel.bytes, kernel),
                        BillionsPerSecond(kernel.flops, kernel), kernel.kernel, Join(nodes));
  }
  return text;
}

std::string MeasurementJson(const Measurement& measured) {
  nlohmann::json json = {
      {"median_us", measured.median()},         {"min_us", measured.microseconds.front()},
      {"max_us", measured.microseconds.back()}, {"runs", measured.microseconds.size()},
      {"kernels", measured.stats.kernels},      {"compile_ms", measured.stats.compile_ms},
      {"device", measured.stats.device},        {"host_ops", measured.stats.host_ops}};
  for (const KernelProfile& kernel : measured.profile) {
    json["profile"].push_back({{"kernel", kernel.kernel},
                               {"source_nodes", kernel.source_nodes},
                               {"us", kernel.microseconds},
                               {"gb_per_s", BillionsPerSecond(kernel.bytes, kernel)},
                               {"gflop_per_s", BillionsPerSecond(kernel.flops, kernel)}});
  }
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

class BenchCommand : public Command {
 public:
  void Declare(Options& options) override {
    model_.Declare(options);
    options.push_back(InputOption(inputs_, "Tensors to time on; the other inputs are random"));
    options.push_back({"--runs", "N", &runs_, "Timed runs (default: about a second's worth)"});
    options.push_back({"--json", "", &json_, "Print one JSON object"});
    options.push_back({"--profile", "", &profile_, "Add time, GB/s and GFLOP/s for each kernel"});
    backend_.Declare(options);
  }

  std::string Examples() const override {
    return "  expander bench model.onnx --dim batch=1 --dim seq=128 --threads 1\n"
           "  expander bench model.onnx --input ids.npy mask.npy --profile --json";
  }

  bool Run() override {
    const Model model = model_.LoadToRun(backend_, inputs_, /*all_states=*/true);
    const Runnable executable = backend_.Compile(model);
    absl::StatusOr<std::vector<double>> trial;
    const auto run = [&](const std::vector<Tensor>& inputs) {
      trial = executable.Time(inputs, 1);
      return trial.status();
    };
    const FilledInputs inputs =
        model.Must(FindInputsThatRun(model.graph, model.bindings, inputs_, {1, 16}, run));
    for (const auto& [name, size] : inputs.guessed_sizes) {
      fmt::print(stderr, "note: the size {} is taken as {}; set it with --dim\n", Quoted(name),
                 size);
    }
    const int runs = runs_ > 0 ? static_cast<int>(runs_) : RunsInASecond(trial->front());
    Measurement measured{model.Must(executable.Time(inputs.tensors, runs)), executable.stats()};
    std::ranges::sort(measured.microseconds);
    if (profile_) measured.profile = model.Must(executable.Profile(inputs.tensors, runs));
    fmt::print("{}", json_ ? MeasurementJson(measured) : MeasurementText(measured));
    return true;
  }

 private:
  static int RunsInASecond(double microseconds) {
    return static_cast<int>(std::clamp(1e6 / microseconds, 5.0, 1000.0));
  }

  ModelFlags model_;
  BackendFlags backend_;
  std::vector<std::string> inputs_;
  int64_t runs_ = 0;
  bool json_ = false;
  bool profile_ = false;
};

const bool kBenchRegistered =
    RegisterCommand<BenchCommand>("bench", "Time a model, with its inputs resident on the device");

}  // namespace
}  // namespace expander::cli
