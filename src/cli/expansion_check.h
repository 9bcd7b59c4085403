// `--check`: does the expanded graph compute what its source does?
#ifndef EXPANDER_CLI_EXPANSION_CHECK_H_
#define EXPANDER_CLI_EXPANSION_CHECK_H_

#include <string>
#include <vector>

#include "cli/flags.h"

namespace expander::cli {

// Runs the source and `chain`, on `input_files` and random values, and says on standard error that
// they agree. If they do not, the error names the first source node that differs or overflows.
// `chain` is one graph, or the pieces of a partition.
void CheckExpansion(const Model& source, const std::vector<const Graph*>& chain,
                    const std::vector<std::string>& input_files);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_EXPANSION_CHECK_H_
