// An op that the user asked to keep is written whole, or not at all.
#ifndef EXPANDER_ONNX_KEPT_OPS_H_
#define EXPANDER_ONNX_KEPT_OPS_H_

#include <map>
#include <set>
#include <string>

#include "expander/graph.h"

namespace expander::onnx_io {

// Throws `Unsupported` if a node of one of these ops has become other ops only. `reasons` says, by
// op, what may have stood in the way.
void RequireKept(const std::map<std::string, std::string>& reasons, const Graph& expanded);

// Throws `Unsupported` if one of the `kept` composites was taken apart on the way to `written`.
void RequireWrittenWhole(const std::set<std::string>& kept, const Graph& written);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_KEPT_OPS_H_
