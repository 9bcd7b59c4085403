// Element types and tensor types.
#ifndef EXPANDER_TYPES_H_
#define EXPANDER_TYPES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "expander/sym_int.h"

namespace expander {

// Values 1 to 28 are those of ONNX's `TensorProto.DataType`.
enum class DType : uint8_t {
  kUnknown = 0,
  kF32 = 1,
  kU8 = 2,
  kI8 = 3,
  kU16 = 4,
  kI16 = 5,
  kI32 = 6,
  kI64 = 7,
  kString = 8,
  kBool = 9,
  kF16 = 10,
  kF64 = 11,
  kU32 = 12,
  kU64 = 13,
  kComplex64 = 14,
  kComplex128 = 15,
  kBF16 = 16,
  kF8E4M3FN = 17,
  kF8E4M3FNUZ = 18,
  kF8E5M2 = 19,
  kF8E5M2FNUZ = 20,
  kU4 = 21,
  kI4 = 22,
  kF4E2M1 = 23,
  kF8E8M0 = 24,
  kU2 = 25,
  kI2 = 26,
  kF6E2M3 = 27,
  kF6E3M2 = 28,
  kNone = 100,    // An absent optional operand.
  kOpaque = 101,  // Not a tensor: a sequence, an optional, a map.
};

// The highest of the dtypes that ONNX numbers.
inline constexpr DType kLastOnnxDType = DType::kF6E3M2;

// The name in `.xir` and target files, such as "f32".
std::string_view NameOf(DType dtype);
std::optional<DType> DTypeNamed(std::string_view name);
int BitWidth(DType dtype);
// Bytes per element in a `Tensor`. Types narrower than a byte take a whole one.
size_t ByteSize(DType dtype);
bool IsFloat(DType dtype);
bool IsInteger(DType dtype);
bool IsUnsigned(DType dtype);
// Bool, integer or float: the types that a `Tensor` can hold.
bool IsNumeric(DType dtype);
// The 2-, 4- and 6-bit types and 8-bit floats, which can be moved and cast but have no arithmetic.
bool IsStorageOnly(DType dtype);

using ShapeVector = std::vector<int64_t>;

// `axis` in [0, rank). Throws `Error` unless it lies in [-rank, rank).
int64_t NormalizeAxis(int64_t axis, int64_t rank);
// Sorted, and every axis for an empty list. A repeated axis is an error.
ShapeVector NormalizeAxes(const ShapeVector& axes, int64_t rank);
Dims BroadcastShapes(const Dims& a, const Dims& b);

struct TensorType {
  DType dtype = DType::kUnknown;
  // Empty when the rank is unknown.
  std::optional<Dims> shape;
  // For `kOpaque`: the type as its source spells it.
  std::string spelling;

  bool is_known() const { return dtype != DType::kUnknown && shape.has_value(); }
  // Such as "f32[batch, 768]".
  std::string ToString() const;
  friend bool operator==(const TensorType&, const TensorType&) = default;
};

// The spellings of MindSpore's expander interface.
using TypeId = DType;

class TypePtr {
 public:
  constexpr TypePtr(std::nullptr_t = nullptr) {}
  constexpr TypePtr(DType dtype) : dtype_(dtype) {}

  constexpr TypeId type_id() const { return dtype_; }
  std::string ToString() const { return std::string(NameOf(dtype_)); }
  constexpr const TypePtr* operator->() const { return this; }
  explicit constexpr operator bool() const { return dtype_ != DType::kUnknown; }
  friend constexpr bool operator==(const TypePtr&, const TypePtr&) = default;

 private:
  DType dtype_ = DType::kUnknown;
};

#define EXPANDER_TYPE_ALIAS(name, dtype)                    \
  inline constexpr TypeId kNumberType##name = DType::dtype; \
  inline constexpr TypePtr k##name = DType::dtype
EXPANDER_TYPE_ALIAS(Bool, kBool);
EXPANDER_TYPE_ALIAS(Int8, kI8);
EXPANDER_TYPE_ALIAS(Int16, kI16);
EXPANDER_TYPE_ALIAS(Int32, kI32);
EXPANDER_TYPE_ALIAS(Int64, kI64);
EXPANDER_TYPE_ALIAS(UInt8, kU8);
EXPANDER_TYPE_ALIAS(UInt16, kU16);
EXPANDER_TYPE_ALIAS(UInt32, kU32);
EXPANDER_TYPE_ALIAS(UInt64, kU64);
EXPANDER_TYPE_ALIAS(Float16, kF16);
EXPANDER_TYPE_ALIAS(BFloat16, kBF16);
EXPANDER_TYPE_ALIAS(Float32, kF32);
EXPANDER_TYPE_ALIAS(Float64, kF64);
#undef EXPANDER_TYPE_ALIAS
inline constexpr TypeId kMetaTypeNone = DType::kNone;

}  // namespace expander

#endif  // EXPANDER_TYPES_H_
