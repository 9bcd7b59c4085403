#include "driver/replay.h"

#include <utility>

namespace expander {
namespace {

class Replayer {
 public:
  explicit Replayer(Emitter& host) : host_(host) {}

  void Run(std::vector<Step>& steps) {
    for (Step& step : steps) {
      if (!step.live || step.silent) continue;
      for (const TraceBlock& block : step.blocks) HoistConstants(block);
      Call& call = step.call;
      call.operands = HostNodes(call.operands);
      for (TraceBlock& block : step.blocks) call.attrs[block.name] = RegionOf(block);
      Bind(step.results, host_.EmitCall(call));
    }
  }

 private:
  NodePtrList HostNodes(NodePtrList nodes) {
    for (NodePtr& node : nodes) node = HostNode(node, host_);
    return nodes;
  }

  static void Bind(const NodePtrList& nodes, const NodePtrList& hosts) {
    RequireHostNodes(hosts, nodes.size());
    for (size_t i = 0; i < nodes.size(); ++i) Traced(nodes[i]).host = hosts[i];
  }

  // A constant is emitted once, so it must be emitted where every later use can see it.
  void HoistConstants(const TraceBlock& block) {
    const auto hoist = [&](const NodePtrList& nodes) {
      for (const NodePtr& node : nodes) {
        if (!Traced(node).computed) HostNode(node, host_);
      }
    };
    for (const Step& step : block.steps) {
      if (!step.live) continue;
      hoist(step.call.operands);
      for (const TraceBlock& nested : step.blocks) HoistConstants(nested);
    }
    hoist(block.results);
  }

  Region RegionOf(TraceBlock& block) {
    Region region{.num_results = block.results.size()};
    for (const NodePtr& argument : block.arguments)
      region.argument_types.push_back(argument->type());
    region.body = [this, &block, emitted = false](const NodePtrList& arguments) mutable {
      Require(!std::exchange(emitted, true), "a host may emit a region only once");
      Bind(block.arguments, arguments);
      Run(block.steps);
      return HostNodes(block.results);
    };
    return region;
  }

  Emitter& host_;
};

}  // namespace

void RequireHostNodes(const NodePtrList& given, size_t count) {
  Require(given.size() >= count, "the host gave ", given.size(), " nodes where ", count,
          " are needed");
}

Attr ConstantOf(const TraceNode& node) {
  return node.is_constant() ? Attr(*node.known().tensor) : Attr();
}

NodePtr HostNode(const NodePtr& node, Emitter& host) {
  TraceNode& traced = Traced(node);
  if (traced.host) return traced.host;
  if (traced.is_loose_sequence()) throw Unsupported("a sequence can only be used inside a graph");
  Require(traced.is_constant() || traced.dtype() == DType::kNone, "a node of ", traced.type(),
          " was used outside the body or sub-graph that made it");
  traced.host = host.EmitValue(ConstantOf(traced));
  return traced.host;
}

void Replay(std::vector<Step>& steps, Emitter& host) { Replayer(host).Run(steps); }

}  // namespace expander
