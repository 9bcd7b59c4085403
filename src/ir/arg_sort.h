// Sorting on the host, for the interpreter and for every device.
#ifndef EXPANDER_IR_ARG_SORT_H_
#define EXPANDER_IR_ARG_SORT_H_

#include <cstdint>

#include "expander/tensor.h"

namespace expander {

// The stable order of `x` along `axis`, which is not negative. NaN is the largest value.
Tensor ArgSort(const Tensor& x, int64_t axis, bool descending);

}  // namespace expander

#endif  // EXPANDER_IR_ARG_SORT_H_
