// The Metal Shading Language.
#include <array>
#include <string>

#include "render/gpu_dialect.h"
#include "render/render.h"

namespace expander {
namespace {

class MslDialect : public GpuDialect {
 public:
  using GpuDialect::GpuDialect;

  std::string Source(const LoopKernel& kernel, const Launch& launch,
                     const std::string& body) override {
    std::string text = Text("\nkernel void ", kMslEntryPoint, "(\n");
    const auto argument = [&](const std::string& declaration, size_t slot) {
      text += Text("    ", declaration, " [[buffer(", slot, ")]],\n");
    };
    for (const Expr& array : kernel.arguments) {
      const Variable& buffer = *array->variable;
      argument(Text(Pointer(buffer, buffer.type), " ", buffer.name), buffer.slot);
    }
    const ArgumentSlots slots = SlotsFor(launch);
    if (slots.fault) argument("device u32* fault", *slots.fault);
    if (slots.sizes) argument("constant i32* sizes", *slots.sizes);
    text +=
        "    uint3 group_id [[threadgroup_position_in_grid]],\n"
        "    uint3 group_count [[threadgroups_per_grid]],\n"
        "    uint thread_id [[thread_index_in_threadgroup]]) {\n"
        "  i32 group = i32(group_id.y * group_count.x + group_id.x);\n"
        "  i32 tid = i32(thread_id);\n";
    for (size_t i = 0; i < launch.sizes.size(); ++i)
      text += Text("  i32 s", i, " = sizes[", i, "];\n");
    for (const Expr& array : kernel.shared)
      text += Text("  threadgroup ", Declare(*array->variable, ""), ";\n");
    text += body + "}\n";
    return "#include <metal_stdlib>\nusing namespace metal;\n#pragma clang fp contract(off)\n" +
           DefinitionsFor(text, kDefinitions) + text;
  }

 private:
  std::string Pointer(const Variable& buffer, const ExprType& type) {
    return Text("device ", buffer.read_only ? "const " : "", Type(type), "*");
  }

  std::string Words(const Variable& buffer, const ExprType& type) override {
    return Text("((", Pointer(buffer, type), ")", buffer.name, ")");
  }

  std::string FloatBitcast(DType to, DType from, const std::string& value) override {
    return Text("as_type<", Type(to), ">(", Convert(from, value), ")");
  }

  std::string Call(const Operation& operation) override {
    if (operation.op == MetaOp::Abs && IsFloat(operation.dtype))
      return Text("fabs(", operation.operands[0], ")");
    return GpuDialect::Call(operation);
  }

  static constexpr auto kDefinitions = std::to_array<Definition>({
      {"i8", "typedef char i8;"},
      {"u8", "typedef uchar u8;"},
      {"i16", "typedef short i16;"},
      {"u16", "typedef ushort u16;"},
      {"i32", "typedef int i32;"},
      {"u32", "typedef uint u32;"},
      {"i64", "typedef long i64;"},
      {"u64", "typedef ulong u64;"},
      {"f16", "typedef half f16;"},
      {"f32", "typedef float f32;"},
      {"u32x2", "typedef uint2 u32x2;"},
      {"u32x4", "typedef uint4 u32x4;"},
      {"UNROLL", R"msl(#define UNROLL _Pragma("clang loop unroll(full)"))msl"},
      {"RAISE",
       "#define RAISE() "
       "(atomic_exchange_explicit((device atomic_uint*)fault, 1u, memory_order_relaxed) == 0u)"},
      {"square_root", "#define square_root precise::sqrt"},
      {"divide_tame", "#define divide_tame(a, b) ((a) / (b))"},
      {"multiply_add", "#define multiply_add fma"},
      {"sync_group", "#define sync_group() threadgroup_barrier(mem_flags::mem_threadgroup)"},
      {"shuffle_xor", "#define shuffle_xor(x, mask) simd_shuffle_xor(x, u16(mask))"},
      {"to_f16", "#define to_f16 f16"},
      {"round_to_f16", "#define round_to_f16(x) f32(f16(x))"},
      {"low_half", "#define low_half(word) f32(as_type<f16>(u16(word)))"},
      {"high_half", "#define high_half(word) low_half((word) >> 16)"},
      {"pack_halves",
       "#define pack_halves(low, high) "
       "(u32(as_type<u16>(f16(low))) | u32(as_type<u16>(f16(high))) << 16)"},
  });
};

}  // namespace

Launch RenderMsl(const LoopKernel& kernel, const GpuFeatures& features) {
  MslDialect dialect(features);
  return Render(kernel, dialect);
}

}  // namespace expander
