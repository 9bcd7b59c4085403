// What a target must know of `onnx.*` ops that their signatures do not say.
#ifndef EXPANDER_EMITTER_TARGETS_ONNX_CONVENTIONS_H_
#define EXPANDER_EMITTER_TARGETS_ONNX_CONVENTIONS_H_

#include <cstddef>
#include <string_view>

#include "expander/emitter.h"

namespace expander {

// Whether the operand is a parameter whose dtype ONNX dictates, such as a shape, axes or a Resize's
// scales. A constant there is exempt from `Target::dtypes`.
bool HasFixedDType(std::string_view op, size_t operand);

// Whether a node may leave the result out, so that its dtype does not matter while it is unused.
bool IsOptionalResult(std::string_view op, size_t result);

// What an attribute that the call leaves out stands for, where that depends on the operands or the
// opset, as with `strides`. Null if there is no such default.
Attr ImpliedAttr(const Call& call, std::string_view name);

}  // namespace expander

#endif  // EXPANDER_EMITTER_TARGETS_ONNX_CONVENTIONS_H_
