// Moves a graph's values into the dtypes that a target has.
#ifndef EXPANDER_PASSES_LEGALIZE_DTYPE_CONVERSION_H_
#define EXPANDER_PASSES_LEGALIZE_DTYPE_CONVERSION_H_

#include <string_view>

#include "expander/expander.h"

namespace expander {

// Rewrites the meta-ops of the typed `graph`. Any other op keeps its name and attributes, and only
// its floats change. The result has to be expanded again.
Graph ConvertDTypes(const Graph& graph, const Target& target, const ExpandOptions& options);

// Whether `ConvertDTypes` has a rule for the op.
bool IsConvertible(MetaOp op);
// Whether the op's second operand holds indices, of any integer dtype.
bool HasIndices(std::string_view op);

}  // namespace expander

#endif  // EXPANDER_PASSES_LEGALIZE_DTYPE_CONVERSION_H_
