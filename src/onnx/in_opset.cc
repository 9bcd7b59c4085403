#include "onnx/in_opset.h"

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "expander/obstacle.h"
#include "ir/graph_walk.h"
#include "onnx/kept_ops.h"
#include "onnx/opset_fit.h"
#include "onnx/opsets.h"
#include "onnx/own_results.h"
#include "onnx/writability.h"
#include "support/status.h"

namespace expander::onnx_io {
namespace {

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

// Stands for a value when a target is asked about a node that does not exist yet.
class TypedNode : public Node {
 public:
  explicit TypedNode(TensorType type) : Node(nullptr), type_(std::move(type)) {}
  const TensorType& type() const override { return type_; }

 private:
  TensorType type_;
};

// Of the ops that can copy a value, the first that the target takes.
Operation MakeCopy(const TensorType& type, const Target& target, int64_t opset) {
  std::vector<Operation> ways = {{.op = "onnx.Identity"}};
  if (type.is_known() && IsNumeric(type.dtype)) {
    ShapeVector axes(type.shape->size());
    std::iota(axes.begin(), axes.end(), 0);
    ways.push_back({.op = "onnx.Cast", .attrs = {{"to", static_cast<int64_t>(type.dtype)}}});
    if (!axes.empty()) ways.push_back({.op = "onnx.Concat", .attrs = {{"axis", 0}}});
    if (!axes.empty()) ways.push_back({.op = "onnx.Transpose", .attrs = {{"perm", axes}}});
    if (IsFloat(type.dtype)) ways.insert(ways.end(), {{.op = "onnx.Max"}, {.op = "onnx.Min"}});
  }
  const NodePtr operand = std::make_shared<TypedNode>(type);
  for (Operation& way : ways) {
    way.attrs.emplace(kOpsetAttr, opset);
    if (target.is_legal({way.op, {operand}, way.attrs, {type}, nullptr, target.processor})) {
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
  const NodePtr x = std::make_shared<TypedNode>(type);
  return target.is_legal({"Add", {x, x}, {}, {type}, nullptr, target.processor});
}

// Those that the user asked for, by name or through a target that is particular about its ops.
std::set<std::string> KeptComposites(const Graph& expanded, const Target& target,
                                     const std::vector<std::string>& keep, bool partial,
                                     const Writability& writability) {
  const bool all = !partial && !TakesMetaOps(target);
  std::set<std::string> kept;
  ForEachNode(expanded.body, [&](const Operation& node) {
    if (MetaOpNamed(node.op) || writability.IsOnnxOp(node.op)) return;
    if (all || std::ranges::count(keep, node.op) > 0) kept.insert(node.op);
  });
  return kept;
}

// `device` takes the ops in `keep`, as far as the opset has them.
Graph ExpandKeeping(const std::vector<std::string>& keep, const Graph& graph, const Target& device,
                    const ExpandOptions& options) {
  if (keep.empty()) return ValueOrThrow(Expand(graph, device, options));
  std::map<std::string, std::string> reasons;
  const Target watched = device.WithPredicate([&](const Call& call) {
    if (device.is_legal(call)) return true;
    if (InOnnxDomain(call.op) && std::ranges::count(keep, call.op) > 0) {
      reasons.try_emplace(call.op, device.why_not(call));
    }
    return false;
  });
  Graph result = ValueOrThrow(Expand(graph, watched, options));
  for (const std::string& op : keep) {
    if (MetaOpNamed(op) || (device.dtypes.empty() && !device.max_rank)) continue;
    reasons.try_emplace(op, Text(device.name, " lacks the dtype or the rank of its tensors"));
  }
  RequireKept(reasons, result);
  return result;
}

// Where every meta-op is legal, each can go on to its ONNX form at once, with no graph of meta-ops
// in between. Nothing where that graph is wanted, or would tell better why an op is stuck.
std::optional<Graph> ExpandPastMetaOps(const Graph& graph, const Target& target,
                                       const Writability& writability, ExpandOptions options) {
  const auto* predicate = target.is_legal.target<PurePredicate>();
  if (predicate == nullptr || !predicate->takes_just_meta_ops || !target.dtypes.empty() ||
      target.max_rank || options.explain || options.after_pass || !MustBeLegal(options)) {
    return {};
  }
  const Target forms = target.WithPredicate([&](const Call& call) {
    const Provenance* link = call.provenance.get();
    while (link != nullptr && link->parent && !MetaOpNamed(link->step)) link = link->parent.get();
    return link != nullptr && link->parent && writability.IsOnnxOp(call.op);
  });
  std::vector<std::string> notes;
  const auto note =
      std::exchange(options.note, [&](std::string_view line) { notes.emplace_back(line); });
  options.obstacle = nullptr;
  absl::StatusOr<Graph> result = Expand(graph, writability.Within(forms, {}), options);
  if (absl::IsUnimplemented(result.status())) return {};
  if (note) std::ranges::for_each(notes, note);
  return ValueOrThrow(std::move(result));
}

// A model that keeps its opset keeps its IR version too, unless the user has named an opset.
void SetVersions(Graph& result, const Target& target, int64_t opset, bool is_named) {
  if (opset == ValueOr<int64_t>(result.metadata, kOpsetAttr) && !is_named) return;
  const int64_t version = std::max(IrVersionFor(opset), LeastIrVersion(result));
  if (target.max_opset != 0 && version > IrVersionFor(target.max_opset)) {
    throw Unsupported(Text("the dtypes or functions of the result need IR version ", version,
                           ", but opset ", target.max_opset, ", the highest of ", target.name,
                           ", goes with ", IrVersionFor(target.max_opset)));
  }
  result.metadata["ir_version"] = version;
  result.metadata[std::string(kOpsetAttr)] = opset;
}

}  // namespace

bool MustBeLegal(const ExpandOptions& options) {
  return !options.partial && std::ranges::count(options.passes, "expand") > 0;
}

Graph ExpandInOpset(const Graph& graph, const Target& target, ExpandOptions options,
                    int64_t opset) {
  const Writability writability(graph, opset);
  const bool is_named = std::exchange(options.onnx_opset, opset) != 0 || target.max_opset != 0;
  // These are part of the target from here on, so that the opset has a say about them too.
  const std::vector<std::string> keep = std::exchange(options.keep, {});
  const Target device = writability.Within(target, keep);
  std::optional<Graph> at_once;
  if (keep.empty()) at_once = ExpandPastMetaOps(graph, target, writability, options);
  Graph result = at_once ? *std::move(at_once) : ExpandKeeping(keep, graph, device, options);
  MoveToOpset(result, opset);

  const bool writable = writability.IsWritable(result.body);
  const bool any_op = !writable || !MustBeLegal(options) || TakesMetaOps(target);
  Target any_onnx_op = writability.AnyOnnxOp(target);
  if (!writable) {
    if (!MustBeLegal(options)) {
      any_onnx_op = writability.AnyOnnxOp({});
    } else if (!TakesMetaOps(target)) {
      ThrowUnlessOk(CheckLegal(result, device, options));
    }
    const std::set<std::string> kept =
        KeptComposites(result, target, keep, options.partial, writability);
    result = ValueOrThrow(Expand(result, any_onnx_op,
                                 {.onnx_opset = opset,
                                  .explain = options.explain,
                                  .note = options.note,
                                  .retype_io = options.retype_io,
                                  .obstacle = options.obstacle}));
    RequireWrittenWhole(kept, result);
    MoveToOpset(result, opset);
  }
  DropUnusedOptionalResults(result);
  const Target& written = any_op ? any_onnx_op : device;
  GiveOwnResults(result, [&](const TensorType& type) { return MakeCopy(type, written, opset); });
  SetVersions(result, target, opset, is_named);
  if (MustBeLegal(options)) ThrowUnlessOk(CheckLegal(result, written, options));
  return result;
}

}  // namespace expander::onnx_io
