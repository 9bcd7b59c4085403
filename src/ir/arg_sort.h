// Sorting on the host, for the interpreter and for every device.
#ifndef EXPANDER_IR_ARG_SORT_H_
#define EXPANDER_IR_ARG_SORT_H_

#include <cstdint>

#include "expander/tensor.h"

namespace expander {

// The stable order of `x` along `axis`, which is not negative. NaN is the largest value.
// Only the first `needed` positions of each line are found; the others are 0.
Tensor ArgSort(const Tensor& x, int64_t axis, bool descending, int64_t needed = INT64_MAX);
// The same for the lines [begin, end) of an `x` that is not empty. Other positions are left alone.
void ArgSortLines(const Tensor& x, int64_t axis, bool descending, int64_t needed, int64_t begin,
                  int64_t end, int64_t* order);

}  // namespace expander

#endif  // EXPANDER_IR_ARG_SORT_H_
