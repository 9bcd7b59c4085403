// The CPU's loop nests, among which `MakeCpuSchedule` chooses.
#ifndef EXPANDER_CODEGEN_CPU_SCHEDULES_H_
#define EXPANDER_CODEGEN_CPU_SCHEDULES_H_

#include <cstddef>
#include <optional>

#include "codegen/cpu/cpu_schedule.h"

namespace expander {

// Any kernel, as sweeps along `lane_axis`.
Launch PrintSweeps(const Kernel& kernel, std::optional<size_t> lane_axis,
                   const InstructionSet& isa);

// Whether sweeps along `lane_axis` give each lane a short row of its own, by turning squares.
bool TurnsRows(const Kernel& kernel, size_t lane_axis);
// Below this many elements, picking them out one by one is as quick, and compiles faster.
inline constexpr int64_t kFewestTurned = 4096;

// The axis along which a kernel without reductions should be walked in squares, because a load lies
// contiguously along it instead of along `lane_axis`.
std::optional<size_t> CrossAxisOf(const Kernel& kernel, size_t lane_axis);
Launch PrintSquares(const Kernel& kernel, size_t lane_axis, size_t cross_axis,
                    const InstructionSet& isa);

// A dot product's register tile: rows of the first operand by vectors of the second.
struct TileShape {
  int rows;
  int vectors;
};
TileShape TileFor(const SymInt& columns, int lanes, const InstructionSet& isa);

// A kernel whose dot product has plain loads as operands: the first without `column_axis`, the
// second packed in panels of the tile's width, each with the reduced axes in order.
Launch PrintTiles(const Kernel& kernel, size_t column_axis, bool prefetch, int threads,
                  const InstructionSet& isa);

// The largest of 64, 32, ... 1 that surely divides `size`.
inline int64_t GranuleOf(const SymInt& size) {
  int64_t granule = 64;
  while (Mod(size, granule) != 0) granule /= 2;
  return granule;
}

}  // namespace expander

#endif  // EXPANDER_CODEGEN_CPU_SCHEDULES_H_
