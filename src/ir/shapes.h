// Shape arithmetic that type rules, the interpreter and the code generator share.
#ifndef EXPANDER_IR_SHAPES_H_
#define EXPANDER_IR_SHAPES_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "expander/attr.h"
#include "expander/types.h"

namespace expander {

// What Python's begin:end:stride selects on an axis of `size`.
struct SliceRange {
  SymInt start;
  SymInt length;
};
SliceRange ResolveSlice(const SymInt& size, const SymInt& begin, const SymInt& end, int64_t stride);

// How many windows of `window` elements, `dilation` apart, fit into `size` at steps of `stride`.
SymInt WindowCount(const SymInt& size, const SymInt& window, int64_t stride, int64_t dilation);

// False if what is known of the two types tells them apart.
bool MayBeSame(const TensorType& a, const TensorType& b);

bool IsStatic(const Dims& dims);
// Throws `Error` for a symbolic size.
ShapeVector StaticShape(const Dims& dims);

using SymbolLookup = std::function<std::optional<SymInt>(const std::string&)>;
Dims Substitute(const Dims& dims, const SymbolLookup& lookup);
TensorType Substitute(const TensorType& type, const SymbolLookup& lookup);
Attrs Substitute(const Attrs& attrs, const SymbolLookup& lookup);

// Calls `visit` for each symbolic size among the attributes.
void ForEachSymbolicSize(const Attrs& attrs, const std::function<void(const SymInt&)>& visit);

}  // namespace expander

#endif  // EXPANDER_IR_SHAPES_H_
