// Meta-ops on numbers, in the dtypes that stand in for their own.
#ifndef EXPANDER_PASSES_LEGALIZE_NUMBER_CONVERSION_H_
#define EXPANDER_PASSES_LEGALIZE_NUMBER_CONVERSION_H_

#include "passes/legalize/type_converter.h"

namespace expander {

// The result of `node`, or null if it has no faithful conversion. Masks are moved like any other
// numbers; what makes or reads one is `MaskArithmetic`'s.
NodePtr ConvertNumbers(TypeConverter& converter, MetaOp op, const Operation& node);

// The dtype in which `node` works on its integer or bool operands, with a note if the ranges do not
// show that they fit it.
DType IntegerWorkDType(TypeConverter& converter, MetaOp op, const Operation& node);

}  // namespace expander

#endif  // EXPANDER_PASSES_LEGALIZE_NUMBER_CONVERSION_H_
