// ONNX files in and out.
#ifndef EXPANDER_ONNX_H_
#define EXPANDER_ONNX_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "expander/expander.h"

namespace expander {

// An untyped graph of `onnx.*` ops. Files of 16 MiB or more are mapped and the weights stay in
// them, so while a graph or executable lives, replace such a file only by a rename.
absl::StatusOr<Graph> LoadOnnx(const std::string& path);

// An input that has a default value is a constant of the loaded graph. These are their names.
std::vector<std::string> InputsWithDefaults(const Graph& graph);
// A graph in which the named ones are inputs, each at its place in the file's order.
absl::StatusOr<Graph> OverrideDefaults(const Graph& graph, const std::vector<std::string>& names);

// As `Expand`, then takes each node that is not an ONNX op to its ONNX form. Unless `options` names
// an opset, the graph's is kept, and raised only as far as the result needs.
absl::StatusOr<Graph> ExpandToOnnx(const Graph& graph, const Target& target,
                                   const ExpandOptions& options = ExpandOptions());

// Writes the model whole or not at all. Nodes that are not ONNX ops take their ONNX forms first.
absl::Status SaveOnnx(const Graph& graph, const std::string& path);

// A `TensorProto` file (`.pb`), as in ONNX's backend tests.
absl::StatusOr<Tensor> LoadOnnxTensor(const std::string& path);
absl::StatusOr<Tensor> LoadOnnxTensor(const std::string& path, std::string& name);
absl::Status SaveOnnxTensor(const Tensor& tensor, const std::string& name, const std::string& path);

}  // namespace expander

#endif  // EXPANDER_ONNX_H_
