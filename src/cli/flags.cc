#include "cli/flags.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <utility>

#include "absl/strings/numbers.h"
#include "cli/file_formats.h"
#include "cli/given_defaults.h"
#include "cli/inputs.h"
#include "cli/shape_flag.h"
#include "fmt/format.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

// Stays silent for short waits, and wipes its line at the end.
auto ProgressLine() {
  using Clock = std::chrono::steady_clock;
  return [start = Clock::now()](size_t done, size_t total) {
    if (Clock::now() - start < std::chrono::milliseconds(500)) return;
    fmt::print(stderr, "\r\x1b[K");
    if (done < total) fmt::print(stderr, "compiling kernels: {} of {}", done, total);
  };
}

}  // namespace

void DimFlags::Declare(Options& options) {
  options.push_back({.names = "--dim",
                     .value_name = "NAME=N",
                     .value = &assignments_,
                     .help = "Fix a symbolic size, such as batch=1",
                     .separator = Option::Separator::kComma});
}

std::map<std::string, int64_t> DimFlags::Sizes() const {
  std::map<std::string, int64_t> sizes;
  for (const std::string& assignment : assignments_) {
    const size_t equals = assignment.rfind('=');
    int64_t size = 0;
    if (equals == 0 || equals == std::string::npos ||
        !absl::SimpleAtoi(assignment.substr(equals + 1), &size) || size < 0) {
      throw UsageError(Text("--dim: expected NAME=N, N from 0 up, but found ", Quoted(assignment)));
    }
    const std::string name = assignment.substr(0, equals);
    if (sizes.try_emplace(name, size).first->second != size) {
      throw UsageError(Text("--dim: ", Quoted(name), " is given two sizes"));
    }
  }
  return sizes;
}

void ModelFlags::Declare(Options& options) {
  options.push_back({"IN", "FILE", &path_, "The model: .onnx, .pt2 or .xir", /*required=*/true});
  dims_.Declare(options);
  options.push_back(
      {"--shape", "NAME=N,N", &shapes_, "Fix an input's sizes, such as x=1,3,224,224"});
  options.push_back({"--const", "NAME=FILE", &constants_, "Fix an input to a .npy or .pb tensor"});
  options.push_back({"--seed", "N", &seed_, "Of random ops, and of the values that audit draws"});
}

// In steps, since GCC 12 destroys a nested aggregate twice if a later initialiser throws.
Model ModelFlags::Unloaded() const {
  Model model{path_};
  model.bindings.dims = dims_.Sizes();
  return model;
}

Model ModelFlags::Load(std::vector<std::string> inputs) const {
  Model model = Unloaded();
  model.bindings.seed = static_cast<uint64_t>(seed_);
  inputs.insert(inputs.end(), constants_.begin(), constants_.end());
  model.graph = WithGivenDefaults(LoadGraph(path_), inputs);
  for (const std::string& shape : shapes_) FixShape(shape, model.graph, model.bindings);
  model.bindings.constants = LoadNamedInputs(model.graph, constants_);
  return model;
}

Model ModelFlags::LoadToRun(const BackendFlags& backend, const std::vector<std::string>& inputs,
                            bool all_states) const {
  if (!IsPlanFile(path_)) return Load(inputs);
  if (!constants_.empty() || seed_ != 0)
    throw UsageError("a plan is compiled already; give --const and --seed to expander compile");
  Model model = Unloaded();
  model.plan = backend.LoadPlan(path_);
  model.graph = SignatureOf(model.plan->info(), all_states ? std::nullopt : std::optional(inputs));
  for (const std::string& shape : shapes_) FixShape(shape, model.graph, model.bindings);
  return model;
}

void BackendFlags::Declare(Options& options) {
  options.push_back({.names = "--backend",
                     .value = &name_,
                     .help = "Where the graph runs (default: cpu)",
                     .choices = {kBackendNames.begin(), kBackendNames.end()}});
  options.push_back({"--threads", "N", &threads_, "CPU threads (default: one for each core)"});
  options.push_back({"--device", "NAME", &device_, "A GPU, by its index or part of its name"});
  options.push_back({.names = "--precision",
                     .value = &precision_,
                     .help = "f16 stores f32 weights and intermediates in half precision",
                     .choices = {"f32", "f16"}});
}

void BackendFlags::DeclareLimits(Options& options) {
  options.push_back({"--limits", "LIST", &limits_,
                     "A Vulkan device's limits: minimum, or as `expander devices` lists them"});
}

CompileOptions BackendFlags::OptionsWith(const Bindings& bindings) const {
  CompileOptions options{bindings};
  options.threads = static_cast<int>(threads_);
  options.device = device_;
  options.limits = limits_;
  options.store_f16 = precision_ == "f16";
  if (isatty(STDERR_FILENO) != 0) options.progress = ProgressLine();
  return options;
}

Runnable BackendFlags::Compile(const Model& model) const {
  if (model.plan) return {*model.plan, model.graph, static_cast<int>(threads_)};
  return {model.Must(expander::Compile(model.graph, backend(), OptionsWith(model.bindings))),
          backend()};
}

CompiledPlan BackendFlags::LoadPlan(const std::string& path) const {
  if (!precision_.empty())
    throw UsageError("a plan is compiled already; give --precision to expander compile");
  CompiledPlan plan = ValueOrThrow(expander::LoadPlan(path, {.device = device_}));
  const std::string_view own = kBackendNames[static_cast<size_t>(plan.info().backend)];
  Require(name_.empty() || name_ == own, path, ": the plan is for the backend ", own, ", not ",
          name_);
  return plan;
}

void BackendFlags::AnnounceDevice(const Runnable& runnable) {
  const bool is_gpu =
      runnable.backend() == Backend::kVulkan || runnable.backend() == Backend::kMetal;
  if (is_gpu && !std::exchange(announced_, true)) {
    fmt::print(stderr, "running on {}\n", runnable.stats().device);
  }
}

Option InputOption(std::vector<std::string>& files, std::string help) {
  return {.names = "-i,--input",
          .value_name = "[NAME=]FILE",
          .value = &files,
          .help = std::move(help),
          .separator = Option::Separator::kSpace};
}

}  // namespace expander::cli
