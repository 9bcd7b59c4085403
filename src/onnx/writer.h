// A `Graph` of ONNX ops to a model file.
#ifndef EXPANDER_ONNX_WRITER_H_
#define EXPANDER_ONNX_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>

#include "expander/graph.h"

namespace expander::onnx_io {

// `graph` is as `ExpandToOnnx` leaves it. If the model would be longer than `max_file_bytes`, its
// weights go to a new file beside it. Throws `Error`.
void WriteModel(const Graph& graph, const std::string& path,
                size_t max_file_bytes = std::numeric_limits<int32_t>::max() - 1024);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_WRITER_H_
