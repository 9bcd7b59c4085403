#include "torch/tensor_meta.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace expander::torch_io {
namespace {

// PyTorch spells one stride in many ways, such as `n` and `max(1, n)`, so they are compared at a
// typical size. This one has many divisors.
SymInt Typical(const SymInt& size) {
  return size.Substitute([](const std::string& /*name*/) { return std::optional<SymInt>(240); });
}

bool HasStrides(const TensorMeta& meta, const Dims& strides) {
  for (size_t axis = 0; axis < meta.sizes.size(); ++axis) {
    if (meta.sizes[axis] != 1 && Typical(meta.strides[axis]) != Typical(strides[axis]))
      return false;
  }
  return true;
}

}  // namespace

Dims ContiguousStrides(const Dims& sizes) {
  Dims strides(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * sizes[axis];
  return strides;
}

bool IsContiguous(const TensorMeta& meta) {
  return HasStrides(meta, ContiguousStrides(meta.sizes));
}

bool HaveSameLayout(const TensorMeta& a, const TensorMeta& b) {
  return a.sizes.size() == b.sizes.size() && HasStrides(a, b.strides);
}

std::optional<ShapeVector> MemoryOrder(const TensorMeta& meta) {
  ShapeVector order(meta.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](int64_t axis) {
    return std::pair(Typical(meta.strides[axis]).constant(), -axis);
  });
  TensorMeta sorted;
  for (const int64_t axis : order) {
    sorted.sizes.push_back(meta.sizes[axis]);
    sorted.strides.push_back(meta.strides[axis]);
  }
  return IsContiguous(sorted) ? std::optional(order) : std::nullopt;
}

}  // namespace expander::torch_io
