// Chooses the reader for a file, by its first bytes or else its extension.
#ifndef EXPANDER_CLI_FILE_FORMATS_H_
#define EXPANDER_CLI_FILE_FORMATS_H_

#include <string>

#include "expander/graph.h"

namespace expander::cli {

// In lower case, with its dot.
std::string ExtensionOf(const std::string& path);

// `.xir` or `.onnx`.
Graph LoadGraph(const std::string& path);

// `.npy` or `.pb`. Where the format could only store the bits of an `expected` tensor, they are
// read as such; any other dtype stays what the file says.
Tensor LoadTensor(const std::string& path, DType expected);
void SaveTensor(const Tensor& tensor, const std::string& name, const std::string& path);

void MakeFolder(const std::string& path);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_FILE_FORMATS_H_
