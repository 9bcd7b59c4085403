// Everything that a graph becomes before a device is involved: printed kernels, and the order,
// buffers and sizes with which to launch them.
#ifndef EXPANDER_CODEGEN_LAUNCH_PLAN_H_
#define EXPANDER_CODEGEN_LAUNCH_PLAN_H_

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "codegen/buffers.h"
#include "codegen/kernel.h"
#include "expander/runtime.h"

namespace expander {

// A bound that a kernel relies on.
struct SizeLimit {
  SymInt size;
  int64_t largest;
  // What the size counts, in the plural.
  const char* what;

  // Throws `Unsupported` if a value of the size is past the bound.
  void Check(int64_t value) const;
};

struct Launch {
  // Holds no text from the model. Launches with equal sources share one compiled kernel.
  std::string source;
  // The kernel's arguments, in order.
  std::vector<KernelBuffer> buffers;
  Dims sizes;
  std::vector<SizeLimit> limits;
  // Workgroups on a GPU, and in the first entry work items on the CPU. Any 0 skips the launch.
  std::array<SymInt, 3> grid = {1, 1, 1};
  std::array<int, 3> workgroup = {1, 1, 1};
  // Memory that each CPU thread needs for itself.
  SymInt scratch_bytes;
  // By fault number.
  std::vector<IndexCheck> checks;
  // Arithmetic operations, for profiles and for deciding whether threads pay.
  SymInt flops;
  // Stands in for the launch before it at other sizes, so it does not count as a further kernel.
  bool alternative = false;

  // The planner fills in the rest.
  std::vector<std::string> source_nodes;
  // Reads only constants, so it runs once.
  bool constant = false;
};

// Such as "kernel_3fa85f64c2d1", for profiles and file names.
std::string KernelName(const std::string& source);

// A launch with the kernel's buffers, checks and count of operations.
Launch LaunchOf(const Kernel& kernel);

// A backend's way from the kernel IR to source text.
class Schedule {
 public:
  virtual ~Schedule() = default;
  // What the graph is expanded to first.
  virtual Target target() const = 0;
  // May add temporaries to `buffers`. Throws `Unsupported` for what the device cannot do.
  virtual std::vector<Launch> Print(Kernel kernel, Buffers& buffers) const = 0;
};

// Straight-line launches, then possibly a node that the host handles: `ReadSizes`, `If`, `Loop` or
// a sort. Sizes are bound and memory is planned on entry.
struct Segment {
  std::vector<Launch> launches;
  // Nodes whose type rules must be run again on the actual sizes, before anything is launched.
  std::vector<const Operation*> size_checks;
  // The values written here that are used later. They are row-major, and have their own dtype.
  std::vector<ValueId> escaping;

  const Operation* barrier = nullptr;
  // The segments of each of the barrier's blocks.
  std::vector<std::vector<Segment>> blocks;
};

struct LaunchPlan {
  // Expanded. The segments point into it.
  Graph graph;
  Buffers buffers;
  std::vector<Segment> segments;
};

std::unique_ptr<LaunchPlan> PlanLaunches(const Graph& source, const Bindings& bindings,
                                         const Schedule& schedule, bool store_f16);

template <typename Visit>
void ForEachSegment(const std::vector<Segment>& segments, const Visit& visit) {
  for (const Segment& segment : segments) {
    visit(segment);
    for (const std::vector<Segment>& block : segment.blocks) ForEachSegment(block, visit);
  }
}

}  // namespace expander

#endif  // EXPANDER_CODEGEN_LAUNCH_PLAN_H_
