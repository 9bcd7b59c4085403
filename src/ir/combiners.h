// The binary ops with which reductions, scans and scatters combine elements.
#ifndef EXPANDER_IR_COMBINERS_H_
#define EXPANDER_IR_COMBINERS_H_

#include <string_view>

#include "expander/attr.h"
#include "expander/meta_op.h"

namespace expander {

// By the attribute `combine`. Throws `Error` for any other name.
MetaOp CombinerNamed(std::string_view name);
// `Add`, `Mul`, `Maximum`, `Minimum`, or `Assign` for a scatter that overwrites.
MetaOp CombinerOf(MetaOp op, const Attrs& attrs);

// The scalar that combining no elements gives.
Tensor IdentityOf(MetaOp combiner, DType dtype);

}  // namespace expander

#endif  // EXPANDER_IR_COMBINERS_H_
