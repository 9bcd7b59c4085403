// The binary ops with which reductions, scans and scatters combine elements.
#ifndef EXPANDER_IR_COMBINERS_H_
#define EXPANDER_IR_COMBINERS_H_

#include "expander/attr.h"
#include "expander/meta_op.h"

namespace expander {

// `Add`, `Mul`, `Maximum`, `Minimum`, or `Assign` for a scatter that overwrites.
MetaOp CombinerOf(MetaOp op, const Attrs& attrs);

// The scalar that combining no elements gives.
Tensor IdentityOf(MetaOp combiner, DType dtype);

}  // namespace expander

#endif  // EXPANDER_IR_COMBINERS_H_
