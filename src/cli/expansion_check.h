// `expand --check`: does the expanded graph compute what its source does?
#ifndef EXPANDER_CLI_EXPANSION_CHECK_H_
#define EXPANDER_CLI_EXPANSION_CHECK_H_

#include <functional>
#include <string>
#include <vector>

#include "cli/flags.h"

namespace expander::cli {

using Expansion = std::function<absl::StatusOr<Graph>(const Graph&)>;

// Interprets both graphs, on `input_files` and random values. If their results differ, the error
// names the first source node that `expand`, which made `result`, gets wrong.
void CheckExpansion(const Model& source, const Graph& result,
                    const std::vector<std::string>& input_files, const Expansion& expand);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_EXPANSION_CHECK_H_
