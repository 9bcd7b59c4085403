// What kernels are built for, and how that machine calls them.
//
// On the CPU, each source defines
//   void kernel(void* const* buffers, const int64_t* sizes, int64_t begin, int64_t end,
//               char* scratch, int64_t* fault);
// which does the work items [begin, end) of `Launch::grid[0]`; threads may take disjoint ranges.
// `scratch` is the thread's own, aligned to 64 bytes. For an index out of range, `fault[0]` becomes
// the check's number plus 1, and `fault[1]` the index.
//
// On a GPU, a launch's `grid` counts workgroups and is already folded under
// `GpuFeatures::max_workgroups`. Its `workgroup` is {threads, 1, 1}. Shared memory is declared in
// the source. The arguments are:
//
//   1. `Launch::buffers`, from slot 0. Each must start at a multiple of 16 bytes.
//   2. If the launch has `checks`, a zeroed `FaultRecord` of its own.
//   3. If it has `sizes`, the words of `PackSizes`.
//
// In GLSL a slot is a storage buffer's binding in set 0, and the sizes are push constants at offset
// 0 where they fit. The source is for Vulkan 1.2 (SPIR-V 1.5) and its entry point is `main`. In MSL
// a slot is a buffer index, the sizes are a `constant` buffer, the entry point is `kMslEntryPoint`,
// and fast maths must be off.
#ifndef EXPANDER_PLAN_MACHINE_H_
#define EXPANDER_PLAN_MACHINE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plan/launch.h"

namespace expander {

struct InstructionSet {
  enum class Family { kPortable, kAvx2, kAvx512, kNeon };
  // How unsigned bytes are multiplied by signed ones. `kSaturating` adds neighbouring products in
  // 16 bits, so the schedule must keep their sum within that. The others are exact for all bytes.
  enum class ByteDot { kPortable, kSaturating, kVnni, kSdot, kUsdot };

  Family family = Family::kPortable;
  int vector_bytes = 16;
  int registers = 16;
  std::vector<std::string> machine_flags;
  // Of the level. Saved plans hold it, so what a name stands for never changes.
  std::string name = "portable";
  ByteDot byte_dot = ByteDot::kPortable;

  // The highest level that `RunsHere`.
  static InstructionSet OfHost();
  // Throws `Unsupported` if this kind of processor has no such level.
  static InstructionSet Named(const std::string& name);
  // Whether the host has it, and `$EXPANDER_CPU_ISA` names no lower level.
  bool RunsHere() const;
  // What a C compiler needs to build a kernel into a shared library.
  std::vector<std::string> CompilerFlags() const;
  bool is_x86() const { return family == Family::kAvx2 || family == Family::kAvx512; }
};

// What the schedule must know of a device. The defaults suit nearly every GPU, so they serve where
// kernels are printed for an unknown one. The device must enable whatever it claims here.
struct GpuFeatures {
  // Along each of the first two dimensions of a grid.
  int64_t max_workgroups = 65535;
  // In a workgroup, and along its first dimension. At least 128.
  int max_threads = 256;
  int shared_memory_bytes = 16384;
  // Slots that one kernel may use.
  int max_buffers = 31;
  // Vulkan only.
  int push_constant_bytes = 128;
  // The size of every subgroup in a workgroup whose own is a multiple of it. 1 where that cannot be
  // had, or subgroups cannot shuffle.
  int subgroup_size = 1;

  // Storage buffers of 8- and 16-bit elements; arithmetic on them is not needed. GLSL does without
  // all of these but f64.
  bool storage8 = true;
  bool storage16 = true;
  bool int64 = true;
  bool float64 = true;

  // The rest is for Vulkan only, which promises less than Metal does.

  // `shaderSignedZeroInfNanPreserveFloat32`, and the same for f64 if the device has that.
  bool preserves_specials = false;
  // `shaderDenormPreserveFloat32`.
  bool preserves_subnormals = false;
  // `shaderFloat16` and `shaderRoundingModeRTEFloat16`. Otherwise kernels round to f16 by hand.
  bool rounds_to_f16 = false;
  // A device that runs on the CPU divides exactly but rounds twice in `fma`. A GPU does neither.
  bool software = false;
  // 16x16x16 products of f16 into f32. Needs `shaderFloat16` and `vulkanMemoryModel` too.
  bool cooperative_matrices = false;
  // Whether they are spelled as in `VK_KHR_cooperative_matrix`, or else as in NVIDIA's extension.
  bool khr_matrices = false;
  // `shaderIntegerDotProduct`, and fast for four unsigned bytes by four signed ones.
  bool byte_dots = false;
};

// What every Apple GPU from the A14 and M1 on can do.
inline constexpr GpuFeatures kAppleGpu = {
    .shared_memory_bytes = 32768, .push_constant_bytes = 0, .subgroup_size = 32, .float64 = false};

struct Machine {
  enum class Language { kC, kGlsl, kMsl };

  Language language = Language::kC;
  // For GLSL and MSL.
  GpuFeatures gpu;
  // For C. The threads shape the work items, but not the source.
  InstructionSet isa;
  int threads = 1;
};

inline constexpr char kMslEntryPoint[] = "compute";

// Where a kernel reports one of the indices that it found out of range.
struct FaultRecord {
  uint32_t raised;
  // Into `Launch::checks`.
  uint32_t check;
  int64_t index;
};

struct ArgumentSlots {
  std::optional<size_t> fault;
  // Nothing if there are no sizes, or if they are push constants.
  std::optional<size_t> sizes;
  size_t count;
};
// `push_constant_bytes` is 0 for MSL.
ArgumentSlots SlotsOf(const Launch& launch, int push_constant_bytes);

// The values of `Launch::sizes` as the kernel takes them. Throws `Unsupported` for one that is past
// the range of a kernel's 32-bit indices.
std::vector<int32_t> PackSizes(std::span<const int64_t> sizes);

}  // namespace expander

#endif  // EXPANDER_PLAN_MACHINE_H_
