// Shows fusion in the graph: each group becomes a `Fused` node, whose block takes its operands.
#include <algorithm>
#include <map>
#include <utility>

#include "fusion/fusion.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/passes.h"

namespace expander {
namespace {

class GroupWrapper {
 public:
  GroupWrapper(const Graph& source, const std::function<void(std::string_view)>& explain)
      : source_(source), facts_(source), explain_(explain), result_(source) {}

  Graph Run() && {
    result_.body = Wrap(source_.body);
    return RemoveDeadCode(std::move(result_));
  }

 private:
  Block Wrap(const Block& block) {
    Block wrapped{block.name, block.arguments, {}, block.results};
    for (const Operation& node : block.nodes) {
      if (node.op == kConstantOp) wrapped.nodes.push_back(node);
    }
    for (const BasicBlock& run : SplitAtBarriers(source_, block)) {
      for (const Group& group : GroupsOf(source_, facts_, run, explain_))
        wrapped.nodes.push_back(Wrap(group));
      if (run.barrier == nullptr) continue;
      std::vector<Block>& blocks = wrapped.nodes.emplace_back(*run.barrier).blocks;
      for (auto [copy, original] : llvm::zip(blocks, run.barrier->blocks)) copy = Wrap(original);
    }
    return wrapped;
  }

  Operation Wrap(const Group& group) {
    std::vector<const Operation*> nodes = group.inlined;
    for (const Group::Member& member : group.members) nodes.push_back(member.node);
    std::ranges::sort(nodes);

    Operation fused{.op = std::string(kFusedOp), .provenance = nodes.back()->provenance};
    Block& body = fused.blocks.emplace_back(Block{"body"});
    std::map<ValueId, ValueId> inside;
    const auto copy = [&](ValueId id) {
      return inside[id] = result_.AddValue({"", source_.type(id)});
    };
    for (const Operation* original : nodes) {
      Operation& node = body.nodes.emplace_back(*original);
      for (ValueId& operand : node.operands) {
        if (!inside.contains(operand)) {
          fused.operands.push_back(operand);
          body.arguments.push_back(copy(operand));
        }
        operand = inside[operand];
      }
      node.results.front() = copy(node.results.front());
    }
    for (const Group::Member& member : group.members) {
      if (!member.stored) continue;
      body.results.push_back(inside[fused.results.emplace_back(member.node->results.front())]);
    }
    return fused;
  }

  const Graph& source_;
  ValueFacts facts_;
  const std::function<void(std::string_view)>& explain_;
  Graph result_;
};

}  // namespace

Graph Fuse(const Graph& graph, const std::function<void(std::string_view)>& explain) {
  return GroupWrapper(graph, explain).Run();
}

}  // namespace expander
