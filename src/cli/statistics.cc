#include "cli/statistics.h"

#include <array>
#include <cstddef>
#include <map>

#include "fmt/core.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

void CountOps(const Block& block, OpCounts& counts) {
  for (const Operation& node : block.nodes) {
    ++counts[node.op];
    for (const Block& inner : node.blocks) CountOps(inner, counts);
  }
}

}  // namespace

OpCounts OpsIn(const Graph& graph) {
  OpCounts counts;
  CountOps(graph.body, counts);
  return counts;
}

std::string StatisticsText(const Graph& source, const Graph& result) {
  constexpr std::string_view kRow = "{:<36} {:>8} {:>8}\n";
  using BeforeAndAfter = std::array<size_t, 2>;
  std::map<std::string, BeforeAndAfter> counts;
  for (const auto& [op, count] : OpsIn(source)) counts[op][0] = count;
  for (const auto& [op, count] : OpsIn(result)) counts[op][1] = count;
  std::string text = fmt::format(kRow, "op", "before", "after");
  BeforeAndAfter total{};
  for (const auto& [op, count] : counts) {
    text += fmt::format(kRow, QuotedUnlessPlain(op), count[0], count[1]);
    total = {total[0] + count[0], total[1] + count[1]};
  }
  return text + fmt::format(kRow, "all nodes", total[0], total[1]);
}

std::string StatisticsText(const ExecutableStats& stats) {
  return fmt::format("device: {}\nkernels: {} ({} distinct, ready in {:.1f} ms)\nhost ops: {}\n",
                     stats.device, stats.kernels, stats.kernels_loaded, stats.compile_ms,
                     stats.host_ops.empty() ? "none" : Join(stats.host_ops));
}

}  // namespace expander::cli
