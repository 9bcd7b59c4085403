#include "onnx/tensor_proto.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "expander/onnx.h"
#include "onnx/type_proto.h"
#include "support/foreign_files.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace onnx_io {
namespace {

namespace fs = std::filesystem;

// A few bytes of a sparse tensor can stand for any amount of memory.
constexpr size_t kMaxDensifiedBytes = size_t{1} << 30;
constexpr size_t kWriteChunkBytes = size_t{4} << 20;

FileBytes Owning(std::string bytes) {
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  return {*owner, owner};
}

// The low `width` bytes of each value.
template <typename Values>
std::string LowBytes(const Values& values, size_t width) {
  std::string bytes;
  for (const auto& value : values) {
    bytes.append(reinterpret_cast<const char*>(&value), std::min(width, sizeof(value)));
  }
  return bytes;
}

// Elements narrower than a byte follow one another from the low bits up, across bytes if need be.
std::string Packed(std::string_view codes, size_t bits) {
  std::string packed((codes.size() * bits + 7) / 8, '\0');
  for (size_t i = 0; i < codes.size(); ++i) {
    unsigned code = (static_cast<uint8_t>(codes[i]) & ((1U << bits) - 1)) << (i * bits % 8);
    for (size_t byte = i * bits / 8; code != 0; ++byte, code >>= 8) {
      packed[byte] = static_cast<char>(packed[byte] | code);
    }
  }
  return packed;
}

// The data inside the message, in the layout of raw data.
std::string InlineData(const pb::TensorProto& proto, DType dtype) {
  if (!proto.raw_data().empty()) return proto.raw_data();
  const size_t width = ByteSize(dtype);
  switch (dtype) {
    case DType::kF32:
      return LowBytes(proto.float_data(), width);
    case DType::kF64:
      return LowBytes(proto.double_data(), width);
    case DType::kI64:
      return LowBytes(proto.int64_data(), width);
    case DType::kU32:
    case DType::kU64:
      return LowBytes(proto.uint64_data(), width);
    case DType::kF6E2M3:
    case DType::kF6E3M2:
      return Packed(LowBytes(proto.int32_data(), width), BitWidth(dtype));
    default:
      return LowBytes(proto.int32_data(), width);
  }
}

Tensor Unpacked(const Tensor& layout, std::string_view packed) {
  const int bits = BitWidth(layout.dtype());
  Tensor tensor = Tensor::Uninitialized(layout.dtype(), layout.shape());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const auto first = static_cast<uint8_t>(packed[i * bits / 8]);
    const auto last = static_cast<uint8_t>(packed[((i + 1) * bits - 1) / 8]);
    const int code = (first | last << 8) >> (i * bits % 8);
    if (IsFloat(tensor.dtype())) {
      tensor.mutable_data()[i] = static_cast<std::byte>(code & ((1 << bits) - 1));
    } else {
      tensor.SetInt(i, code);
    }
  }
  ReleaseMappedPages(packed);
  return tensor;
}

const std::string* FindEntry(const pb::TensorProto& proto, std::string_view key) {
  for (const pb::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == key) return &entry.value();
  }
  return nullptr;
}

std::optional<uint64_t> FindNumber(const pb::TensorProto& proto, std::string_view key) {
  const std::string* text = FindEntry(proto, key);
  if (text == nullptr) return std::nullopt;
  uint64_t number = 0;
  Require(absl::SimpleAtoi(*text, &number), "expected a number of bytes as the ", key,
          ", but found ", Quoted(*text));
  return number;
}

bool Escapes(const fs::path& relative) {
  return relative.empty() || relative.has_root_path() || *relative.begin() == "..";
}

// The model may be a link, as in the Hugging Face cache. The folders of both ends are its own.
fs::path ResolveLocation(const fs::path& model, const std::string& location) {
  Require(
      location.find('\0') == std::string::npos && !Escapes(fs::path(location).lexically_normal()),
      "it lies outside the model's folder");
  std::error_code error;
  const std::vector<fs::path> folders = {fs::canonical(fs::absolute(model).parent_path(), error),
                                         fs::canonical(model, error).parent_path()};
  for (const fs::path& folder : folders) {
    const fs::path real = fs::canonical(folder / location, error);
    if (error) continue;
    const auto holds = [&](const fs::path& own) { return !Escapes(real.lexically_relative(own)); };
    Require(std::ranges::any_of(folders, holds),
            "it is a link that leads outside the model's folder");
    Require(fs::is_regular_file(real), "it is not a regular file");
    return real;
  }
  Fail("it is missing; it must lie beside the model");
}

}  // namespace

TensorReader::TensorReader(fs::path path, FileBytes file)
    : path_(std::move(path)), file_(std::move(file)) {}

const FileBytes& TensorReader::ExternalFile(const std::string& location) {
  FileBytes& file = external_files_[location];
  if (!file.owner) {
    file = LoadFile(ResolveLocation(path_, location));
    // Weights may start with any bytes, so only a signature as long as this one is telling.
    if (file.bytes.starts_with("version https://")) RefuseForeignFile(file.bytes);
  }
  return file;
}

std::optional<FileBytes> TensorReader::ReferredData(const pb::TensorProto& proto) {
  const auto part = [&](FileBytes file, std::string_view offset_key, std::string_view length_key,
                        std::optional<uint64_t> usual_length) {
    const uint64_t size = file.bytes.size();
    const uint64_t offset = FindNumber(proto, offset_key).value_or(0);
    const uint64_t length = FindNumber(proto, length_key)
                                .value_or(usual_length.value_or(size - std::min(offset, size)));
    Require(offset <= size && length <= size - offset, "it is too short: it has ", size,
            " bytes, but the tensor needs ", length, " at offset ", offset);
    file.bytes = file.bytes.substr(offset, length);
    return file;
  };
  if (proto.data_location() != pb::TensorProto::EXTERNAL) {
    if (FindEntry(proto, kOwnOffsetKey) == nullptr) return std::nullopt;
    return part(file_, kOwnOffsetKey, kOwnLengthKey, std::nullopt);
  }
  const std::string* location = FindEntry(proto, "location");
  Require(location != nullptr && !location->empty(), "its external data has no location");
  const DType dtype = DTypeWithId(proto.data_type());
  std::optional<uint64_t> length;
  if (IsNumeric(dtype)) {
    length = RawSize(Tensor(dtype, {proto.dims().begin(), proto.dims().end()}, nullptr, nullptr));
  }
  try {
    return part(ExternalFile(*location), "offset", "length", length);
  } catch (const Error&) {
    RethrowWithin(Text("external data ", Quoted(*location)));
  }
}

Tensor TensorReader::Read(const pb::TensorProto& proto) {
  if (proto.has_segment()) throw Unsupported("tensors in segments are not supported");
  const DType dtype = DTypeWithId(proto.data_type());
  // No memory is taken before the file has shown the elements.
  const Tensor layout(dtype, {proto.dims().begin(), proto.dims().end()}, nullptr, nullptr);
  const std::optional<FileBytes> referred = ReferredData(proto);
  const FileBytes data = referred ? *referred : Owning(InlineData(proto, dtype));
  Require(data.bytes.size() == RawSize(layout), layout.type(), " needs ", RawSize(layout),
          " bytes of data, but there are ", data.bytes.size());
  if (BitWidth(dtype) < 8) return Unpacked(layout, data.bytes);
  const Tensor tensor(dtype, layout.shape(), data.bytes.data(), data.owner);
  // Kernels rely on a bool being 0 or 1.
  const bool irregular = dtype == DType::kBool && std::ranges::any_of(data.bytes, [](char byte) {
                           return byte != 0 && byte != 1;
                         });
  return irregular ? tensor.Converted(dtype) : tensor;
}

Tensor TensorReader::Read(const pb::SparseTensorProto& proto) {
  const Tensor values = Read(proto.values());
  const ShapeVector shape(proto.dims().begin(), proto.dims().end());
  const Tensor layout(values.dtype(), shape, nullptr, nullptr);
  densified_bytes_ += layout.byte_size();
  Require(densified_bytes_ <= kMaxDensifiedBytes, "the sparse tensors would take more than ",
          kMaxDensifiedBytes, " bytes when dense");
  if (values.size() == 0) return {values.dtype(), shape};

  const Tensor indices = Read(proto.indices());
  const ShapeVector extents = indices.shape().size() == 1 ? ShapeVector{layout.size()} : shape;
  Require(indices.dtype() == DType::kI64 && indices.size() == values.size() * std::ssize(extents),
          "the indices ", indices.type(), " do not fit the values ", values.type());
  std::vector<int64_t> positions(values.size());
  for (int64_t next = 0; int64_t& position : positions) {
    for (const int64_t extent : extents) {
      const int64_t index = indices.GetInt(next++);
      Require(0 <= index && index < extent, "the index ", index, " lies outside ", shape);
      position = position * extent + index;
    }
  }
  Tensor dense(values.dtype(), shape);
  const size_t width = ByteSize(values.dtype());
  for (size_t i = 0; i < positions.size(); ++i) {
    std::memcpy(dense.mutable_data() + positions[i] * width, values.data() + i * width, width);
  }
  return dense;
}

pb::TensorProto TensorReader::SelfContained(const pb::TensorProto& proto) {
  pb::TensorProto copy = proto;
  if (const std::optional<FileBytes> data = ReferredData(proto)) {
    copy.set_raw_data(std::string(data->bytes));
    copy.clear_external_data();
    copy.clear_data_location();
  }
  return copy;
}

pb::TensorProto TensorHeader(const Tensor& tensor, const std::string& name) {
  pb::TensorProto proto;
  if (!name.empty()) proto.set_name(name);
  proto.set_data_type(static_cast<int>(tensor.dtype()));
  for (const int64_t dim : tensor.shape()) proto.add_dims(dim);
  return proto;
}

size_t RawSize(const Tensor& tensor) {
  return static_cast<size_t>(tensor.size() * BitWidth(tensor.dtype()) + 7) / 8;
}

void WriteRawData(const Tensor& tensor, const ByteSink& sink) {
  const std::string_view bytes(reinterpret_cast<const char*>(tensor.data()), tensor.byte_size());
  if (BitWidth(tensor.dtype()) < 8) {
    sink(Packed(bytes, BitWidth(tensor.dtype())));
    return;
  }
  for (size_t start = 0; start < bytes.size(); start += kWriteChunkBytes) {
    const std::string_view chunk = bytes.substr(start, kWriteChunkBytes);
    sink(chunk);
    ReleaseMappedPages(chunk);
  }
}

pb::TensorProto ToProto(const Tensor& tensor, const std::string& name) {
  pb::TensorProto proto = TensorHeader(tensor, name);
  std::string& data = *proto.mutable_raw_data();
  WriteRawData(tensor, [&](std::string_view bytes) { data += bytes; });
  return proto;
}

}  // namespace onnx_io

absl::StatusOr<Tensor> LoadOnnxTensor(const std::string& path) {
  std::string name;
  return LoadOnnxTensor(path, name);
}

absl::StatusOr<Tensor> LoadOnnxTensor(const std::string& path, std::string& name) {
  return Catching([&] {
    const FileBytes file = LoadFile(path);
    try {
      onnx_io::pb::TensorProto proto;
      onnx_io::Parse(file.bytes, proto);
      Require(proto.has_data_type(), "expected an ONNX tensor, but the file names no dtype");
      name = proto.name();
      return onnx_io::TensorReader(path, file).Read(proto);
    } catch (const Error&) {
      RethrowWithin(path);
    }
  });
}

absl::Status SaveOnnxTensor(const Tensor& tensor, const std::string& name,
                            const std::string& path) {
  return Catching([&] {
    Require(IsNumeric(tensor.dtype()), path, ": there is no tensor to write");
    const size_t size = onnx_io::RawSize(tensor);
    const std::string header =
        onnx_io::TensorHeader(tensor, name).SerializeAsString() +
        onnx_io::FieldHeader(onnx_io::pb::TensorProto::kRawDataFieldNumber, size);
    Require(header.size() + size <= onnx_io::kMaxMessageBytes, path, ": ", tensor.type(),
            " is past protobuf's limit of 2 GiB; write a .npy file instead");
    WriteFileAtomically(path, [&](const ByteSink& sink) {
      sink(header);
      onnx_io::WriteRawData(tensor, sink);
    });
  });
}

}  // namespace expander
