// Finds a valid call of an op, to show its expansion.
#ifndef EXPANDER_CLI_SAMPLE_CALL_H_
#define EXPANDER_CLI_SAMPLE_CALL_H_

#include <optional>
#include <string>

#include "expander/expander.h"

namespace expander::cli {

// The two halves of `OpInfo::signature`.
struct SignatureParts {
  std::string operands;
  std::string attributes;
};
SignatureParts PartsOf(const std::string& signature);

// The `.xir` of a graph that calls `op` once and expands to `target`, if a simple one does.
std::optional<std::string> FindSampleCall(const OpInfo& op, const Target& target);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_SAMPLE_CALL_H_
