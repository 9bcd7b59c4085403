// The reports of --stats.
#ifndef EXPANDER_CLI_STATISTICS_H_
#define EXPANDER_CLI_STATISTICS_H_

#include <cstddef>
#include <map>
#include <string>

#include "expander/runtime.h"

namespace expander::cli {

// How often each op occurs, sub-graphs included.
using OpCounts = std::map<std::string, size_t>;
OpCounts OpsIn(const Graph& graph);

// The counts before and after expansion.
std::string StatisticsText(const Graph& source, const Graph& result);
std::string StatisticsText(const ExecutableStats& stats);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_STATISTICS_H_
