// From a trace to the host's IR.
#include <algorithm>

#include "driver/trace.h"
#include "llvm/ADT/STLExtras.h"

namespace expander {
namespace {

void MarkLive(const NodePtrList& nodes) {
  for (const NodePtr& node : nodes) {
    TraceNode& traced = Traced(node);
    traced.live = true;
    if (traced.sequence && !traced.computed) MarkLive(*traced.sequence);
  }
}

void MarkLive(std::vector<Step>& steps) {
  for (Step& step : llvm::reverse(steps)) {
    step.live = step.pinned ||
                std::ranges::any_of(step.results, [](const NodePtr& x) { return Traced(x).live; });
    if (!step.live) continue;
    MarkLive(step.call.operands);
    for (TraceBlock& block : step.blocks) {
      MarkLive(block.results);
      MarkLive(block.steps);
    }
  }
}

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
    Require(hosts.size() >= nodes.size(), "the host gave ", hosts.size(), " nodes where ",
            nodes.size(), " are needed");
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

void RequireTensor(const NodePtr& node) {
  if (Traced(node).sequence && !Traced(node).computed)
    throw Unsupported("a sequence can only be used inside a graph");
}

NodePtr HostNode(const NodePtr& node, Emitter& host) {
  TraceNode& traced = Traced(node);
  if (traced.host) return traced.host;
  RequireTensor(node);
  Require(traced.known.tensor || traced.dtype() == DType::kNone, "a node of ", traced.type(),
          " was used outside the body or sub-graph that made it");
  traced.host = host.EmitValue(traced.known.tensor ? Attr(*traced.known.tensor) : Attr());
  return traced.host;
}

void Replay(std::vector<Step>& steps, const NodePtrList& roots, Emitter& host) {
  MarkLive(roots);
  MarkLive(steps);
  Replayer(host).Run(steps);
}

}  // namespace expander
