// The type rules that the meta-op table refers to.
#ifndef EXPANDER_IR_TYPE_RULES_H_
#define EXPANDER_IR_TYPE_RULES_H_

#include "ir/meta_op_table.h"

namespace expander::rules {

TensorType Arithmetic(Typing& t);
TensorType Predicate(Typing& t);
TensorType Select(Typing& t);
TensorType Cast(Typing& t);
TensorType Bitcast(Typing& t);
TensorType BroadcastTo(Typing& t);
TensorType Reshape(Typing& t);
TensorType Transpose(Typing& t);
TensorType StridedSlice(Typing& t);
TensorType Unfold(Typing& t);
TensorType Pad(Typing& t);
TensorType Concat(Typing& t);
TensorType Gather(Typing& t);
TensorType Iota(Typing& t);
TensorType Shape(Typing& t);
TensorType Sizes(Typing& t);
TensorType Reduce(Typing& t);
TensorType MatMul(Typing& t);
TensorType Conv(Typing& t);
TensorType Cumulate(Typing& t);
TensorType ArgSort(Typing& t);
TensorType Scatter(Typing& t);
TensorType Assign(Typing& t);
TensorType ReadSizes(Typing& t);

}  // namespace expander::rules

#endif  // EXPANDER_IR_TYPE_RULES_H_
