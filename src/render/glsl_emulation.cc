#include "render/glsl_emulation.h"

#include <array>

#include "fmt/format.h"
#include "support/strings.h"

namespace expander {
namespace {

using Definition = GpuDialect::Definition;

// The low word comes first, as in memory.
constexpr auto kWordPairs = std::to_array<Definition>({
    {"i64", "#define i64 uvec2"},
    {"u64", "#define u64 uvec2"},
    {"report_fault",
     "#define report_fault(check, index) if (RAISE()) { fault[1] = check; "
     "fault[2] = (index).x; fault[3] = (index).y; }"},
    {"widen_i32", "uvec2 widen_i32(int a) { return uvec2(a, a >> 31); }"},
    {"pair_Add",
     "uvec2 pair_Add(uvec2 a, uvec2 b) { return a + b + uvec2(0u, a.x + b.x < a.x ? 1u : 0u); }"},
    {"pair_Sub",
     "uvec2 pair_Sub(uvec2 a, uvec2 b) { return a - b - uvec2(0u, a.x < b.x ? 1u : 0u); }"},
    {"pair_Neg", "uvec2 pair_Neg(uvec2 a) { return pair_Sub(uvec2(0u), a); }"},
    {"pair_Mul", R"(uvec2 pair_Mul(uvec2 a, uvec2 b) {
  uvec2 r;
  umulExtended(a.x, b.x, r.y, r.x);
  return uvec2(r.x, r.y + a.x * b.y + a.y * b.x);
})"},
    {"pair_ShiftLeft", R"(uvec2 pair_ShiftLeft(uvec2 a, uvec2 count) {
  uint n = count.x & 31u;
  return count.x < 32u ? uvec2(a.x << n, a.y << n | a.x >> 1 >> 31u - n) : uvec2(0u, a.x << n);
})"},
    {"u64_ShiftRight", R"(uvec2 u64_ShiftRight(uvec2 a, uvec2 count) {
  uint n = count.x & 31u;
  return count.x < 32u ? uvec2(a.x >> n | a.y << 1 << 31u - n, a.y >> n) : uvec2(a.y >> n, 0u);
})"},
    {"sign_bits", "uint sign_bits(uvec2 a) { return uint(int(a.y) >> 31); }"},
    {"i64_ShiftRight", R"(uvec2 i64_ShiftRight(uvec2 a, uvec2 count) {
  return u64_ShiftRight(a ^ sign_bits(a), count) ^ sign_bits(a);
})"},
    {"with_sign",
     "uvec2 with_sign(uvec2 a, uint bits) { return pair_Sub(a ^ bits, uvec2(bits)); }"},
    {"i64_Abs", "uvec2 i64_Abs(uvec2 a) { return with_sign(a, sign_bits(a)); }"},
    {"u64_Less", "bool u64_Less(uvec2 a, uvec2 b) { return a.y == b.y ? a.x < b.x : a.y < b.y; }"},
    {"i64_Less",
     "bool i64_Less(uvec2 a, uvec2 b) { return a.y == b.y ? a.x < b.x : int(a.y) < int(b.y); }"},
    // The quotient, then the remainder. Long division moves the dividend into the remainder a bit
    // at a time, and the quotient's bits take their places.
    {"pair_divide", R"(uvec4 pair_divide(uvec2 a, uvec2 b) {
  if ((a.y | b.y) == 0u) return uvec4(a.x / b.x, 0u, a.x % b.x, 0u);
  uvec2 rest = uvec2(0u);
  for (int i = 0; i < 64; ++i) {
    rest = pair_Add(rest, rest) | uvec2(a.y >> 31, 0u);
    a = pair_Add(a, a);
    if (!u64_Less(rest, b)) {
      rest = pair_Sub(rest, b);
      a.x |= 1u;
    }
  }
  return uvec4(a, rest);
})"},
    {"u64_Div", "uvec2 u64_Div(uvec2 a, uvec2 b) { return pair_divide(a, b).xy; }"},
    {"u64_Rem", "uvec2 u64_Rem(uvec2 a, uvec2 b) { return pair_divide(a, b).zw; }"},
    {"i64_Div", R"(uvec2 i64_Div(uvec2 a, uvec2 b) {
  return with_sign(u64_Div(i64_Abs(a), i64_Abs(b)), sign_bits(a ^ b));
})"},
    {"i64_Rem", R"(uvec2 i64_Rem(uvec2 a, uvec2 b) {
  return with_sign(u64_Rem(i64_Abs(a), i64_Abs(b)), sign_bits(a));
})"},
    // The bits that are dropped leave a mark in the lowest one, so there is only one rounding.
    {"u64_to_f32", R"(float u64_to_f32(uvec2 a) {
  int dropped = findMSB(a.y) + 1;
  uvec2 top = u64_ShiftRight(a, uvec2(dropped));
  return ldexp(float(top.x | (pair_ShiftLeft(top, uvec2(dropped)) == a ? 0u : 1u)), dropped);
})"},
    {"i64_to_f32",
     "float i64_to_f32(uvec2 a) { return u64_to_f32(i64_Abs(a)) * float(int(sign_bits(a) | 1u)); "
     "}"},
    {"f32_to_pair", R"(uvec2 f32_to_pair(float a) {
  precise float high = floor(abs(a) * 2.3283064365386963e-10);
  precise float low = abs(a) - high * 4294967296.0;
  return with_sign(uvec2(low, high), a < 0.0 ? ~0u : 0u);
})"},
});

constexpr auto kByteFields =
    std::to_array<Definition>({{"i8", "#define i8 int"}, {"u8", "#define u8 uint"}});
constexpr auto kHalfWordFields = std::to_array<Definition>(
    {{"i16", "#define i16 int"}, {"u16", "#define u16 uint"}, {"f16", "#define f16 float"}});

std::string WordPairCast(DType to, DType from, const std::string& value) {
  if (BitWidth(to) == BitWidth(from)) return value;
  if (IsFloat(from)) return Text("f32_to_pair(", value, ")");
  if (IsFloat(to)) return Text(from, "_to_f32(", value, ")");
  if (BitWidth(from) == 64) return Text(to, "(", value, ".x)");
  return from == DType::kI32 ? Text("widen_i32(", value, ")") : Text("uvec2(", value, ", 0u)");
}

// Where element `index` lies: its word, and its lowest bit in that.
struct Field {
  Field(const Variable& buffer, const std::string& index)
      : bits(BitWidth(buffer.type.dtype)),
        word(fmt::format("{}[u32({}) / {}u]", buffer.name, index, 32 / bits)),
        shift(fmt::format("(({}) & {}) * {}", index, 32 / bits - 1, bits)) {}

  int bits;
  std::string word;
  std::string shift;
};

}  // namespace

std::string WordPairNumber(uint64_t bits) {
  return fmt::format("uvec2({:#x}u, {:#x}u)", static_cast<uint32_t>(bits), bits >> 32);
}

std::string WordPairOperation(const Dialect::Operation& operation) {
  using enum MetaOp;
  const Dialect::Texts& x = operation.operands;
  const auto less = [&](int a, int b) {
    return Text(operation.dtype, "_Less(", x[a], ", ", x[b], ")");
  };
  switch (operation.op) {
    case Cast:
    case Bitcast:
      return WordPairCast(operation.result, operation.dtype, x[0]);
    case Equal:
    case BitAnd:
    case BitOr:
    case BitXor:
      return Text("(", x[0], " ", Dialect::SymbolOf(operation.op), " ", x[1], ")");
    case Greater:
      return less(1, 0);
    case GreaterEqual:
      return Text("!", less(0, 1));
    case LessEqual:
      return Text("!", less(1, 0));
    case Maximum:
    case Minimum:
      return Text("(", operation.op == Maximum ? less(0, 1) : less(1, 0), " ? ", x[1], " : ", x[0],
                  ")");
    case Add:
    case Sub:
    case Neg:
    case Mul:
    case ShiftLeft:
      return Text("pair_", MetaOpStr[operation.op], "(", Join(x), ")");
    default:
      return Text(operation.dtype, "_", MetaOpStr[operation.op], "(", Join(x), ")");
  }
}

std::span<const Definition> WordPairDefinitions() { return kWordPairs; }

std::string LoadField(const Variable& buffer, const std::string& index) {
  const DType dtype = buffer.type.dtype;
  const Field field(buffer, index);
  if (IsFloat(dtype)) return Text("low_half(", field.word, " >> ", field.shift, ")");
  return Text("bitfieldExtract(", dtype, "(", field.word, "), ", field.shift, ", ", field.bits,
              ")");
}

// Other threads write the word's other fields meanwhile.
std::string StoreField(const Variable& buffer, const std::string& index, const std::string& value) {
  const Field field(buffer, index);
  const std::string bits = IsFloat(buffer.type.dtype) ? Text("packHalf2x16(vec2(", value, ", 0.0))")
                                                      : Text("u32(", value, ")");
  return fmt::format(
      "{{ u32 field = {3} & {2:#x}u; atomicAnd({0}, ~({2:#x}u << {1})); "
      "atomicOr({0}, field << {1}); }}",
      field.word, field.shift, (1 << field.bits) - 1, bits);
}

std::span<const Definition> FieldDefinitions(int bits) {
  return bits == 8 ? std::span<const Definition>(kByteFields) : kHalfWordFields;
}

}  // namespace expander
