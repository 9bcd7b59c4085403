// NumPy's array files.
#ifndef EXPANDER_CLI_NPY_H_
#define EXPANDER_CLI_NPY_H_

#include <string>
#include <string_view>

#include "expander/tensor.h"
#include "support/file_writing.h"
#include "support/files.h"

namespace expander::cli {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// False for bf16 and the storage-only types, which a file holds as untyped bytes, as ml_dtypes
// does.
bool NumPyHas(DType dtype);

// Versions 1 to 3, in either byte order and either axis order. Untyped bytes are read as
// `expected`.
Tensor ParseNpy(const FileBytes& file, const std::string& path, DType expected);
void SaveNpy(const Tensor& tensor, const Draft& draft);

}  // namespace expander::cli

#endif  // EXPANDER_CLI_NPY_H_
