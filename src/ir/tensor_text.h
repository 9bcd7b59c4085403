// Numbers and tensors as `.xir` literals that read back to the same bits.
#ifndef EXPANDER_IR_TENSOR_TEXT_H_
#define EXPANDER_IR_TENSOR_TEXT_H_

#include <string>

#include "expander/tensor.h"

namespace expander {

inline constexpr int64_t kMaxListedElements = 32;

// The shortest text that identifies `value` in `dtype`, never one that reads as an integer.
std::string FloatText(double value, DType dtype);

// `f32[2](1.0, 0.5)` for a few elements, else the bytes in base64: `f32[768]"AACAPw..."`.
std::string TensorText(const Tensor& tensor);

}  // namespace expander

#endif  // EXPANDER_IR_TENSOR_TEXT_H_
