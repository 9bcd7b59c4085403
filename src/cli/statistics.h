// Counts of nodes and bytes, and the tables that show them.
#ifndef EXPANDER_CLI_STATISTICS_H_
#define EXPANDER_CLI_STATISTICS_H_

#include <cstddef>
#include <map>
#include <string>

#include "expander/obstacle.h"
#include "expander/runtime.h"

namespace expander::cli {

// How often each op occurs, sub-graphs included.
using OpCounts = std::map<std::string, size_t>;
OpCounts OpsIn(const Graph& graph);

// Constants count as weights, and not as nodes.
struct GraphSize {
  OpCounts ops;
  size_t nodes = 0;
  size_t weight_bytes = 0;
};
GraphSize SizeOf(const Graph& graph);

// The counts before and after expansion. A short table sums up the ops that changed least.
enum class Length { kShort, kFull };
std::string StatisticsText(const Graph& source, const Graph& result, Length length);
// The count and the cause, in a line.
std::string SummaryText(const Obstacle& obstacle);
std::string StatisticsText(const ExecutableStats& stats);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_STATISTICS_H_
