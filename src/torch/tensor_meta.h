// What PyTorch records of a tensor: its type, and how it lay in memory when the program was traced.
#ifndef EXPANDER_TORCH_TENSOR_META_H_
#define EXPANDER_TORCH_TENSOR_META_H_

#include <optional>
#include <string>

#include "expander/types.h"

namespace expander::torch_io {

struct TensorMeta {
  DType dtype = DType::kUnknown;
  // In PyTorch's symbols. A size that a `SymInt` cannot hold is a symbol of its own.
  Dims sizes;
  // One for each size, in elements.
  Dims strides;
  SymInt offset;
  // Such as "cuda:0".
  std::string device;
  // The other members then describe its parts: floats, with a last axis of 2.
  bool is_complex = false;
};

Dims ContiguousStrides(const Dims& sizes);
bool IsContiguous(const TensorMeta& meta);
bool HaveSameLayout(const TensorMeta& a, const TensorMeta& b);
// The axes from the outermost in memory to the innermost. Nothing if there are gaps or overlaps.
std::optional<ShapeVector> MemoryOrder(const TensorMeta& meta);

}  // namespace expander::torch_io

#endif  // EXPANDER_TORCH_TENSOR_META_H_
