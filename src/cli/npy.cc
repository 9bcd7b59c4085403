#include "cli/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>

#include "expander/error.h"
#include "support/foreign_files.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander::cli {
namespace {

constexpr std::array<std::pair<DType, std::string_view>, 12> kNpyTypes{{
    {DType::kBool, "b1"},
    {DType::kI8, "i1"},
    {DType::kI16, "i2"},
    {DType::kI32, "i4"},
    {DType::kI64, "i8"},
    {DType::kU8, "u1"},
    {DType::kU16, "u2"},
    {DType::kU32, "u4"},
    {DType::kU64, "u8"},
    {DType::kF16, "f2"},
    {DType::kF32, "f4"},
    {DType::kF64, "f8"},
}};

std::string TypeCode(DType dtype) {
  for (const auto& [known, code] : kNpyTypes) {
    if (known == dtype) return std::string(code);
  }
  return Text("V", ByteSize(dtype));
}

DType DTypeOfCode(std::string_view code, DType expected) {
  for (const auto& [dtype, known] : kNpyTypes) {
    if (known == code) return dtype;
  }
  if (code == "f1") return DType::kF8E5M2;  // The one type that ml_dtypes does not save as bytes.
  if (IsNumeric(expected) && code == TypeCode(expected)) return expected;
  Fail("the dtype ", Quoted(code), " is not supported; expected ",
       IsNumeric(expected) ? NameOf(expected) : "bool, an integer or a float");
}

struct NpyHeader {
  std::string_view descr;
  bool fortran_order = false;
  ShapeVector shape;
};

// Reads the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  NpyHeader Parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<ShapeVector> shape;
    ParseList("{", "}", [&] {
      const std::string_view key = ParseString();
      Expect(":");
      if (key == "descr") {
        Require(!Accept("["), "arrays of records are not supported");
        descr = ParseString();
      } else if (key == "fortran_order") {
        fortran_order = Accept("True");
        if (!*fortran_order) Expect("False");
      } else {
        Require(key == "shape", "the header has the unknown key ", Quoted(key));
        shape.emplace();
        ParseList("(", ")", [&] { shape->push_back(ParseSize()); });
      }
    });
    Require(descr && fortran_order && shape, "the header lacks descr, fortran_order or shape");
    return {*descr, *fortran_order, *shape};
  }

 private:
  template <typename ParseItem>
  void ParseList(std::string_view open, std::string_view close, ParseItem parse_item) {
    Expect(open);
    while (!Accept(close)) {
      parse_item();
      if (!Accept(",")) return Expect(close);
    }
  }

  std::string_view ParseString() {
    const char quote = Accept("\"") ? '"' : '\'';
    if (quote == '\'') Expect("'");
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    Expect({&quote, 1});
    return text;
  }

  int64_t ParseSize() {
    int64_t size = 0;
    const auto [stop, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
    if (error != std::errc()) FailExpecting("a size that fits 64 bits");
    rest_.remove_prefix(stop - rest_.data());
    Accept("L");  // Python 2 wrote this after a long.
    return size;
  }

  bool Accept(std::string_view text) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  void Expect(std::string_view text) {
    if (!Accept(text)) FailExpecting(text);
  }

  [[noreturn]] void FailExpecting(std::string_view what) const {
    Fail("the header is damaged: expected ", what, " at ", Quoted(rest_.substr(0, 24)));
  }

  std::string_view rest_;
};

// Removes the header from `bytes`, which leaves the elements.
NpyHeader TakeHeader(std::string_view& bytes) {
  const auto take = [&](size_t count) {
    Require(count <= bytes.size(), "the file is truncated inside its header");
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
  };
  if (!bytes.starts_with(kNpyMagic)) RefuseForeignFile(bytes);
  Require(bytes.starts_with(kNpyMagic.substr(0, bytes.size())), "this is not a .npy file");
  take(kNpyMagic.size());
  const int version = static_cast<unsigned char>(take(2).front());
  Require(version >= 1 && version <= 3, "this file has format version ", version,
          ", but this release reads versions 1 to 3");
  uint32_t length = 0;
  const std::string_view length_bytes = take(version == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return HeaderParser(take(length)).Parse();
}

// A row-major, little-endian copy.
Tensor Rearranged(const Tensor& stored, bool fortran_order, bool big_endian) {
  const ShapeVector& shape = stored.shape();
  const size_t width = ByteSize(stored.dtype());
  Tensor result = Tensor::Uninitialized(stored.dtype(), shape);
  for (int64_t i = 0; i < stored.size(); ++i) {
    int64_t from = fortran_order ? 0 : i;
    int64_t rest = i;
    for (auto size = shape.rbegin(); fortran_order && size != shape.rend(); ++size) {
      from = from * *size + rest % *size;
      rest /= *size;
    }
    std::byte* element = result.mutable_data() + i * width;
    std::memcpy(element, stored.data() + from * width, width);
    if (big_endian) std::reverse(element, element + width);
  }
  return result;
}

Tensor ParseArray(const FileBytes& file, DType expected) {
  std::string_view bytes = file.bytes;
  const NpyHeader header = TakeHeader(bytes);
  const bool has_order = header.descr.find_first_of("<>|=") == 0;
  const DType dtype = DTypeOfCode(header.descr.substr(has_order ? 1 : 0), expected);
  Tensor tensor(dtype, header.shape, bytes.data(), file.owner);
  Require(bytes.size() == tensor.byte_size(), tensor.type(), " needs ", tensor.byte_size(),
          " bytes of data, but the file has ", bytes.size(),
          bytes.size() < tensor.byte_size() ? ": it is truncated" : "");
  const bool big_endian = header.descr.starts_with('>');
  if (header.fortran_order || big_endian) {
    tensor = Rearranged(tensor, header.fortran_order, big_endian);
  }
  // Where a value is narrower than its byte, the other bits may be anything.
  const bool has_spare_bits = dtype == DType::kBool || (IsInteger(dtype) && BitWidth(dtype) < 8);
  return has_spare_bits ? tensor.Converted(dtype) : tensor;
}

}  // namespace

bool NumPyHas(DType dtype) { return !TypeCode(dtype).starts_with('V'); }

Tensor ParseNpy(const FileBytes& file, const std::string& path, DType expected) {
  try {
    return ParseArray(file, expected);
  } catch (const Error&) {
    RethrowWithin(path);
  }
}

void SaveNpy(const Tensor& tensor, const Draft& draft) {
  constexpr size_t kPreambleSize = kNpyMagic.size() + 4;
  constexpr size_t kAlignment = 64;
  std::string header = Text("{'descr': '", ByteSize(tensor.dtype()) == 1 ? '|' : '<',
                            TypeCode(tensor.dtype()), "', 'fortran_order': False, 'shape': (",
                            Join(tensor.shape()), tensor.shape().size() == 1 ? "," : "", "), }");
  header.append(kAlignment - 1 - (kPreambleSize + header.size()) % kAlignment, ' ');
  header += '\n';
  draft.Write([&](const ByteSink& sink) {
    sink(Text(kNpyMagic, '\1', '\0', static_cast<char>(header.size() & 0xff),
              static_cast<char>(header.size() >> 8), header));
    sink({reinterpret_cast<const char*>(tensor.data()), tensor.byte_size()});
  });
}

}  // namespace expander::cli
