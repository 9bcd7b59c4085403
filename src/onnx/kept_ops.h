// A composite that expansion kept can be written only as the ONNX op that stands for it.
#ifndef EXPANDER_ONNX_KEPT_OPS_H_
#define EXPANDER_ONNX_KEPT_OPS_H_

#include <set>
#include <string>

#include "expander/graph.h"

namespace expander::onnx_io {

// Throws `Unsupported` if one of the `kept` ops was taken apart on the way to `written`.
void RequireWrittenWhole(const std::set<std::string>& kept, const Graph& written);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_KEPT_OPS_H_
