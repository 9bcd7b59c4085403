// The one schedule for GPUs, and how to launch the kernels that it prints.
//
// A launch's `grid` counts workgroups and is already folded under `GpuFeatures::max_workgroups`.
// Its `workgroup` is {threads, 1, 1}. Shared memory is declared in the source. The arguments are:
//
//   1. `Launch::buffers`, from slot 0. Each must start at a multiple of 16 bytes.
//   2. If the launch has `checks`, a zeroed `FaultRecord` of its own.
//   3. If it has `sizes`, the words of `PackSizes`.
//
// In GLSL a slot is a storage buffer's binding in set 0, and the sizes are push constants at offset
// 0 where they fit. The source is for Vulkan 1.2 (SPIR-V 1.5) and its entry point is `main`. In MSL
// a slot is a buffer index, the sizes are a `constant` buffer, the entry point is `kMslEntryPoint`,
// and fast maths must be off.
#ifndef EXPANDER_CODEGEN_GPU_GPU_SCHEDULE_H_
#define EXPANDER_CODEGEN_GPU_GPU_SCHEDULE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "codegen/launch_plan.h"

namespace expander {

inline constexpr char kMslEntryPoint[] = "compute";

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
  // The smallest size that a subgroup can have, or 1 if subgroups cannot shuffle.
  int subgroup_size = 1;

  // Storage buffers of 8- and 16-bit elements. Arithmetic on them is not needed.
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
  // `VK_NV_cooperative_matrix` with 16x16x16 products of f16 into f32, in subgroups that always
  // have `subgroup_size` threads. Needs `shaderFloat16` and `vulkanMemoryModel` too.
  bool cooperative_matrices = false;
};

std::unique_ptr<Schedule> MakeGlslSchedule(const GpuFeatures& features);
// Ignores `features.float64`: the language has no such type.
std::unique_ptr<Schedule> MakeMslSchedule(const GpuFeatures& features);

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

#endif  // EXPANDER_CODEGEN_GPU_GPU_SCHEDULE_H_
