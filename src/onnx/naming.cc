#include "onnx/naming.h"

#include <algorithm>

#include "ir/graph_walk.h"
#include "support/strings.h"

namespace expander::onnx_io {
namespace {

bool IsFromSource(const Operation& node) { return node.provenance && !node.provenance->parent; }

std::string_view Unqualified(std::string_view op) { return op.substr(op.rfind('.') + 1); }

std::string Origin(const Operation& node) {
  const Provenance* first = node.provenance.get();
  if (first == nullptr) return std::string(Unqualified(node.op));
  if (IsFromSource(node)) return first->step.empty() ? Text(Unqualified(node.op)) : first->step;
  while (first->parent->parent) first = first->parent.get();
  // A step may add a label to its op's name.
  const std::string_view source_op = std::string_view(first->step).substr(0, first->step.find(' '));
  return Text(first->source(), "/", Unqualified(source_op), "/", Unqualified(node.op));
}

}  // namespace

std::string Naming::Namespace::TakeLike(const std::string& wanted) {
  std::string name = wanted;
  while (!Take(name)) name = Text(wanted, "_", next_suffix_.find(wanted)->second++);
  return name;
}

Naming::Naming(const Graph& graph)
    : graph_(graph), value_names_(graph.values.size()), used_(graph.values.size()) {
  values_.Reserve(graph.values.size());
  nodes_.Reserve(graph.body.nodes.size());
  NameSignature();
  for (const Operation& node : graph.body.nodes) {
    ForEachUse(node, [&](ValueId id) { used_[id] = true; });
  }
  ForEachNode(graph.body, [&](const Operation& node) {
    if (!IsFromSource(node)) return;
    const std::string& name = node.provenance->step;
    if (node.op != kConstantOp && !name.empty() && nodes_.Take(name)) name_owners_[name] = &node;
    for (const ValueId result : node.results) {
      const std::string& own = graph.value(result).name;
      if (value_names_[result].empty() && !own.empty() && values_.Take(own)) {
        value_names_[result] = own;
      }
    }
  });
}

void Naming::NameSignature() {
  const auto fix = [&](ValueId id, const std::string& name) {
    Require(!name.empty(), "ONNX needs a name for each input and output");
    if (value_names_[id] == name) return;
    Require(values_.Take(name), "ONNX needs a name of its own for each input and output, but ",
            Quoted(name), " stands for two values");
    value_names_[id] = name;
  };
  for (const ValueId input : graph_.body.arguments) fix(input, graph_.value(input).name);
  const std::vector<ValueId> roots = Roots(graph_);
  const std::vector<std::string> names = RootNames(graph_);
  for (size_t i = 0; i < roots.size(); ++i) fix(roots[i], names[i]);
}

void Naming::NameArgument(ValueId id) {
  const std::string& own = graph_.value(id).name;
  if (value_names_[id].empty()) value_names_[id] = values_.TakeLike(own.empty() ? "argument" : own);
}

std::string Naming::NameNode(const Operation& node) {
  std::string name = Origin(node);
  const auto owner = name_owners_.find(name);
  const bool owns = owner != name_owners_.end() && owner->second == &node;
  if (!owns && node.op != kConstantOp) name = nodes_.TakeLike(name);
  for (const ValueId result : node.results) {
    const std::string& own = graph_.value(result).name;
    const bool left_out = IsFromSource(node) && own.empty() && !used_[result];
    if (value_names_[result].empty() && !left_out) {
      value_names_[result] = values_.TakeLike(own.empty() ? name : own);
    }
  }
  return name;
}

std::vector<std::string> RootNames(const Graph& graph) {
  std::vector<std::string> names = graph.output_names;
  for (const Update& update : graph.updates) {
    std::string name = graph.value(update.input).name + "_updated";
    while (std::ranges::count(names, name) > 0) name += '_';
    names.push_back(name);
  }
  return names;
}

}  // namespace expander::onnx_io
