// The state of a conversion of dtypes: where each value of the old graph is held in the new one.
#ifndef EXPANDER_PASSES_LEGALIZE_TYPE_CONVERTER_H_
#define EXPANDER_PASSES_LEGALIZE_TYPE_CONVERTER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "expander/expander.h"
#include "expander/ir_builder.h"
#include "passes/legalize/graph_writer.h"
#include "passes/legalize/isolated_node.h"
#include "passes/legalize/value_ranges.h"

namespace expander {

// A value is held in whichever dtype its producer found handy, and perhaps in a smaller shape that
// broadcasts to its own. Each use asks for the dtype that it needs, so casts appear only where two
// neighbours differ.
class TypeConverter {
 public:
  // All four must outlive the converter.
  TypeConverter(const Graph& source, Graph& result, const Target& target,
                const ExpandOptions& options);

  const Graph& source() const { return source_; }
  const Target& target() const { return target_; }
  GraphWriter& writer() { return writer_; }
  const IrBuilder* builder() const { return &builder_; }
  ValueRanges& ranges() { return ranges_; }

  DType DTypeOf(ValueId id) const { return source_.type(id).dtype; }
  DType Carrier(ValueId id) const;

  void Hold(ValueId id, NodePtr node) { held_[id] = std::move(node); }
  const NodePtr& Held(ValueId id) const { return held_[id]; }
  // For an operand that broadcasts anyway.
  NodePtr Compact(ValueId id, DType dtype);
  // In its own shape.
  NodePtr Whole(ValueId id, DType dtype);

  // Whether the target has a way to compute `node` on such operands. It is asked once for each op
  // and dtype.
  bool CanCompute(const Operation& node, const std::vector<IsolatedOperand>& operands);

  // Names the node that later ops and notes come from.
  void Enter(const Operation& node);
  void Assume(std::string_view assumption) const;

 private:
  NodePtr ConstantAs(ValueId id, DType dtype);

  const Graph& source_;
  const Target& target_;
  const ExpandOptions& options_;
  int64_t onnx_opset_;
  GraphWriter writer_;
  DefaultIrBuilder builder_{nullptr, ""};
  ValueRanges ranges_;
  // By source value.
  NodePtrList held_;
  std::vector<bool> is_input_;
  // So that a shared weight is converted once.
  std::map<std::pair<ValueId, DType>, Tensor> converted_;
  std::map<std::pair<std::string, DType>, bool> computable_;
  std::string place_;
};

}  // namespace expander

#endif  // EXPANDER_PASSES_LEGALIZE_TYPE_CONVERTER_H_
