// Runs a routine's segments, and the steps that the host takes between them.
#ifndef EXPANDER_RUNTIME_ROUTINE_RUNNER_H_
#define EXPANDER_RUNTIME_ROUTINE_RUNNER_H_

#include <unordered_map>

#include "runtime/segment_runner.h"
#include "runtime/states.h"

namespace expander {

class RoutineRunner {
 public:
  RoutineRunner(Workspace& workspace, States& states);

  // The routine's arguments are in the workspace, and so will its results be.
  void Run(const Routine& routine);

 private:
  // A value on its way from one routine to another, where its sizes may have other names.
  struct Passed {
    Holding holding;
    ShapeVector shape;
  };

  Tensor Read(BufferId id);
  Passed Take(BufferId id) { return {workspace_.Get(id), workspace_.ShapeOf(id)}; }
  void Give(BufferId id, Passed value);
  void RunStep(const HostStep& step);
  void RunSort(const HostStep& step);
  void RunIf(const HostStep& step);
  void RunLoop(const HostStep& step);
  void Push(Passed& stack, const Passed& slice, const HostStep& loop);

  Workspace& workspace_;
  States& states_;
  std::unordered_map<const Segment*, SegmentRunner> segments_;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_ROUTINE_RUNNER_H_
