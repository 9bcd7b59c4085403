// Loads, stores, and what moves values between lanes.
#include <string>
#include <vector>

#include "codegen/cpu/c_dialect.h"
#include "codegen/kernel_builder.h"
#include "support/strings.h"

namespace expander {
namespace {

// `(type){item(0), item(1), ...}`.
template <typename Item>
std::string LaneList(const std::string& type, int lanes, const Item& item) {
  std::vector<std::string> items;
  items.reserve(lanes);
  for (int lane = 0; lane < lanes; ++lane) items.push_back(item(lane));
  return Text("(", type, "){", Join(items), "}");
}

// The rest of a function that is one instruction. Clang puts a vector of 8 bytes into a register
// only in the guise of a double.
std::string Assembly(const std::string& from, size_t from_bytes, const std::string& to,
                     size_t to_bytes, const std::string& text) {
  const auto either = [](const std::string& type, size_t bytes) {
    return Text("union { ", type, " lanes; ", bytes == 8 ? "f64" : type, " held; }");
  };
  return Text("(", from, " a) { ", either(from, from_bytes), " x = {a}; ", either(to, to_bytes),
              " r; __asm__(\"", text, R"(" : "=v"(r.held) : "v"(x.held)); return r.lanes; })");
}

constexpr std::string_view kLaneMask =
    "u16 mask = ((1u << index_max(0, index_min(high, 16))) - 1) & -(1u << index_max(0, "
    "index_min(low, 16)));";

}  // namespace

DType CDialect::RawTypeOf(DType storage) {
  if (storage == DType::kBool) return DType::kU8;
  return storage == DType::kF16 ? DType::kU16 : storage;
}

std::string CDialect::Elements(DType storage, int lanes) { return Type(RawTypeOf(storage), lanes); }

std::string CDialect::Element(DType storage) { return Unaligned(Elements(storage, 1)); }

std::string CDialect::Unaligned(const std::string& type) {
  std::string name = type + "_u";
  if (defined_.insert(name).second) {
    definitions_ += Text("typedef ", type, " ", name, " __attribute__((aligned(1), may_alias));\n");
  }
  return name;
}

std::string CDialect::At(DType storage, int lanes, const std::string& address) {
  return Text("*(", Unaligned(Elements(storage, lanes)), "*)(", address, ")");
}

std::string CDialect::Decode(DType storage, int lanes, const std::string& elements) {
  if (BitWidth(storage) >= 32) return elements;
  if (storage == DType::kBool) {
    return Text("(", Type(storage, lanes), ")(", Decode(DType::kU8, lanes, elements), " != 0)");
  }
  const std::string from = Elements(storage, lanes);
  const std::string to = Type(ValueTypeOf(storage), lanes);
  const std::string function = Function(to, Text("decode_", storage, "_", lanes), [&] {
    const size_t bytes = ByteSize(storage) * lanes;
    if (isa_.is_x86() && bytes >= 8) {
      const std::string widen =
          Text("vpmov", IsUnsigned(storage) ? "zx" : "sx", BitWidth(storage) == 8 ? "bd" : "wd");
      return Assembly(from, bytes, to, sizeof(float) * lanes,
                      (storage == DType::kF16 ? "vcvtph2ps" : widen) + " %1, %0");
    }
    if (storage != DType::kF16)
      return Text("(", from, " a) { return ", Convert(ValueTypeOf(storage), lanes, "a"), "; }");
    if (lanes == 1)
      return Text("(u16 a) { union { u16 from; _Float16 to; } u = {a}; return u.to; }");
    return Text("(", from, " a) { return ",
                LaneList(to, lanes, [&](int l) { return Decode(storage, 1, Text("a[", l, "]")); }),
                "; }");
  });
  return Text(function, "(", elements, ")");
}

std::string CDialect::Encode(DType storage, int lanes, const std::string& values) {
  if (BitWidth(storage) >= 32) return values;
  if (storage == DType::kBool)
    return Encode(DType::kU8, lanes, Text("((", Type(DType::kU32, lanes), ")", values, " & 1)"));
  const std::string from = Type(ValueTypeOf(storage), lanes);
  const std::string to = Elements(storage, lanes);
  const std::string function = Function(to, Text("encode_", storage, "_", lanes), [&] {
    const size_t bytes = ByteSize(storage) * lanes;
    const auto narrow = [&](const char* text) {
      return Assembly(from, sizeof(float) * lanes, to, bytes, text);
    };
    if (storage == DType::kF16 && isa_.is_x86() && bytes >= 8)
      return narrow("vcvtps2ph $8, %1, %0");
    if (isa_.family == InstructionSet::Family::kAvx512 && bytes >= 8)
      return narrow(BitWidth(storage) == 8 ? "vpmovdb %1, %0" : "vpmovdw %1, %0");
    if (storage != DType::kF16)
      return Text("(", from, " a) { return ", Convert(storage, lanes, "a"), "; }");
    if (lanes == 1)
      return Text("(f32 a) { union { _Float16 from; u16 to; } u = {a}; return u.to; }");
    return Text("(", from, " a) { return ",
                LaneList(to, lanes, [&](int l) { return Encode(storage, 1, Text("a[", l, "]")); }),
                "; }");
  });
  return Text(function, "(", values, ")");
}

bool CDialect::HasMaskedMoves(DType storage, int lanes) const {
  const size_t bytes = ByteSize(storage) * lanes;
  return isa_.family == InstructionSet::Family::kAvx512 && bytes >= 16 && bytes <= 64;
}

std::string CDialect::LoadPart(DType storage, int lanes, const std::string& address,
                               const std::string& low, const std::string& high) {
  const std::string type = Elements(storage, lanes);
  const std::string function = Function(type, "load_part_" + type, [&] {
    const std::string head =
        Text("(const ", Element(storage), "* p, i64 low, i64 high) {\n  ", type, " r = {0};\n  ");
    if (HasMaskedMoves(storage, lanes)) {
      return Text(head, kLaneMask, "\n  __asm__(\"vmovdqu", ByteSize(storage) * 8,
                  R"( %1, %0%{%2%}%{z%}" : "=v"(r) : "m"()", At(storage, lanes, "p"),
                  R"(), "Yk"(mask));)", "\n  return r;\n}");
    }
    return Text(head, "if (low <= 0 && high >= ", lanes, ") return ", At(storage, lanes, "p"),
                ";\n  for (i64 l = index_max(low, 0); l < index_min(high, ", lanes,
                "); ++l) r[l] = p[l];\n  return r;\n}");
  });
  return Text(function, "(", address, ", ", low, ", ", high, ")");
}

std::string CDialect::LoadEven(DType storage, int lanes, const std::string& address,
                               const std::string& low, const std::string& high) {
  const std::string type = Elements(storage, lanes);
  const std::string function = Function(type, "load_even_" + type, [&] {
    const auto half = [&](int first) {
      return LoadPart(storage, lanes, Text("p + ", first), Text("2 * low - ", first),
                      Text("2 * high - 1 - ", first));
    };
    return Text("(const ", Element(storage), "* p, i64 low, i64 high) {\n  ", type,
                " a = ", half(0), ", b = ", half(lanes), ";\n  return ",
                Shuffle(RawTypeOf(storage), lanes, "a", "b", [](int l) { return 2 * l; }), ";\n}");
  });
  return Text(function, "(", address, ", ", low, ", ", high, ")");
}

std::string CDialect::StorePart(DType storage, int lanes, const std::string& address,
                                const std::string& elements, const std::string& low,
                                const std::string& high) {
  const std::string type = Elements(storage, lanes);
  const std::string function = Function("void", "store_part_" + type, [&] {
    const std::string head =
        Text("(", Element(storage), "* p, ", type, " a, i64 low, i64 high) {\n  ");
    if (HasMaskedMoves(storage, lanes)) {
      return Text(head, kLaneMask, "\n  __asm__(\"vmovdqu", ByteSize(storage) * 8,
                  R"( %1, %0%{%2%}" : "+m"()", At(storage, lanes, "p"),
                  R"() : "v"(a), "Yk"(mask));)", "\n}");
    }
    return Text(head, "if (low <= 0 && high >= ", lanes, ") ", At(storage, lanes, "p"),
                " = a;\n  else for (i64 l = index_max(low, 0); l < index_min(high, ", lanes,
                "); ++l) p[l] = a[l];\n}");
  });
  return Text(function, "(", address, ", ", elements, ", ", low, ", ", high, ")");
}

std::string CDialect::Stream(DType storage, int lanes, const std::string& address,
                             const std::string& elements) {
  const std::string type = Elements(storage, lanes);
  const size_t bytes = ByteSize(storage) * lanes;
  const std::string function = Function("void", "stream_" + type, [&] {
    const std::string place = At(storage, lanes, "p");
    const std::string bypass =
        Text("if ((u64)p % ", bytes, R"( == 0) __asm__("vmovntps %1, %0" : "=m"()", place,
             R"() : "v"(a)); else )");
    return Text("(", Element(storage), "* p, ", type, " a) { ",
                isa_.is_x86() && bytes >= 16 ? bypass : "", place, " = a; }");
  });
  return Text(function, "(", address, ", ", elements, ")");
}

std::string CDialect::Iota(DType dtype, int lanes) {
  return LaneList(Type(dtype, lanes), lanes, [](int lane) { return Text(lane); });
}

std::string CDialect::LanesBetween(int lanes, const std::string& low, const std::string& high) {
  const std::string type = Type(DType::kBool, lanes);
  const std::string function = Function(type, Text("lanes_between_", lanes), [&] {
    const auto from = [&](const char* bound) {
      return Text("(lane >= (i32)index_max(0, index_min(", bound, ", ", lanes, ")))");
    };
    return Text("(i64 low, i64 high) { ", type, " lane = ", Iota(DType::kBool, lanes), "; return ",
                from("low"), " & ~", from("high"), "; }");
  });
  return Text(function, "(", low, ", ", high, ")");
}

std::string CDialect::Shuffle(DType dtype, int lanes, const std::string& a, const std::string& b,
                              const std::function<int(int)>& source) {
  if (defined_.insert("SHUFFLE").second) {
    definitions_ += R"(#ifdef __clang__
#define SHUFFLE(a, b, mask, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, mask, ...) __builtin_shuffle(a, b, (mask){__VA_ARGS__})
#endif
)";
  }
  std::vector<int> sources(lanes);
  for (int lane = 0; lane < lanes; ++lane) sources[lane] = source(lane);
  const DType mask = IsFloat(dtype) ? *DTypeNamed(Text("i", BitWidth(dtype))) : dtype;
  return Text("SHUFFLE(", a, ", ", b, ", ", Type(mask, lanes), ", ", Join(sources), ")");
}

std::string CDialect::Across(MetaOp op, DType dtype, int lanes, const std::string& vector) {
  const std::string type = Type(dtype, lanes);
  const std::string function =
      Function(Text(dtype), Text("across_", MetaOpStr[op], "_", type), [&] {
        std::string text = Text("(", type, " a) {\n");
        for (int distance = lanes / 2; distance > 0; distance /= 2) {
          const std::string partners =
              Shuffle(dtype, lanes, "a", "a", [&](int l) { return l ^ distance; });
          text += Text("  a = ", Apply({op, dtype, dtype, {"a", partners}, lanes}), ";\n");
        }
        return text + "  return a[0];\n}";
      });
  return Text(function, "(", vector, ")");
}

std::string CDialect::Transpose(DType storage, int lanes, const std::string& rows) {
  const std::string type = Elements(storage, lanes);
  const std::string function = Function("void", "transpose_" + type, [&] {
    // Interleaving row i with row i + n/2, log2(n) times over, transposes the square.
    const auto interleaved = [&](int first) {
      return Shuffle(RawTypeOf(storage), lanes, "a", "b",
                     [&](int l) { return l % 2 * lanes + first + l / 2; });
    };
    const int half = lanes / 2;
    return Text("(", type, "* rows) {\n#pragma GCC unroll 4\n  for (int n = 1; n < ", lanes,
                "; n *= 2) {\n    ", type, " next[", lanes,
                "];\n#pragma GCC unroll 8\n    for (int i = 0; i < ", half, "; ++i) {\n      ",
                type, " a = rows[i], b = rows[i + ", half,
                "];\n      next[2 * i] = ", interleaved(0),
                ";\n      next[2 * i + 1] = ", interleaved(half),
                ";\n    }\n#pragma GCC unroll 16\n    for (int i = 0; i < ", lanes,
                "; ++i) rows[i] = next[i];\n  }\n}");
  });
  return Text(function, "(", rows, ")");
}

}  // namespace expander
