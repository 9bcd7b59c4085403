// Dense, row-major tensors in host memory.
#ifndef EXPANDER_TENSOR_H_
#define EXPANDER_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "expander/types.h"

namespace expander {

// Copies share their bytes. The bytes need not be aligned: weights may lie inside a mapped file.
// Constructors throw `Error` for a dtype that is not numeric or a size that is negative or too big.
class Tensor {
 public:
  Tensor() = default;
  // Zero-filled.
  Tensor(DType dtype, ShapeVector shape);
  // Borrows `data`, which `owner` keeps alive.
  Tensor(DType dtype, ShapeVector shape, const void* data, std::shared_ptr<const void> owner);
  static Tensor Uninitialized(DType dtype, ShapeVector shape);
  // Convert each value as `Cast` does.
  static Tensor FromDoubles(DType dtype, ShapeVector shape, const std::vector<double>& values);
  static Tensor FromInts(DType dtype, ShapeVector shape, const std::vector<int64_t>& values);

  DType dtype() const { return dtype_; }
  const ShapeVector& shape() const { return shape_; }
  TensorType type() const;
  int64_t size() const { return size_; }
  size_t byte_size() const { return static_cast<size_t>(size_) * ByteSize(dtype_); }
  const std::byte* data() const { return data_; }
  // For filling a tensor that you made; every copy sees the writes.
  std::byte* mutable_data() { return const_cast<std::byte*>(data_); }

  // Element `i` in row-major order. Integer access is exact; u64 passes through as its bits.
  double GetDouble(int64_t i) const;
  int64_t GetInt(int64_t i) const;
  void SetDouble(int64_t i, double value);
  void SetInt(int64_t i, int64_t value);
  std::vector<double> ToDoubles() const;
  std::vector<int64_t> ToInts() const;

  // The same bytes under another shape.
  Tensor Reshaped(ShapeVector shape) const;
  // A converted copy, as by `Cast`.
  Tensor Converted(DType dtype) const;
  // The same dtype, shape and bits.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  DType dtype_ = DType::kUnknown;
  ShapeVector shape_;
  int64_t size_ = 0;
  const std::byte* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace expander

#endif  // EXPANDER_TENSOR_H_
