// The CPU's loop nests, among which `ScheduleForCpu` chooses.
#ifndef EXPANDER_SCHEDULE_CPU_NESTS_H_
#define EXPANDER_SCHEDULE_CPU_NESTS_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "kernel/chain.h"
#include "schedule/cpu/panels.h"
#include "schedule/cpu/vector_builder.h"

namespace expander {

// Any kernel, in strips of `lane_axis`.
LoopKernel StripNest(const Kernel& kernel, std::optional<size_t> lane_axis,
                     const InstructionSet& isa);

// A kernel with a dot product, after `PackOperands`.
LoopKernel ProductNest(const Kernel& kernel, const Panels& panels, int threads,
                       const InstructionSet& isa);

LoopKernel ChainNest(const Chain& chain, int threads, const InstructionSet& isa);

// Whether a load or store is contiguous along `cross` instead of along `lane`.
bool LiesAcross(const Instr& access, const Axis& lane, const Axis& cross);
// Such an access goes through a tile in scratch, of at most this many elements a side.
inline constexpr int64_t kTransposedSide = 64;
struct TransposedTile {
  Axis cross;
  VectorRange down;
  VectorRange along;
};
// Redirects the access to such a tile. That of a load is filled now, and that of a store is for
// `CopyTransposed` to write out.
void StageTransposed(VectorBuilder& builder, InstrId id, const TransposedTile& tile);
void CopyTransposed(VectorBuilder& builder, InstrId id, const TransposedTile& tile);

// Whether `StripNest` gives each lane a short row of its own, by transposing.
bool TransposesRows(const Kernel& kernel, size_t lane_axis);
// For a kernel without reductions, the axis along which a load lies instead of along `lane_axis`.
std::optional<size_t> CrossAxisOf(const Kernel& kernel, size_t lane_axis);
LoopKernel TransposeNest(const Kernel& kernel, size_t lane_axis, size_t cross_axis,
                         const InstructionSet& isa);

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_CPU_NESTS_H_
