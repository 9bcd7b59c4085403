// A graph has no complex dtype. Such a tensor is one of floats with a last axis of 2.
#ifndef EXPANDER_TORCH_COMPLEX_H_
#define EXPANDER_TORCH_COMPLEX_H_

#include <vector>

#include "torch/graph_writer.h"

namespace expander::torch_io {

// Makes a call that takes or gives complex tensors into one that does the same to their pairs.
// `is_complex` has an entry for each operand. Throws `Unsupported` for an op that has no such form.
void RestateOnPairs(GraphWriter& writer, Operation& call, const std::vector<bool>& is_complex,
                    bool gives_complex);

}  // namespace expander::torch_io

#endif  // EXPANDER_TORCH_COMPLEX_H_
