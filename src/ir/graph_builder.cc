#include <utility>

#include "expander/expander.h"

namespace expander {

ValueId GraphBuilder::Input(std::string name, DType dtype, Dims shape) {
  return graph_.body.arguments.emplace_back(
      graph_.AddValue({std::move(name), {dtype, std::move(shape)}}));
}

ValueId GraphBuilder::Constant(Tensor value) {
  return Op(std::string(kConstantOp), {}, {{"value", std::move(value)}});
}

ValueId GraphBuilder::Op(std::string op, std::vector<ValueId> operands, Attrs attrs) {
  return Op(std::move(op), std::move(operands), std::move(attrs), 1).front();
}

std::vector<ValueId> GraphBuilder::Op(std::string op, std::vector<ValueId> operands, Attrs attrs,
                                      size_t num_results) {
  Operation node{.op = std::move(op), .operands = std::move(operands), .attrs = std::move(attrs)};
  for (size_t i = 0; i < num_results; ++i) node.results.push_back(graph_.AddValue({}));
  return graph_.body.nodes.emplace_back(std::move(node)).results;
}

void GraphBuilder::Output(std::string name, ValueId value) {
  graph_.output_names.push_back(std::move(name));
  graph_.body.results.push_back(value);
}

absl::StatusOr<Graph> GraphBuilder::Build() const {
  if (absl::Status status = Verify(graph_); !status.ok()) return status;
  return graph_;
}

}  // namespace expander
