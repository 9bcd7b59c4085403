#include "onnx/naming.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "ir/graph_walk.h"
#include "onnx/wire.h"
#include "support/strings.h"

namespace expander::onnx_io {
namespace {

bool IsFromSource(const Operation& node) { return node.provenance && !node.provenance->parent; }

std::string_view Unqualified(std::string_view op) { return op.substr(op.rfind('.') + 1); }

void SetToOrigin(const Operation& node, std::string& name) {
  const Provenance* first = node.provenance.get();
  name.clear();
  if (IsFromSource(node)) {
    name = first->step;
  } else if (first != nullptr) {
    while (first->parent->parent) first = first->parent.get();
    // A step may add a label to its op's name.
    const auto source_op = std::string_view(first->step).substr(0, first->step.find(' '));
    name.append(first->source()).append("/").append(Unqualified(source_op)).append("/");
  }
  if (name.empty() || !IsFromSource(node)) name.append(Unqualified(node.op));
}

bool HasSuffix(std::string_view name) {
  const size_t last = name.find_last_not_of("0123456789");
  return last != std::string_view::npos && last + 1 < name.size() && name[last] == '_';
}

}  // namespace

Naming::Naming(const Graph& graph)
    : graph_(graph),
      spans_(graph.values.size()),
      used_(graph.values.size()),
      root_names_(RootNames(graph)) {
  // Pages that stay untouched cost nothing, whereas a copy would come at the peak of memory.
  constexpr size_t kRoomPerName = 64;
  text_.reserve(graph.values.size() * kRoomPerName);
  NameSignature();
  std::vector<ValueId> others;
  ForEachNode(graph.body, [&](const Operation& node) {
    for (const ValueId operand : node.operands) {
      if (operand != kAbsent) used_[operand] = true;
    }
    for (const Block& block : node.blocks) {
      for (const ValueId result : block.results) used_[result] = true;
      others.insert(others.end(), block.arguments.begin(), block.arguments.end());
    }
    if (!IsFromSource(node)) {
      others.insert(others.end(), node.results.begin(), node.results.end());
      return;
    }
    const std::string& name = node.provenance->step;
    if (node.op != kConstantOp && !name.empty()) given_nodes_.try_emplace(name, &node);
    for (const ValueId result : node.results) GiveOwnName(result);
  });
  for (const ValueId id : others) GiveOwnName(id);
}

void Naming::NameSignature() {
  const auto fix = [&](ValueId id, const std::string& name) {
    Require(!name.empty(), "ONNX needs a name for each input and output");
    if (OfValue(id) == name) return;
    Require(given_values_.insert(name).second,
            "ONNX needs a name of its own for each input and output, but ", Quoted(name),
            " stands for two values");
    Give(id, name);
  };
  for (const ValueId input : graph_.body.arguments) fix(input, graph_.value(input).name);
  const std::vector<ValueId> roots = Roots(graph_);
  for (size_t i = 0; i < roots.size(); ++i) fix(roots[i], root_names_[i]);
}

void Naming::Give(ValueId id, std::string_view name) {
  Require(text_.size() + name.size() < kMaxMessageBytes,
          "the model's names alone are past protobuf's limit of 2 GiB");
  spans_[id] = {static_cast<uint32_t>(text_.size()), static_cast<uint32_t>(name.size())};
  text_.append(name);
}

void Naming::GiveOwnName(ValueId id) {
  const std::string& own = graph_.value(id).name;
  if (!own.empty() && spans_[id].length == 0 && given_values_.insert(own).second) Give(id, own);
}

// A made-up name that ends like a suffix always gets another, so no two of them are equal.
void Naming::MakeUnique(std::string& name) {
  const size_t length = name.size();
  const auto hash = static_cast<uint32_t>(std::hash<std::string>()(name));
  uint32_t& next = next_suffix_.try_emplace(hash, HasSuffix(name) ? 1 : 0).first->second;
  do {
    name.resize(length);
    if (const size_t suffix = next++; suffix > 0) name.append("_").append(std::to_string(suffix));
  } while (given_values_.contains(name) || given_nodes_.contains(name));
}

void Naming::NameArgument(ValueId id) {
  if (spans_[id].length > 0) return;
  std::string name = graph_.value(id).name.empty() ? "argument" : graph_.value(id).name;
  MakeUnique(name);
  Give(id, name);
}

const std::string& Naming::NameNode(const Operation& node) {
  SetToOrigin(node, node_name_);
  const auto owner = IsFromSource(node) ? given_nodes_.find(node_name_) : given_nodes_.end();
  // Values and nodes are named apart, so one result may have the name that is made up for the node.
  bool spare = owner == given_nodes_.end() || owner->second != &node;
  if (spare) MakeUnique(node_name_);
  for (const ValueId result : node.results) {
    const std::string& own = graph_.value(result).name;
    const bool left_out = IsFromSource(node) && own.empty() && !used_[result];
    if (spans_[result].length > 0 || left_out) continue;
    if (own.empty() && std::exchange(spare, false)) {
      Give(result, node_name_);
      continue;
    }
    std::string name = own.empty() ? node_name_ : own;
    MakeUnique(name);
    Give(result, name);
  }
  return node_name_;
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
