// Bounds on a chain's values over a run of keys in one row, worked out when the kernel runs. They
// tell which blocks a mask of positions rules out.
#ifndef EXPANDER_KERNEL_KEY_BOUNDS_H_
#define EXPANDER_KERNEL_KEY_BOUNDS_H_

#include "kernel/body_builder.h"
#include "kernel/chain.h"

namespace expander {

// The exponential of a term that lies so far below the maximum is 0.
inline constexpr float kVanishingExponent = -128;

// Whether the keys from `first` to `last` surely change no total of the row whose indices are in
// scope. Undefined if that can never be told. `compute` gives a value that is the same for all
// keys. `top`, if defined, is the running maximum. A score that is masked counts as a number, and
// so does a value whose weight is 0.
Expr KeysAreIdle(const Chain& chain, BodyBuilder& builder, const SymInt& first, const SymInt& last,
                 llvm::function_ref<Expr(InstrId)> compute, const Expr& top = {});

}  // namespace expander

#endif  // EXPANDER_KERNEL_KEY_BOUNDS_H_
