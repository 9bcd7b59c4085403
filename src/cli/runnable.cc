#include "cli/runnable.h"

#include <algorithm>
#include <map>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "support/status.h"

namespace expander::cli {
namespace {

// `others`, with each of `placed` put in at its position.
template <typename T>
std::vector<T> Interleaved(std::vector<T> others, const std::map<size_t, T>& placed) {
  for (const auto& [position, item] : placed)
    others.insert(others.begin() + static_cast<ptrdiff_t>(std::min(position, others.size())), item);
  return others;
}

}  // namespace

Graph SignatureOf(const PlanInfo& plan, const std::optional<std::vector<std::string>>& arguments) {
  std::map<size_t, ValueInfo> inputs;
  std::map<size_t, ValueInfo> outputs;
  for (const StateInfo& state : plan.states) {
    inputs[state.input_position] = state.input;
    outputs[state.output_position] = {state.output};
  }
  const auto is_left_out = [&](const ValueInfo& input) {
    return arguments && arguments->size() < plan.inputs.size() + plan.states.size() &&
           std::ranges::any_of(
               plan.states, [&](const auto& state) { return state.input.name == input.name; }) &&
           std::ranges::none_of(
               *arguments,
               [&](const std::string& argument) { return argument.starts_with(input.name + "="); });
  };
  Graph graph;
  for (ValueInfo& input : Interleaved(plan.inputs, inputs)) {
    if (!is_left_out(input)) graph.body.arguments.push_back(graph.AddValue(std::move(input)));
  }
  for (const ValueInfo& output : Interleaved(plan.outputs, outputs))
    graph.output_names.push_back(output.name);
  return graph;
}

Runnable::Runnable(const CompiledPlan& plan, const Graph& signature, int threads)
    : backend_(plan.info().backend),
      instance_(ValueOrThrow(plan.NewInstance({.threads = threads}))),
      states_(plan.info().states) {
  for (const ValueId id : signature.body.arguments)
    input_names_.push_back(signature.value(id).name);
}

std::vector<Tensor> Runnable::SetStates(const std::vector<Tensor>& inputs) const {
  instance_->ResetState();
  std::vector<Tensor> others;
  for (const auto& [name, input] : llvm::zip(input_names_, inputs)) {
    const auto name_of = [](const StateInfo& state) { return state.input.name; };
    if (std::ranges::count(states_, name, name_of) > 0) {
      ThrowUnlessOk(instance_->SetState(name, input));
    } else {
      others.push_back(input);
    }
  }
  return others;
}

absl::StatusOr<std::vector<Tensor>> Runnable::Run(const std::vector<Tensor>& inputs) const {
  if (executable_) return executable_->Run(inputs);
  return Catching([&] {
    std::vector<Tensor> outputs = ValueOrThrow(instance_->Run(SetStates(inputs)));
    std::map<size_t, Tensor> states;
    for (const StateInfo& state : states_)
      states[state.output_position] = ValueOrThrow(instance_->GetState(state.input.name));
    return Interleaved(std::move(outputs), states);
  });
}

absl::StatusOr<std::vector<double>> Runnable::Time(const std::vector<Tensor>& inputs,
                                                   int runs) const {
  if (executable_) return executable_->Time(inputs, runs);
  return Catching([&] { return ValueOrThrow(instance_->Time(SetStates(inputs), runs)); });
}

absl::StatusOr<std::vector<KernelProfile>> Runnable::Profile(const std::vector<Tensor>& inputs,
                                                             int runs) const {
  if (executable_) return executable_->Profile(inputs, runs);
  return Catching([&] { return ValueOrThrow(instance_->Profile(SetStates(inputs), runs)); });
}

ExecutableStats Runnable::stats() const {
  if (executable_) return executable_->stats();
  ExecutableStats stats = instance_->stats();
  // The signature has them among its outputs.
  stats.updated_inputs.clear();
  return stats;
}

}  // namespace expander::cli
