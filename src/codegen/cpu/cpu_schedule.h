// The CPU backend's schedule: C with vector extensions.
//
// Each source defines
//   void kernel(void* const* buffers, const int64_t* sizes, int64_t begin, int64_t end,
//               char* scratch, int64_t* fault);
// which does the work items [begin, end) of `Launch::grid[0]`; threads may take disjoint ranges.
// `scratch` is the thread's own, aligned to 64 bytes. For an index out of range, `fault[0]` becomes
// the check's number plus 1, and `fault[1]` the index.
#ifndef EXPANDER_CODEGEN_CPU_CPU_SCHEDULE_H_
#define EXPANDER_CODEGEN_CPU_CPU_SCHEDULE_H_

#include <memory>
#include <string>
#include <vector>

#include "codegen/launch_plan.h"

namespace expander {

struct InstructionSet {
  enum class Family { kPortable, kAvx2, kAvx512 };

  Family family = Family::kPortable;
  int vector_bytes = 16;
  int registers = 16;
  std::vector<std::string> machine_flags;

  // The host's, or the narrower one that `$EXPANDER_CPU_ISA` names: "avx2" or "portable".
  static InstructionSet OfHost();
  // What a C compiler needs to build a kernel into a shared library.
  std::vector<std::string> CompilerFlags() const;
  bool is_x86() const { return family != Family::kPortable; }
};

// `threads` shapes the work items, but not the source.
std::unique_ptr<Schedule> MakeCpuSchedule(InstructionSet isa, int threads);

}  // namespace expander

#endif  // EXPANDER_CODEGEN_CPU_CPU_SCHEDULE_H_
