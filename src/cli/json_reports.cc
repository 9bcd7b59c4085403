#include "cli/json_reports.h"

#include <algorithm>
#include <cstdio>
#include <map>
#include <set>

#include "cli/statistics.h"
#include "fmt/format.h"
#include "nlohmann/json.hpp"

namespace expander::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

// Names in a model need not be UTF-8.
std::string Dumped(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json SummaryOf(const Graph& graph) {
  const GraphSize size = SizeOf(graph);
  Json json = {{"nodes", size.nodes}, {"weight_bytes", size.weight_bytes}, {"ops", size.ops}};
  for (const char* key : {"opset", "ir_version"}) {
    if (graph.metadata.contains(key)) json[key] = graph.metadata.at(key).as<int64_t>();
  }
  return json;
}

struct Rewrite {
  std::set<std::string> nodes;
  OpCounts into;
};

void AddRewrites(const Block& block, std::map<std::string, Rewrite>& by_op) {
  for (const Operation& node : block.nodes) {
    for (const Block& nested : node.blocks) AddRewrites(nested, by_op);
    const Provenance* first = node.provenance.get();
    if (node.op == kConstantOp || first == nullptr || !first->parent) continue;
    while (first->parent->parent) first = first->parent.get();
    Rewrite& rewrite = by_op[first->step];
    rewrite.nodes.insert(first->source());
    ++rewrite.into[node.op];
  }
}

Json RewritesIn(const Graph& result) {
  std::map<std::string, Rewrite> by_op;
  AddRewrites(result.body, by_op);
  Json list = Json::array();
  for (const auto& [op, rewrite] : by_op) {
    list.push_back({{"op", op},
                    {"count", rewrite.nodes.size()},
                    {"nodes", rewrite.nodes},
                    {"into", rewrite.into}});
  }
  return list;
}

Json ListOf(const std::vector<Obstacle>& obstacles) {
  Json list = Json::array();
  for (const Obstacle& obstacle : obstacles) {
    Json nodes = Json::array();
    for (const auto& node : obstacle.nodes) nodes.push_back({{"name", node.name}, {"op", node.op}});
    list.push_back({{"cause", obstacle.cause},
                    {"count", obstacle.nodes.size()},
                    {"line", obstacle.line},
                    {"flags", obstacle.flags},
                    {"example", obstacle.example},
                    {"nodes", nodes}});
  }
  return list;
}

Json TensorJson(const std::string& name, const TensorType& type) {
  Json shape = type.shape ? Json::array() : Json();
  for (const SymInt& dim : type.shape.value_or(Dims())) {
    shape.push_back(dim.is_constant() ? Json(dim.constant()) : Json(dim.ToString()));
  }
  return {{"name", name}, {"dtype", Text(type.dtype)}, {"shape", shape}};
}

std::vector<std::string> InputNames(const Graph& graph) {
  std::vector<std::string> names;
  names.reserve(graph.body.arguments.size());
  for (const ValueId id : graph.body.arguments) names.push_back(graph.value(id).name);
  return names;
}

}  // namespace

void Findings::Listen(ExpandOptions& options) {
  options.note = [this](std::string_view line) {
    if (std::ranges::count(notes, line) > 0) return;
    fmt::print(stderr, "note: {}\n", notes.emplace_back(line));
  };
  options.obstacle = [this](const Obstacle& obstacle) { obstacles.push_back(obstacle); };
}

std::string ReportJson(const Model& source, const Target& target, const Graph* result,
                       const Findings& findings) {
  const char* status = !findings.error.empty()      ? "failed"
                       : findings.obstacles.empty() ? "legal"
                                                    : "partial";
  return Dumped({{"format", kFormat},
                 {"model", source.path},
                 {"target", target.name},
                 {"status", status},
                 {"error", findings.error.empty() ? Json() : Json(findings.error)},
                 {"before", SummaryOf(source.graph)},
                 {"after", result != nullptr ? SummaryOf(*result) : Json()},
                 {"rewritten", result != nullptr ? RewritesIn(*result) : Json::array()},
                 {"assumptions", findings.notes},
                 {"illegal", ListOf(findings.obstacles)},
                 {"smallest_change", findings.change}});
}

std::string ChainJson(const Model& source, const Target& target, const std::vector<Piece>& pieces,
                      const std::vector<std::string>& files, const Findings& findings) {
  Json list = Json::array();
  std::map<std::string, Json> tensors;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Graph& graph = pieces[i].graph;
    for (const ValueId id : graph.body.arguments) {
      tensors.try_emplace(graph.value(id).name, TensorJson(graph.value(id).name, graph.type(id)));
    }
    for (size_t k = 0; k < graph.output_names.size(); ++k) {
      const std::string& name = graph.output_names[k];
      tensors.try_emplace(name, TensorJson(name, graph.type(graph.body.results[k])));
    }
    list.push_back({{"file", files[i]},
                    {"runs_on", pieces[i].on_device ? "device" : "host"},
                    {"inputs", InputNames(graph)},
                    {"outputs", graph.output_names},
                    {"nodes", SizeOf(graph).nodes}});
  }
  Json types = Json::array();
  for (const auto& [name, tensor] : tensors) types.push_back(tensor);
  return Dumped({{"format", kFormat},
                 {"model", source.path},
                 {"target", target.name},
                 {"inputs", InputNames(source.graph)},
                 {"outputs", source.graph.output_names},
                 {"pieces", list},
                 {"tensors", types},
                 {"assumptions", findings.notes},
                 {"on_host", ListOf(findings.obstacles)}});
}

}  // namespace expander::cli
