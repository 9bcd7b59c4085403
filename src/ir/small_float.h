// Conversion between f32 and the narrower float formats.
#ifndef EXPANDER_IR_SMALL_FLOAT_H_
#define EXPANDER_IR_SMALL_FLOAT_H_

#include <cstdint>

#include "ir/dtype_table.h"

namespace expander {

uint32_t SignBit(const FloatFormat& format);
// The bits of the largest finite value.
uint32_t LargestFinite(const FloatFormat& format);

float DecodeSmallFloat(DType dtype, uint32_t bits);
// Rounds to nearest, ties to even. Too large a value gives infinity, else NaN, else the largest.
uint32_t EncodeSmallFloat(DType dtype, float value);

}  // namespace expander

#endif  // EXPANDER_IR_SMALL_FLOAT_H_
