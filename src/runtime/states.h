// The inputs that stay on the device from one run of a plan to the next.
#ifndef EXPANDER_RUNTIME_STATES_H_
#define EXPANDER_RUNTIME_STATES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/workspace.h"

namespace expander {

// Numbered as in `Plan::states`.
class States {
 public:
  // A state that grows has room for a length of `reserved` from the start.
  States(Workspace& workspace, int64_t reserved);

  void Reset();
  void Set(size_t state, const Tensor& tensor);
  Tensor Get(size_t state);

  // The steps of a run, in order. The first gives a tensor for each of the plan's inputs: those of
  // `others` in turn, and for a state one that has only its type.
  std::vector<Tensor> AmongInputs(const std::vector<Tensor>& others);
  void Enter();
  void MakeRoom(const Growth& growth);
  // Each takes the value of its result; all of them, or none.
  void Advance();

  bool IsResult(size_t position) const;
  bool Holds(const Holding& holding) const;

 private:
  struct Value {
    Holding holding;
    ShapeVector shape;
    // The room along the axis of a state that grows.
    int64_t capacity = 0;
    // Else it is a first value that no run has got past, and the next may want another shape.
    bool lasting = false;
  };

  const State& StateOf(size_t state) const { return workspace_.plan.states[state]; }
  BufferId InputOf(size_t state) const {
    return workspace_.plan.main.arguments[StateOf(state).input];
  }
  Tensor FirstValue(size_t state, const SizeBindings& sizes) const;
  Value Upload(size_t state, const Tensor& tensor);
  Value WithCapacity(size_t state, const Value& value, int64_t capacity) const;
  void Enter(size_t state);

  Workspace& workspace_;
  int64_t reserved_;
  std::vector<Value> values_;
};

}  // namespace expander

#endif  // EXPANDER_RUNTIME_STATES_H_
