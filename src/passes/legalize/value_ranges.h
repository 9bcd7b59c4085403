// The range of every value of a typed graph.
#ifndef EXPANDER_PASSES_LEGALIZE_VALUE_RANGES_H_
#define EXPANDER_PASSES_LEGALIZE_VALUE_RANGES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "expander/graph.h"
#include "passes/legalize/range.h"

namespace expander {

// A node of a front-end set is seen through the canonical ops of its definition.
class ValueRanges {
 public:
  // `graph` must outlive this.
  ValueRanges(const Graph& graph, int64_t onnx_opset);

  const Range& Of(ValueId id) const { return ranges_[id]; }
  // Null unless the value is a constant.
  const Attr& ConstantOf(ValueId id) const { return constants_[id]; }
  // The canonical node that `node` is, on its own first operand; null if it is several, or none.
  const Operation* CanonicalOf(const Operation& node);

 private:
  void Walk(const Block& block);
  void WalkDefinition(const Operation& node);
  bool IsParameter(const Operation& node, size_t operand) const;
  const std::optional<Graph>& DefinitionOf(const Operation& node);

  const Graph& graph_;
  int64_t onnx_opset_;
  std::vector<Range> ranges_;
  std::vector<Attr> constants_;
  // By op, attributes and operand types.
  std::unordered_map<std::string, std::optional<Graph>> definitions_;
};

}  // namespace expander

#endif  // EXPANDER_PASSES_LEGALIZE_VALUE_RANGES_H_
