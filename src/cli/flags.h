// The options that several commands share, and what they stand for.
#ifndef EXPANDER_CLI_FLAGS_H_
#define EXPANDER_CLI_FLAGS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/command.h"
#include "cli/runnable.h"
#include "support/status.h"

namespace expander::cli {

// --dim
class DimFlags {
 public:
  void Declare(Options& options);
  std::map<std::string, int64_t> Sizes() const;

 private:
  std::vector<std::string> assignments_;
};

struct Model {
  std::string path;
  Graph graph;
  Bindings bindings;
  // For a saved plan. The graph is then only its signature.
  std::optional<CompiledPlan> plan;

  // The value, or an error that starts with the model's path.
  template <typename T>
  T Must(absl::StatusOr<T> result) const {
    if (!result.ok()) Fail(path, ": ", std::string(result.status().message()));
    return *std::move(result);
  }
};

class BackendFlags;

// IN, --seed, --dim, --shape and --const
class ModelFlags {
 public:
  void Declare(Options& options);
  // `inputs` are the arguments of --input, which may override defaults.
  Model Load(std::vector<std::string> inputs = {}) const;
  // The same, but IN may be a saved plan. `all_states` is for a command that can draw their values.
  Model LoadToRun(const BackendFlags& backend, const std::vector<std::string>& inputs,
                  bool all_states = false) const;

 private:
  Model Unloaded() const;

  std::string path_;
  DimFlags dims_;
  std::vector<std::string> shapes_;
  std::vector<std::string> constants_;
  int64_t seed_ = 0;
};

// --backend, --threads, --device and --precision
class BackendFlags {
 public:
  void Declare(Options& options);
  // --limits, for a command whose kernels will run elsewhere.
  void DeclareLimits(Options& options);
  std::string name() const { return name_.empty() ? "cpu" : name_; }
  Backend backend() const { return ValueOrThrow(BackendNamed(name())); }
  // These show a progress line when standard error is a terminal.
  CompileOptions OptionsWith(const Bindings& bindings) const;
  Runnable Compile(const Model& model) const;
  CompiledPlan LoadPlan(const std::string& path) const;
  // Names a GPU on standard error, once: it may not be the one that the user has in mind.
  void AnnounceDevice(const Runnable& runnable);

 private:
  std::string name_;
  int64_t threads_ = 0;
  std::string device_;
  std::string precision_;
  std::string limits_;
  bool announced_ = false;
};

// --input
Option InputOption(std::vector<std::string>& files, std::string help);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_FLAGS_H_
