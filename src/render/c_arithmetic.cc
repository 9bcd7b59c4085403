#include "render/c_arithmetic.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "support/strings.h"

namespace expander {
namespace {

using enum MetaOp;

constexpr std::string_view kBasics = R"(typedef _Bool bool;
typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef __INT64_TYPE__ i64;
typedef __UINT64_TYPE__ u64;
typedef u16 f16;
typedef float f32;
typedef double f64;
#define true 1
#define false 0
#define INLINE static inline __attribute__((always_inline))
INLINE i64 index_min(i64 a, i64 b) { return a < b ? a : b; }
INLINE i64 index_max(i64 a, i64 b) { return a > b ? a : b; }
INLINE i64 floor_div(i64 a, i64 b) { return a / b - (a % b < 0); }
INLINE i64 floor_mod(i64 a, i64 b) { return a % b + (a % b < 0 ? b : 0); }
)";

DType IntegerLike(DType dtype) { return BitWidth(dtype) == 64 ? DType::kI64 : DType::kI32; }

std::string Lowercase(MetaOp op) { return absl::AsciiStrToLower(std::string(MetaOpStr[op])); }

}  // namespace

std::string CArithmetic::Prelude() const { return Text(kBasics, definitions_); }

void CArithmetic::Define(const std::string& name, llvm::function_ref<std::string()> text) {
  if (!defined_.insert(name).second) return;
  // Making the text may add the definitions that it needs.
  const std::string definition = text();
  definitions_ += definition + "\n";
}

std::string CArithmetic::Function(const std::string& result, const std::string& name,
                                  const Texts& operands, llvm::function_ref<std::string()> rest) {
  Define(name, [&] { return Text("INLINE ", result, " ", name, rest()); });
  return Text(name, "(", Join(operands), ")");
}

std::string CArithmetic::Type(const ExprType& type) {
  std::string name = Dialect::Type(type);
  if (type.lanes == 1) return name;
  const ExprType held(type.dtype == DType::kBool ? DType::kI32 : type.dtype, type.lanes);
  Define(name, [&] {
    return Text("typedef ", held.dtype, " ", name, " __attribute__((vector_size(", held.bytes(),
                ")));");
  });
  return name;
}

std::string CArithmetic::Convert(const ExprType& to, const std::string& value) {
  return to.lanes == 1 ? Text("(", Type(to), ")", value)
                       : Text("__builtin_convertvector(", value, ", ", Type(to), ")");
}

// Subtracting zero keeps a -0, which adding it would not.
std::string CArithmetic::Splat(const ExprType& type, const std::string& scalar) {
  return type.dtype == DType::kBool ? Text("(", Zero(type), " - (i32)", scalar, ")")
                                    : Text("((", type.dtype, ")", scalar, " - ", Zero(type), ")");
}

std::string CArithmetic::LaneList(const ExprType& type, llvm::function_ref<std::string(int)> item) {
  Texts items(type.lanes);
  for (int lane = 0; lane < type.lanes; ++lane) items[lane] = item(lane);
  return Text("(", Type(type), "){", Join(items), "}");
}

std::string CArithmetic::Apply(const Operation& operation) {
  const auto& [op, result, dtype, x, lanes, last_is_number] = operation;
  if (op == Cast && dtype != DType::kBool && std::min(BitWidth(result), BitWidth(dtype)) < 32)
    return StorageCast({result, lanes}, {dtype, lanes}, x[0]);
  if (lanes == 1) return Dialect::Apply(operation);
  if (op == Select) return Call(operation);
  if (op == Bitcast) return Text("(", Type({result, lanes}), ")", x[0]);
  if (op == Cast && dtype == DType::kBool)
    return Text("((", Type({result, lanes}), ")", x[0], " & 1)");
  if (op == LogicalNot) return Text("~", x[0]);
  if (op == LogicalAnd || op == LogicalOr)
    return Text("(", x[0], op == LogicalAnd ? " & " : " | ", x[1], ")");
  const std::string text = Dialect::Apply(operation);
  // A comparison gives a mask as wide as its operands.
  return result == DType::kBool && SymbolOf(op) != nullptr ? Convert({result, lanes}, text) : text;
}

// Between a dtype of 8 or 16 bits and one of 32.
std::string CArithmetic::StorageCast(const ExprType& to, const ExprType& from,
                                     const std::string& value) {
  const bool widens = to.bytes() > from.bytes();
  const ExprType& narrow = widens ? from : to;
  const bool is_half = narrow.dtype == DType::kF16;
  return Function(Type(to), Text("cast_", Type(from), "_", to.dtype), {value}, [&] {
    const std::string head = Text("(", Type(from), " a) { ");
    const bool native =
        widens || is_half ? isa_.is_x86() : isa_.family == InstructionSet::Family::kAvx512;
    if (native && narrow.bytes() >= 8) {
      const char* size = BitWidth(narrow.dtype) == 8 ? "b" : "w";
      std::string instruction =
          widens ? Text(IsUnsigned(from.dtype) ? "vpmovzx" : "vpmovsx", size, "d")
                 : Text("vpmovd", size);
      if (is_half) instruction = widens ? "vcvtph2ps" : "vcvtps2ph $8,";
      // Clang puts a vector of 8 bytes into a register only in the guise of a double.
      const auto either = [&](const ExprType& type) {
        return Text("union { ", Type(type), " lanes; ", type.bytes() == 8 ? "f64" : Type(type),
                    " held; }");
      };
      return Text(head, either(from), " x = {a}; ", either(to), " r; __asm__(\"", instruction,
                  R"( %1, %0" : "=v"(r.held) : "v"(x.held)); return r.lanes; })");
    }
    if (!is_half) return Text(head, "return ", Convert(to, "a"), "; }");
    if (isa_.family == InstructionSet::Family::kNeon && to.lanes == 4) {
      return Text(head, Type(to), " r; __asm__(\"",
                  widens ? "fcvtl %0.4s, %1.4h" : "fcvtn %0.4h, %1.4s",
                  R"(" : "=w"(r) : "w"(a)); return r; })");
    }
    if (to.lanes == 1) {
      return Text(head,
                  widens ? "union { u16 from; _Float16 to; }" : "union { _Float16 from; u16 to; }",
                  " u = {a}; return u.to; }");
    }
    const auto lane = [&](int l) { return StorageCast(to.dtype, from.dtype, Text("a[", l, "]")); };
    return Text(head, "return ", LaneList(to, lane), "; }");
  });
}

std::string CArithmetic::Call(const Operation& operation) {
  Operation formal = operation;
  formal.last_is_number &= operation.op == Maximum || operation.op == Minimum;
  const int lanes = operation.lanes;
  const std::string name = Text(Lowercase(operation.op), formal.last_is_number ? "_number_" : "_",
                                Type({operation.dtype, lanes}),
                                operation.op == Bitcast ? Text("_", operation.result) : "");
  return Function(Type({operation.result, lanes}), name, operation.operands, [&] {
    Texts parameters;
    for (size_t i = 0; i < formal.operands.size(); ++i) {
      formal.operands[i] = Text(static_cast<char>('a' + i));
      const DType dtype = operation.op == Select && i == 0 ? DType::kBool : operation.dtype;
      parameters.push_back(Text(Type({dtype, lanes}), " ", formal.operands[i]));
    }
    return Text("(", Join(parameters), ") { ", lanes == 1 ? ScalarBody(formal) : VectorBody(formal),
                " }");
  });
}

std::string CArithmetic::ScalarBody(const Operation& operation) {
  const auto& [op, result, dtype, x, lanes, last_is_number] = operation;
  if (op == Bitcast)
    return Text("union { ", dtype, " from; ", result, " to; } u = {a}; return u.to;");
  if (op == Maximum || op == Minimum)
    return Text("return b ", op == Maximum ? ">" : "<", " a || b != b ? b : a;");
  if (op == Abs && IsInteger(dtype))
    return Text("return a < 0 ? ", Apply({Neg, dtype, dtype, x}), " : a;");
  if (op == IsNan || op == IsInf) return Text("return __builtin_", Lowercase(op), "(a);");
  constexpr auto kRenamed = std::to_array<std::pair<MetaOp, const char*>>(
      {{Abs, "fabs"}, {Round, "rint"}, {Rem, "fmod"}});
  const auto* renamed = std::ranges::find(kRenamed, op, &std::pair<MetaOp, const char*>::first);
  return Text("return __builtin_", renamed != kRenamed.end() ? renamed->second : Lowercase(op),
              dtype == DType::kF32 ? "f(" : "(", Join(x), ");");
}

std::string CArithmetic::VectorBody(const Operation& operation) {
  if (std::string body = isa_.is_x86() ? X86Body(operation) : NeonBody(operation); !body.empty())
    return body;
  const MetaOp op = operation.op;
  const DType dtype = operation.dtype;
  const int lanes = operation.lanes;
  const auto apply = [&](MetaOp inner, DType result, Texts operands) {
    return Apply({inner, result, dtype, std::move(operands), lanes});
  };
  const std::string type = Type({dtype, lanes});
  const std::string bits = Type({IntegerLike(dtype), lanes});
  const std::string is_nan = Convert(
      {DType::kBool, lanes}, operation.operands.back() + " != " + operation.operands.back());
  if (op == Select) {
    return Text(bits, " mask = ", Convert({IntegerLike(dtype), lanes}, "a"), "; return (", type,
                ")((mask & (", bits, ")b) | (~mask & (", bits, ")c));");
  }
  if (op == IsNan) return Text("return ", is_nan, ";");
  if (op == IsInf) {
    return Text("return ",
                apply(Equal, DType::kBool,
                      {apply(Abs, dtype, {"a"}), Splat({dtype, lanes}, "__builtin_inf()")}),
                ";");
  }
  if (op == Abs && IsFloat(dtype))
    return Text("return (", type, ")((", bits, ")a & ~(", bits, ")-(", type, "){0});");
  if (op == Abs)
    return Text("return ", apply(Maximum, dtype, {"a", apply(Neg, dtype, {"a"})}), ";");
  if (op == Maximum || op == Minimum) {
    const std::string wins = apply(op == Maximum ? Greater : Less, DType::kBool, {"b", "a"});
    return Text("return ",
                apply(Select, dtype, {IsFloat(dtype) ? Text(wins, " | ", is_nan) : wins, "b", "a"}),
                ";");
  }
  Operation scalar{op, operation.result, dtype, operation.operands};
  for (std::string& operand : scalar.operands) operand += "[l]";
  return Text(type, " r; for (int l = 0; l < ", lanes, "; ++l) r[l] = ", Call(scalar),
              "; return r;");
}

// What vector extensions cannot say in one x86 instruction. Empty if there is no such instruction.
std::string CArithmetic::X86Body(const Operation& operation) {
  const auto& [op, result, dtype, x, lanes, last_is_number] = operation;
  const size_t bytes = ByteSize(dtype) * lanes;
  if (bytes < 16 || std::cmp_greater(bytes, isa_.vector_bytes)) return "";
  const bool avx512 = isa_.family == InstructionSet::Family::kAvx512;
  const char* suffix = dtype == DType::kF32 ? "ps" : "pd";
  const std::string type = Type({dtype, lanes});
  const auto instruction = [&](const std::string& text, std::string_view inputs) {
    return Text(type, " r; __asm__(\"", text, "\" : \"=v\"(r) : ", inputs, ");");
  };
  const char* extreme = op == Maximum ? "max" : "min";
  constexpr std::string_view kBoth = R"("v"(a), "v"(b))";
  if (IsInteger(dtype) && BitWidth(dtype) == 32 && (op == Maximum || op == Minimum)) {
    return instruction(Text("vp", extreme, IsUnsigned(dtype) ? "u" : "s", "d %1, %2, %0"), kBoth) +
           " return r;";
  }
  if (!IsFloat(dtype)) return "";
  if (op == Sqrt) return instruction(Text("vsqrt", suffix, " %1, %0"), R"("v"(a))") + " return r;";
  if (op == Floor || op == Round) {
    return instruction(Text(avx512 ? "vrndscale" : "vround", suffix, op == Floor ? " $9" : " $8",
                            ", %1, %0"),
                       R"("v"(a))") +
           " return r;";
  }
  if (op == Maximum || op == Minimum) {
    // The instruction gives `a` for a tie or any NaN, so only a NaN in `b` needs more.
    const std::string text = instruction(Text("v", extreme, suffix, " %1, %2, %0"), kBoth);
    if (last_is_number) return text + " return r;";
    if (avx512) {
      return Text("u16 k; __asm__(\"vcmpord", suffix, " %0, %0, %1; v", extreme, suffix,
                  R"( %2, %0, %0%{%1%}" : "+v"(b), "=&Yk"(k) : "v"(a)); return b;)");
    }
    const std::string is_nan = Apply({IsNan, DType::kBool, dtype, {"b"}, lanes});
    return Text(text, " return ", Apply({Select, dtype, dtype, {is_nan, "b", "r"}, lanes}), ";");
  }
  if (op != Fma) return "";
  // Unlike an asm statement, the built-in leaves the choice among its encodings to the compiler.
  const std::string builtin =
      Text("__builtin_ia32_vfmadd", suffix, bytes == 64 ? "512_mask" : (bytes == 32 ? "256" : ""));
  return Text("\n#if __has_builtin(", builtin, ")\n  return ", builtin, "(a, b, c",
              bytes == 64 ? ", -1, 4" : "",
              ");\n#else\n  return __builtin_elementwise_fma(a, b, c);\n#endif\n");
}

// The same for Arm. Its `fmax` orders the two zeros, which the other paths do not.
std::string CArithmetic::NeonBody(const Operation& operation) {
  const auto& [op, result, dtype, x, lanes, last_is_number] = operation;
  const size_t bytes = ByteSize(dtype) * lanes;
  if (isa_.family != InstructionSet::Family::kNeon || !IsFloat(dtype) || bytes > 16) return "";
  const std::string shape = Text(".", lanes, dtype == DType::kF32 ? "s" : "d");
  if (op == Fma) {
    return Text("__asm__(\"fmla %0", shape, ", %1", shape, ", %2", shape,
                R"(" : "+w"(c) : "w"(a), "w"(b)); return c;)");
  }
  if (op != Sqrt && op != Floor && op != Round) return "";
  return Text(Type({dtype, lanes}), " r; __asm__(\"",
              op == Sqrt ? "fsqrt" : (op == Floor ? "frintm" : "frintn"), " %0", shape, ", %1",
              shape, R"(" : "=w"(r) : "w"(a)); return r;)");
}

}  // namespace expander
