#include "compiler/planner.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "codegen/cpu/cpu_schedule.h"
#include "codegen/gpu/gpu_schedule.h"
#include "codegen/lowering.h"
#include "compiler/f16_storage.h"
#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "ir/shapes.h"
#include "passes/passes.h"
#include "passes/random_keys.h"
#include "support/strings.h"

namespace expander {
namespace {

std::unique_ptr<Schedule> ScheduleFor(const Machine& machine) {
  if (machine.language == Machine::Language::kGlsl) return MakeGlslSchedule(machine.gpu);
  if (machine.language == Machine::Language::kMsl) return MakeMslSchedule(machine.gpu);
  return MakeCpuSchedule(machine.isa, machine.threads);
}

// Nothing if the node's types hold for all sizes.
std::optional<ShapeCheck> CheckOf(const Graph& graph, const Operation& node) {
  const MetaOp op = *MetaOpNamed(node.op);
  const TensorType& result = graph.type(node.results.front());
  Attrs attrs = node.attrs;
  Typing typing{.attrs = attrs};
  for (const ValueId operand : node.operands) typing.operands.push_back(&graph.type(operand));
  if (InferType(op, typing) == result && !typing.assumes) return {};
  ShapeCheck check{op, Describe(node), {}, node.attrs, *result.shape};
  for (const TensorType* operand : typing.operands) check.operands.push_back(*operand);
  return check;
}

std::vector<std::string> SourceNodesOf(const Group& group) {
  std::vector<std::string> names;
  for (const Group::Member& member : group.members) {
    const std::string& name = member.node->provenance->source();
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

class Planner {
 public:
  Planner(const Graph& graph, const Schedule& schedule, bool store_f16, Buffers& buffers)
      : graph_(graph),
        buffers_(buffers),
        schedule_(schedule),
        store_f16_(store_f16),
        fuser_(graph) {
    for (const ValueInfo& value : graph_.values) {
      if (!value.type.is_known() || !IsNumeric(value.type.dtype)) {
        throw Unsupported(Text("only numeric tensors of known rank can be run, but ",
                               Quoted(value.name), " is ", value.type));
      }
      Require(!std::ranges::any_of(*value.type.shape, UsesIndex),
              "a size's name must not start with a control character");
      const Attr* tensor = fuser_.ConstantOf(static_cast<ValueId>(buffers_.size()));
      buffers_.push_back({value.type.dtype, Product(*value.type.shape), value.type.shape,
                          tensor != nullptr ? *tensor : Attr(), tensor != nullptr});
    }
    if (store_f16) StoreWeightsAsF16(graph_, buffers_);
  }

  Routine RoutineOf(const Block& block) {
    Routine routine{block.name, block.arguments, {}, block.results};
    for (const Stretch& stretch : SplitAtBarriers(graph_, block)) {
      Segment& segment = routine.segments.emplace_back(SegmentOf(stretch));
      if (stretch.barrier != nullptr) segment.then = StepOf(*stretch.barrier);
    }
    return routine;
  }

 private:
  HostStep StepOf(const Operation& node) {
    HostStep step{*MetaOpNamed(node.op), Describe(node), node.operands, node.results};
    if (step.op == MetaOp::ReadSizes) step.symbols = AttrOf<Dims>(node, "symbols");
    if (step.op == MetaOp::ArgSort) {
      step.axis = AttrOf<int64_t>(node, "axis");
      step.descending = AttrOf<bool>(node, "descending");
    }
    for (const Block& block : node.blocks) step.routines.push_back(RoutineOf(block));
    return step;
  }

  Segment SegmentOf(const Stretch& stretch) {
    Segment segment{.escaping = fuser_.Escaping(stretch)};
    for (const Operation* node : stretch.nodes) {
      if (auto check = CheckOf(graph_, *node)) segment.checks.push_back(*std::move(check));
    }
    if (store_f16_) StoreIntermediatesAsF16(stretch, segment.escaping, buffers_);
    const Layouts layouts(graph_, stretch, segment.escaping);
    for (const Group& group : fuser_.GroupsOf(stretch)) {
      try {
        for (Kernel& kernel : Lower(graph_, group, layouts, buffers_)) {
          for (Launch& launch : schedule_.Print(std::move(kernel), buffers_)) {
            Complete(segment.launches.emplace_back(std::move(launch)), group);
          }
        }
      } catch (const Unsupported& error) {
        throw Unsupported(Text(Describe(*group.members.back().node), ": ", error.what()));
      }
    }
    return segment;
  }

  // A launch that writes only part of a buffer is as constant as the buffer's other writers.
  void Complete(Launch& launch, const Group& group) {
    launch.source_nodes = SourceNodesOf(group);
    const auto is_constant = [&](const KernelBuffer& buffer) {
      if (!buffer.written) return buffers_[buffer.id].constant;
      return buffer.id < std::ssize(graph_.values) ? fuser_.FollowsFromConstants(buffer.id)
                                                   : buffer.elements.is_constant();
    };
    launch.constant = std::ranges::all_of(launch.buffers, is_constant) && IsStatic(launch.sizes) &&
                      std::ranges::all_of(launch.grid, &SymInt::is_constant);
    for (const KernelBuffer& buffer : launch.buffers) {
      if (buffer.written) buffers_[buffer.id].constant = launch.constant;
    }
  }

  const Graph& graph_;
  Buffers& buffers_;
  const Schedule& schedule_;
  bool store_f16_;
  Fuser fuser_;
};

}  // namespace

Plan MakePlan(const Graph& source, const Machine& machine, const CompileOptions& options) {
  const std::unique_ptr<Schedule> schedule = ScheduleFor(machine);
  const std::optional<Graph> keyed = WithFixedRandomKeys(source, options.seed, schedule->target());
  const Graph graph = ExpandToRun(keyed ? *keyed : source, schedule->target(), options);
  Plan plan{.machine = machine, .output_names = graph.output_names};
  plan.main = Planner(graph, *schedule, options.store_f16, plan.buffers).RoutineOf(graph.body);
  plan.main.results = Roots(graph);
  for (const ValueId id : graph.body.arguments) plan.input_names.push_back(graph.value(id).name);
  for (const Update& update : graph.updates)
    plan.updated_inputs.push_back(graph.value(update.input).name);
  return plan;
}

}  // namespace expander
