// The CPU's loop nests, among which `ScheduleForCpu` chooses.
#ifndef EXPANDER_SCHEDULE_CPU_NESTS_H_
#define EXPANDER_SCHEDULE_CPU_NESTS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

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

// The heights of the tiles that cover `rows`, the first being `full`. Where it is not known how
// many rows are left over, they take the `lower` ones.
std::vector<int> TileHeights(const SymInt& rows, int full, const std::vector<int>& lower);
// Calls `body` with the first of `heights` for which enough rows are `left`, or else the last.
void ForFirstThatFits(LoopBuilder& builder, std::span<const int> heights, const Expr& left,
                      llvm::function_ref<void(int)> body);

// A dot product whose first operand is a window that moves along `row_axis`, over the elements that
// `tap_axis` runs through.
struct Windows {
  size_t lane_axis;
  size_t row_axis;
  size_t tap_axis;
};
std::optional<Windows> WindowsOf(const Kernel& kernel, size_t lane_axis);
LoopKernel WindowNest(const Kernel& kernel, const Windows& windows, const InstructionSet& isa);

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
