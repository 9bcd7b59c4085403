// Which loads and stores can move several neighbouring elements at once.
#ifndef EXPANDER_SCHEDULE_GPU_LANES_H_
#define EXPANDER_SCHEDULE_GPU_LANES_H_

#include <cstddef>
#include <set>
#include <vector>

#include "kernel/kernel.h"

namespace expander {

inline constexpr int kWordBytes = 4;
inline constexpr int kVectorBytes = 16;

// A thread's run of `count` neighbouring points along one axis.
struct Lanes {
  int count = 1;
  size_t axis = 0;
  // The loads and stores that move the whole run as aligned words. Others go lane by lane.
  std::set<InstrId> whole;
  // Never negative. All of the above holds only for sizes that make it 0.
  SymInt obstacle;
};

// For the accesses among `instrs`. `count` is a power of two.
Lanes LanesOf(const Kernel& kernel, const std::vector<InstrId>& instrs, size_t axis, int count);
// As many as fill a vector with the widest elements, if that can be. Else fewer, or one.
Lanes WidestLanes(const Kernel& kernel, size_t axis);

// Whether a size's expression is too long to be repeated many times within another.
bool IsIntricate(const SymInt& size);

// How many runs the points of `axes` make.
SymInt RunsIn(const Kernel& kernel, AxisSet axes, const Lanes& lanes);

// The distance in memory that `axis` typically moves an access by. Huge where it does not move it.
int64_t TypicalStride(const Kernel& kernel, const Instr& access, size_t axis);
// The load among `instrs` that reads the most elements, or null.
const Instr* WidestLoad(const Kernel& kernel, const std::vector<InstrId>& instrs);

std::vector<InstrId> AllInstrs(const Kernel& kernel);

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_GPU_LANES_H_
