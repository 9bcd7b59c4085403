// C: memory, what moves values between lanes, and the kernel's frame.
#include <string>
#include <string_view>
#include <vector>

#include "render/c_arithmetic.h"
#include "render/render.h"
#include "support/strings.h"

namespace expander {
namespace {

constexpr std::string_view kMask =
    "u16 mask = ((1u << index_max(0, index_min(high, 16))) - 1) & -(1u << index_max(0, "
    "index_min(low, 16)));";

class CDialect final : public CArithmetic {
 public:
  using CArithmetic::CArithmetic;

  std::string Unroll(int count) override { return Text("#pragma GCC unroll ", count); }

  // Only buffers may be unaligned, and vectors that are longer than a register.
  std::string Reinterpret(const Variable& array, const ExprType& type,
                          const std::string& index) override {
    const bool aligned = array.space != Space::kGlobal && type.bytes() <= isa_.vector_bytes;
    return Text("(*(", aligned ? Type(type) : Unaligned(type), "*)(", array.name, " + ", index,
                "))");
  }

  std::string Declare(const Variable& variable, const std::string& value) override {
    if (variable.shape.empty() || variable.type.lanes > 1) return Dialect::Declare(variable, value);
    const ExprType element = variable.type == DType::kBool ? DType::kI32 : variable.type;
    const std::string type = variable.space == Space::kGlobal ? Unaligned(element) : Type(element);
    if (variable.is_view) return Text(type, "* ", variable.name, " = ", value);
    if (variable.space == Space::kScratch)
      return Text(type, "* ", variable.name, " = (", type, "*)(scratch + ", value, ")");
    return Text(type, " ", variable.name, variable.shape, " __attribute__((aligned(64)))");
  }

  // GCC takes an unaligned vector for another type.
  std::string Choose(const ExprType& type, const Texts& x) override {
    const std::string cast = type.lanes > 1 ? Text("(", Type(type), ")") : "";
    return Dialect::Choose(type, {x[0], cast + x[1], x[2]});
  }

  std::string Invoke(const Expr& call, const Texts& x) override {
    const ExprType& type = call->type;
    switch (call->intrinsic) {
      case Intrinsic::kAddress:
        return Text("(void*)&", x[0]);
      case Intrinsic::kSplat:
        return Splat(type, x[0]);
      case Intrinsic::kRamp:
        return Text("(", Iota(type), " * (i64)", x[1], " + (i64)", x[0], ")");
      case Intrinsic::kLaneMask:
        return LaneMask(type, x);
      case Intrinsic::kReduceLanes:
        return ReduceLanes(call->op, call->operands[0]->type, x);
      case Intrinsic::kTranspose:
        return Transpose(call->operands[0]->type, x);
      case Intrinsic::kMaskedLoad:
        return MaskedLoad(type, {"&" + x[0], x[1], x[2]});
      case Intrinsic::kMaskedLoadEven:
        return MaskedLoadEven(type, {"&" + x[0], x[1], x[2]});
      case Intrinsic::kMaskedStore:
        return MaskedStore(call->operands[1]->type, {"&" + x[0], x[1], x[2], x[3]});
      case Intrinsic::kStreamingStore:
        return StreamingStore(call->operands[1]->type, {"&" + x[0], x[1]});
      case Intrinsic::kStoreFence:
        return isa_.is_x86() ? R"(__asm__ volatile("sfence" ::: "memory"))" : "";
      case Intrinsic::kPrefetch:
        return Text("__builtin_prefetch(&", x[0], ", 0, 2)");
      case Intrinsic::kPrefetchToWrite:
        return Text("__builtin_prefetch(&", x[0], ", 1, 3)");
      case Intrinsic::kPrefetchStream:
        return PrefetchStream({"&" + x[0]});
      case Intrinsic::kRoundToHalf: {
        const std::string half = Apply({MetaOp::Cast, DType::kF16, type.dtype, x, type.lanes});
        return Apply({MetaOp::Cast, type.dtype, DType::kF16, {half}, type.lanes});
      }
      case Intrinsic::kTameDivide:
        return Apply({MetaOp::Div, type.dtype, type.dtype, x, type.lanes});
      case Intrinsic::kRarely:
        return Text("__builtin_expect(", x[0], ", 0)");
      case Intrinsic::kLookUp:
        return LookUp(type, x);
      case Intrinsic::kSplatBytes:
        return SplatBytes(type, {"&" + x[0]});
      case Intrinsic::kDotBytes:
        return DotBytes(type, x);
      case Intrinsic::kReportFault:
        return Text("fault[0] = ", x[0], " + 1, fault[1] = ", x[1]);
      default:
        return Dialect::Invoke(call, x);
    }
  }

  std::string Source(const LoopKernel& kernel, const Launch& launch,
                     const std::string& body) override {
    std::string parameters;
    std::string arguments;
    for (const Expr& array : kernel.arguments) {
      const Variable& buffer = *array->variable;
      parameters += Text(buffer.read_only ? "const " : "", Unaligned(buffer.type), "* restrict ",
                         buffer.name, ", ");
      arguments += Text("buffers[", buffer.slot, "], ");
    }
    for (size_t i = 0; i < launch.sizes.size(); ++i) {
      parameters += Text("i64 s", i, ", ");
      arguments += Text("sizes[", i, "], ");
    }
    return Text(Prelude(), "\nINLINE void run(", parameters,
                "i64 first_item, i64 end_item, char* restrict scratch, i64* restrict fault) {\n",
                body,
                "}\n\nvoid kernel(void* const* buffers, const i64* sizes, i64 begin, i64 end, "
                "char* scratch, i64* fault) {\n  run(",
                arguments, "begin, end, scratch, fault);\n}\n");
  }

 private:
  std::string Unaligned(const ExprType& type) {
    const std::string plain = Type(type);
    Define(plain + "_u", [&] {
      return Text("typedef ", plain, " ", plain, "_u __attribute__((aligned(1), may_alias));");
    });
    return plain + "_u";
  }
  // The vector at the pointer `p`.
  std::string AtP(const ExprType& type) { return Text("*(", Unaligned(type), "*)p"); }

  std::string Iota(const ExprType& type) {
    return LaneList(type, [](int lane) { return Text(lane); });
  }

  bool HasMaskedMoves(const ExprType& type) const {
    return isa_.family == InstructionSet::Family::kAvx512 && type.bytes() >= 16 &&
           type.bytes() <= 64;
  }

  std::string MaskedLoad(const ExprType& type, const Texts& operands) {
    return Function(Type(type), "masked_load_" + Type(type), operands, [&] {
      const std::string head = Text("(const ", Unaligned(type.dtype),
                                    "* p, i64 low, i64 high) {\n  ", Type(type), " r = {0};\n  ");
      if (HasMaskedMoves(type)) {
        return Text(head, kMask, "\n  __asm__(\"vmovdqu", BitWidth(type.dtype),
                    R"( %1, %0%{%2%}%{z%}" : "=v"(r) : "m"()", AtP(type), R"(), "Yk"(mask));)",
                    "\n  return r;\n}");
      }
      return Text(head, "if (low <= 0 && high >= ", type.lanes, ") return ", AtP(type),
                  ";\n  for (i64 l = index_max(low, 0); l < index_min(high, ", type.lanes,
                  "); ++l) r[l] = p[l];\n  return r;\n}");
    });
  }

  std::string MaskedLoadEven(const ExprType& type, const Texts& operands) {
    return Function(Type(type), "masked_load_even_" + Type(type), operands, [&] {
      const auto half = [&](int first) {
        return MaskedLoad(
            type, {Text("p + ", first), Text("2 * low - ", first), Text("2 * high - 1 - ", first)});
      };
      return Text("(const ", Unaligned(type.dtype), "* p, i64 low, i64 high) {\n  ", Type(type),
                  " a = ", half(0), ", b = ", half(type.lanes), ";\n  return ",
                  Shuffle(type, "a, b", [](int l) { return 2 * l; }), ";\n}");
    });
  }

  std::string MaskedStore(const ExprType& type, const Texts& operands) {
    return Function("void", "masked_store_" + Type(type), operands, [&] {
      const std::string head =
          Text("(", Unaligned(type.dtype), "* p, ", Type(type), " a, i64 low, i64 high) {\n  ");
      if (HasMaskedMoves(type)) {
        return Text(head, kMask, "\n  __asm__(\"vmovdqu", BitWidth(type.dtype),
                    R"( %1, %0%{%2%}" : "+m"()", AtP(type), R"() : "v"(a), "Yk"(mask));)", "\n}");
      }
      return Text(head, "if (low <= 0 && high >= ", type.lanes, ") ", AtP(type),
                  " = a;\n  else for (i64 l = index_max(low, 0); l < index_min(high, ", type.lanes,
                  "); ++l) p[l] = a[l];\n}");
    });
  }

  // A plain store where the machine has no other, or the address is not aligned.
  std::string StreamingStore(const ExprType& type, const Texts& operands) {
    return Function("void", "streaming_store_" + Type(type), operands, [&] {
      const std::string bypass =
          Text("if ((u64)p % ", type.bytes(), R"( == 0) __asm__("vmovntps %1, %0" : "=m"()",
               AtP(type), R"() : "v"(a)); else )");
      return Text("(", Unaligned(type.dtype), "* p, ", Type(type), " a) { ",
                  isa_.is_x86() && type.bytes() >= 16 ? bypass : "", AtP(type), " = a; }");
    });
  }

  std::string LookUp(const ExprType& type, const Texts& operands) {
    return Function(Type(type), "look_up_" + Type(type), operands, [&] {
      return Text("(", Type(type), " table, ", Type({DType::kI32, type.lanes}), " at) { ",
                  Type(type), " r; ",
                  isa_.is_x86()
                      ? Text("__asm__(\"", type.lanes == 4 ? "vpermilps %2, %1" : "vpermps %1, %2",
                             R"(, %0" : "=v"(r) : "v"(table), "v"(at));)")
                      : Text("for (int l = 0; l < ", type.lanes, "; ++l) r[l] = table[at[l] & ",
                             type.lanes - 1, "];"),
                  " return r; }");
    });
  }

  // A core reads memory much faster from several pages at once. So the lines of the next 32 KiB are
  // asked for in another order, which goes round its eight pages.
  std::string PrefetchStream(const Texts& operands) {
    return Function("void", "prefetch_stream", operands, [] {
      return "(const void* p) {\n  u64 a = (u64)p + 32768;\n"
             "  __builtin_prefetch((char*)((a & ~32767) | (a & 0x1c0) << 6 | (a & 0x7e00) >> "
             "3));\n}";
    });
  }

  // As an instruction, so that the compiler does not keep the bytes for a later use in a register
  // that the sums need.
  std::string SplatBytes(const ExprType& type, const Texts& operands) {
    return Function(Type(type), "splat_bytes_" + Type(type), operands, [&] {
      const std::string word = Text("*(const ", Unaligned(type.dtype), "*)p");
      if (type.lanes == 1) return Text("(const u8* p) { return ", word, "; }");
      if (!isa_.is_x86()) return Text("(const u8* p) { return ", Splat(type, word), "; }");
      return Text("(const u8* p) { ", Type(type),
                  R"( r; __asm__("vpbroadcastd %1, %0" : "=v"(r) : "m"()", word, ")); return r; }");
    });
  }

  std::string DotBytes(const ExprType& type, const Texts& operands) {
    const std::string name = Type(type);
    return Function(name, "dot_bytes_" + name, operands, [&] {
      const std::string head = Text("(", name, " a, ", name, " b, ", name, " c) {\n  ");
      if (isa_.byte_dot == InstructionSet::ByteDot::kVnni) {
        const bool evex = isa_.family == InstructionSet::Family::kAvx512;
        return Text(head, "__asm__(\"", evex ? "" : "%{vex%} ",
                    R"(vpdpbusd %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));)", "\n  return c;\n}");
      }
      if (isa_.byte_dot == InstructionSet::ByteDot::kSaturating) {
        return Text(head, name, " t, ones = ", Splat(type, "0x10001"), ";\n  ",
                    R"(__asm__("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0")",
                    R"( : "+v"(c), "=&v"(t) : "v"(a), "v"(b), "v"(ones));)", "\n  return c;\n}");
      }
      const auto arm = [](const char* instruction, const char* sum, const char* bytes) {
        return Text("__asm__(\"", instruction, R"( %0.4s, %1.16b, %2.16b" : "+w"()", sum,
                    R"() : "w"()", bytes, R"(), "w"(b));)", "\n  ");
      };
      if (isa_.byte_dot == InstructionSet::ByteDot::kUsdot && type.bytes() == 16)
        return Text(head, arm("usdot", "c", "a"), "return c;\n}");
      if (isa_.byte_dot == InstructionSet::ByteDot::kSdot && type.bytes() == 16) {
        // Both factors must be signed: a * b = (a - 128) * b - (-128 * b). A tile's rows share the
        // second term.
        return Text(head, name, " t = {0}, low = ", Splat(type, "0x80808080"), ";\n  ",
                    arm("sdot", "t", "low"), arm("sdot", "c", "a ^ low"), "return c - t;\n}");
      }
      // A product of two bytes fits 16 bits.
      const std::string half = Type({DType::kI16, 2 * type.lanes});
      const std::string bits = Type({DType::kU16, 2 * type.lanes});
      const std::string word = Type({DType::kU32, type.lanes});
      return Text(head, bits, " x = (", bits, ")a, y = (", bits, ")b;\n  ", word, " even = (", word,
                  ")((", half, ")(x & 255) * ((", half, ")(y << 8) >> 8));\n  ", word, " odd = (",
                  word, ")((", half, ")(x >> 8) * ((", half, ")y >> 8));\n  return (", name, ")((",
                  word, ")c + (", word, ")(((", name, ")(even << 16) >> 16) + ((", name,
                  ")even >> 16) + ((", name, ")(odd << 16) >> 16) + ((", name, ")odd >> 16)));\n}");
    });
  }

  std::string LaneMask(const ExprType& type, const Texts& operands) {
    return Function(Type(type), Text("lane_mask_", type.lanes), operands, [&] {
      const auto from = [&](const char* bound) {
        return Text("(lane >= (i32)index_max(0, index_min(", bound, ", ", type.lanes, ")))");
      };
      return Text("(i64 low, i64 high) { ", Type(type), " lane = ", Iota(type), "; return ",
                  from("low"), " & ~", from("high"), "; }");
    });
  }

  // Lane l of the result is lane `source(l)` of the two vectors in `pair`, end to end.
  std::string Shuffle(const ExprType& type, const char* pair, llvm::function_ref<int(int)> source) {
    Define("SHUFFLE", [] {
      return std::string(R"(#ifdef __clang__
#define SHUFFLE(a, b, mask, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, mask, ...) __builtin_shuffle(a, b, (mask){__VA_ARGS__})
#endif)");
    });
    std::vector<int> sources(type.lanes);
    for (int lane = 0; lane < type.lanes; ++lane) sources[lane] = source(lane);
    const DType mask =
        IsFloat(type.dtype) ? *DTypeNamed(Text("i", BitWidth(type.dtype))) : type.dtype;
    return Text("SHUFFLE(", pair, ", ", Type({mask, type.lanes}), ", ", Join(sources), ")");
  }

  std::string ReduceLanes(MetaOp op, const ExprType& type, const Texts& operands) {
    return Function(
        Text(type.dtype), Text("reduce_", MetaOpStr[op], "_", Type(type)), operands, [&] {
          std::string text = Text("(", Type(type), " a) {\n");
          for (int distance = type.lanes / 2; distance > 0; distance /= 2) {
            const std::string partners = Shuffle(type, "a, a", [&](int l) { return l ^ distance; });
            text += Text("  a = ", Apply({op, type.dtype, type.dtype, {"a", partners}, type.lanes}),
                         ";\n");
          }
          return text + "  return a[0];\n}";
        });
  }

  // Interleaving row i with row i + n/2, log2(n) times over, transposes n rows of n.
  std::string Transpose(const ExprType& type, const Texts& operands) {
    const std::string name = Type(type);
    const int lanes = type.lanes;
    return Function("void", "transpose_" + name, operands, [&] {
      const auto interleaved = [&](int first) {
        return Shuffle(type, "a, b", [&](int l) { return l % 2 * lanes + first + l / 2; });
      };
      const int half = lanes / 2;
      return Text("(", name, "* rows) {\n#pragma GCC unroll 4\n  for (int n = 1; n < ", lanes,
                  "; n *= 2) {\n    ", name, " next[", lanes,
                  "];\n#pragma GCC unroll 8\n    for (int i = 0; i < ", half, "; ++i) {\n      ",
                  name, " a = rows[i], b = rows[i + ", half,
                  "];\n      next[2 * i] = ", interleaved(0),
                  ";\n      next[2 * i + 1] = ", interleaved(half),
                  ";\n    }\n#pragma GCC unroll 16\n    for (int i = 0; i < ", lanes,
                  "; ++i) rows[i] = next[i];\n  }\n}");
    });
  }
};

}  // namespace

Launch RenderC(const LoopKernel& kernel, const InstructionSet& isa) {
  CDialect dialect(isa);
  return Render(kernel, dialect);
}

}  // namespace expander
