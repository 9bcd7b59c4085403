// All that a runtime needs to run a graph: kernels, and the order, buffers and sizes with which to
// launch them. It is a tree of plain values that refer to each other only by `BufferId`.
#ifndef EXPANDER_PLAN_PLAN_H_
#define EXPANDER_PLAN_PLAN_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "expander/meta_op.h"
#include "ir/size_rules.h"
#include "plan/launch.h"
#include "plan/machine.h"

namespace expander {

struct SizeHash {
  size_t operator()(const SymInt& size) const { return size.Hash(); }
};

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
  // No kernel reads past so many positions of a line.
  int64_t needed = INT64_MAX;
  // The body of a `Loop`, or the "then_branch" and "else_branch" of an `If`.
  std::vector<Routine> routines;
};

// An input that the runtime keeps on the device, and that a result replaces after each run.
struct State {
  // Positions among the arguments and the results of `Plan::main`.
  size_t input = 0;
  size_t result = 0;
  // Kernels write the result over the input's buffer.
  bool in_place = false;
  // Of a state that grows in place: along `axis`, its buffer has room for `capacity`, a symbol that
  // the runtime binds.
  std::optional<size_t> axis;
  SymInt capacity;
  // Before the first run it is this tensor, or else zeros. In their shape, a symbol that no other
  // input gives is 0.
  Attr first_value;
  Dims first_shape;
};

// How long a state becomes along its axis.
struct Growth {
  size_t state = 0;
  SymInt length;
};

// Straight-line launches. Sizes are bound and checked, and memory is planned, on entry.
struct Segment {
  std::vector<ShapeCheck> checks;
  std::vector<Launch> launches;
  // What is written here and used later. It is row-major, and has its own dtype.
  std::vector<BufferId> escaping;
  std::optional<HostStep> then;
  // Only in `Plan::main`.
  std::vector<Growth> growths;
};

struct Plan {
  Machine machine;
  Buffers buffers;
  // Takes the inputs. Gives the outputs, then the new value of each updated input.
  Routine main;
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  std::vector<std::string> updated_inputs;
  std::vector<State> states;
  // On the sizes of the inputs.
  std::vector<SizeRule> size_rules;
  // The last input is the run's number, from which random ops draw.
  bool counts_runs = false;
};

// Contents by name.
using EmittedFiles = std::map<std::string, std::string>;
// The files from which another runtime can run it. docs/manifest.md has the format.
EmittedFiles WriteManifest(const Plan& plan);

// Outer segments first.
template <typename RoutineType, typename Visit>
void ForEachSegment(RoutineType& routine, const Visit& visit) {
  for (auto& segment : routine.segments) {
    visit(segment);
    if (!segment.then) continue;
    for (auto& nested : segment.then->routines) ForEachSegment(nested, visit);
  }
}

// Each mention of a buffer, with whether the host needs to know its shape.
template <typename RoutineType, typename Visit>
void ForEachBufferId(RoutineType& routine, const Visit& visit) {
  const auto visit_values = [&](auto&... lists) {
    for (auto* ids : {&lists...}) {
      for (auto& id : *ids) visit(id, true);
    }
  };
  visit_values(routine.arguments, routine.results);
  ForEachSegment(routine, [&](auto& segment) {
    for (auto& launch : segment.launches) {
      for (auto& buffer : launch.buffers) visit(buffer.id, false);
    }
    for (auto& id : segment.escaping) visit(id, false);
    if (!segment.then) return;
    visit_values(segment.then->operands, segment.then->results);
    for (auto& nested : segment.then->routines) visit_values(nested.arguments, nested.results);
  });
}

}  // namespace expander

#endif  // EXPANDER_PLAN_PLAN_H_
