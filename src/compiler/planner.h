// From a graph to a plan: expands it, fuses it, and has each group scheduled and printed.
#ifndef EXPANDER_COMPILER_PLANNER_H_
#define EXPANDER_COMPILER_PLANNER_H_

#include <string>

#include "compiler/state_binding.h"
#include "expander/runtime.h"
#include "plan/plan.h"

namespace expander {

// One level of the way to a plan, as text.
struct Listing {
  IrLevel level;
  std::string text;
};

// Throws `NeedsBindings` for a graph that does not expand without the values of some inputs.
Plan MakePlan(const Graph& source, const Machine& machine, const CompileOptions& options,
              Listing* listing = nullptr, const StateRequest& state = {});

}  // namespace expander

#endif  // EXPANDER_COMPILER_PLANNER_H_
