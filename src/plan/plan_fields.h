// The fields of a plan's index, under their names in the file. Its writer and its reader both call
// `Fields`, with a `field(name, member)` of their own.
//
// A reader passes over a field that it does not know, and leaves a member whose field is missing at
// its default. So a name or a default never changes, and a new field's default means "as before".
// If an older reader would go wrong without the field, the writer must also list a name for it
// under "needs", whenever a plan uses it.
#ifndef EXPANDER_PLAN_PLAN_FIELDS_H_
#define EXPANDER_PLAN_PLAN_FIELDS_H_

#include <array>
#include <concepts>
#include <string_view>
#include <type_traits>

#include "plan/built_plan.h"

namespace expander {

// By `Machine::Language`.
inline constexpr auto kLanguageNames = std::to_array<std::string_view>({"cpu", "vulkan", "metal"});

// With or without `const`.
template <typename T, typename Part>
concept IsPart = std::same_as<std::remove_const_t<T>, Part>;

void Fields(const auto& field, IsPart<TensorType> auto& type) {
  field("dtype", type.dtype);
  field("shape", type.shape);
}

void Fields(const auto& field, IsPart<Buffer> auto& buffer) {
  field("dtype", buffer.dtype);
  field("elements", buffer.elements);
  field("shape", buffer.shape);
  field("contents", buffer.tensor);
  field("constant", buffer.constant);
}

void Fields(const auto& field, IsPart<KernelBuffer> auto& buffer) {
  field("id", buffer.id);
  field("written", buffer.written);
}

void Fields(const auto& field, IsPart<IndexCheck> auto& check) {
  field("node", check.node);
  field("size", check.size);
}

void Fields(const auto& field, IsPart<SizeLimit> auto& limit) {
  field("size", limit.size);
  field("largest", limit.largest);
  field("of", limit.what);
}

void Fields(const auto& field, IsPart<Launch> auto& launch) {
  field("kernel", launch.source);
  field("buffers", launch.buffers);
  field("sizes", launch.sizes);
  field("limits", launch.limits);
  field("grid", launch.grid);
  field("workgroup", launch.workgroup);
  field("scratch_bytes", launch.scratch_bytes);
  field("checks", launch.checks);
  field("flops", launch.flops);
  field("nodes", launch.source_nodes);
  field("once", launch.constant);
}

void Fields(const auto& field, IsPart<ShapeCheck> auto& check) {
  field("op", check.op);
  field("node", check.node);
  field("operands", check.operands);
  field("attributes", check.attrs);
  field("result", check.result);
}

void Fields(const auto& field, IsPart<HostStep> auto& step) {
  field("op", step.op);
  field("node", step.node);
  field("operands", step.operands);
  field("results", step.results);
  field("symbols", step.symbols);
  field("axis", step.axis);
  field("descending", step.descending);
  field("needed", step.needed);
  field("routines", step.routines);
}

void Fields(const auto& field, IsPart<Growth> auto& growth) {
  field("state", growth.state);
  field("length", growth.length);
}

void Fields(const auto& field, IsPart<Segment> auto& segment) {
  field("assumes", segment.checks);
  field("growths", segment.growths);
  field("launches", segment.launches);
  field("escaping", segment.escaping);
  field("then", segment.then);
}

void Fields(const auto& field, IsPart<Routine> auto& routine) {
  field("name", routine.name);
  field("arguments", routine.arguments);
  field("segments", routine.segments);
  field("results", routine.results);
}

void Fields(const auto& field, IsPart<State> auto& state) {
  field("input", state.input);
  field("result", state.result);
  field("in_place", state.in_place);
  field("axis", state.axis);
  field("capacity", state.capacity);
  field("first_value", state.first_value);
  field("first_shape", state.first_shape);
}

void Fields(const auto& field, IsPart<SizeRule> auto& rule) {
  field("holds", rule.holds);
  field("text", rule.text);
}

void Fields(const auto& field, IsPart<GpuFeatures> auto& gpu) {
  field("max_workgroups", gpu.max_workgroups);
  field("max_threads", gpu.max_threads);
  field("shared_memory_bytes", gpu.shared_memory_bytes);
  field("max_buffers", gpu.max_buffers);
  field("push_constant_bytes", gpu.push_constant_bytes);
  field("subgroup_size", gpu.subgroup_size);
  field("storage8", gpu.storage8);
  field("storage16", gpu.storage16);
  field("int64", gpu.int64);
  field("float64", gpu.float64);
  field("preserves_specials", gpu.preserves_specials);
  field("preserves_subnormals", gpu.preserves_subnormals);
  field("rounds_to_f16", gpu.rounds_to_f16);
  field("software", gpu.software);
  field("cooperative_matrices", gpu.cooperative_matrices);
  field("byte_dots", gpu.byte_dots);
}

void Fields(const auto& field, IsPart<BuiltPlan> auto& built) {
  auto& plan = built.plan;
  // First, so that a reader knows which of the tensors are kernels.
  field("kernels", built.kernels);
  field("backend", plan.machine.language);
  if (plan.machine.language == Machine::Language::kC) {
    field("system", built.system);
    field("isa", plan.machine.isa.name);
  } else {
    field("gpu", plan.machine.gpu);
  }
  field("inputs", plan.input_names);
  field("outputs", plan.output_names);
  field("updates", plan.updated_inputs);
  field("states", plan.states);
  field("size_rules", plan.size_rules);
  field("counts_runs", plan.counts_runs);
  field("buffers", plan.buffers);
  field("main", plan.main);
}

}  // namespace expander

#endif  // EXPANDER_PLAN_PLAN_FIELDS_H_
