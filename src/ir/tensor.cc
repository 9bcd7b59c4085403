#include "expander/tensor.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <new>
#include <utility>

#include "expander/error.h"
#include "ir/dtype_table.h"
#include "ir/small_float.h"
#include "support/limits.h"
#include "support/status.h"

namespace expander {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::align_val_t kAlignment{64};

int64_t ElementCount(DType dtype, const ShapeVector& shape) {
  Require(IsNumeric(dtype), "a tensor of ", dtype, " cannot be held or computed");
  Require(shape.size() <= kMaxRank, "rank ", shape.size(), " is past the limit of ", kMaxRank);
  __int128 count = 1;
  bool empty = false;
  for (const int64_t dim : shape) {
    Require(dim >= 0, "the shape ", shape, " has a negative size");
    empty |= dim == 0;
    count *= dim == 0 ? 1 : dim;
    Require(count <= kMaxSize, "the shape ", shape, " has too many elements");
  }
  return empty ? 0 : static_cast<int64_t>(count);
}

template <typename T>
T Load(const std::byte* data, int64_t i) {
  T value;
  std::memcpy(&value, data + i * static_cast<int64_t>(sizeof(T)), sizeof(T));
  return value;
}

template <typename T>
void Store(std::byte* data, int64_t i, T value) {
  std::memcpy(data + i * static_cast<int64_t>(sizeof(T)), &value, sizeof(T));
}

uint64_t LoadBits(const Tensor& tensor, int64_t i) {
  switch (ByteSize(tensor.dtype())) {
    case 1:
      return Load<uint8_t>(tensor.data(), i);
    case 2:
      return Load<uint16_t>(tensor.data(), i);
    case 4:
      return Load<uint32_t>(tensor.data(), i);
    default:
      return Load<uint64_t>(tensor.data(), i);
  }
}

void StoreBits(Tensor& tensor, int64_t i, uint64_t bits) {
  const size_t size = ByteSize(tensor.dtype());
  std::memcpy(tensor.mutable_data() + static_cast<size_t>(i) * size, &bits, size);
}

// Keeps the low bits, and extends them as the dtype does.
int64_t Wrap(DType dtype, uint64_t bits) {
  const int unused = 64 - BitWidth(dtype);
  return IsUnsigned(dtype) ? static_cast<int64_t>(bits << unused >> unused)
                           : static_cast<int64_t>(bits << unused) >> unused;
}

// Truncates and saturates; NaN gives 0.
int64_t FloatToInt(DType dtype, double value) {
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(LowestInt(dtype))) return LowestInt(dtype);
  if (value >= static_cast<double>(static_cast<uint64_t>(HighestInt(dtype)))) {
    return HighestInt(dtype);
  }
  return value < 0 ? static_cast<int64_t>(value)
                   : static_cast<int64_t>(static_cast<uint64_t>(value));
}

}  // namespace

Tensor::Tensor(DType dtype, ShapeVector shape) : Tensor(Uninitialized(dtype, std::move(shape))) {
  std::memset(mutable_data(), 0, byte_size());
}

Tensor::Tensor(DType dtype, ShapeVector shape, const void* data, std::shared_ptr<const void> owner)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(ElementCount(dtype, shape_)),
      data_(static_cast<const std::byte*>(data)),
      owner_(std::move(owner)) {}

Tensor Tensor::Uninitialized(DType dtype, ShapeVector shape) {
  const size_t bytes = static_cast<size_t>(ElementCount(dtype, shape)) * ByteSize(dtype);
  // Scalars abound, and plain allocation is much the quicker.
  if (bytes <= sizeof(uint64_t)) {
    const auto word = std::make_shared<uint64_t>();
    return {dtype, std::move(shape), word.get(), word};
  }
  void* data = operator new(bytes, kAlignment, std::nothrow);
  if (data == nullptr) throw OutOfMemory(Text("out of memory for a tensor of ", dtype, shape));
  const std::shared_ptr<void> owner(data, [](void* block) { operator delete(block, kAlignment); });
  return {dtype, std::move(shape), data, owner};
}

Tensor Tensor::FromDoubles(DType dtype, ShapeVector shape, const std::vector<double>& values) {
  Tensor tensor = Uninitialized(dtype, std::move(shape));
  Require(std::ssize(values) == tensor.size(), "the shape ", tensor.shape(), " needs ",
          tensor.size(), " values, but there are ", values.size());
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.SetDouble(i, values[i]);
  return tensor;
}

Tensor Tensor::FromInts(DType dtype, ShapeVector shape, const std::vector<int64_t>& values) {
  Tensor tensor = Uninitialized(dtype, std::move(shape));
  Require(std::ssize(values) == tensor.size(), "the shape ", tensor.shape(), " needs ",
          tensor.size(), " values, but there are ", values.size());
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.SetInt(i, values[i]);
  return tensor;
}

TensorType Tensor::type() const { return {dtype_, Dims(shape_.begin(), shape_.end())}; }

double Tensor::GetDouble(int64_t i) const {
  if (dtype_ == DType::kF32) return Load<float>(data_, i);
  if (dtype_ == DType::kF64) return Load<double>(data_, i);
  if (dtype_ == DType::kU64) return static_cast<double>(Load<uint64_t>(data_, i));
  if (IsFloat(dtype_)) return DecodeSmallFloat(dtype_, static_cast<uint32_t>(LoadBits(*this, i)));
  return static_cast<double>(GetInt(i));
}

int64_t Tensor::GetInt(int64_t i) const {
  if (IsFloat(dtype_)) return FloatToInt(DType::kI64, GetDouble(i));
  return dtype_ == DType::kBool ? static_cast<int64_t>(LoadBits(*this, i) != 0)
                                : Wrap(dtype_, LoadBits(*this, i));
}

void Tensor::SetDouble(int64_t i, double value) {
  if (dtype_ == DType::kF32) {
    Store(mutable_data(), i, static_cast<float>(value));
  } else if (dtype_ == DType::kF64) {
    Store(mutable_data(), i, value);
  } else if (IsFloat(dtype_)) {
    StoreBits(*this, i, EncodeSmallFloat(dtype_, static_cast<float>(value)));
  } else {
    SetInt(i,
           dtype_ == DType::kBool ? static_cast<int64_t>(value != 0) : FloatToInt(dtype_, value));
  }
}

void Tensor::SetInt(int64_t i, int64_t value) {
  if (IsFloat(dtype_)) {
    SetDouble(i, dtype_ == DType::kF64 ? static_cast<double>(value) : static_cast<float>(value));
  } else {
    StoreBits(*this, i,
              dtype_ == DType::kBool ? static_cast<int64_t>(value != 0) : Wrap(dtype_, value));
  }
}

std::vector<double> Tensor::ToDoubles() const {
  std::vector<double> values(size_);
  for (int64_t i = 0; i < size_; ++i) values[i] = GetDouble(i);
  return values;
}

std::vector<int64_t> Tensor::ToInts() const {
  std::vector<int64_t> values(size_);
  for (int64_t i = 0; i < size_; ++i) values[i] = GetInt(i);
  return values;
}

Tensor Tensor::Reshaped(ShapeVector shape) const {
  Tensor reshaped(dtype_, std::move(shape), data_, owner_);
  Require(reshaped.size_ == size_, "cannot reshape ", shape_, " to ", reshaped.shape_);
  return reshaped;
}

Tensor Tensor::Converted(DType dtype) const {
  Tensor result = Uninitialized(dtype, shape_);
  for (int64_t i = 0; i < size_; ++i) {
    if (dtype_ == DType::kU64 && IsFloat(dtype) && dtype != DType::kF64) {
      result.SetDouble(i, static_cast<float>(Load<uint64_t>(data_, i)));
    } else if (IsFloat(dtype_) || dtype == DType::kF64) {
      result.SetDouble(i, GetDouble(i));
    } else {
      result.SetInt(i, GetInt(i));
    }
  }
  return result;
}

bool operator==(const Tensor& a, const Tensor& b) {
  return a.dtype_ == b.dtype_ && a.shape_ == b.shape_ &&
         (a.size_ == 0 || a.data_ == b.data_ || std::memcmp(a.data_, b.data_, a.byte_size()) == 0);
}

}  // namespace expander
