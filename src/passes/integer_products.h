// Products of quantised operands, computed on their bytes.
#ifndef EXPANDER_PASSES_INTEGER_PRODUCTS_H_
#define EXPANDER_PASSES_INTEGER_PRODUCTS_H_

#include "expander/expander.h"

namespace expander {

// Where both operands of a MatMul or Conv are (byte - zero point) * scale, or a part of that, and
// those parameters do not vary along the sum, they move out of it. What is left multiplies u8 by i8
// in i32, as dot-product instructions do. `graph` holds meta-ops only.
Graph WithIntegerProducts(Graph graph, const Target& target);

}  // namespace expander

#endif  // EXPANDER_PASSES_INTEGER_PRODUCTS_H_
