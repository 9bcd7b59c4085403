// The reports of --stats.
#ifndef EXPANDER_CLI_STATISTICS_H_
#define EXPANDER_CLI_STATISTICS_H_

#include <string>

#include "expander/runtime.h"

namespace expander::cli {

// How often each op occurs before and after expansion, sub-graphs included.
std::string StatisticsText(const Graph& source, const Graph& result);
std::string StatisticsText(const ExecutableStats& stats);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_STATISTICS_H_
