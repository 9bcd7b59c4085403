// Holds a finished graph against its target. It trusts none of the passes that made the graph.
#include "passes/last_check.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "emitter/targets/graph_calls.h"
#include "emitter/targets/onnx_conventions.h"
#include "expander/obstacle.h"
#include "ir/graph_walk.h"
#include "ir/shapes.h"
#include "passes/obstacles.h"
#include "support/hash.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace {

bool IsCast(const Operation& node) { return node.op == "Cast" || node.op == "onnx.Cast"; }

class LastCheck {
 public:
  LastCheck(const Graph& graph, const Target& target, const std::vector<std::string>& keep)
      : graph_(graph),
        target_(target),
        keep_(keep),
        calls_(graph, target),
        at_edge_(graph.values.size()),
        used_(graph.values.size()) {}

  Obstacles Run() && {
    for (const ValueId id : graph_.body.arguments) at_edge_[id] = true;
    for (const ValueId id : Roots(graph_)) at_edge_[id] = used_[id] = true;
    for (const Operation& node : graph_.body.nodes) {
      ForEachUse(node, [&](ValueId id) { used_[id] = true; });
    }
    CheckBlock(graph_.body);
    return std::move(obstacles_);
  }

 private:
  void CheckBlock(const Block& block) {
    for (const Operation& node : block.nodes) {
      if (node.op != kConstantOp && node.op != kFusedOp) CheckOp(node);
      if (node.op != kFusedOp && limits_tensors_) CheckTensors(node);
      for (const Block& nested : node.blocks) {
        if (nested.name != kFunctionBlock) CheckBlock(nested);
      }
    }
  }

  size_t LikenessOf(const Operation& node) const {
    size_t hash = std::hash<std::string>()(node.op);
    for (const ValueId id : node.operands) {
      if (id == kAbsent) continue;
      hash = MixHash(hash, calls_.IsConstant(id) ? id : kAbsent);
      if (const std::optional<Dims>& shape = graph_.type(id).shape) {
        for (const SymInt& dim : *shape)
          hash = MixHash(hash, dim.is_constant() ? dim.constant() : -1);
      }
    }
    return hash;
  }

  // Whether a pure predicate gives one answer for both.
  bool AreAlike(const Operation& a, const Operation& b) const {
    const auto alike = [&](ValueId x, ValueId y) {
      return x == y || (x != kAbsent && y != kAbsent && !calls_.IsConstant(x) &&
                        !calls_.IsConstant(y) && graph_.type(x) == graph_.type(y));
    };
    return a.op == b.op && a.attrs == b.attrs && b.blocks.empty() &&
           std::ranges::equal(a.operands, b.operands, alike) &&
           std::ranges::equal(a.results, b.results, alike);
  }

  void CheckOp(const Operation& node) {
    if (node.op == MetaOpStr[MetaOp::Assign] || std::ranges::count(keep_, node.op) > 0) return;
    const Operation*& last_legal = legal_[LikenessOf(node)];
    if (last_legal != nullptr && AreAlike(*last_legal, node)) return;
    const Call call = calls_.Of(node);
    if (target_.is_legal(call)) {
      if (target_.is_pure() && node.blocks.empty()) last_legal = &node;
      return;
    }
    const std::string why = target_.why_not ? target_.why_not(call) : "";
    Add(node, {.cause = why.empty() ? Text("the target does not take ", node.op) : why,
               .line = target_.line_for ? target_.line_for(call) : node.op});
  }

  // A constant is judged where it is used, and a value that nothing names is never made.
  void CheckTensors(const Operation& node) {
    const auto is_exempt = [&](ValueId id) { return at_edge_[id] && IsCast(node); };
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const ValueId id = node.operands[i];
      if (id == kAbsent) continue;
      const bool is_parameter = calls_.IsConstant(id) && HasFixedDType(node.op, i);
      if (!CheckTensor(node, id, is_parameter || is_exempt(id))) return;
    }
    const bool from_source = node.provenance && !node.provenance->parent;
    for (const ValueId id : node.results) {
      const bool left_out = from_source && !used_[id] && graph_.value(id).name.empty();
      if (left_out || (node.op == kConstantOp && !at_edge_[id])) continue;
      if (!CheckTensor(node, id, is_exempt(id))) return;
    }
  }

  bool CheckTensor(const Operation& node, ValueId id, bool any_dtype) {
    const TensorType& type = graph_.type(id);
    if (std::optional<Obstacle> misfit = TensorObstacle(target_, type, any_dtype)) {
      Add(node, *std::move(misfit));
    } else if (type.shape && target_.static_sizes && !IsStatic(*type.shape)) {
      Add(node, {.cause = "the target needs fixed sizes, and these depend on data or on an input"});
    } else {
      return true;
    }
    return false;
  }

  void Add(const Operation& node, Obstacle obstacle) {
    const auto types_of = [&](const std::vector<ValueId>& ids) {
      std::vector<TensorType> types;
      for (const ValueId id : ids) {
        if (id != kAbsent) types.push_back(graph_.type(id));
      }
      return Join(types);
    };
    obstacle.example =
        Text(Describe(node), ": (", types_of(node.operands), ") -> ", types_of(node.results),
             " is not legal for ", target_.name, "\n  ", obstacle.cause);
    obstacle.nodes = {{node.provenance ? node.provenance->source() : "", node.op, obstacle.line}};
    obstacles_.Add(std::move(obstacle));
  }

  const Graph& graph_;
  const Target& target_;
  const std::vector<std::string>& keep_;
  GraphCalls calls_;
  bool limits_tensors_ = !target_.dtypes.empty() || target_.max_rank || target_.static_sizes;
  // By value: whether it is an input or an output, and whether anything needs it.
  std::vector<bool> at_edge_;
  std::vector<bool> used_;
  // By likeness: a node that the target was asked about, and took.
  absl::flat_hash_map<size_t, const Operation*> legal_;
  Obstacles obstacles_;
};

// With N for each size that is open.
std::string ShapeFlag(const ValueInfo& input) {
  std::vector<std::string> sizes;
  for (const SymInt& dim : input.type.shape.value_or(Dims())) {
    sizes.push_back(dim.is_constant() ? Text(dim) : "N");
  }
  return Text("--shape ", QuotedUnlessPlain(input.name), "=",
              input.type.shape ? Join(sizes, ",") : "N,N,...");
}

}  // namespace

void RequireFixedInputs(const Graph& source, const Target& target, const ExpandOptions& options) {
  if (!target.static_sizes) return;
  std::set<std::string> settled;
  for (const auto& [name, size] : options.dims) settled.insert(name);
  std::vector<const ValueInfo*> inputs;
  for (const ValueId id : source.body.arguments) {
    const ValueInfo& input = source.value(id);
    if (input.type.dtype == DType::kOpaque) continue;
    if (!options.constants.contains(input.name)) {
      inputs.push_back(&input);
      continue;
    }
    for (const SymInt& dim : input.type.shape.value_or(Dims())) {
      if (dim.kind() == SymInt::Kind::kSymbol) settled.insert(dim.name());
    }
  }
  std::vector<std::string> open;
  std::vector<std::string> flags;
  for (const ValueInfo* input : inputs) {
    const size_t flags_before = flags.size();
    bool unnamed = !input->type.shape;
    for (const SymInt& dim : input->type.shape.value_or(Dims())) {
      if (dim.kind() != SymInt::Kind::kSymbol || !settled.insert(dim.name()).second) continue;
      unnamed |= dim.name().starts_with('?');
      flags.push_back(Text("--dim ", QuotedUnlessPlain(dim.name()), "=N"));
    }
    if (unnamed) {
      flags.resize(flags_before);
      flags.push_back(ShapeFlag(*input));
    }
    if (flags.size() > flags_before) open.push_back(Text(Quoted(input->name), " is ", input->type));
  }
  if (open.empty()) return;
  Obstacles obstacles;
  obstacles.Add(
      {.cause = "the target needs fixed sizes",
       .example = Text(target.name, " needs fixed sizes, but the input ", Join(open, ", and ")),
       .flags = {Join(flags, " ")}});
  obstacles.Send(options.obstacle);
  throw Unsupported(obstacles.ToString());
}

absl::Status CheckLegal(const Graph& graph, const Target& target, const ExpandOptions& options) {
  return Catching([&] {
    Require(target.is_legal != nullptr, "the target has no predicate");
    const Obstacles obstacles = LastCheck(graph, target, options.keep).Run();
    obstacles.Send(options.obstacle);
    if (!obstacles.empty()) throw Unsupported(obstacles.ToString());
  });
}

}  // namespace expander
