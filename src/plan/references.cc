// What the runtime takes for granted of a plan that the compiler has made.
#include <algorithm>
#include <utility>

#include "ir/meta_op_table.h"
#include "plan/built_plan.h"
#include "support/strings.h"

namespace expander {
namespace {

bool IsWellFormed(const HostStep& step, const Buffers& buffers) {
  const size_t operands = step.operands.size();
  const size_t results = step.results.size();
  const auto is_branch = [&](const char* name) {
    const auto found = std::ranges::find(step.routines, name, &Routine::name);
    return found != step.routines.end() && found->results.size() == results;
  };
  if (operands == 0) return false;
  const Buffer& first = buffers[step.operands.front()];
  switch (step.op) {
    case MetaOp::ReadSizes:
      return first.elements == std::ssize(step.symbols);
    case MetaOp::ArgSort:
      return results == 1 && step.axis >= 0 && step.axis < std::ssize(*first.shape);
    case MetaOp::If:
      return is_branch("then_branch") && is_branch("else_branch");
    case MetaOp::Loop:
      return step.routines.size() == 1 && operands >= 2 && results >= operands - 2 &&
             step.routines[0].arguments.size() == operands &&
             step.routines[0].results.size() == results + 1;
    default:
      return false;
  }
}

bool IsWellFormed(const ShapeCheck& check) {
  return InfoOf(check.op).rule != nullptr &&
         std::ranges::all_of(check.operands, &TensorType::is_known);
}

bool IsWellFormed(const Buffer& buffer) {
  if (!buffer.tensor) return IsNumeric(buffer.dtype);
  const auto tensor = buffer.tensor.as<Tensor>();
  return buffer.constant && tensor.dtype() == buffer.dtype && buffer.elements == tensor.size();
}

bool IsWellFormed(const State& state, const Plan& plan) {
  if (state.input >= plan.main.arguments.size() - (plan.counts_runs ? 1 : 0) ||
      state.result >= plan.main.results.size()) {
    return false;
  }
  const size_t rank = plan.buffers[plan.main.arguments[state.input]].shape->size();
  return state.first_shape.size() == rank &&
         plan.buffers[plan.main.results[state.result]].shape->size() == rank &&
         (!state.axis ||
          (state.in_place && *state.axis < rank && state.capacity.kind() == SymInt::Kind::kSymbol));
}

}  // namespace

void CheckReferences(const BuiltPlan& built) {
  const Plan& plan = built.plan;
  Require(plan.input_names.size() == plan.main.arguments.size() &&
              plan.output_names.size() + plan.updated_inputs.size() == plan.main.results.size() &&
              (!plan.counts_runs || !plan.input_names.empty()),
          "its inputs and outputs do not match their names");
  ForEachBufferId(plan.main, [&](BufferId id, bool needs_shape) {
    Require(id >= 0 && id < std::ssize(plan.buffers), "there is no buffer ", id);
    Require(!needs_shape || plan.buffers[id].shape, "buffer ", id, " has no shape");
  });
  for (const Buffer& buffer : plan.buffers) Require(IsWellFormed(buffer), "a buffer is not valid");
  for (const State& state : plan.states) Require(IsWellFormed(state, plan), "a state is not valid");
  ForEachSegment(plan.main, [&](const Segment& segment) {
    for (const ShapeCheck& check : segment.checks)
      Require(IsWellFormed(check), "a check of sizes is not valid");
    for (const Growth& growth : segment.growths) {
      Require(growth.state < plan.states.size() && plan.states[growth.state].axis, "state ",
              growth.state, " cannot grow");
    }
    for (const Launch& launch : segment.launches) {
      if (!built.kernels.contains(launch.source))
        Fail("there is no kernel ", Quoted(launch.source));
    }
    Require(!segment.then || IsWellFormed(*segment.then, plan.buffers), "a step is not valid");
  });
}

}  // namespace expander
