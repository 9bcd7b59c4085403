// GLSL for Vulkan, with cures for what Vulkan leaves inexact.
#include <array>
#include <bit>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "fmt/format.h"
#include "ir/tensor_text.h"
#include "llvm/ADT/STLExtras.h"
#include "render/glsl_emulation.h"
#include "render/gpu_dialect.h"
#include "render/render.h"
#include "support/strings.h"

namespace expander {
namespace {

// SPIR-V's numbers for an execution mode and for the capability that it needs.
struct FloatControl {
  int mode;
  int capability;
};
constexpr FloatControl kDenormPreserve = {4459, 4464};
constexpr FloatControl kSignedZeroInfNanPreserve = {4461, 4466};
constexpr FloatControl kRoundingModeRte = {4462, 4467};

// Mesa 22's lavapipe errs where it can see a constant: it takes `x * 0.0` for 0 even if that is
// `precise`, and misorders a widened integer and an i64. A grid has one layer, so this is 0.
constexpr char kHiddenZero[] = "gl_NumWorkGroups.z - 1u";

class GlslDialect : public GpuDialect {
 public:
  using GpuDialect::GpuDialect;

  std::string Type(const ExprType& type) override {
    if (!type.is_matrix()) return GpuDialect::Type(type);
    if (features_.khr_matrices) {
      using enum ExprType::Form;
      const char* use =
          type.form == kMatrix ? "Accumulator" : (type.form == kLeftMatrix ? "A" : "B");
      return fmt::format("coopmat<{0}, gl_ScopeSubgroup, {1}, {1}, gl_MatrixUse{2}>",
                         Text(type.dtype), type.lanes, use);
    }
    return fmt::format("fcoopmatNV<{0}, gl_ScopeSubgroup, {1}, {1}>", BitWidth(type.dtype),
                       type.lanes);
  }

  // Arithmetic that leads to a `precise` variable is not contracted.
  std::string Declare(const Variable& variable, const std::string& value) override {
    const bool precise = IsFloat(variable.type.dtype) && variable.type.lanes == 1;
    return (precise ? "precise " : "") + Dialect::Declare(variable, value);
  }

  std::string Number(DType dtype, uint64_t bits) override {
    if (IsWordPair(dtype)) return WordPairNumber(bits);
    if (features_.software && IsFloat(dtype) && bits == 0) return Convert(dtype, kHiddenZero);
    std::string text = GpuDialect::Number(dtype, bits);
    if (!IsFloat(dtype) || !text.starts_with('(')) return text;
    if (dtype == DType::kF64) return text.insert(text.size() - 1, "lf");
    // glslang holds a literal as a double, and widens it without rounding it to f32 first.
    return Text("(", FloatText(std::bit_cast<float>(static_cast<uint32_t>(bits)), DType::kF64),
                "f)");
  }

  std::string Apply(const Operation& operation) override {
    const std::vector<std::string>& x = operation.operands;
    if (IsWordPair(operation.dtype) || IsWordPair(operation.result))
      return WordPairOperation(operation);
    // `%` is undefined for negative numbers.
    if (operation.op == MetaOp::Rem && !IsUnsigned(operation.dtype))
      return fmt::format("({0} - {0} / {1} * {1})", x[0], x[1]);
    if (operation.dtype == DType::kF32 && operation.op == MetaOp::Div && !features_.software)
      return Text("divide(", Join(x), ")");
    if (operation.dtype == DType::kF32 && operation.op == MetaOp::Fma && features_.software &&
        features_.float64) {
      return fmt::format("f32({0}({1}) * {0}({2}) + {0}({3}))", Type(DType::kF64), x[0], x[1],
                         x[2]);
    }
    return GpuDialect::Apply(operation);
  }

  std::string Load(const Variable& buffer, const std::string& index) override {
    return IsField(buffer.type.dtype) ? LoadField(buffer, index) : Dialect::Load(buffer, index);
  }

  std::string Store(const Variable& buffer, const std::string& index,
                    const std::string& value) override {
    return IsField(buffer.type.dtype) ? StoreField(buffer, index, value)
                                      : Dialect::Store(buffer, index, value);
  }

  std::string Invoke(const Expr& call, const Texts& operands) override {
    uses_subgroups_ |= call->intrinsic == Intrinsic::kShuffleXor || call->type.is_matrix();
    if (call->intrinsic == Intrinsic::kMatrixCast)
      return Text(Type(call->type), "(", operands[0], ")");
    if (call->intrinsic != Intrinsic::kMultiplyAdd) return Dialect::Invoke(call, operands);
    return Text(call->type.lanes > 1 ? "matrix_step(" : "fma(", Join(operands), ")");
  }

  std::string Source(const LoopKernel& kernel, const Launch& launch,
                     const std::string& body) override {
    std::string text = Arguments(kernel, launch);
    for (const Expr& array : kernel.shared)
      text += Text("shared ", Dialect::Declare(*array->variable, ""), ";\n");
    // Vulkan does not say which threads share a subgroup, so their numbers follow from that.
    const std::string thread = uses_subgroups_ ? Text("gl_SubgroupID * ", features_.subgroup_size,
                                                      "u + gl_SubgroupInvocationID")
                                               : "gl_LocalInvocationID.x";
    text += Text("layout(local_size_x = ", launch.workgroup[0], ") in;\n\nvoid main() {\n",
                 "  i32 group = i32(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x);\n",
                 "  i32 tid = i32(", thread, ");\n", body, "}\n");
    text = DefinitionsFor(text, Definitions()) + text;
    return Directives(text) + text;
  }

 private:
  bool IsWordPair(DType dtype) const {
    return !features_.int64 && IsInteger(dtype) && BitWidth(dtype) == 64;
  }
  bool IsField(DType dtype) const {
    return BitWidth(dtype) == 8 ? !features_.storage8
                                : BitWidth(dtype) == 16 && !features_.storage16;
  }

  std::string Convert(const ExprType& to, const std::string& value) override {
    const std::string plain = GpuDialect::Convert(to, value);
    if (!features_.software || to != DType::kI64) return plain;
    return Text("(", plain, " + ", GpuDialect::Convert(to, kHiddenZero), ")");
  }

  std::string Words(const Variable& buffer, const ExprType& type) override {
    views_.emplace(buffer.slot, type.lanes);
    return Text(buffer.name, "x", type.lanes);
  }

  std::string FloatBitcast(DType to, DType from, const std::string& value) override {
    const bool wide = BitWidth(to) == 64;
    const std::string bits = Type(wide ? DType::kU64 : DType::kU32);
    if (IsFloat(to))
      return Text(wide ? "uint64BitsToDouble(" : "uintBitsToFloat(", bits, "(", value, "))");
    Type(from);
    return Convert(to, Text(wide ? "doubleBitsToUint64(" : "floatBitsToUint(", value, ")"));
  }

  std::string Arguments(const LoopKernel& kernel, const Launch& launch) {
    const auto block = [](size_t slot, const char* access, const std::string& name,
                          const std::string& members) {
      return Text("layout(std430, binding = ", slot, ") ", access, "buffer ", name, "_block { ",
                  members, " };\n");
    };
    std::string text;
    const auto array = [&](int slot, const std::string& name, const ExprType& type) {
      // Fields are written by atomic operations, which a plain load may not see.
      const char* written = IsField(type.dtype) ? "coherent " : "";
      text += block(slot, launch.buffers[slot].written ? written : "readonly ", name,
                    Text(Type(IsField(type.dtype) ? DType::kU32 : type), " ", name, "[];"));
    };
    for (const Expr& buffer : kernel.arguments)
      array(buffer->variable->slot, buffer->variable->name, buffer->type);
    for (const auto& [slot, words] : views_)
      array(slot, Text(kernel.arguments[slot]->variable->name, "x", words), {DType::kU32, words});
    const ArgumentSlots slots = SlotsFor(launch);
    if (slots.fault) text += block(*slots.fault, "", "fault", "u32 fault[4];");
    if (launch.sizes.empty()) return text;
    std::vector<std::string> names;
    for (size_t i = 0; i < launch.sizes.size(); ++i) names.push_back(Text("s", i));
    const std::string members = Text("i32 ", Join(names), ";");
    return text + (slots.sizes ? block(*slots.sizes, "readonly ", "sizes", members)
                               : Text("layout(push_constant) uniform sizes { ", members, " };\n"));
  }

  std::string Directives(const std::string& text) const {
    const auto has = [&](std::string_view word) { return text.find(word) != std::string::npos; };
    const bool halves = features_.rounds_to_f16 && has("float16_t");
    const auto extensions = std::to_array<std::pair<bool, std::string_view>>({
        {has("[[unroll]]"), "EXT_control_flow_attributes"},
        {has("int8_t"), "EXT_shader_8bit_storage"},
        {has("16_t"), "EXT_shader_16bit_storage"},
        {has("int64"), "EXT_shader_explicit_arithmetic_types_int64"},
        {halves || has("coopmat"), "EXT_shader_explicit_arithmetic_types_float16"},
        {uses_subgroups_, "KHR_shader_subgroup_basic"},
        {has("subgroupShuffle"), "KHR_shader_subgroup_shuffle"},
        {has("coopmat") || has("controlBarrier"), "KHR_memory_scope_semantics"},
        {has("coopmat"),
         features_.khr_matrices ? "KHR_cooperative_matrix" : "NV_cooperative_matrix"},
        {true, "EXT_spirv_intrinsics"},
    });
    std::string directives = "#version 450\n";
    for (const auto& [needed, name] : extensions) {
      if (needed) directives += Text("#extension GL_", name, " : require\n");
    }
    const auto control = [&](bool wanted, FloatControl which, int bits) {
      if (!wanted) return;
      directives += Text("spirv_execution_mode(capabilities = [", which.capability, "], ",
                         which.mode, ", ", bits, ");\n");
    };
    control(features_.preserves_specials, kSignedZeroInfNanPreserve, 32);
    control(features_.preserves_specials && Uses(DType::kF64), kSignedZeroInfNanPreserve, 64);
    control(features_.preserves_subnormals, kDenormPreserve, 32);
    control(halves, kRoundingModeRte, 16);
    return directives;
  }

  std::vector<Definition> Definitions() const {
    std::vector<Definition> definitions = {
        {"i8", "#define i8 int8_t"},
        {"u8", "#define u8 uint8_t"},
        {"i16", "#define i16 int16_t"},
        {"u16", "#define u16 uint16_t"},
        {"i32", "#define i32 int"},
        {"u32", "#define u32 uint"},
        {"i64", "#define i64 int64_t"},
        {"u64", "#define u64 uint64_t"},
        {"f16", "#define f16 float16_t"},
        {"f32", "#define f32 float"},
        {"f64", "#define f64 double"},
        {"u32x2", "#define u32x2 uvec2"},
        {"u32x4", "#define u32x4 uvec4"},
        {"UNROLL", "#define UNROLL [[unroll]]"},
        {"RAISE", "#define RAISE() (atomicExchange(fault[0], 1u) == 0u)"},
        {"rint", "#define rint roundEven"},
        {"sync_group", "#define sync_group barrier"},
        {"sync_subgroup",
         "#define sync_subgroup() controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, "
         "gl_StorageSemanticsShared, gl_SemanticsAcquireRelease)"},
        {"matrix_scale",
         "#define matrix_scale(a, b) UNROLL for (int e = 0; e < b.length(); ++e) a[e] *= b[e]"},
        // OpSUDot on packed words, which Debian 12's glslang has no name for.
        {"dot_bytes",
         R"(spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4452)
i32 signed_by_unsigned(i32 a, u32 b, spirv_literal i32 format);
#define dot_bytes(a, b, c) (signed_by_unsigned(b, u32(a), 0) + (c)))"},
        {"shuffle_xor", "#define shuffle_xor(x, mask) subgroupShuffleXor(x, u32(mask))"},
        {"low_half", "#define low_half(word) unpackHalf2x16(word).x"},
        {"high_half", "#define high_half(word) unpackHalf2x16(word).y"}};
    if (!features_.storage8) llvm::append_range(definitions, FieldDefinitions(8));
    if (!features_.storage16) llvm::append_range(definitions, FieldDefinitions(16));
    llvm::append_range(definitions, features_.rounds_to_f16 ? kNativeHalves : kHalvesByHand);
    llvm::append_range(definitions, features_.khr_matrices ? kKhrMatrices : kNvMatrices);
    if (!features_.int64) llvm::append_range(definitions, WordPairDefinitions());
    if (features_.software) {
      definitions.push_back({"square_root", "#define square_root sqrt"});
      definitions.push_back({"divide_tame", "#define divide_tame(a, b) ((a) / (b))"});
    } else {
      llvm::append_range(definitions, kRefinements);
    }
    return definitions;
  }

  // The layout by rows is 0, and that by columns 1.
  static constexpr auto kKhrMatrices = std::to_array<Definition>({
      {"matrix_load",
       "#define matrix_load(m, a, i, stride, c) coopMatLoad(m, a, i, stride, int(c))"},
      {"matrix_store",
       "#define matrix_store(m, a, i, stride, c) coopMatStore(m, a, i, stride, int(c))"},
      {"matrix_step", "#define matrix_step coopMatMulAdd"},
  });
  static constexpr auto kNvMatrices = std::to_array<Definition>({
      {"matrix_load", "#define matrix_load coopMatLoadNV"},
      {"matrix_store", "#define matrix_store coopMatStoreNV"},
      {"matrix_step", "#define matrix_step coopMatMulAddNV"},
  });

  static constexpr auto kNativeHalves = std::to_array<Definition>({
      {"to_f16", "#define to_f16 f16"},
      {"pack_halves", "#define pack_halves(low, high) packFloat2x16(f16vec2(f16(low), f16(high)))"},
      // Some drivers take a conversion there and back for none. They cannot know that z is 0.
      {"round_to_f16", "#define round_to_f16(x) low_half(pack_halves(x, x) ^ gl_WorkGroupID.z)"},
  });

  // Adding 2^13 times the leading bit pushes out the bits that an f16 lacks.
  static constexpr auto kHalvesByHand = std::to_array<Definition>({
      {"round_to_f16", R"(f32 round_to_f16(f32 x) {
  u32 bits = floatBitsToUint(x);
  f32 shifter = uintBitsToFloat(clamp(bits & 0x7f800000u, 113u << 23, 143u << 23) + (13u << 23));
  precise f32 rounded = (abs(x) + shifter) - shifter;
  return uintBitsToFloat((rounded > 65504.0 ? 0x7f800000u : floatBitsToUint(rounded)) | (bits & 0x80000000u));
})"},
      {"to_f16", "#define to_f16(x) f16(round_to_f16(x))"},
      {"pack_halves",
       "#define pack_halves(low, high) packHalf2x16(vec2(round_to_f16(low), round_to_f16(high)))"},
  });

  // The built-in results are a few ULP off, so 6 / 3 may fall short of 2. One Newton step on the
  // exact residual mends that. It gives NaN or loses a sign only where nothing needed mending.
  // The reciprocal of a divisor past 2^126 would be flushed to 0.
  static constexpr auto kRefinements = std::to_array<Definition>({
      {"divide", R"(f32 divide(f32 dividend, f32 divisor) {
  f32 scale = abs(divisor) > 8e37 ? 0.25 : 1.0;
  precise f32 a = dividend * scale;
  precise f32 b = divisor * scale;
  precise f32 rough = a / b;
  precise f32 fine = rough + fma(-b, rough, a) / b;
  return abs(fine) > 0.0 ? fine : rough;
})"},
      {"divide_tame", R"(f32 divide_tame(f32 a, f32 b) {
  precise f32 inverse = 1.0 / b;
  precise f32 rough = a * inverse;
  precise f32 fine = fma(fma(-b, rough, a), inverse, rough);
  return fine;
})"},
      {"square_root", R"(f32 square_root(f32 x) {
  precise f32 rough = sqrt(x);
  precise f32 fine = rough + fma(-rough, rough, x) / (rough + rough);
  return fine > 0.0 ? fine : rough;
})"},
  });

  // Buffers with the widths at which they are also declared.
  std::set<std::pair<int, int>> views_;
  bool uses_subgroups_ = false;
};

}  // namespace

Launch RenderGlsl(const LoopKernel& kernel, const GpuFeatures& features) {
  GlslDialect dialect(features);
  return Render(kernel, dialect);
}

}  // namespace expander
