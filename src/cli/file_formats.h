// Chooses the reader for a file, by its extension or else its first bytes.
#ifndef EXPANDER_CLI_FILE_FORMATS_H_
#define EXPANDER_CLI_FILE_FORMATS_H_

#include <string>
#include <string_view>
#include <vector>

#include "expander/graph.h"

namespace expander::cli {

// In lower case, with its dot.
std::string ExtensionOf(const std::string& path);

bool IsPlanFile(const std::string& path);

// `.xir`, `.onnx` or `.pt2`.
Graph LoadGraph(const std::string& path);

// `.npy` or `.pb`. Where the format could only store the bits of an `expected` tensor, they are
// read as such; any other dtype stays what the file says.
Tensor LoadTensor(const std::string& path, DType expected);
// Writes all of `STEM_0.FORMAT`, ... or none, and returns their paths. Only "pb" needs the names.
std::vector<std::string> SaveTensors(const std::vector<Tensor>& tensors,
                                     const std::vector<std::string>& names,
                                     const std::string& folder, std::string_view stem,
                                     std::string_view format);

void MakeFolder(const std::string& path);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_FILE_FORMATS_H_
