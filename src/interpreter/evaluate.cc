#include "interpreter/evaluate.h"

#include <cstring>

#include "expander/error.h"
#include "ir/meta_op_table.h"
#include "ir/shapes.h"

namespace expander {

void CopyElement(Tensor& to, int64_t i, const Tensor& from, int64_t j) {
  const size_t size = ByteSize(to.dtype());
  std::memcpy(to.mutable_data() + i * size, from.data() + j * size, size);
}

int64_t CheckedIndex(const Tensor& indices, int64_t i, int64_t size) {
  const int64_t index = indices.GetInt(i);
  const int64_t lowest = IsUnsigned(indices.dtype()) ? 0 : -size;
  Require(lowest <= index && index < size, "the index ", index, " is out of range for size ", size);
  return index < 0 ? index + size : index;
}

Tensor Evaluate(MetaOp op, const std::vector<Tensor>& operands, Attrs attrs) {
  std::vector<TensorType> types;
  for (const Tensor& operand : operands) types.push_back(operand.type());
  Typing typing{.attrs = attrs};
  for (const TensorType& type : types) typing.operands.push_back(&type);
  const TensorType type = InferType(op, typing);
  const ShapeVector shape = StaticShape(*type.shape);

  const OpClass op_class = InfoOf(op).op_class;
  if (op == MetaOp::Reshape || op_class == OpClass::kEffect) return operands.back().Reshaped(shape);
  Evaluation evaluation{op, operands, attrs, Tensor::Uninitialized(type.dtype, shape)};
  // An empty result may still have very many empty rows. A scatter's updates need not be empty.
  const bool scatters = op == MetaOp::Scatter || op == MetaOp::TensorScatterAdd;
  if (evaluation.result.size() == 0 && !scatters) return evaluation.result;
  switch (op_class) {
    case OpClass::kElementwise:
      EvaluateElementwise(evaluation);
      break;
    case OpClass::kView:
    case OpClass::kSelection:
    case OpClass::kGenerator:
      EvaluateMovement(evaluation);
      break;
    default:
      EvaluateCombining(evaluation);
  }
  return evaluation.result;
}

}  // namespace expander
