// What the ONNX forms share: which dtypes an ONNX op takes, and ways to write it in an op's place.
#ifndef EXPANDER_EXPANDERS_FORMS_ONNX_FORM_H_
#define EXPANDER_EXPANDERS_FORMS_ONNX_FORM_H_

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "expander/ir_builder.h"

namespace expander::onnx_forms {

// One ONNX node. `op` has no domain, and `dtype` is the one that decides whether it can run.
struct OnnxNode {
  std::string op;
  DType dtype;
  NodePtrList operands;
  Attrs attrs;
};

// Whether the opset has the op for this dtype, and ONNX Runtime's CPU provider can run it.
bool IsAvailable(const std::string& op, DType dtype, int64_t opset);

// The node in place of the op being expanded, whose result types it takes. Declines unless the op
// is available and the target takes it.
NodePtrList Instead(const IrBuilder* ib, OnnxNode node);

// The same, for a node whose results are not those of the op being expanded.
NodePtrList WithOwnResults(const IrBuilder* ib, const OnnxNode& node);

// A reduction by the attributes "axis" and "keepdims".
NodePtrList Reduction(const IrBuilder* ib, const std::string& op, const NodePtr& x);

// `node` with its axes, which are an attribute before the opset `since` and an operand from it on.
OnnxNode WithAxes(const IrBuilder* ib, OnnxNode node, const ShapeVector& axes, int64_t since);

// A quotient or remainder that is `by_zero` for an integer divisor of 0, which ONNX leaves open.
NodePtrList Division(const IrBuilder* ib, OnnxNode node, const Operand& by_zero);

// Indices in a dtype that ONNX takes. `allow_i32` is false for the ops that take only i64.
NodePtr Indices(const IrBuilder* ib, const NodePtr& indices, bool allow_i32);

// The lowest and the highest value of a dtype, as scalars.
std::pair<NodePtr, NodePtr> RangeOf(const IrBuilder* ib, DType dtype);

// Registers a meta-op's form, and a second one that applies it to operands of a wider dtype. The
// form must use the operands that it is given, not the builder's.
using MetaForm = std::function<NodePtrList(const IrBuilder* ib, const NodePtrList& operands)>;
bool RegisterMetaForm(MetaOp op, const MetaForm& form);

}  // namespace expander::onnx_forms

#define EXPANDER_META_FORM(op, ...)                                               \
  [[maybe_unused]] const bool EXPANDER_UNIQUE_NAME(expander_form_, __COUNTER__) = \
      RegisterMetaForm(MetaOp::op, __VA_ARGS__)

#endif  // EXPANDER_EXPANDERS_FORMS_ONNX_FORM_H_
