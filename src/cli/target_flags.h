// The options of the commands that take a model to a target.
#ifndef EXPANDER_CLI_TARGET_FLAGS_H_
#define EXPANDER_CLI_TARGET_FLAGS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cli/flags.h"

namespace expander::cli {

// As `LoadTarget`, with its warnings on standard error.
Target LoadTargetAndWarn(const std::string& name_or_path);

// --target, --keep, --opset, --formulas and --retype-io
class TargetFlags {
 public:
  enum class Presence { kOptional, kRequired };

  void Declare(Options& options, Presence presence);
  Target Load() const;
  // `target`, as `Load` gave it, with more lines in its file.
  absl::StatusOr<Target> Amended(const Target& target, const std::vector<std::string>& lines) const;
  ExpandOptions OptionsFor(const Model& model) const;

 private:
  void WarnOfMisspeltKeeps(const Graph& graph) const;

  std::string target_ = "primitives";
  std::vector<std::string> keep_;
  int64_t opset_ = 0;
  std::string formulas_;
  bool retype_io_ = false;
};

}  // namespace expander::cli

#endif  // EXPANDER_CLI_TARGET_FLAGS_H_
