// Reads operands that stand for something other than a plain tensor.
#ifndef EXPANDER_EXPANDERS_SUPPORT_ARGUMENTS_H_
#define EXPANDER_EXPANDERS_SUPPORT_ARGUMENTS_H_

#include <cstddef>
#include <string_view>

#include "expander/ir_builder.h"
#include "expanders/support/axes.h"

namespace expander {

// An operand whose value has to be known while expanding.
inline Attr KnownInput(const IrBuilder* ib, size_t i) {
  const Attr value = ib->input(i)->GetValue();
  return value ? value : ib->ConstantIn(ib->input(i));
}

// For a rank that depends on a size. A symbol that may be 1 has to be known, as by `StaticSize`.
inline bool IsOne(const IrBuilder* ib, const SymInt& size) {
  return !ProvablyDifferent(size, 1) && ib->StaticSize(size) == 1;
}

// A list of sizes: the attribute `name`, or else the elements of the operands from `first` on.
inline Dims SizesArgument(const IrBuilder* ib, std::string_view name, size_t first) {
  if (!HasOperandFor(ib, first, name)) return ib->attr<Dims>(name);
  Dims sizes;
  for (size_t i = first; i < ib->inputs().size(); ++i) {
    for (const SymInt& size : ib->SizesIn(ib->input(i))) sizes.push_back(size);
  }
  return sizes;
}

// A number: operand `i`, or else the attribute `name`, or else `fallback`. It may be symbolic.
inline Attr NumberArgument(const IrBuilder* ib, std::string_view name, size_t i,
                           const Attr& fallback = {}) {
  if (!HasOperandFor(ib, i, name))
    return ib->attr(name) || !fallback ? ib->attr<Attr>(name) : fallback;
  const NodePtr x = AsScalar(ib, ib->input(i), name);
  return IsFloat(x->dtype()) ? Attr(ib->ConstantIn(x).GetDouble(0)) : Attr(ib->SizesIn(x).front());
}

// `x`, refused unless it holds pairs of a real and an imaginary part.
inline NodePtr ComplexOperand(const IrBuilder* ib, const NodePtr& x) {
  Require(IsFloat(x->dtype()) && x->rank() > 0 && !ProvablyDifferent(x->dim(-1), 2),
          "a complex tensor holds floats and has a last size of 2, but found ", x->type());
  return WithSize(ib, x, -1, 2);
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUPPORT_ARGUMENTS_H_
