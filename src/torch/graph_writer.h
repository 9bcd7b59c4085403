// Appends nodes to the innermost open block of a graph.
#ifndef EXPANDER_TORCH_GRAPH_WRITER_H_
#define EXPANDER_TORCH_GRAPH_WRITER_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "expander/graph.h"

namespace expander::torch_io {

using ValueIds = std::vector<ValueId>;

class GraphWriter {
 public:
  // Past `max_values`, appending throws `Error`.
  explicit GraphWriter(size_t max_values) : max_values_(max_values) {}

  Graph& graph() { return graph_; }
  // That of the nodes to come.
  std::shared_ptr<const Provenance> place;

  // `node` gets a new value for each of `results`.
  ValueIds Emit(Operation node, const std::vector<ValueInfo>& results);
  // One untyped result.
  ValueId Apply(std::string op, ValueIds operands, Attrs attrs = {});
  // Of a number or a size.
  ValueId Scalar(const Attr& number, DType dtype);

  // The run is to fail unless the one element of `condition` is true.
  void Assert(ValueId condition, const std::string& message);

  void OpenBlock() { open_.emplace_back(); }
  bool in_sub_graph() const { return open_.size() > 1; }
  // Assertions take effect through the first result, since nothing else would keep them alive.
  Block CloseBlock(std::string name, ValueIds arguments, ValueIds results);

 private:
  struct OpenedBlock {
    std::vector<Operation> nodes;
    std::vector<std::pair<ValueId, std::string>> assertions;
  };

  Graph graph_;
  size_t max_values_;
  std::vector<OpenedBlock> open_;
};

}  // namespace expander::torch_io

#endif  // EXPANDER_TORCH_GRAPH_WRITER_H_
