#include "onnx/wire.h"

#include <algorithm>
#include <array>

#include "expander/error.h"
#include "google/protobuf/io/coded_stream.h"
#include "support/foreign_files.h"
#include "support/limits.h"

namespace expander::onnx_io {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

// Smaller tensors are cheaper to copy than to refer to.
constexpr size_t kMinReferredBytes = 1024;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct WireField {
  int number;
  std::string_view encoded;
  // Of a string, a message or a packed list.
  std::string_view contents;
};

class MalformedError : public Error {
 public:
  using Error::Error;
};

CodedInputStream StreamOver(std::string_view bytes) {
  return CodedInputStream(reinterpret_cast<const uint8_t*>(bytes.data()),
                          static_cast<int>(bytes.size()));
}

// Removes the first field of `message`.
WireField TakeField(std::string_view& message) {
  CodedInputStream in = StreamOver(message);
  const uint32_t tag = in.ReadTag();
  const uint32_t type = tag & 7U;
  uint64_t value = 0;
  const bool fixed = type == kFixed32 || type == kFixed64;
  if (tag < 8 || !(fixed || ((type == kVarint || type == kDelimited) && in.ReadVarint64(&value)))) {
    throw MalformedError("it is damaged, truncated or in another format");
  }
  const uint64_t length = fixed ? (type == kFixed32 ? 4 : 8) : (type == kDelimited ? value : 0);
  const auto start = static_cast<size_t>(in.CurrentPosition());
  if (length > message.size() - start) {
    throw MalformedError(Text("it is truncated or in another format: a field needs ", length,
                              " bytes where ", message.size() - start, " are left"));
  }
  const WireField field{static_cast<int>(tag >> 3U), message.substr(0, start + length),
                        message.substr(start, type == kDelimited ? length : 0)};
  message.remove_prefix(field.encoded.size());
  return field;
}

enum class Message : uint8_t { kModel, kFunction, kGraph, kNode, kAttribute, kTensor };

struct Nesting {
  Message outer;
  int number;
  Message inner;
};

// The ways from a model to its tensors.
constexpr auto kNestings = std::to_array<Nesting>({
    {Message::kModel, pb::ModelProto::kGraphFieldNumber, Message::kGraph},
    {Message::kModel, pb::ModelProto::kFunctionsFieldNumber, Message::kFunction},
    {Message::kFunction, pb::FunctionProto::kNodeFieldNumber, Message::kNode},
    {Message::kGraph, pb::GraphProto::kNodeFieldNumber, Message::kNode},
    {Message::kGraph, pb::GraphProto::kInitializerFieldNumber, Message::kTensor},
    {Message::kNode, pb::NodeProto::kAttributeFieldNumber, Message::kAttribute},
    {Message::kAttribute, pb::AttributeProto::kGFieldNumber, Message::kGraph},
    {Message::kAttribute, pb::AttributeProto::kTFieldNumber, Message::kTensor},
});

// A sub-graph lies in an attribute of a node, and its leaves lie a few messages deeper.
constexpr int kMaxMessageDepth = 3 * kMaxNesting + 16;

// Packed floats are laid out as raw data is.
bool IsFlatData(int number) {
  return number == pb::TensorProto::kRawDataFieldNumber ||
         number == pb::TensorProto::kFloatDataFieldNumber ||
         number == pb::TensorProto::kDoubleDataFieldNumber;
}

std::string WithoutData(std::string_view file, std::string_view tensor) {
  std::string rest;
  std::string_view data;
  int data_fields = 0;
  for (std::string_view left = tensor; !left.empty();) {
    const WireField field = TakeField(left);
    if (IsFlatData(field.number)) {
      data = field.contents;
      ++data_fields;
    } else {
      rest += field.encoded;
    }
  }
  if (data_fields != 1 || data.size() < kMinReferredBytes) return std::string(tensor);
  pb::TensorProto place;
  AddExternalEntry(place, kOwnOffsetKey, Text(data.data() - file.data()));
  AddExternalEntry(place, kOwnLengthKey, Text(data.size()));
  return rest + place.SerializeAsString();
}

std::string WithoutWeights(std::string_view file, std::string_view message, Message kind,
                           int depth) {
  Require(depth <= kMaxMessageDepth, "sub-graphs nest deeper than ", kMaxNesting);
  if (kind == Message::kTensor) return WithoutData(file, message);
  std::string rest;
  while (!message.empty()) {
    const WireField field = TakeField(message);
    const auto* nesting = std::ranges::find_if(kNestings, [&](const Nesting& row) {
      return row.outer == kind && row.number == field.number;
    });
    if (nesting == kNestings.end() || field.contents.empty()) {
      rest += field.encoded;
    } else {
      rest += Field(field.number, WithoutWeights(file, field.contents, nesting->inner, depth + 1));
    }
  }
  return rest;
}

void Parse(std::string_view file, Message kind, std::string_view expected,
           google::protobuf::MessageLite& message) {
  RefuseForeignFile(file);
  Require(file.size() <= kMaxMessageBytes, "expected ", expected,
          ", but the file is past protobuf's limit of 2 GiB");
  try {
    const std::string rest = WithoutWeights(file, file, kind, 0);
    CodedInputStream in = StreamOver(rest);
    in.SetRecursionLimit(kMaxMessageDepth);
    if (!message.ParseFromCodedStream(&in)) {
      throw MalformedError("it is damaged, nested too deeply or in another format");
    }
  } catch (const MalformedError& error) {
    Fail("expected ", expected, ", but ", error.what());
  }
}

void AppendHeader(std::string& message, int number, size_t length) {
  std::array<uint8_t, 16> header{};
  const uint32_t tag = static_cast<uint32_t>(number) << 3U | kDelimited;
  const uint8_t* end = CodedOutputStream::WriteVarint64ToArray(
      length, CodedOutputStream::WriteVarint32ToArray(tag, header.data()));
  message.append(reinterpret_cast<const char*>(header.data()), end - header.data());
}

}  // namespace

void Parse(std::string_view file, pb::ModelProto& model) {
  Parse(file, Message::kModel, "an ONNX model", model);
}

void Parse(std::string_view file, pb::TensorProto& tensor) {
  Parse(file, Message::kTensor, "an ONNX tensor", tensor);
}

void AddExternalEntry(pb::TensorProto& tensor, std::string_view key, const std::string& value) {
  pb::StringStringEntryProto& entry = *tensor.add_external_data();
  entry.set_key(std::string(key));
  entry.set_value(value);
}

std::vector<std::string_view> FieldsNumbered(std::string_view message, int number) {
  std::vector<std::string_view> found;
  while (!message.empty()) {
    const WireField field = TakeField(message);
    if (field.number == number) found.push_back(field.contents);
  }
  return found;
}

std::string FieldHeader(int number, size_t length) {
  std::string header;
  AppendHeader(header, number, length);
  return header;
}

std::string Field(int number, std::string_view contents) {
  return FieldHeader(number, contents.size()).append(contents);
}

void AppendField(std::string& message, int number, std::string_view contents) {
  AppendHeader(message, number, contents.size());
  message.append(contents);
}

}  // namespace expander::onnx_io
