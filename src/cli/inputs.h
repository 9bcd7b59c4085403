// Gives each input of a graph its tensor, from a file or at random.
#ifndef EXPANDER_CLI_INPUTS_H_
#define EXPANDER_CLI_INPUTS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "expander/expander.h"

namespace expander::cli {

// Each argument is NAME=FILE.
std::map<std::string, Tensor> LoadNamedInputs(const Graph& graph,
                                              const std::vector<std::string>& arguments);

// An argument is NAME=FILE, or a FILE for the next input that is neither named nor a constant.
std::vector<Tensor> LoadInputs(const Graph& graph, const Bindings& bindings,
                               const std::vector<std::string>& arguments);

struct FilledInputs {
  std::vector<Tensor> tensors;
  // The sizes that neither `bindings` nor a file settled.
  std::map<std::string, int64_t> guessed_sizes;
};
// As `LoadInputs`, but the inputs that are left get random values, the same ones every time. Open
// sizes take each of `guesses` in turn until `run` succeeds; if it never does, its first error is
// returned.
absl::StatusOr<FilledInputs> FindInputsThatRun(
    const Graph& graph, const Bindings& bindings, const std::vector<std::string>& arguments,
    const ShapeVector& guesses, const std::function<absl::Status(const std::vector<Tensor>&)>& run);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_INPUTS_H_
