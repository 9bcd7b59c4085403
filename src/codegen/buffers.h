// The memory that kernels read and write: one buffer for each value of a graph, then temporaries.
#ifndef EXPANDER_CODEGEN_BUFFERS_H_
#define EXPANDER_CODEGEN_BUFFERS_H_

#include <vector>

#include "codegen/kernel.h"

namespace expander {

inline constexpr double kLargestF16 = 65504;

struct Buffer {
  // The value's own, except that `CompileOptions::store_f16` makes f32 into f16.
  DType dtype;
  SymInt elements;
  // Of a `Constant` node: its tensor, which may still have to be converted to `dtype`.
  Attr tensor;
  // Whether it has a tensor, or is computed from those alone, once.
  bool constant = false;

  SymInt bytes() const { return elements * static_cast<int64_t>(ByteSize(dtype)); }
};

// By `BufferId`.
using Buffers = std::vector<Buffer>;

inline KernelBuffer AddTemporary(Buffers& buffers, DType dtype, const SymInt& elements) {
  buffers.push_back({dtype, elements});
  return {static_cast<BufferId>(buffers.size() - 1), dtype, elements};
}

}  // namespace expander

#endif  // EXPANDER_CODEGEN_BUFFERS_H_
