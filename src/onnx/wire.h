// Protobuf's wire format, for what generated code cannot do: leave weights where they lie, write
// them without a copy, and reach fields that are newer than the ONNX library at hand.
#ifndef EXPANDER_ONNX_WIRE_H_
#define EXPANDER_ONNX_WIRE_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/onnx_pb.h"

namespace expander::onnx_io {

namespace pb = ::ONNX_NAMESPACE;

inline constexpr size_t kMaxMessageBytes = std::numeric_limits<int32_t>::max();

// Field numbers that ONNX 1.12 lacks.
inline constexpr int kNodeOverloadField = 8;
inline constexpr int kGraphPropertiesField = 16;
inline constexpr int kFunctionDefaultsField = 11;
inline constexpr int kFunctionOverloadField = 13;

// Parsing replaces a large tensor's data by `external_data` entries with these keys, which give
// its place in the parsed file.
inline constexpr std::string_view kOwnOffsetKey = "expander.offset";
inline constexpr std::string_view kOwnLengthKey = "expander.length";

void AddExternalEntry(pb::TensorProto& tensor, std::string_view key, const std::string& value);

// These throw `Error` for a file that is damaged or something else.
void Parse(std::string_view file, pb::ModelProto& model);
void Parse(std::string_view file, pb::TensorProto& tensor);

// The contents of each string or message with this field number.
std::vector<std::string_view> FieldsNumbered(std::string_view message, int number);

// What precedes a string or message of `length` bytes.
std::string FieldHeader(int number, size_t length);
std::string Field(int number, std::string_view contents);
void AppendField(std::string& message, int number, std::string_view contents);

}  // namespace expander::onnx_io

#endif  // EXPANDER_ONNX_WIRE_H_
