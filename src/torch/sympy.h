// Sizes as PyTorch writes them: SymPy's `srepr`, such as "Mul(Integer(2), Symbol('s0', ...))".
#ifndef EXPANDER_TORCH_SYMPY_H_
#define EXPANDER_TORCH_SYMPY_H_

#include <optional>
#include <string_view>

#include "expander/sym_int.h"

namespace expander::torch_io {

// A truth is 0 or 1, and a symbol that may be negative gets a '$' before its name. Nothing for an
// expression that a `SymInt` cannot hold, such as one with floats.
std::optional<SymInt> ParseSympy(std::string_view text);

// One of SymPy's functions of two operands, such as "FloorDiv". Throws `Error` for any other.
SymInt ApplySympy(std::string_view function, const SymInt& a, const SymInt& b);

}  // namespace expander::torch_io

#endif  // EXPANDER_TORCH_SYMPY_H_
