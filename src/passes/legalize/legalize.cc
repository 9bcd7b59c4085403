#include "passes/legalize/legalize.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "ir/graph_walk.h"
#include "passes/legalize/constant_folding.h"
#include "passes/legalize/deferral.h"
#include "passes/legalize/dtype_conversion.h"
#include "passes/legalize/facts.h"
#include "passes/legalize/isolated_node.h"
#include "passes/passes.h"

namespace expander {
namespace {

// Expanding a converted op may bring back a mask or an index, but each round goes one level down.
constexpr int kMostRounds = 6;

class Legalizer {
 public:
  Legalizer(const Graph& graph, const Target& target, const ExpandOptions& options)
      : target_(target), options_(options) {
    options_.onnx_opset = OnnxOpsetOf(graph, options);
    if (!options.note) return;
    options_.note = [this, &options](std::string_view line) {
      if (noted_.emplace(line).second) options.note(line);
    };
  }

  Graph Run(const Graph& source) {
    Graph graph = Folded(Typed(source));
    options_.dims.clear();
    options_.constants.clear();
    if (!target_.dtypes.empty()) graph = WithoutLackingDTypes(std::move(graph));
    const Target strict = WithinFacts(target_);
    const Target deferring = DeferringReshapes(strict);
    graph = Folded(Simplify(ExpandOps(graph, deferring, options_), deferring));
    graph = ExpandOps(graph, strict, options_);
    CastConstantOutputs(graph, strict);
    return graph;
  }

 private:
  Graph Typed(const Graph& source) const {
    ExpandOptions options{static_cast<const Bindings&>(options_)};
    options.partial = true;
    options.onnx_opset = options_.onnx_opset;
    const PurePredicate any{[](const Call& /*call*/) { return true; }};
    return ExpandOps(
        source, {.name = target_.name, .processor = target_.processor, .is_legal = any}, options);
  }

  Graph Folded(Graph graph) const {
    return FoldConstantNodes(std::move(graph), target_, options_.onnx_opset);
  }

  bool Changes(const Graph& graph, ValueId id) const {
    return id != kAbsent && CarrierOf(target_, graph.type(id).dtype) != graph.type(id).dtype;
  }

  // Whether a canonical op works on a dtype that is to go, other than as a cast at the edge.
  bool HasDeferredOps(const Graph& graph) const {
    std::vector<bool> at_edge(graph.values.size());
    for (const ValueId id : graph.body.arguments) at_edge[id] = true;
    for (const ValueId id : Roots(graph)) at_edge[id] = true;
    bool found = false;
    ForEachNode(graph.body, [&](const Operation& node) {
      if (!IsCanonical(node.op) || node.op == kConstantOp) return;
      const auto is_inside = [&](ValueId id) {
        return Changes(graph, id) && (node.op != MetaOpStr[MetaOp::Cast] || !at_edge[id]);
      };
      found |= std::ranges::any_of(node.operands, is_inside) ||
               std::ranges::any_of(node.results, is_inside);
    });
    return found;
  }

  // Floats change first, so that the source's own ops are judged in the dtype that they will have.
  Graph WithoutLackingDTypes(Graph graph) {
    if (std::ranges::any_of(graph.values, [&](const ValueInfo& value) {
          return IsFloat(value.type.dtype) && Lacks(target_, value.type.dtype);
        })) {
      NoteNarrowing(graph);
      graph = ConvertDTypes(graph, target_, options_);
    }
    const Target deferring =
        DeferringDTypes(DeferringReshapes(WithinFacts(target_, EdgeCasts::kRefused)));
    bool again = true;
    for (int round = 0; again && round < kMostRounds; ++round) {
      graph = Folded(ExpandOps(graph, deferring, options_));
      again = HasDeferredOps(graph);
      graph = ConvertDTypes(graph, target_, options_);
    }
    return graph;
  }

  // The cast before an output folds away if that is a constant, and has to be put back.
  void CastConstantOutputs(Graph& graph, const Target& strict) const {
    const std::unordered_set<ValueId> outputs(graph.body.results.begin(), graph.body.results.end());
    std::vector<Operation> casts;
    for (Operation& node : graph.body.nodes) {
      if (node.op != kConstantOp) continue;
      const ValueId output = node.results.front();
      if (!outputs.contains(output) || !Changes(graph, output)) continue;
      const auto own = AttrOf<Tensor>(node, "value");
      const Tensor held = own.Converted(CarrierOf(target_, own.dtype()));
      const std::optional<Graph> cast =
          ExpandIsolated({.op = "Cast", .results = {0}, .attrs = {{"dst_type", own.dtype()}}},
                         {{held.type()}}, strict, options_.onnx_opset);
      if (!cast || cast->body.nodes.size() != 1 || held.Converted(own.dtype()) != own) continue;
      const ValueId id = graph.AddValue({"", held.type()});
      casts.push_back({std::string(kConstantOp), {}, {id}, {{"value", held}}});
      casts.push_back(cast->body.nodes.front());
      casts.back().operands = {id};
      casts.back().results = {graph.AddValue(graph.value(output))};
      std::ranges::replace(graph.body.results, output, casts.back().results.front());
    }
    if (casts.empty()) return;
    graph.body.nodes.insert(graph.body.nodes.end(), casts.begin(), casts.end());
    graph = RemoveDeadCode(std::move(graph));
  }

  void NoteNarrowing(const Graph& graph) const {
    for (const ValueInfo& value : graph.values) {
      const DType own = value.type.dtype;
      const DType carrier = CarrierOf(target_, own);
      if (!options_.note || !IsFloat(own) || carrier == own || BitWidth(carrier) > BitWidth(own))
        continue;
      options_.note(Text(own, " is computed as ", carrier, ", whose range its values are ",
                         "assumed to stay within"));
    }
  }

  const Target& target_;
  ExpandOptions options_;
  std::unordered_set<std::string> noted_;
};

}  // namespace

Graph ExpandAndLegalize(const Graph& graph, const Target& target, const ExpandOptions& options) {
  if (!LimitsTensors(target)) return ExpandOps(graph, target, options);
  Require(target.is_legal != nullptr, "the target has no predicate");
  return Legalizer(graph, target, options).Run(graph);
}

}  // namespace expander
