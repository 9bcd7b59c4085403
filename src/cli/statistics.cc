#include "cli/statistics.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "fmt/format.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

void CountOps(const Block& block, OpCounts& counts) {
  for (const Operation& node : block.nodes) {
    ++counts[node.op];
    for (const Block& inner : node.blocks) CountOps(inner, counts);
  }
}

void Measure(const Block& block, GraphSize& size) {
  for (const Operation& node : block.nodes) {
    for (const Block& inner : node.blocks) Measure(inner, size);
    if (node.op != kConstantOp && node.op != "onnx.Constant") {
      ++size.ops[node.op];
      ++size.nodes;
      continue;
    }
    for (const auto& [name, attr] : node.attrs) {
      if (attr.kind() != Attr::Kind::kTensor) continue;
      const auto tensor = attr.as<Tensor>();
      const size_t bits = tensor.dtype() == DType::kBool ? 8 : BitWidth(tensor.dtype());
      size.weight_bytes += (static_cast<size_t>(tensor.size()) * bits + 7) / 8;
    }
  }
}

using BeforeAndAfter = std::array<size_t, 2>;

// Returns the sums of the others.
BeforeAndAfter KeepLargestChanges(std::map<std::string, BeforeAndAfter>& counts, size_t kept) {
  std::vector<std::tuple<size_t, size_t, std::string>> ranked;
  ranked.reserve(counts.size());
  for (const auto& [op, count] : counts) {
    const auto [low, high] = std::ranges::minmax(count);
    ranked.emplace_back(high - low, high, op);
  }
  std::ranges::sort(ranked);
  ranked.resize(ranked.size() - kept);
  BeforeAndAfter rest{};
  for (const auto& [change, high, op] : ranked) {
    const BeforeAndAfter count = counts.extract(op).mapped();
    rest = {rest[0] + count[0], rest[1] + count[1]};
  }
  return rest;
}

}  // namespace

OpCounts OpsIn(const Graph& graph) {
  OpCounts counts;
  CountOps(graph.body, counts);
  return counts;
}

GraphSize SizeOf(const Graph& graph) {
  GraphSize size;
  Measure(graph.body, size);
  return size;
}

std::string StatisticsText(const Graph& source, const Graph& result, Length length) {
  constexpr std::string_view kRow = "{:<36} {:>11} {:>11}\n";
  constexpr size_t kMostRows = 16;
  const GraphSize before = SizeOf(source);
  const GraphSize after = SizeOf(result);
  std::map<std::string, BeforeAndAfter> counts;
  for (const auto& [op, count] : before.ops) counts[op][0] = count;
  for (const auto& [op, count] : after.ops) counts[op][1] = count;
  const size_t all_rows = counts.size();
  const bool cut = length == Length::kShort && all_rows > kMostRows;
  const BeforeAndAfter rest = cut ? KeepLargestChanges(counts, kMostRows - 1) : BeforeAndAfter{};

  std::string text = fmt::format(kRow, "op", "before", "after");
  for (const auto& [op, count] : counts) {
    text += fmt::format(kRow, QuotedUnlessPlain(op), count[0], count[1]);
  }
  if (cut)
    text += fmt::format(kRow, Text(all_rows - counts.size(), " other ops"), rest[0], rest[1]);
  return text + fmt::format(kRow, "all nodes", before.nodes, after.nodes) +
         fmt::format(kRow, "bytes of weights", before.weight_bytes, after.weight_bytes);
}

std::string SummaryText(const Obstacle& obstacle) {
  std::set<std::string> ops;
  for (const Obstacle::Node& node : obstacle.nodes) ops.insert(QuotedUnlessPlain(node.op));
  return Text(obstacle.nodes.size(), obstacle.nodes.size() == 1 ? " node (" : " nodes (", Join(ops),
              "): ", obstacle.cause);
}

std::string StatisticsText(const ExecutableStats& stats) {
  return fmt::format("device: {}\nkernels: {} ({} distinct, ready in {:.1f} ms)\nhost ops: {}\n",
                     stats.device, stats.kernels, stats.kernels_loaded, stats.compile_ms,
                     stats.host_ops.empty() ? "none" : Join(stats.host_ops));
}

}  // namespace expander::cli
