#include "cli/file_formats.h"

#include <filesystem>
#include <memory>
#include <system_error>

#include "absl/strings/ascii.h"
#include "cli/npy.h"
#include "expander/onnx.h"
#include "support/files.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander::cli {

std::string ExtensionOf(const std::string& path) {
  return absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
}

Graph LoadGraph(const std::string& path) {
  if (ExtensionOf(path) != ".onnx") {
    const FileBytes file = MapFile(path);
    // No ONNX model starts with a letter or with the mark of a comment.
    const std::string_view text = WithoutByteOrderMark(file.bytes);
    if (ExtensionOf(path) == ".xir" || text.starts_with("xir") || text.starts_with('#')) {
      return ValueOrThrow(ParseXir(file.bytes, path));
    }
  }
  return ValueOrThrow(LoadOnnx(path));
}

Tensor LoadTensor(const std::string& path, DType expected) {
  if (ExtensionOf(path) != ".pb") {
    const FileBytes file = MapFile(path);
    if (ExtensionOf(path) == ".npy" || file.bytes.starts_with(kNpyMagic)) {
      return ParseNpy(file, path, expected);
    }
  }
  const auto tensor = std::make_shared<Tensor>(ValueOrThrow(LoadOnnxTensor(path)));
  // Before NumPy had a bf16, ONNX's own test data kept it as u16.
  const bool holds_bits = tensor->dtype() == DType::kU16 && expected == DType::kBF16;
  return holds_bits ? Tensor(expected, tensor->shape(), tensor->data(), tensor) : *tensor;
}

void SaveTensor(const Tensor& tensor, const std::string& name, const std::string& path) {
  if (ExtensionOf(path) == ".npy") {
    SaveNpy(tensor, path);
  } else {
    ThrowUnlessOk(SaveOnnxTensor(tensor, name, path));
  }
}

void MakeFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  Require(!error, path, ": cannot make the folder: ", error.message());
}

}  // namespace expander::cli
