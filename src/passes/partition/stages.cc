#include "passes/partition/stages.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/graph_walk.h"
#include "llvm/ADT/STLExtras.h"

namespace expander::partitioning {
namespace {

std::vector<Stage> StagesFrom(bool device_first, const Dependencies& graph,
                              const std::vector<bool>& on_device) {
  const auto is_device = [&](size_t stage) { return (stage % 2 == 0) == device_first; };
  // No schedule that starts on this side is shorter than the one that puts nothing off.
  std::vector<size_t> stage_of(on_device.size());
  for (const size_t node : graph.nodes) {
    size_t& stage = stage_of[node];
    for (const size_t producer : graph.producers[node]) stage = std::max(stage, stage_of[producer]);
    if (is_device(stage) != on_device[node]) ++stage;
  }
  // Each node then moves up to its first reader, so that little is carried across other stages.
  for (const size_t node : llvm::reverse(graph.nodes)) {
    const std::vector<size_t>& readers = graph.consumers[node];
    if (readers.empty()) continue;
    const size_t needed =
        stage_of[std::ranges::min(readers, {}, [&](size_t n) { return stage_of[n]; })];
    stage_of[node] = is_device(needed) == on_device[node] ? needed : needed - 1;
  }
  std::vector<Stage> stages;
  for (const size_t node : graph.nodes) {
    while (stages.size() <= stage_of[node]) stages.push_back({is_device(stages.size())});
    stages[stage_of[node]].nodes.push_back(node);
  }
  std::erase_if(stages, [](const Stage& stage) { return stage.nodes.empty(); });
  return stages;
}

}  // namespace

Dependencies::Dependencies(const Graph& graph)
    : producers(graph.body.nodes.size()), consumers(graph.body.nodes.size()) {
  std::vector<std::optional<size_t>> producer_of(graph.values.size());
  for (size_t i = 0; i < graph.body.nodes.size(); ++i) {
    const Operation& node = graph.body.nodes[i];
    if (node.op == kConstantOp) continue;
    nodes.push_back(i);
    ForEachUse(node, [&](ValueId id) {
      if (!producer_of[id]) return;
      producers[i].push_back(*producer_of[id]);
      consumers[*producer_of[id]].push_back(i);
    });
    for (const ValueId id : node.results) producer_of[id] = i;
  }
}

std::vector<Stage> PlanStages(const Dependencies& graph, const std::vector<bool>& on_device) {
  std::vector<Stage> host_first = StagesFrom(false, graph, on_device);
  std::vector<Stage> device_first = StagesFrom(true, graph, on_device);
  return device_first.size() < host_first.size() ? std::move(device_first) : std::move(host_first);
}

}  // namespace expander::partitioning
