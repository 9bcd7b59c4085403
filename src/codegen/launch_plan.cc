#include "codegen/launch_plan.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>
#include <utility>

#include "codegen/lowering.h"
#include "fmt/format.h"
#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "ir/shapes.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/passes.h"
#include "support/limits.h"
#include "support/strings.h"

namespace expander {
namespace {

bool AssumesSizes(const Graph& graph, const Operation& node) {
  Attrs attrs = node.attrs;
  Typing typing{.attrs = attrs};
  for (const ValueId operand : node.operands) typing.operands.push_back(&graph.type(operand));
  const TensorType type = InferType(*MetaOpNamed(node.op), typing);
  return typing.assumes || type != graph.type(node.results.front());
}

std::vector<std::string> SourceNodesOf(const Group& group) {
  std::vector<std::string> names;
  for (const Group::Member& member : group.members) {
    const std::string& name = member.node->provenance->source();
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

bool FitsF16(const Tensor& tensor) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (std::abs(tensor.GetDouble(i)) > kLargestF16) return false;
  }
  return true;
}

// Values that the arithmetic of one source node makes for itself, such as a sum of squares or a
// reduced angle. Its formula counts on their range and on every bit.
std::set<ValueId> WorkingValues(const Stretch& stretch) {
  std::set<ValueId> working;
  std::unordered_multimap<ValueId, const Operation*> users;
  for (const Operation* node : llvm::reverse(stretch.nodes)) {
    const auto computes_with = [&](const Operation* user) {
      const OpClass op_class = InfoOf(*MetaOpNamed(user->op)).op_class;
      const bool moves = op_class == OpClass::kView || op_class == OpClass::kSelection;
      return user->provenance->source() == node->provenance->source() &&
             (moves ? working.contains(user->results.front()) : op_class != OpClass::kContraction);
    };
    const auto [first, last] = users.equal_range(node->results.front());
    if (std::any_of(first, last, [&](const auto& use) { return computes_with(use.second); })) {
      working.insert(node->results.front());
    }
    for (const ValueId operand : node->operands) users.emplace(operand, node);
  }
  return working;
}

class LaunchPlanner {
 public:
  LaunchPlanner(LaunchPlan& plan, const Schedule& schedule, bool store_f16)
      : graph_(plan.graph),
        buffers_(plan.buffers),
        schedule_(schedule),
        store_f16_(store_f16),
        fuser_(graph_) {
    for (const ValueInfo& value : graph_.values) {
      if (!value.type.is_known() || !IsNumeric(value.type.dtype)) {
        throw Unsupported(Text("only numeric tensors of known rank can be run, but ",
                               Quoted(value.name), " is ", value.type));
      }
      Require(!std::ranges::any_of(*value.type.shape, UsesIndex),
              "a size's name must not start with a control character");
      const Attr* tensor = fuser_.ConstantOf(static_cast<ValueId>(buffers_.size()));
      buffers_.push_back({value.type.dtype, Product(*value.type.shape),
                          tensor != nullptr ? *tensor : Attr(), tensor != nullptr});
    }
    if (store_f16) StoreWeightsAsF16();
  }

  std::vector<Segment> Plan(const Block& block) {
    std::vector<Segment> segments;
    for (const Stretch& stretch : SplitAtBarriers(graph_, block)) {
      Segment& segment = segments.emplace_back(Plan(stretch));
      if (stretch.barrier == nullptr) continue;
      for (const Block& nested : stretch.barrier->blocks) segment.blocks.push_back(Plan(nested));
    }
    return segments;
  }

 private:
  // Those that only kernels read, since everything else expects a value's own dtype.
  void StoreWeightsAsF16() {
    const std::vector<ValueId> roots = Roots(graph_);
    std::set<ValueId> exposed(roots.begin(), roots.end());
    ForEachNode(graph_.body, [&](const Operation& node) {
      if (node.op == "ArgSort" || !node.blocks.empty())
        exposed.insert(node.operands.begin(), node.operands.end());
      for (const Block& block : node.blocks)
        exposed.insert(block.results.begin(), block.results.end());
    });
    for (ValueId id = 0; id < std::ssize(buffers_); ++id) {
      Buffer& buffer = buffers_[id];
      if (buffer.tensor && buffer.dtype == DType::kF32 && !exposed.contains(id) &&
          buffer.elements.constant() > kMaxKnownContents && FitsF16(buffer.tensor.as<Tensor>())) {
        buffer.dtype = DType::kF16;
      }
    }
  }

  void StoreIntermediatesAsF16(const Stretch& stretch, const std::vector<ValueId>& escaping) {
    std::set<ValueId> exact = WorkingValues(stretch);
    exact.insert(escaping.begin(), escaping.end());
    for (const Operation* node : stretch.nodes) {
      Buffer& buffer = buffers_[node->results.front()];
      if (buffer.dtype == DType::kF32 && buffer.elements.max() > kMaxKnownContents &&
          !exact.contains(node->results.front())) {
        buffer.dtype = DType::kF16;
      }
    }
  }

  Segment Plan(const Stretch& stretch) {
    Segment segment{.escaping = fuser_.Escaping(stretch), .barrier = stretch.barrier};
    for (const Operation* node : stretch.nodes) {
      if (AssumesSizes(graph_, *node)) segment.size_checks.push_back(node);
    }
    if (store_f16_) StoreIntermediatesAsF16(stretch, segment.escaping);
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

std::string KernelName(const std::string& source) {
  return fmt::format("kernel_{:012x}", std::hash<std::string>()(source) >> 16);
}

Launch LaunchOf(const Kernel& kernel) {
  Launch launch{.buffers = kernel.buffers, .checks = kernel.checks};
  for (const Instr& instr : kernel.instrs) {
    if (instr.kind == Instr::Kind::kApply) {
      launch.flops = launch.flops + kernel.CountOf(instr.axes) * (instr.op == MetaOp::Fma ? 2 : 1);
    } else if (instr.combines()) {
      launch.flops = launch.flops + kernel.CountOf(kernel.all_axes()) * std::ssize(instr.operands);
    }
  }
  return launch;
}

void SizeLimit::Check(int64_t value) const {
  if (value > largest)
    throw Unsupported(Text(value, " ", what, " are past the limit of ", largest));
}

std::unique_ptr<LaunchPlan> PlanLaunches(const Graph& source, const Bindings& bindings,
                                         const Schedule& schedule, bool store_f16) {
  auto plan = std::make_unique<LaunchPlan>(ExpandToRun(source, schedule.target(), bindings));
  plan->segments = LaunchPlanner(*plan, schedule, store_f16).Plan(plan->graph.body);
  return plan;
}

}  // namespace expander
