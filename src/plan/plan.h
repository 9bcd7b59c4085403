// All that a runtime needs to run a graph: kernels, and the order, buffers and sizes with which to
// launch them. It is a tree of plain values that refer to each other only by `BufferId`.
#ifndef EXPANDER_PLAN_PLAN_H_
#define EXPANDER_PLAN_PLAN_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "expander/meta_op.h"
#include "plan/launch.h"
#include "plan/machine.h"

namespace expander {

// A type rule that had to assume something of symbolic sizes. To run it on the actual sizes is the
// check.
struct ShapeCheck {
  MetaOp op;
  // The source node, for messages.
  std::string node;
  std::vector<TensorType> operands;
  Attrs attrs;
  Dims result;
};

struct Segment;

// The whole plan, a branch, or a loop's body.
struct Routine {
  std::string name;
  std::vector<BufferId> arguments;
  std::vector<Segment> segments;
  std::vector<BufferId> results;
};

// What the host does between kernels. docs/manifest.md says what each op means.
struct HostStep {
  // `ReadSizes`, `ArgSort`, `If` or `Loop`.
  MetaOp op;
  std::string node;
  std::vector<BufferId> operands;
  std::vector<BufferId> results;
  // Of `ReadSizes`.
  Dims symbols;
  // Of `ArgSort`.
  int64_t axis = 0;
  bool descending = false;
  // The body of a `Loop`, or the "then_branch" and "else_branch" of an `If`.
  std::vector<Routine> routines;
};

// Straight-line launches. Sizes are bound and checked, and memory is planned, on entry.
struct Segment {
  std::vector<ShapeCheck> checks;
  std::vector<Launch> launches;
  // What is written here and used later. It is row-major, and has its own dtype.
  std::vector<BufferId> escaping;
  std::optional<HostStep> then;
};

struct Plan {
  Machine machine;
  Buffers buffers;
  // Takes the inputs. Gives the outputs, then the new value of each updated input.
  Routine main;
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  std::vector<std::string> updated_inputs;
};

// Contents by name.
using EmittedFiles = std::map<std::string, std::string>;
// The files from which another runtime can run it. docs/manifest.md has the format.
EmittedFiles WriteManifest(const Plan& plan);

// Outer segments first.
template <typename Visit>
void ForEachSegment(const Routine& routine, const Visit& visit) {
  for (const Segment& segment : routine.segments) {
    visit(segment);
    if (!segment.then) continue;
    for (const Routine& nested : segment.then->routines) ForEachSegment(nested, visit);
  }
}

}  // namespace expander

#endif  // EXPANDER_PLAN_PLAN_H_
