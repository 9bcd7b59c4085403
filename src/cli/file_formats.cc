#include "cli/file_formats.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <fstream>
#include <memory>
#include <system_error>

#include "absl/strings/ascii.h"
#include "cli/npy.h"
#include "expander/onnx.h"
#include "expander/torch.h"
#include "support/files.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

// Looking at a pipe's first bytes has used them up.
void RequireRereadable(const std::string& path) {
  Require(std::filesystem::is_regular_file(path), path,
          ": only .xir text and .npy arrays can be read from a pipe or a device");
}

}  // namespace

std::string ExtensionOf(const std::string& path) {
  return absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
}

bool IsPlanFile(const std::string& path) {
  if (ExtensionOf(path) == ".xplan") return true;
  std::error_code ignored;
  std::string start(6, '\0');
  return std::filesystem::is_regular_file(path, ignored) &&
         std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)) &&
         start == "\x89XPLAN";
}

Graph LoadGraph(const std::string& path) {
  Require(!IsPlanFile(path), path, ": a plan holds no graph; only run, test and bench take one");
  if (ExtensionOf(path) == ".pt2") return ValueOrThrow(LoadPt2(path));
  if (ExtensionOf(path) != ".onnx") {
    const FileBytes file = LoadFile(path);
    // No ONNX model starts with a letter or with the mark of a comment.
    std::string_view text = WithoutByteOrderMark(file.bytes);
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (ExtensionOf(path) == ".xir" || text.starts_with("xir") || text.starts_with('#')) {
      return ValueOrThrow(ParseXir(file.bytes, path));
    }
    RequireRereadable(path);
    if (file.bytes.starts_with("PK")) return ValueOrThrow(LoadPt2(path));
  }
  return ValueOrThrow(LoadOnnx(path));
}

Tensor LoadTensor(const std::string& path, DType expected) {
  if (ExtensionOf(path) != ".pb") {
    const FileBytes file = LoadFile(path);
    if (ExtensionOf(path) == ".npy" || file.bytes.starts_with(kNpyMagic)) {
      return ParseNpy(file, path, expected);
    }
    RequireRereadable(path);
  }
  const auto tensor = std::make_shared<Tensor>(ValueOrThrow(LoadOnnxTensor(path)));
  // Before NumPy had a bf16, ONNX's own test data kept it as u16.
  const bool holds_bits = tensor->dtype() == DType::kU16 && expected == DType::kBF16;
  return holds_bits ? Tensor(expected, tensor->shape(), tensor->data(), tensor) : *tensor;
}

std::vector<std::string> SaveTensors(const std::vector<Tensor>& tensors,
                                     const std::vector<std::string>& names,
                                     const std::string& folder, std::string_view stem,
                                     std::string_view format) {
  MakeFolder(folder);
  std::vector<std::string> paths;
  std::deque<Draft> drafts;
  for (size_t i = 0; i < tensors.size(); ++i) {
    paths.push_back(std::filesystem::path(folder) / Text(stem, "_", i, ".", format));
    const Draft& draft = drafts.emplace_back(paths.back());
    if (format == "npy") {
      SaveNpy(tensors[i], draft);
    } else {
      ThrowUnlessOk(SaveOnnxTensor(tensors[i], names.at(i), draft.path()));
    }
  }
  for (Draft& draft : drafts) draft.Commit();
  return paths;
}

void MakeFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  Require(!error, path, ": cannot make the folder: ", error.message());
}

}  // namespace expander::cli
