// `TensorProto` to `Tensor` and back.
#ifndef EXPANDER_ONNX_TENSOR_PROTO_H_
#define EXPANDER_ONNX_TENSOR_PROTO_H_

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "expander/tensor.h"
#include "onnx/wire.h"
#include "support/file_writing.h"
#include "support/files.h"

namespace expander::onnx_io {

// Reads the tensors of one file. Data that lies flat in it, or in a file beside it, is not copied.
class TensorReader {
 public:
  // `file` holds the contents of `path`.
  TensorReader(std::filesystem::path path, FileBytes file);

  Tensor Read(const pb::TensorProto& proto);
  Tensor Read(const pb::SparseTensorProto& proto);
  // A copy that no longer refers to any file.
  pb::TensorProto SelfContained(const pb::TensorProto& proto);

 private:
  std::optional<FileBytes> ReferredData(const pb::TensorProto& proto);
  const FileBytes& ExternalFile(const std::string& location);

  std::filesystem::path path_;
  FileBytes file_;
  std::map<std::string, FileBytes> external_files_;
  size_t densified_bytes_ = 0;
};

// Everything but the data.
pb::TensorProto TensorHeader(const Tensor& tensor, const std::string& name);
// The size of the raw data, in which narrow elements share bytes.
size_t RawSize(const Tensor& tensor);
// Passes on the raw data, and lets go of the mapped pages that held it.
void WriteRawData(const Tensor& tensor, const ByteSink& sink);
pb::TensorProto ToProto(const Tensor& tensor, const std::string& name);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_TENSOR_PROTO_H_
