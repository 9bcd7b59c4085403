#include "compiler/planner.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "compiler/f16_storage.h"
#include "expander/expander.h"
#include "fusion/in_place.h"
#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "ir/shapes.h"
#include "kernel/lowering.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/integer_products.h"
#include "passes/passes.h"
#include "passes/random_keys.h"
#include "render/render.h"
#include "schedule/schedule.h"
#include "support/strings.h"

namespace expander {
namespace {

using Language = Machine::Language;

Target TargetOf(const Machine& machine) {
  static constexpr std::array kTargets = {"cpu", "vulkan", "metal"};
  return ValueOrThrow(BuiltInTarget(kTargets[static_cast<size_t>(machine.language)]));
}

Buffers BuffersOf(const Graph& graph, const ValueFacts& facts) {
  Buffers buffers;
  for (const ValueInfo& value : graph.values) {
    if (!value.type.is_known() || !IsNumeric(value.type.dtype)) {
      throw Unsupported(Text("only numeric tensors of known rank can be run, but ",
                             Quoted(value.name), " is ", value.type));
    }
    Require(!std::ranges::any_of(*value.type.shape, UsesIndex),
            "a size's name must not start with a control character");
    const Attr* tensor = facts.ConstantOf(static_cast<ValueId>(buffers.size()));
    buffers.push_back({value.type.dtype, Product(*value.type.shape), value.type.shape,
                       tensor != nullptr ? *tensor : Attr(), tensor != nullptr});
  }
  return buffers;
}

// The kernel that the machine's target makes of an exponential.
Kernel ExponentialFor(const Machine& machine) {
  const Graph graph = ExpandToRun(
      ValueOrThrow(ParseXir("xir 1 graph @main(%x: f32[2]) { %y = Exp(%x) return %y }")),
      TargetOf(machine), {});
  const ValueFacts facts(graph);
  const BasicBlock run = SplitAtBarriers(graph, graph.body).front();
  return Lower(graph, GroupsOf(graph, facts, run).back(), Layouts(graph, run, {}),
               BuffersOf(graph, facts))
      .front();
}

Launch Render(const LoopKernel& loops, const Machine& machine) {
  if (machine.language == Language::kC) return RenderC(loops, machine.isa);
  return (machine.language == Language::kGlsl ? RenderGlsl : RenderMsl)(loops, machine.gpu);
}

// Nothing if the node's types hold for all sizes.
std::optional<ShapeCheck> CheckOf(const Graph& graph, const Operation& node) {
  const MetaOp op = *MetaOpNamed(node.op);
  const TensorType& result = graph.type(node.results.front());
  Attrs given = node.attrs;
  given.erase(std::string(kInPlace));
  Attrs attrs = given;
  Typing typing{.attrs = attrs};
  for (const ValueId operand : node.operands) typing.operands.push_back(&graph.type(operand));
  if (InferType(op, typing) == result && !typing.assumes) return {};
  ShapeCheck check{op, Describe(node), {}, given, *result.shape};
  for (const TensorType* operand : typing.operands) check.operands.push_back(*operand);
  return check;
}

// The layers of a model repeat their checks, and the first to fail gives the message.
void AddCheck(ShapeCheck check, std::vector<ShapeCheck>& checks) {
  constexpr size_t kRecentChecks = 256;
  const auto repeats = [&](const ShapeCheck& other) {
    return other.op == check.op && other.result == check.result &&
           other.operands == check.operands && other.attrs == check.attrs;
  };
  if (std::ranges::none_of(std::span(checks).last(std::min(checks.size(), kRecentChecks)), repeats))
    checks.push_back(std::move(check));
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
  Planner(const Graph& graph, const Machine& machine, bool store_f16, const StateBinding& state,
          Buffers& buffers, Listing* listing)
      : graph_(graph),
        state_(state),
        buffers_(buffers),
        machine_(machine),
        listing_(listing),
        store_f16_(store_f16),
        facts_(graph) {
    buffers_ = BuffersOf(graph_, facts_);
    for (const auto& [id, room] : state.rooms) buffers_[id].elements = Product(room);
    if (store_f16) StoreWeightsAsF16(graph_, buffers_);
  }

  Routine RoutineOf(const Block& block) {
    Routine routine{block.name, block.arguments, {}, block.results};
    for (const BasicBlock& run : SplitAtBarriers(graph_, block)) {
      Segment& segment = routine.segments.emplace_back(SegmentOf(run));
      if (run.barrier != nullptr) segment.then = StepOf(*run.barrier);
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
      step.needed = facts_.PrefixRead(node.results.front(), step.axis);
    }
    for (const Block& block : node.blocks) step.routines.push_back(RoutineOf(block));
    return step;
  }

  Segment SegmentOf(const BasicBlock& run) {
    Segment segment{.escaping = facts_.Escaping(run)};
    for (const Operation* node : run.nodes) {
      if (auto check = CheckOf(graph_, *node)) AddCheck(*std::move(check), segment.checks);
    }
    std::vector<ValueId> row_major = segment.escaping;
    llvm::append_range(row_major, llvm::make_first_range(state_.owners));
    if (store_f16_) StoreIntermediatesAsF16(run, row_major, buffers_);
    const Layouts layouts(graph_, run, row_major, state_.rooms);
    const GroupLimits limits =
        machine_.language == Language::kC ? GroupLimits() : GroupLimitsOn(machine_.gpu);
    for (const Group& group : GroupsOf(graph_, facts_, run, {}, limits)) {
      try {
        for (Kernel& kernel : Lower(graph_, group, layouts, buffers_, limits)) {
          for (const LoopKernel& loops : Schedule(std::move(kernel), group)) {
            Launch& launch = segment.launches.emplace_back(Render(loops, machine_));
            Complete(launch, group);
            if (launch.constant && builds_for_another_cpu_) {
              launch = RenderC(loops, InstructionSet());
              Complete(launch, group);
            }
            if (Lists(IrLevel::kLoops)) List(KernelName(launch.source), group, LoopText(loops));
            if (Lists(IrLevel::kSource)) List(KernelName(launch.source), group, launch.source);
          }
        }
      } catch (const Unsupported& error) {
        throw Unsupported(Text(Describe(*group.members.back().node), ": ", error.what()));
      }
    }
    MoveIntoStates(state_, graph_, run, segment);
    return segment;
  }

  std::vector<LoopKernel> Schedule(Kernel kernel, const Group& group) {
    const auto schedule = [&](auto work) {
      if (Lists(IrLevel::kKernels)) List("kernel", group, work.ToString());
      if (machine_.language != Language::kC)
        return ScheduleForGpu(std::move(work), buffers_, machine_.gpu);
      return ScheduleForCpu(std::move(work), buffers_, machine_.isa, machine_.threads);
    };
    if (!group.chain) return schedule(std::move(kernel));
    if (!exponential_) exponential_ = ExponentialFor(machine_);
    return schedule(Chain(kernel, *group.chain, *exponential_));
  }

  bool Lists(IrLevel level) const { return listing_ != nullptr && listing_->level == level; }
  void List(const std::string& name, const Group& group, const std::string& text) {
    std::vector<std::string> nodes = SourceNodesOf(group);
    std::ranges::transform(nodes, nodes.begin(), Quoted);
    listing_->text +=
        Text(listing_->text.empty() ? "" : "\n", "// ", name, " for ", Join(nodes), "\n", text);
  }

  // A launch that writes only part of a buffer is as constant as the buffer's other writers.
  void Complete(Launch& launch, const Group& group) {
    launch.source_nodes = SourceNodesOf(group);
    const auto is_constant = [&](const KernelBuffer& buffer) {
      if (!buffer.written) return buffers_[buffer.id].constant;
      return buffer.id < std::ssize(graph_.values) ? facts_.FollowsFromConstants(buffer.id)
                                                   : buffer.elements.is_constant();
    };
    launch.constant = std::ranges::all_of(launch.buffers, is_constant) && IsStatic(launch.sizes) &&
                      std::ranges::all_of(launch.grid, &SymInt::is_constant);
    for (const KernelBuffer& buffer : launch.buffers) {
      if (buffer.written) buffers_[buffer.id].constant = launch.constant;
    }
  }

  const Graph& graph_;
  const StateBinding& state_;
  Buffers& buffers_;
  const Machine& machine_;
  Listing* listing_;
  bool store_f16_;
  ValueFacts facts_;
  std::optional<Kernel> exponential_;
  // What follows from constants is then still computed on this one.
  bool builds_for_another_cpu_ = machine_.language == Language::kC && !machine_.isa.RunsHere();
};

}  // namespace

Plan MakePlan(const Graph& source, const Machine& machine, const CompileOptions& options,
              Listing* listing, const StateRequest& state) {
  const Target target = TargetOf(machine);
  std::optional<Graph> prepared = WithFixedRandomKeys(source, options.seed, target);
  if (auto shared = WithSharedCaches(prepared ? *prepared : source, state))
    prepared = std::move(shared);
  Graph graph = ExpandToRun(prepared ? *prepared : source, target, options);
  if (machine.language == Language::kC || machine.gpu.byte_dots)
    graph = WithIntegerProducts(std::move(graph), target);
  const StateBinding binding = BindStates(graph, state);
  if (listing != nullptr && listing->level == IrLevel::kFused)
    listing->text = PrintXir(Fuse(graph, {}));
  Plan plan{.machine = machine, .output_names = graph.output_names, .states = binding.states};
  plan.main = Planner(graph, machine, options.store_f16, binding, plan.buffers, listing)
                  .RoutineOf(graph.body);
  plan.main.results = Roots(graph);
  for (const ValueId id : graph.body.arguments) plan.input_names.push_back(graph.value(id).name);
  for (const Update& update : graph.updates)
    plan.updated_inputs.push_back(graph.value(update.input).name);
  return plan;
}

}  // namespace expander
