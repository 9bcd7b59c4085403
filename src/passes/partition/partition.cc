// Every node starts on the device, and goes to the host when a piece that holds it will not lower.
#include "expander/partition.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "expander/obstacle.h"
#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "ir/shapes.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/last_check.h"
#include "passes/obstacles.h"
#include "passes/partition/cutter.h"
#include "passes/partition/stages.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace partitioning {
namespace {

Graph WithUpdatesAsOutputs(Graph graph) {
  for (const Update& update : std::exchange(graph.updates, {})) {
    std::string name = graph.value(update.input).name + "_updated";
    while (std::ranges::count(graph.output_names, name) > 0) name += '_';
    graph.output_names.push_back(name);
    graph.body.results.push_back(update.value);
  }
  return graph;
}

// Obstacles name their nodes, so each needs a name of its own. Returns, by name, the position of
// the outermost node that is it or holds it.
std::unordered_map<std::string, size_t> NameNodes(Graph& graph) {
  std::unordered_map<std::string, size_t> positions;
  for (size_t i = 0; i < graph.body.nodes.size(); ++i) {
    const auto name_node = [&](Operation& node) {
      if (node.op == kConstantOp) return;
      std::string name = node.provenance ? node.provenance->source() : "";
      while (name.empty() || !positions.try_emplace(name, i).second) {
        name += Text(name.empty() ? node.op : "", "_", positions.size());
      }
      node.provenance = std::make_shared<Provenance>(name);
    };
    name_node(graph.body.nodes[i]);
    for (Block& block : graph.body.nodes[i].blocks) ForEachNode(block, name_node);
  }
  return positions;
}

bool HasContraction(const Graph& graph) {
  const auto expanded = Expand(graph, ValueOrThrow(BuiltInTarget("primitives")),
                               {.partial = true, .passes = {"expand"}});
  bool found = false;
  ForEachNode(expanded.ok() ? expanded->body : graph.body, [&](const Operation& node) {
    const std::optional<MetaOp> op = MetaOpNamed(node.op);
    // An op with no expander is the device's own, and may well be heavy.
    found |= op ? InfoOf(*op).op_class == OpClass::kContraction : node.op != kConstantOp;
  });
  return found;
}

// Casts the inputs and outputs of a host piece to the dtypes that the device has given their names.
void CastEdges(Graph& graph, const std::map<std::string, DType>& dtypes) {
  const auto wanted = [&](const std::string& name, ValueId id) -> std::optional<TensorType> {
    const auto found = dtypes.find(name);
    if (found == dtypes.end() || found->second == graph.type(id).dtype) return {};
    return TensorType{found->second, graph.type(id).shape};
  };
  const auto cast = [&](ValueId from, ValueId to) {
    return Operation{"Cast", {from}, {to}, {{"dst_type", graph.type(to).dtype}}};
  };
  std::vector<Operation>& nodes = graph.body.nodes;
  for (ValueId& input : graph.body.arguments) {
    const std::optional<TensorType> type = wanted(graph.value(input).name, input);
    if (!type) continue;
    const ValueId inner = input;
    input = graph.AddValue({std::exchange(graph.values[inner].name, ""), *type});
    nodes.insert(nodes.begin(), cast(input, inner));
  }
  for (auto [name, output] : llvm::zip(graph.output_names, graph.body.results)) {
    const std::optional<TensorType> type = wanted(name, output);
    if (!type) continue;
    const ValueId inner = std::exchange(output, graph.AddValue({name, *type}));
    nodes.push_back(cast(inner, output));
  }
}

class Partitioner {
 public:
  Partitioner(Graph typed, const Target& device, const Target& host,
              const PartitionOptions& options)
      : graph_(WithUpdatesAsOutputs(std::move(typed))),
        device_(device),
        host_(host),
        options_(options),
        positions_(NameNodes(graph_)),
        dependencies_(graph_),
        on_device_(graph_.body.nodes.size(), true) {}

  std::vector<Piece> Run() && {
    for (;;) {
      KeepWeightsWithTheirReaders();
      std::vector<Stage> stages = PlanStages(dependencies_, on_device_);
      if (stages.empty()) stages.push_back({false});
      const Cutter cutter(graph_, stages);
      if (EvictUnfitEdges(cutter) || EvictIsland(stages, cutter)) continue;
      if (std::optional<std::vector<Piece>> pieces = Lower(stages, cutter)) {
        obstacles_.Send(options_.obstacle);
        if (options_.note) std::ranges::for_each(notes_, options_.note);
        return *std::move(pieces);
      }
    }
  }

 private:
  // Whether it was on the device until now.
  bool Evict(size_t node, Obstacle obstacle) {
    if (!on_device_[node]) return false;
    on_device_[node] = false;
    const Operation& op = graph_.body.nodes[node];
    obstacle.nodes = {{op.provenance->source(), op.op}};
    if (obstacle.example.empty()) obstacle.example = Text(Describe(op), ": ", obstacle.cause);
    obstacles_.Add(std::move(obstacle));
    return true;
  }

  // What is computed from constants for the host alone would only have to be sent to it.
  void KeepWeightsWithTheirReaders() {
    std::vector<bool> varies(graph_.values.size());
    std::vector<bool> is_weight(on_device_.size());
    for (const ValueId id : graph_.body.arguments) varies[id] = true;
    for (const size_t i : dependencies_.nodes) {
      bool any = false;
      ForEachUse(graph_.body.nodes[i], [&](ValueId id) { any |= varies[id]; });
      for (const ValueId id : graph_.body.nodes[i].results) varies[id] = any;
      is_weight[i] = !any;
    }
    for (const size_t i : llvm::reverse(dependencies_.nodes)) {
      const std::vector<size_t>& readers = dependencies_.consumers[i];
      if (is_weight[i] && !readers.empty() &&
          std::ranges::none_of(readers, [&](size_t reader) { return on_device_[reader]; })) {
        Evict(i, {"it prepares a constant for the host"});
      }
    }
  }

  // Legalising can change the tensors within a piece, but not those that are handed over.
  bool EvictUnfitEdges(const Cutter& cutter) {
    const auto fits = [&](const TensorType& type) {
      return type.is_known() && IsNumeric(type.dtype) &&
             std::ssize(*type.shape) <= device_.max_rank.value_or(std::ssize(*type.shape)) &&
             (!device_.static_sizes || IsStatic(*type.shape));
    };
    bool any = false;
    for (const size_t i : dependencies_.nodes) {
      const auto check = [&](ValueId id) {
        if (!cutter.Crosses(id) || fits(graph_.type(id))) return;
        any |= Evict(i, {"it shares with the host a value that the device cannot be handed"});
      };
      ForEachUse(graph_.body.nodes[i], check);
      std::ranges::for_each(graph_.body.nodes[i].results, check);
    }
    return any;
  }

  bool EvictIsland(const std::vector<Stage>& stages, const Cutter& cutter) {
    bool any = false;
    for (size_t i = 0; stages.size() > 1 && i < stages.size(); ++i) {
      const Stage& stage = stages[i];
      if (!stage.on_device || stage.nodes.size() >= options_.min_nodes) continue;
      if (HasContraction(cutter.Cut(i))) continue;
      for (const size_t node : stage.nodes) {
        any |= Evict(node, {"too little work for a piece of its own"});
      }
    }
    return any;
  }

  // Nothing if some nodes had to go to the host.
  std::optional<Graph> LowerForDevice(const Stage& stage, const Graph& piece) {
    std::vector<Obstacle> obstacles;
    ExpandOptions options = options_;
    options.dims.clear();
    options.constants.clear();
    options.partial = false;
    options.note = [&](std::string_view line) { notes_.emplace(line); };
    options.obstacle = [&](const Obstacle& obstacle) { obstacles.push_back(obstacle); };
    absl::StatusOr<Graph> lowered = options_.lower(piece, device_, options);
    absl::Status status = lowered.status();
    if (status.ok()) status = CheckLegal(*lowered, TensorsOf(device_), options);
    if (status.ok()) return *std::move(lowered);
    if (!absl::IsUnimplemented(status)) ThrowUnlessOk(status);

    bool any = false;
    for (Obstacle& obstacle : obstacles) {
      for (const Obstacle::Node& node : std::exchange(obstacle.nodes, {})) {
        const auto found = positions_.find(node.name);
        if (found != positions_.end()) any |= Evict(found->second, obstacle);
      }
    }
    if (any) return {};
    for (const size_t node : stage.nodes) Evict(node, {std::string(status.message())});
    return {};
  }

  static Target TensorsOf(Target target) {
    target.is_legal = [](const Call& /*call*/) { return true; };
    return target;
  }

  std::optional<std::vector<Piece>> Lower(const std::vector<Stage>& stages, const Cutter& cutter) {
    notes_.clear();
    std::vector<Piece> pieces(stages.size());
    std::map<std::string, DType> dtypes;
    bool complete = true;
    for (size_t i = 0; i < stages.size(); ++i) {
      if (!stages[i].on_device) continue;
      std::optional<Graph> lowered = LowerForDevice(stages[i], cutter.Cut(i));
      complete &= lowered.has_value();
      if (!lowered) continue;
      const Graph& graph = (pieces[i] = {*std::move(lowered), true}).graph;
      for (const ValueId id : graph.body.arguments)
        dtypes[graph.value(id).name] = graph.type(id).dtype;
      for (const auto& [name, id] : llvm::zip(graph.output_names, graph.body.results)) {
        dtypes[name] = graph.type(id).dtype;
      }
    }
    if (!complete) return {};
    for (size_t i = 0; i < stages.size(); ++i) {
      if (stages[i].on_device) continue;
      Graph piece = cutter.Cut(i);
      CastEdges(piece, dtypes);
      pieces[i].graph = ValueOrThrow(options_.lower(piece, host_, {}));
    }
    return pieces;
  }

  Graph graph_;
  const Target& device_;
  const Target& host_;
  const PartitionOptions& options_;
  std::unordered_map<std::string, size_t> positions_;
  Dependencies dependencies_;
  std::vector<bool> on_device_;
  Obstacles obstacles_;
  std::set<std::string> notes_;
};

}  // namespace
}  // namespace partitioning

absl::StatusOr<std::vector<Piece>> Partition(const Graph& graph, const Target& device,
                                             const Target& host, const PartitionOptions& options) {
  return Catching([&] {
    RequireFixedInputs(graph, device, options);
    // Whatever the host runs, with types and with what is constant folded. The device's side of it
    // is raised and simplified later.
    ExpandOptions typing{Bindings(options)};
    typing.passes = {"expand"};
    return partitioning::Partitioner(ValueOrThrow(options.lower(graph, host, typing)), device, host,
                                     options)
        .Run();
  });
}

}  // namespace expander
