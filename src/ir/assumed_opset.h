#ifndef EXPANDER_IR_ASSUMED_OPSET_H_
#define EXPANDER_IR_ASSUMED_OPSET_H_

#include <cstdint>

namespace expander {

// Of an `onnx.*` node where neither it nor its graph names one. Stored `.xir` files rely on it, so
// it does not follow ONNX's releases.
inline constexpr int64_t kAssumedOnnxOpset = 27;

}  // namespace expander

#endif  // EXPANDER_IR_ASSUMED_OPSET_H_
