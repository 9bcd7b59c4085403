// Expands a graph for a target that is written in C++, then walks the result.
#include <expander/expander.h>

#include <iostream>

namespace {

constexpr char kModel[] = R"(xir 1
graph @main(%x: f32[batch, 16], %cube: f32[2, 3, 4]) {
  %kept = Softmax(%x)
  %expanded = Softmax(%cube)
  return %kept, %expanded
})";

// Every meta-op, and a Softmax unit that handles matrices only.
bool IsLegal(const expander::Call& call) {
  if (call.op == "Softmax") return call.operands[0]->rank() == 2;
  return expander::MetaOpNamed(call.op).has_value();
}

}  // namespace

int main() {
  const expander::Target target{.name = "my-chip", .is_legal = IsLegal};
  auto graph = expander::ParseXir(kModel);
  if (graph.ok()) graph = expander::Expand(*graph, target);
  if (!graph.ok()) {
    std::cerr << graph.status() << '\n';
    return 1;
  }
  for (const expander::Operation& node : graph->body.nodes) {
    std::cout << node.op << " -> " << graph->type(node.results[0]).ToString() << '\n';
  }
}
