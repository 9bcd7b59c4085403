// What the library knows of each dtype.
#ifndef EXPANDER_IR_DTYPE_TABLE_H_
#define EXPANDER_IR_DTYPE_TABLE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "expander/types.h"

namespace expander {

// A binary float narrower than f32.
struct FloatFormat {
  enum class Specials {
    kIeee,          // Infinities and NaNs at the top exponent.
    kNanAtTop,      // No infinity; the all-ones pattern is NaN.
    kNanAtNegZero,  // No infinity; the pattern of -0 is NaN.
    kNone,
  };
  int exponent_bits = 0;
  int mantissa_bits = 0;
  int bias = 0;
  Specials specials = Specials::kIeee;
};

struct DTypeInfo {
  enum class Kind { kOther, kBool, kSigned, kUnsigned, kFloat };
  DType dtype;
  std::string_view name;
  Kind kind;
  int bits;
  FloatFormat format;
};

const DTypeInfo& InfoOf(DType dtype);

// The range of an integer dtype. u64's highest value is given as its bits.
int64_t LowestInt(DType dtype);
int64_t HighestInt(DType dtype);

inline bool IsHalf(DType dtype) { return dtype == DType::kF16 || dtype == DType::kBF16; }

// "; did you mean f16?" for a name that other tools give a dtype, such as "float16"; else nothing.
std::string DidYouMeanDType(std::string_view word);

}  // namespace expander

#endif  // EXPANDER_IR_DTYPE_TABLE_H_
