// Expansion to a graph that can be written: ONNX ops only, all of one opset.
#include <algorithm>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "emitter/targets/graph_calls.h"
#include "expander/onnx.h"
#include "ir/assumed_opset.h"
#include "ir/graph_walk.h"
#include "onnx/kept_ops.h"
#include "onnx/opsets.h"
#include "onnx/own_results.h"
#include "onnx/writer.h"
#include "support/status.h"
#include "support/strings.h"

namespace expander {
namespace onnx_io {
namespace {

bool LacksOpset(const Operation& node) {
  return InOnnxDomain(node.op) && !node.attrs.contains(kOpsetAttr);
}

// A graph that names no opset gets the lowest from the default on in which its nodes can stand.
int64_t OpsetOf(const Graph& graph) {
  if (graph.metadata.contains(kOpsetAttr)) return ValueOr<int64_t>(graph.metadata, kOpsetAttr);
  int64_t opset = kDefaultOpset;
  ForEachNode(graph.body, [&](const Operation& node) {
    const int64_t own = std::min(ValueOr(node.attrs, kOpsetAttr, kAssumedOnnxOpset), kNewestOpset);
    while (opset < own && !KeepsItsMeaning(node.op, own, opset)) ++opset;
  });
  return opset;
}

// A typed `.xir` may leave a node's opset out, and its meaning must not follow the one written.
std::optional<Graph> WithOpsetsFilledIn(const Graph& graph) {
  bool complete = true;
  ForEachNode(graph.body, [&](const Operation& node) { complete &= !LacksOpset(node); });
  if (complete) return {};
  Graph filled = graph;
  const int64_t opset = OpsetOf(graph);
  ForEachNode(filled.body, [&](Operation& node) {
    if (LacksOpset(node)) node.attrs.emplace(kOpsetAttr, opset);
  });
  return filled;
}

// A form writes all the results of its ONNX op, and a runtime computes all that are written.
void DropUnusedOptionalResults(Graph& graph) {
  std::vector<bool> used(graph.values.size());
  for (const ValueId root : Roots(graph)) used[root] = true;
  for (const Operation& node : graph.body.nodes) {
    ForEachUse(node, [&](ValueId id) { used[id] = true; });
  }
  ForEachNode(graph.body, [&](Operation& node) {
    if (!node.provenance || !node.provenance->parent || !NeedsOnlyOneResult(node.op)) return;
    while (node.results.size() > 1 && !used[node.results.back()]) node.results.pop_back();
  });
}

// Which nodes can stand as they are in a model of one opset.
class Writability {
 public:
  Writability(const Graph& source, int64_t opset) : opset_(opset) {
    for (const OpInfo& op : ListOps()) expandable_.insert(op.name);
    domains_ = ValueOr<std::vector<std::string>>(source.metadata, "domains");
    ForEachNode(source.body, [&](const Operation& call) {
      if (std::ranges::count(call.blocks, kFunctionBlock, &Block::name) == 0) return;
      const bool stored = source.metadata.contains("functions");
      ForEachNode(BlockNamed(call, kFunctionBlock), [&](const Operation& node) {
        if (!stored || IsOutdated(node.op, node.attrs)) outdated_functions_.insert(call.op);
      });
    });
  }

  // Without the source's word, an op counts as one of a custom domain if its domain has a dot, as
  // in com.microsoft, or if nothing here expands it.
  bool IsOnnxOp(const std::string& op) const {
    const auto holds = [&](const std::string& domain) { return op.starts_with(domain + '.'); };
    return InOnnxDomain(op) || std::ranges::any_of(domains_, holds) ||
           std::ranges::count(op, '.') > (expandable_.contains(op) ? 1 : 0);
  }

  // Whether the node would mean something else in this opset.
  bool IsOutdated(const std::string& op, const Attrs& attrs) const {
    return outdated_functions_.contains(op) ||
           !KeepsItsMeaning(op, ValueOr(attrs, kOpsetAttr, opset_), opset_);
  }

  // Whether the node has to be expanded even if the target takes it.
  bool MustExpand(const std::string& op, const Attrs& attrs) const {
    // Nothing stands in for Bitcast, so an expander that has a way without it must take that.
    if (op == MetaOpStr[MetaOp::Bitcast]) return !KeepsItsMeaning("onnx.BitCast", opset_, opset_);
    return IsOutdated(op, attrs) || IsNumericConstant(op, attrs);
  }

  bool IsWritable(const std::string& op, const Attrs& attrs) const {
    return IsOnnxOp(op) && !MustExpand(op, attrs);
  }

  bool IsWritable(const Block& block) const {
    return std::ranges::all_of(block.nodes, [&](const Operation& node) {
      return (node.op == kConstantOp || IsWritable(node.op, node.attrs)) &&
             std::ranges::all_of(node.blocks, [&](const Block& nested) {
               return nested.name == kFunctionBlock || IsWritable(nested);
             });
    });
  }

  int64_t opset() const { return opset_; }

 private:
  // It becomes an initializer, which any target takes and whose data is streamed.
  static bool IsNumericConstant(std::string_view op, const Attrs& attrs) {
    return op == "onnx.Constant" && std::ranges::count(attrs, Attr::Kind::kTensor, [](auto& entry) {
                                      return entry.second.kind();
                                    }) > 0;
  }

  int64_t opset_;
  std::vector<std::string> domains_;
  std::set<std::string> expandable_;
  std::set<std::string> outdated_functions_;
};

Target AnyOnnxOp(const Writability& writability) {
  return {.name = Text("ONNX opset ", writability.opset()), .is_legal = [&](const Call& call) {
            return writability.IsWritable(call.op, call.attrs);
          }};
}

Target WithinOpset(const Target& target, const Writability& writability) {
  Target within = target;
  within.is_legal = [&](const Call& call) {
    return !writability.MustExpand(call.op, call.attrs) && target.is_legal(call);
  };
  within.why_not = [&](const Call& call) {
    if (writability.IsOutdated(call.op, call.attrs) && target.is_legal(call)) {
      return Text("opset ", writability.opset(), " does not have this form of ", call.op);
    }
    return target.why_not ? target.why_not(call) : Text("the target does not take ", call.op);
  };
  return within;
}

// Of the ops that can copy a value, the first that the target takes. With `any_op`, Identity will
// do.
Operation MakeCopy(const TensorType& type, const Target& target, int64_t opset, bool any_op) {
  std::vector<Operation> ways = {{.op = "onnx.Identity"}};
  if (type.is_known() && IsNumeric(type.dtype)) {
    ShapeVector axes(type.shape->size());
    std::iota(axes.begin(), axes.end(), 0);
    ways.push_back({.op = "onnx.Cast", .attrs = {{"to", static_cast<int64_t>(type.dtype)}}});
    if (!axes.empty()) ways.push_back({.op = "onnx.Concat", .attrs = {{"axis", 0}}});
    if (!axes.empty()) ways.push_back({.op = "onnx.Transpose", .attrs = {{"perm", axes}}});
    if (IsFloat(type.dtype)) ways.insert(ways.end(), {{.op = "onnx.Max"}, {.op = "onnx.Min"}});
  }
  const NodePtr operand = StandInFor(type);
  for (Operation& way : ways) {
    way.attrs.emplace(kOpsetAttr, opset);
    if (any_op ||
        target.is_legal({way.op, {operand}, way.attrs, {type}, nullptr, target.processor})) {
      return way;
    }
  }
  Fail("a result of type ", type,
       " is an input or another result as well, so ONNX needs a node to ",
       "copy it; add \"onnx.Identity\" to ", target.name, ", or pass --keep onnx.Identity");
}

// A target that takes meta-ops leaves the choice of ONNX ops open.
bool TakesMetaOps(const Target& target) {
  const TensorType type{DType::kF32, Dims{1}};
  const NodePtr x = StandInFor(type);
  return target.is_legal({"Add", {x, x}, {}, {type}, nullptr, target.processor});
}

// Those that the user asked for, by name or through a target that is particular about its ops.
std::set<std::string> KeptComposites(const Graph& expanded, const Target& target,
                                     const ExpandOptions& options, const Writability& writability) {
  const bool all = !options.partial && !TakesMetaOps(target);
  std::set<std::string> kept;
  ForEachNode(expanded.body, [&](const Operation& node) {
    if (MetaOpNamed(node.op) || writability.IsOnnxOp(node.op)) return;
    if (all || std::ranges::count(options.keep, node.op) > 0) kept.insert(node.op);
  });
  return kept;
}

Graph ExpandInOpset(const Graph& graph, const Target& target, ExpandOptions options,
                    int64_t opset) {
  const Writability writability(graph, opset);
  options.onnx_opset = opset;
  Graph result = ValueOrThrow(Expand(graph, WithinOpset(target, writability), options));
  const bool writable = writability.IsWritable(result.body);
  if (!writable) {
    const std::set<std::string> kept = KeptComposites(result, target, options, writability);
    result = ValueOrThrow(
        Expand(result, AnyOnnxOp(writability), {.onnx_opset = opset, .explain = options.explain}));
    RequireWrittenWhole(kept, result);
  }
  DropUnusedOptionalResults(result);
  const bool any_op = !writable || options.partial || TakesMetaOps(target) ||
                      std::ranges::count(options.keep, "onnx.Identity") > 0;
  GiveOwnResults(result,
                 [&](const TensorType& type) { return MakeCopy(type, target, opset, any_op); });
  if (opset != ValueOr<int64_t>(graph.metadata, kOpsetAttr) || target.max_opset != 0) {
    result.metadata["ir_version"] = IrVersionFor(opset);
    result.metadata[std::string(kOpsetAttr)] = opset;
  }
  return result;
}

Graph ExpandInLowestOpset(const Graph& graph, const Target& target, const ExpandOptions& options) {
  const int64_t own = OpsetOf(graph);
  absl::StatusOr<Graph> first =
      Catching([&] { return ExpandInOpset(graph, target, options, own); });
  if (first.ok()) return *std::move(first);

  ExpandOptions quiet = options;
  quiet.explain = nullptr;
  quiet.after_pass = nullptr;
  // What is stuck even with every form at hand is not for want of an opset.
  quiet.onnx_opset = kNewestOpset;
  ValueOrThrow(Expand(graph, target, quiet));
  for (int64_t opset = own + 1; opset <= kNewestOpset; ++opset) {
    absl::StatusOr<Graph> result =
        Catching([&] { return ExpandInOpset(graph, target, quiet, opset); });
    if (!result.ok()) continue;
    if (!options.explain && !options.after_pass) return *std::move(result);
    if (options.explain) options.explain(Text("opset ", own, " will not do; raised to ", opset));
    return ExpandInOpset(graph, target, options, opset);
  }
  return ValueOrThrow(std::move(first));
}

}  // namespace
}  // namespace onnx_io

absl::StatusOr<Graph> ExpandToOnnx(const Graph& graph, const Target& target,
                                   const ExpandOptions& options) {
  return Catching([&] {
    Require(target.is_legal != nullptr, "the target has no predicate");
    const std::optional<Graph> filled = onnx_io::WithOpsetsFilledIn(graph);
    const Graph& source = filled ? *filled : graph;
    if (options.onnx_opset == 0 && target.max_opset != 0) {
      const int64_t opset = std::min(target.max_opset, onnx_io::kNewestOpset);
      return onnx_io::ExpandInOpset(source, target, options, opset);
    }
    if (options.onnx_opset == 0) return onnx_io::ExpandInLowestOpset(source, target, options);
    Require(target.max_opset == 0 || options.onnx_opset <= target.max_opset, "opset ",
            options.onnx_opset, " is past ", target.max_opset, ", the highest of ", target.name);
    Require(0 < options.onnx_opset && options.onnx_opset <= onnx_io::kNewestOpset,
            "expected an opset from 1 to ", onnx_io::kNewestOpset, ", but found ",
            options.onnx_opset);
    return onnx_io::ExpandInOpset(source, target, options, options.onnx_opset);
  });
}

absl::Status SaveOnnx(const Graph& graph, const std::string& path) {
  return Catching([&] {
    ThrowUnlessOk(Verify(graph));
    const onnx_io::Writability writability(graph, onnx_io::OpsetOf(graph));
    const bool ready = graph.metadata.contains(onnx_io::kOpsetAttr) &&
                       writability.IsWritable(graph.body) && onnx_io::HasOwnResults(graph);
    if (ready) return onnx_io::WriteModel(graph, path);
    const Target any_opset{.name = "ONNX", .is_legal = [&](const Call& call) {
                             return writability.IsOnnxOp(call.op);
                           }};
    onnx_io::WriteModel(ValueOrThrow(ExpandToOnnx(graph, any_opset)), path);
  });
}

}  // namespace expander
