// `CompilePlan` and `SavePlan`: from a graph to a plan that needs nothing more of the compiler.
#include <algorithm>
#include <mutex>
#include <utility>

#include "compiler/planner.h"
#include "compiler/precompute.h"
#include "ir/stored_state.h"
#include "passes/random_keys.h"
#include "runtime/compiled_plan.h"
#include "runtime/devices.h"
#include "runtime/plan_runner.h"
#include "runtime/thread_pool.h"
#include "runtime/toolchain/toolchain.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

Machine MachineFor(const Device& device, Backend backend, const PlanOptions& options) {
  if (!options.limits.empty()) return AssumedMachine(backend, options);
  Machine machine = device.machine();
  if (options.isa.empty()) return machine;
  if (backend == Backend::kCpu) {
    machine.isa = InstructionSet::Named(options.isa);
    return machine;
  }
  Require(options.isa == "portable", "the only level of instructions for a GPU is portable, not ",
          Quoted(options.isa));
  return AssumedMachine(backend, options);
}

// A plan must stand without its model, so an input whose value the model stores is always state.
Plan PlanWithState(const Graph& graph, const Machine& machine, const PlanOptions& options) {
  const std::map<std::string, Tensor> stored = StoredStateOf(graph);
  StateRequest request{options.state, options.find_state};
  for (const Update& update : graph.updates) {
    const std::string& name = graph.value(update.input).name;
    if (stored.contains(name) && !options.constants.contains(name))
      request.outputs_by_input.emplace(name, name);
  }
  Plan plan = MakePlan(graph, machine, options, nullptr, request);
  for (State& state : plan.states) {
    if (const auto first = stored.find(plan.input_names[state.input]); first != stored.end())
      state.first_value = first->second;
  }
  return plan;
}

std::vector<SizeRule> RulesLeftOpen(const Graph& graph, const Bindings& bindings) {
  std::vector<SizeRule> rules = SizeRulesOf(graph);
  CheckSizeRules(rules, bindings.dims);
  for (SizeRule& rule : rules) {
    rule.holds = rule.holds.Substitute([&](const std::string& name) {
      const auto fixed = bindings.dims.find(name);
      return fixed != bindings.dims.end() ? std::optional<SymInt>(fixed->second) : std::nullopt;
    });
  }
  return rules;
}

// Nothing reads them, so a caller's value would be passed over in silence.
void DropFixedInputs(Plan& plan, const Bindings& bindings) {
  for (size_t input = plan.input_names.size(); input-- > 0;) {
    if (!bindings.constants.contains(plan.input_names[input])) continue;
    for (State& state : plan.states) {
      Require(state.input != input, "input ", Quoted(plan.input_names[input]),
              " cannot be both fixed and state");
      if (state.input > input) --state.input;
    }
    plan.input_names.erase(plan.input_names.begin() + static_cast<ptrdiff_t>(input));
    plan.main.arguments.erase(plan.main.arguments.begin() + static_cast<ptrdiff_t>(input));
  }
}

// Also gives each launch its kernel's name, in place of the source.
std::map<std::string, Tensor> BuildKernels(Plan& plan, const CompileOptions& options) {
  const std::vector<const Launch*> launches = DistinctLaunches(plan);
  const KernelBinaries binaries = ToolchainFor(plan.machine);
  std::map<std::string, Tensor> kernels;
  std::mutex mutex;
  ForEachInParallel(launches.size(), [&](size_t i) {
    const auto bytes = std::make_shared<std::string>(binaries.of(*launches[i]));
    const Tensor kernel(DType::kU8, {static_cast<int64_t>(bytes->size())}, bytes->data(), bytes);
    const std::string name = KernelName(launches[i]->source);
    const std::scoped_lock lock(mutex);
    Require(kernels.emplace(name, kernel).second, "two kernels have the name ", name);
    if (options.progress) options.progress(kernels.size(), launches.size());
  });
  ForEachSegment(plan.main, [](Segment& segment) {
    for (Launch& launch : segment.launches) launch.source = KernelName(launch.source);
  });
  return kernels;
}

BuiltPlan BuildPlan(const Graph& graph, Backend backend, const PlanOptions& options) {
  Require(backend != Backend::kInterp,
          "the interpreter has no kernels to make a plan of; choose cpu, vulkan or metal");
  ThrowUnlessOk(Verify(graph));
  const std::unique_ptr<Device> device = OpenDevice(backend, options);
  const Machine machine = MachineFor(*device, backend, options);
  const std::optional<Graph> keyed = WithRandomKeysByRun(graph, options.seed);
  BuiltPlan built{PlanWithState(keyed ? *keyed : graph, machine, options)};
  built.plan.size_rules = RulesLeftOpen(graph, options);
  built.plan.counts_runs = keyed.has_value();
  DropFixedInputs(built.plan, options);

  const bool runs_here = backend != Backend::kCpu || machine.isa.RunsHere();
  PrecomputeConstants(built.plan, *device,
                      device->NewLoader(ToolchainFor(runs_here ? machine : Machine())));
  built.kernels = BuildKernels(built.plan, options);
  if (backend == Backend::kCpu) {
    built.system = HostSystem();
  } else {
    NarrowGpuFeatures(built);
  }
  return built;
}

}  // namespace

absl::StatusOr<CompiledPlan> CompilePlan(const Graph& graph, Backend backend,
                                         const PlanOptions& options) {
  return Catching([&] {
    return CompiledPlan(
        std::make_shared<CompiledPlan::Impl>(BuildPlan(graph, backend, options), options.device));
  });
}

absl::StatusOr<PlanInfo> SavePlan(const Graph& graph, Backend backend, const std::string& path,
                                  const PlanOptions& options) {
  return Catching([&] {
    // First, so that a path which cannot be written is refused at once.
    Draft draft(path);
    const BuiltPlan built = BuildPlan(graph, backend, options);
    draft.Write([&](const ByteSink& sink) { WritePlanFile(built, sink); });
    draft.Commit();
    return InfoOf(built);
  });
}

}  // namespace expander
