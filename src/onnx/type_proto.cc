#include "onnx/type_proto.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/strings/ascii.h"
#include "expander/error.h"
#include "ir/xir_literals.h"
#include "support/limits.h"
#include "support/strings.h"

namespace expander::onnx_io {
namespace {

// The library's own symbols start with one of the marks, so a `dim_param` that does is escaped.
constexpr std::string_view kOwnMarks = "$?";
constexpr char kEscape = '\\';

bool IsMarked(const std::string& name) {
  return !name.empty() && kOwnMarks.find(name.front()) != std::string_view::npos;
}

// One of these words, or nothing, between any punctuation.
bool IsPlaceholder(std::string name) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"", "any", "dyn", "dynamic", "na", "nan", "nil", "none", "null", "undefined", "unk",
       "unknown", "unspecified", "var", "variable"});
  if (name == "-1") return true;
  std::erase_if(name, [](char c) { return absl::ascii_ispunct(c) || absl::ascii_isspace(c); });
  return std::ranges::count(kWords, absl::AsciiStrToLower(name)) > 0;
}

SymInt SymbolFor(const std::string& dim_param) {
  const bool escape = IsMarked(dim_param) || dim_param.starts_with(kEscape);
  return SymInt::Symbol(escape ? kEscape + dim_param : dim_param);
}

void WriteDim(const SymInt& size, pb::TensorShapeProto::Dimension& dim) {
  if (size.is_constant()) {
    dim.set_dim_value(size.constant());
  } else if (std::ranges::any_of(size.symbols(), IsMarked, &SymInt::name)) {
    // Unnamed, since the name of the library's symbol would mean nothing to a reader.
  } else if (size.kind() == SymInt::Kind::kSymbol) {
    dim.set_dim_param(size.name().substr(size.name().starts_with(kEscape) ? 1 : 0));
  } else {
    dim.set_dim_param(size.ToString());
  }
}

template <typename TensorProto>
void WriteTensorType(const TensorType& type, TensorProto& proto) {
  proto.set_elem_type(static_cast<int>(type.dtype));
  if (!type.shape) return;
  pb::TensorShapeProto& shape = *proto.mutable_shape();
  for (const SymInt& size : *type.shape) WriteDim(size, *shape.add_dim());
}

std::string Spelling(const TensorType& type) {
  return type.dtype == DType::kOpaque ? type.spelling : type.ToString();
}

void ParseSpelling(Lexer& lexer, pb::TypeProto& proto, int depth) {
  Require(depth <= kMaxNesting, "a type nests deeper than ", kMaxNesting);
  const auto open = [&](std::string_view word) { return lexer.Accept(word) && lexer.Accept("("); };
  if (open("sequence")) {
    ParseSpelling(lexer, *proto.mutable_sequence_type()->mutable_elem_type(), depth + 1);
  } else if (open("optional")) {
    ParseSpelling(lexer, *proto.mutable_optional_type()->mutable_elem_type(), depth + 1);
  } else if (open("map")) {
    const auto key = LiteralParser(lexer).ParseAttr().as<DType>();
    proto.mutable_map_type()->set_key_type(static_cast<int>(key));
    lexer.Expect(",");
    ParseSpelling(lexer, *proto.mutable_map_type()->mutable_value_type(), depth + 1);
  } else if (open("sparse")) {
    WriteTensorType(LiteralParser(lexer).ParseType(), *proto.mutable_sparse_tensor_type());
  } else if (open("custom")) {
    proto.mutable_opaque_type()->set_domain(lexer.ExpectName("a domain"));
    lexer.Expect(",");
    proto.mutable_opaque_type()->set_name(lexer.ExpectName("a name"));
  } else {
    WriteTensorType(LiteralParser(lexer).ParseType(), *proto.mutable_tensor_type());
    return;
  }
  lexer.Expect(")");
}

}  // namespace

DType DTypeWithId(int64_t id) {
  constexpr auto kLast = static_cast<int64_t>(kLastOnnxDType);
  Require(0 < id && id <= kLast, "expected a dtype id from 1 to ", kLast, ", but found ", id);
  return static_cast<DType>(id);
}

// The first use of a placeholder keeps it, so that a lone batch size of "None" can be fixed by
// name.
bool TypeReader::IsUnnamed(const std::string& dim_param) {
  return dim_param.empty() ||
         (IsPlaceholder(dim_param) && !placeholders_seen_.insert(dim_param).second);
}

template <typename TensorProto>
TensorType TypeReader::ReadTensor(const TensorProto& proto) {
  TensorType type{proto.elem_type() == 0 ? DType::kUnknown : DTypeWithId(proto.elem_type())};
  if (!proto.has_shape()) return type;
  const auto rank = static_cast<size_t>(proto.shape().dim_size());
  Require(rank <= kMaxRank, "rank ", rank, " is past the limit of ", kMaxRank);
  Dims& shape = type.shape.emplace();
  for (const pb::TensorShapeProto::Dimension& dim : proto.shape().dim()) {
    if (dim.has_dim_value() && dim.dim_value() != -1) {
      Require(0 <= dim.dim_value() && dim.dim_value() <= kMaxSize, "the size ", dim.dim_value(),
              " is negative or too large");
      shape.emplace_back(dim.dim_value());
    } else if (IsUnnamed(dim.dim_param())) {
      shape.push_back(SymInt::Symbol(Text("?", unnamed_sizes_++)));
    } else {
      shape.push_back(SymbolFor(dim.dim_param()));
    }
  }
  return type;
}

TensorType TypeReader::Read(const pb::TypeProto& proto) {
  const auto opaque = [](std::string_view word, const auto&... parts) {
    return TensorType{.dtype = DType::kOpaque, .spelling = Text(word, "(", parts..., ")")};
  };
  switch (proto.value_case()) {
    case pb::TypeProto::kTensorType:
      return ReadTensor(proto.tensor_type());
    case pb::TypeProto::kSequenceType:
      return opaque("sequence", Spelling(Read(proto.sequence_type().elem_type())));
    case pb::TypeProto::kOptionalType:
      return opaque("optional", Spelling(Read(proto.optional_type().elem_type())));
    case pb::TypeProto::kMapType:
      return opaque("map", DTypeWithId(proto.map_type().key_type()), ", ",
                    Spelling(Read(proto.map_type().value_type())));
    case pb::TypeProto::kSparseTensorType:
      return opaque("sparse", ReadTensor(proto.sparse_tensor_type()));
    case pb::TypeProto::kOpaqueType:
      return opaque("custom", Quoted(proto.opaque_type().domain()), ", ",
                    Quoted(proto.opaque_type().name()));
    default:
      return {};
  }
}

pb::TypeProto ToProto(const TensorType& type) {
  pb::TypeProto proto;
  if (type.dtype == DType::kOpaque) {
    Lexer lexer(type.spelling, "opaque type");
    ParseSpelling(lexer, proto, 0);
  } else {
    WriteTensorType(type, *proto.mutable_tensor_type());
  }
  return proto;
}

}  // namespace expander::onnx_io
