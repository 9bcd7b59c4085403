#include <cstdio>

#include "cli/command.h"
#include "cli/file_formats.h"
#include "cli/flags.h"
#include "cli/inputs.h"
#include "cli/npy.h"
#include "cli/statistics.h"
#include "fmt/format.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

class RunModelCommand : public Command {
 public:
  void Declare(Options& options) override {
    model_.Declare(options);
    options.push_back(InputOption(inputs_, ".npy or .pb tensors, in order or by name"));
    options.push_back({"-o,--output-dir", "DIR", &folder_, "Where to write output_0.npy, ...",
                       /*required=*/true});
    options.push_back({.names = "--format",
                       .value = &format_,
                       .help = "The outputs' format (default: npy)",
                       .choices = {"npy", "pb"}});
    options.push_back({"--stats", "", &stats_, "Report the device, kernels and any host ops"});
    backend_.Declare(options);
  }

  std::string Examples() const override {
    return "  expander run model.onnx --input ids.npy mask.npy --output-dir out\n"
           "  expander run model.xir --input x=x.pb --output-dir out --format pb --backend vulkan";
  }

  bool Run() override {
    const Model model = model_.LoadToRun(backend_, inputs_);
    // First, since a model that cannot run is better refused by its op than by an input's file.
    const Runnable executable = backend_.Compile(model);
    const std::vector<Tensor> inputs = LoadInputs(model.graph, model.bindings, inputs_);
    const std::vector<Tensor> results = model.Must(executable.Run(inputs));
    backend_.AnnounceDevice(executable);

    const ExecutableStats stats = executable.stats();
    std::vector<std::string> names = model.graph.output_names;
    names.insert(names.end(), stats.updated_inputs.begin(), stats.updated_inputs.end());
    const std::vector<std::string> paths = SaveTensors(results, names, folder_, "output", format_);

    for (size_t i = 0; i < results.size(); ++i) {
      const std::string& path = paths[i];
      fmt::print("{}: {} {}\n", path, QuotedUnlessPlain(names[i]), results[i].type().ToString());
      if (format_ == "npy" && !NumPyHas(results[i].dtype())) {
        fmt::print(stderr,
                   "note: NumPy has no {}, so {} holds its bits; --format pb keeps the type\n",
                   NameOf(results[i].dtype()), path);
      }
    }
    if (stats_) fmt::print(stderr, "{}", StatisticsText(stats));
    return true;
  }

 private:
  ModelFlags model_;
  BackendFlags backend_;
  std::vector<std::string> inputs_;
  std::string folder_;
  std::string format_ = "npy";
  bool stats_ = false;
};

const bool kRunRegistered = RegisterCommand<RunModelCommand>("run", "Run a model on tensor files");

}  // namespace
}  // namespace expander::cli
