#include "expander/dlpack.h"

#include <dlpack/dlpack.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "support/limits.h"
#include "support/status.h"

namespace expander {
namespace {

// `kDLBool`, which headers before DLPack 0.8 lack.
constexpr uint8_t kBoolCode = 6;

std::optional<DLDataType> DataTypeOf(DType dtype) {
  if (!IsNumeric(dtype) || IsStorageOnly(dtype)) return std::nullopt;
  uint8_t code = IsUnsigned(dtype) ? kDLUInt : kDLInt;
  if (IsFloat(dtype)) code = dtype == DType::kBF16 ? kDLBfloat : kDLFloat;
  if (dtype == DType::kBool) code = kBoolCode;
  return DLDataType{code, static_cast<uint8_t>(8 * ByteSize(dtype)), 1};
}

DType DTypeFrom(const DLDataType& type) {
  for (int i = 0; i <= static_cast<int>(DType::kBF16); ++i) {
    const std::optional<DLDataType> known = DataTypeOf(static_cast<DType>(i));
    if (known && known->code == type.code && known->bits == type.bits && type.lanes == 1) {
      return static_cast<DType>(i);
    }
  }
  Fail("the DLPack type with code ", type.code, ", ", type.bits, " bits and ", type.lanes,
       " lanes is not supported");
}

ShapeVector RowMajorStrides(const ShapeVector& shape) {
  ShapeVector strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

// The stride of an axis of size 1 is never used, so producers leave anything there.
void RequireRowMajor(const Tensor& tensor, const int64_t* given) {
  if (given == nullptr || tensor.size() == 0) return;
  const ShapeVector strides(given, given + tensor.shape().size());
  const ShapeVector expected = RowMajorStrides(tensor.shape());
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    Require(tensor.shape()[axis] == 1 || strides[axis] == expected[axis], "expected the strides ",
            expected, " for ", tensor.type(), ", but found ", strides, "; make it contiguous");
  }
}

struct ExportedTensor {
  Tensor tensor;
  ShapeVector shape = tensor.shape();
  ShapeVector strides = RowMajorStrides(shape);
  DLManagedTensor managed{};
};

}  // namespace

absl::StatusOr<Tensor> FromDLPack(DLManagedTensor* managed) {
  return Catching([&] {
    Require(managed != nullptr, "the DLPack tensor is null");
    const DLTensor& source = managed->dl_tensor;
    const int device = source.device.device_type;
    Require(device == kDLCPU || device == kDLCUDAHost || device == kDLROCMHost,
            "expected a DLPack tensor in host memory, but its device type is ", device);
    Require(source.ndim >= 0 && source.ndim <= int{kMaxRank}, "rank ", source.ndim,
            " is outside the limits of 0 and ", kMaxRank);
    const Tensor layout(DTypeFrom(source.dtype), {source.shape, source.shape + source.ndim},
                        nullptr, nullptr);
    RequireRowMajor(layout, source.strides);
    Require(source.data != nullptr || layout.size() == 0, "the DLPack tensor has no data");
    const std::shared_ptr<DLManagedTensor> owner(managed, [](DLManagedTensor* done) {
      if (done->deleter != nullptr) done->deleter(done);
    });
    return Tensor(layout.dtype(), layout.shape(),
                  static_cast<const std::byte*>(source.data) + source.byte_offset, owner);
  });
}

absl::StatusOr<DLManagedTensor*> ToDLPack(const Tensor& tensor) {
  return Catching([&] {
    const std::optional<DLDataType> type = DataTypeOf(tensor.dtype());
    Require(type.has_value(), "a tensor of ", tensor.dtype(), " cannot go through DLPack");
    auto* exported = new ExportedTensor{tensor};
    exported->managed = {.dl_tensor = {.data = exported->tensor.mutable_data(),
                                       .device = {kDLCPU, 0},
                                       .ndim = static_cast<int>(exported->shape.size()),
                                       .dtype = *type,
                                       .shape = exported->shape.data(),
                                       .strides = exported->strides.data()},
                         .manager_ctx = exported,
                         .deleter = [](DLManagedTensor* done) {
                           delete static_cast<ExportedTensor*>(done->manager_ctx);
                         }};
    return &exported->managed;
  });
}

}  // namespace expander
