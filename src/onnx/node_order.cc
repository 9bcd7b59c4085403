#include "onnx/node_order.h"

#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "expander/error.h"
#include "support/strings.h"

namespace expander::onnx_io {
namespace {

using Names = std::vector<std::string_view>;

Names UsedNames(const pb::NodeProto& node);

Names CapturedNames(const pb::GraphProto& graph) {
  absl::flat_hash_set<std::string_view> seen;
  for (const pb::ValueInfoProto& input : graph.input()) seen.insert(input.name());
  for (const pb::TensorProto& tensor : graph.initializer()) seen.insert(tensor.name());
  for (const auto& sparse : graph.sparse_initializer()) seen.insert(sparse.values().name());
  for (const pb::NodeProto& node : graph.node()) {
    seen.insert(node.output().begin(), node.output().end());
  }
  Names captured;
  const auto use = [&](std::string_view name) {
    if (seen.insert(name).second) captured.push_back(name);
  };
  for (const pb::NodeProto& node : graph.node()) {
    for (const std::string_view name : UsedNames(node)) use(name);
  }
  for (const pb::ValueInfoProto& output : graph.output()) use(output.name());
  return captured;
}

Names UsedNames(const pb::NodeProto& node) {
  Names names(node.input().begin(), node.input().end());
  for (const pb::AttributeProto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    const Names captured = CapturedNames(attribute.g());
    names.insert(names.end(), captured.begin(), captured.end());
  }
  return names;
}

}  // namespace

std::vector<const pb::NodeProto*> InTopologicalOrder(const NodeProtos& nodes) {
  absl::flat_hash_map<std::string_view, int> producers;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].output()) {
      if (!output.empty()) producers.try_emplace(output, i);
    }
  }
  enum class State : uint8_t { kNew, kWaiting, kPlaced };
  struct Waiting {
    int node;
    Names needs;
  };
  std::vector<State> states(nodes.size(), State::kNew);
  std::vector<Waiting> stack;
  const auto visit = [&](int node) {
    if (states[node] != State::kNew) return;
    states[node] = State::kWaiting;
    stack.push_back({node, UsedNames(nodes[node])});
  };

  std::vector<const pb::NodeProto*> order;
  for (int first = 0; first < nodes.size(); ++first) {
    for (visit(first); !stack.empty();) {
      auto& [node, needs] = stack.back();
      if (needs.empty()) {
        states[node] = State::kPlaced;
        order.push_back(&nodes[node]);
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(needs.back());
      needs.pop_back();
      if (producer == producers.end()) continue;
      if (states[producer->second] == State::kWaiting) {
        Fail("the graph has a cycle: node ", Quoted(NameOfNode(nodes[node])), " uses ",
             Quoted(producer->first), ", which depends on that node");
      }
      visit(producer->second);
    }
  }
  return order;
}

const std::string& NameOfNode(const pb::NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

}  // namespace expander::onnx_io
