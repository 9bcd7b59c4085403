#include "expander/types.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "expander/error.h"
#include "ir/dtype_table.h"
#include "support/strings.h"

namespace expander {
namespace {

using Class = DTypeInfo::Kind;
using enum FloatFormat::Specials;

// In the order of the enumerators.
constexpr auto kDTypes = std::to_array<DTypeInfo>({
    {DType::kUnknown, "unknown", Class::kOther, 0},
    {DType::kF32, "f32", Class::kFloat, 32, {8, 23, 127, kIeee}},
    {DType::kU8, "u8", Class::kUnsigned, 8},
    {DType::kI8, "i8", Class::kSigned, 8},
    {DType::kU16, "u16", Class::kUnsigned, 16},
    {DType::kI16, "i16", Class::kSigned, 16},
    {DType::kI32, "i32", Class::kSigned, 32},
    {DType::kI64, "i64", Class::kSigned, 64},
    {DType::kString, "string", Class::kOther, 0},
    {DType::kBool, "bool", Class::kBool, 8},
    {DType::kF16, "f16", Class::kFloat, 16, {5, 10, 15, kIeee}},
    {DType::kF64, "f64", Class::kFloat, 64, {11, 52, 1023, kIeee}},
    {DType::kU32, "u32", Class::kUnsigned, 32},
    {DType::kU64, "u64", Class::kUnsigned, 64},
    {DType::kComplex64, "complex64", Class::kOther, 64},
    {DType::kComplex128, "complex128", Class::kOther, 128},
    {DType::kBF16, "bf16", Class::kFloat, 16, {8, 7, 127, kIeee}},
    {DType::kF8E4M3FN, "f8e4m3fn", Class::kFloat, 8, {4, 3, 7, kNanAtTop}},
    {DType::kF8E4M3FNUZ, "f8e4m3fnuz", Class::kFloat, 8, {4, 3, 8, kNanAtNegZero}},
    {DType::kF8E5M2, "f8e5m2", Class::kFloat, 8, {5, 2, 15, kIeee}},
    {DType::kF8E5M2FNUZ, "f8e5m2fnuz", Class::kFloat, 8, {5, 2, 16, kNanAtNegZero}},
    {DType::kU4, "u4", Class::kUnsigned, 4},
    {DType::kI4, "i4", Class::kSigned, 4},
    {DType::kF4E2M1, "f4e2m1", Class::kFloat, 4, {2, 1, 1, kNone}},
    {DType::kF8E8M0, "f8e8m0", Class::kFloat, 8, {8, 0, 127, kNanAtTop}},
    {DType::kU2, "u2", Class::kUnsigned, 2},
    {DType::kI2, "i2", Class::kSigned, 2},
    {DType::kF6E2M3, "f6e2m3", Class::kFloat, 6, {2, 3, 1, kNone}},
    {DType::kF6E3M2, "f6e3m2", Class::kFloat, 6, {3, 2, 3, kNone}},
    {DType::kNone, "none", Class::kOther, 0},
    {DType::kOpaque, "opaque", Class::kOther, 0},
});

}  // namespace

const DTypeInfo& InfoOf(DType dtype) {
  const auto position = static_cast<size_t>(dtype);
  if (position < kDTypes.size() && kDTypes[position].dtype == dtype) return kDTypes[position];
  const auto* found = std::ranges::find(kDTypes, dtype, &DTypeInfo::dtype);
  return found != kDTypes.end() ? *found : kDTypes.front();
}

std::string_view NameOf(DType dtype) { return InfoOf(dtype).name; }

std::optional<DType> DTypeNamed(std::string_view name) {
  const auto* found = std::ranges::find(kDTypes, name, &DTypeInfo::name);
  return found != kDTypes.end() ? std::optional(found->dtype) : std::nullopt;
}

std::string DidYouMeanDType(std::string_view word) {
  const std::string name =
      absl::StrReplaceAll(absl::AsciiStrToLower(std::string(word)), {{"float", "f"},
                                                                     {"fp", "f"},
                                                                     {"uint", "u"},
                                                                     {"int", "i"},
                                                                     {"half", "f16"},
                                                                     {"double", "f64"}});
  return DTypeNamed(name) ? Text("; did you mean ", name, "?") : "";
}

int BitWidth(DType dtype) { return InfoOf(dtype).bits; }
size_t ByteSize(DType dtype) { return static_cast<size_t>(BitWidth(dtype) + 7) / 8; }
bool IsFloat(DType dtype) { return InfoOf(dtype).kind == Class::kFloat; }
bool IsUnsigned(DType dtype) { return InfoOf(dtype).kind == Class::kUnsigned; }
bool IsInteger(DType dtype) { return InfoOf(dtype).kind == Class::kSigned || IsUnsigned(dtype); }
bool IsNumeric(DType dtype) { return InfoOf(dtype).kind != Class::kOther; }

bool IsStorageOnly(DType dtype) {
  return IsNumeric(dtype) && BitWidth(dtype) < (IsFloat(dtype) ? 16 : 8);
}

int64_t LowestInt(DType dtype) { return IsUnsigned(dtype) ? 0 : ~HighestInt(dtype); }

int64_t HighestInt(DType dtype) {
  const int value_bits = BitWidth(dtype) - (IsUnsigned(dtype) ? 0 : 1);
  return static_cast<int64_t>(~uint64_t{0} >> (64 - value_bits));
}

std::string TensorType::ToString() const {
  if (dtype == DType::kOpaque) return Text("opaque(", Quoted(spelling), ")");
  if (shape) return Text(dtype, *shape);
  return dtype == DType::kUnknown || dtype == DType::kNone ? Text(dtype) : Text(dtype, "[*]");
}

}  // namespace expander
