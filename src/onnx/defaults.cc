#include "onnx/defaults.h"

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "expander/onnx.h"
#include "ir/graph_walk.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace onnx_io {
namespace {

using Defaults = std::vector<const Operation*>;

const std::string& NameOfDefault(const Graph& graph, const Operation& node) {
  return graph.value(node.results.front()).name;
}

// In the order of the file's inputs.
Defaults DefaultsOf(const Graph& graph) {
  Defaults defaults;
  for (const Operation& node : graph.body.nodes) {
    if (node.op == kConstantOp && node.attrs.contains(kInputAttr)) defaults.push_back(&node);
  }
  std::ranges::sort(defaults, {},
                    [](const Operation* node) { return AttrOf<int64_t>(*node, kInputAttr); });
  return defaults;
}

Graph WithInputs(Graph graph, const std::set<std::string>& names) {
  std::vector<ValueId>& arguments = graph.body.arguments;
  std::set<ValueId> exposed;
  int64_t hidden = 0;
  for (const Operation* node : DefaultsOf(graph)) {
    if (!names.contains(NameOfDefault(graph, *node))) {
      ++hidden;
      continue;
    }
    const auto position =
        std::clamp<int64_t>(AttrOf<int64_t>(*node, kInputAttr) - hidden, 0, std::ssize(arguments));
    arguments.insert(arguments.begin() + position, node->results.front());
    exposed.insert(node->results.front());
  }
  std::erase_if(graph.body.nodes, [&](const Operation& node) {
    return node.op == kConstantOp && exposed.contains(node.results.front());
  });
  return graph;
}

Graph WithDefaults(Graph graph, const std::map<std::string, Tensor>& values) {
  std::vector<ValueId> required;
  std::vector<Operation> constants;
  for (const ValueId id : graph.body.arguments) {
    const auto& [name, type] = graph.value(id);
    const auto found = values.find(name);
    if (found == values.end()) {
      required.push_back(id);
      continue;
    }
    const Attrs attrs = {{"value", found->second.Converted(type.dtype)},
                         {std::string(kInputAttr), std::ssize(required) + std::ssize(constants)}};
    constants.push_back({std::string(kConstantOp),
                         {},
                         {id},
                         attrs,
                         {},
                         std::make_shared<Provenance>(Provenance{name})});
  }
  graph.body.arguments = std::move(required);
  graph.body.nodes.insert(graph.body.nodes.begin(), constants.begin(), constants.end());
  return graph;
}

}  // namespace

// Before IR version 4 every initializer had to be listed. Exporters that kept the habit are told by
// their listing every matrix.
void MarkListedWeights(Graph& graph, int64_t ir_version) {
  size_t matrices = 0;
  size_t listed = 0;
  for (const Operation& node : graph.body.nodes) {
    if (node.op != kConstantOp || AttrOf<Tensor>(node, "value").shape().size() < 2) continue;
    ++matrices;
    listed += node.attrs.contains(kInputAttr) ? 1 : 0;
  }
  if (ir_version >= 4 && (listed == 0 || listed < matrices)) return;
  for (Operation& node : graph.body.nodes) {
    if (node.op == kConstantOp && node.attrs.contains(kInputAttr))
      node.attrs.emplace(kWeightAttr, true);
  }
}

Graph ExpandAroundDefaults(const Graph& graph, const Target& target, const ExpandOptions& options) {
  std::map<std::string, Tensor> values;
  for (const Operation* node : DefaultsOf(graph)) {
    if (IsMeantToBeOverridden(*node))
      values.emplace(NameOfDefault(graph, *node), AttrOf<Tensor>(*node, "value"));
  }
  const auto expand = [&](const std::set<std::string>& inputs) {
    Graph source = WithInputs(graph, inputs);
    for (Operation& node : source.body.nodes) {
      if (IsMeantToBeOverridden(node)) node.attrs.emplace(kWeightAttr, true);
    }
    return ExpandToOnnx(source, target, options);
  };
  std::vector<std::string> fixed;
  const auto noted = [&](Graph result) {
    if (!fixed.empty() && options.note)
      options.note(Text("the target needs the values of the inputs ", fixed,
                        ", so their defaults cannot be overridden"));
    return result;
  };
  // Integers are given up first, since it is mostly axes and shapes that have to be known.
  for (bool floats_too = false; !values.empty(); floats_too = true) {
    std::set<std::string> names;
    for (const auto& entry : values) names.insert(entry.first);
    absl::StatusOr<Graph> result = expand(names);
    if (result.ok()) return noted(WithDefaults(*std::move(result), values));
    floats_too |= std::ranges::all_of(
        values, [](const auto& entry) { return IsFloat(entry.second.dtype()); });
    for (const std::string& name : names) {
      if (!floats_too && IsFloat(values.at(name).dtype())) continue;
      values.erase(name);
      fixed.push_back(name);
    }
  }
  return noted(ValueOrThrow(expand({})));
}

}  // namespace onnx_io

std::vector<std::string> InputsWithDefaults(const Graph& graph) {
  std::vector<std::string> names;
  for (const Operation* node : onnx_io::DefaultsOf(graph))
    names.push_back(onnx_io::NameOfDefault(graph, *node));
  return names;
}

absl::StatusOr<Graph> OverrideDefaults(const Graph& graph, const std::vector<std::string>& names) {
  return Catching([&] {
    ThrowUnlessOk(Verify(graph));
    const std::vector<std::string> known = InputsWithDefaults(graph);
    for (const std::string& name : names) {
      if (std::ranges::count(known, name) == 0)
        Fail("no input named ", Quoted(name), " has a default", DidYouMean(name, known));
    }
    return onnx_io::WithInputs(graph, {names.begin(), names.end()});
  });
}

}  // namespace expander
