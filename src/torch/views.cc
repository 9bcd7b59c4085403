#include "torch/views.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "ir/graph_walk.h"
#include "torch/op_names.h"

namespace expander::torch_io {
namespace {

enum class Sharing { kAlways, kUnlessReordered, kIfUnchanged };
enum class Undoing { kReshape, kRepeat, kPermute, kSlice, kSelect, kPiece, kUnbind, kByPositions };

struct ViewRule {
  Undoing undoing;
  Sharing sharing = Sharing::kAlways;
};

const ViewRule* ViewRuleOf(const Operation& call) {
  using enum Sharing;
  using enum Undoing;
  static const auto kRules = [] {
    std::map<std::string_view, ViewRule> rules;
    const auto add = [&](ViewRule rule, std::initializer_list<std::string_view> names) {
      for (const std::string_view name : names) rules.emplace(name, rule);
    };
    add({kReshape}, {"alias", "atleast_1d", "atleast_2d", "conj", "real", "detach", "lift_fresh",
                     "positive", "resolve_conj", "resolve_neg", "view", "view_as", "_unsafe_view",
                     "squeeze", "unsqueeze", "unflatten"});
    add({kReshape, kUnlessReordered}, {"reshape", "reshape_as", "flatten", "ravel"});
    add({kReshape, kIfUnchanged}, {"contiguous", "to", "type_as"});
    add({kRepeat}, {"t", "transpose", "swapaxes", "swapdims", "numpy_T", "mT"});
    add({kPermute}, {"permute"});
    add({kSlice}, {"slice"});
    add({kSelect}, {"select"});
    add({kPiece}, {"split", "split_with_sizes", "chunk", "unsafe_split", "unsafe_chunk",
                   "unsafe_split_with_sizes"});
    add({kUnbind}, {"unbind"});
    add({kByPositions}, {"as_strided", "broadcast_to", "diagonal", "expand", "expand_as",
                         "moveaxis", "movedim", "narrow", "tensor_split", "unfold"});
    return rules;
  }();
  const auto found = kRules.find(AtenNameOf(call.op));
  return found != kRules.end() ? &found->second : nullptr;
}

Attr AttrOr(const Operation& call, std::string_view name, const Attr& fallback) {
  const auto found = call.attrs.find(name);
  return found != call.attrs.end() ? found->second : fallback;
}

ValueIds CallOn(GraphWriter& writer, Operation call, ValueId x) {
  call.operands.front() = x;
  const std::vector<ValueInfo> results(call.results.size());
  return writer.Emit(std::move(call), results);
}

// `op` takes `part` after the first operand of `call`, and otherwise the same arguments.
ValueId Scattered(GraphWriter& writer, const char* op, Operation call, ValueId whole,
                  ValueId part) {
  call.op = op;
  call.operands.insert(call.operands.begin() + 1, part);
  return CallOn(writer, std::move(call), whole).front();
}

ValueId Unpermuted(GraphWriter& writer, const Operation& call, ValueId part) {
  const auto order = AttrOf<ShapeVector>(call, "dims");
  ShapeVector inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i)
    inverse[NormalizeAxis(order[i], std::ssize(order))] = i;
  return writer.Apply(call.op, {part}, {{"dims", inverse}});
}

// Any view of the elements' positions tells where each of its elements belongs.
ValueId PutByPositions(GraphWriter& writer, const View& view, ValueId whole, ValueId part) {
  const ValueId count = writer.Apply("aten.sym_numel.default", {whole});
  const ValueId line = writer.Apply("aten.arange.default", {count}, {{"end", "%"}});
  const ValueId positions =
      view.TakeFrom(writer, writer.Apply("aten.view_as.default", {line, whole}));
  const ValueId flat = writer.Apply("aten.view_as.default", {whole, line});
  const ValueId updated = writer.Apply("IndexPut", {flat, part, positions});
  return writer.Apply("aten.view_as.default", {updated, whole});
}

}  // namespace

bool GivesView(const Operation& call, const TensorMeta& operand, const TensorMeta& result) {
  const ViewRule* rule = ViewRuleOf(call);
  if (rule == nullptr) return false;
  switch (rule->sharing) {
    case Sharing::kUnlessReordered:
      // A copy is contiguous, and a view is so only if its operand is.
      return IsContiguous(operand) || !IsContiguous(result);
    case Sharing::kIfUnchanged:
      return operand.dtype == result.dtype && operand.device == result.device &&
             HaveSameLayout(operand, result) && AttrOr(call, "copy", false) == false;
    default:
      return true;
  }
}

ValueId View::TakeFrom(GraphWriter& writer, ValueId whole) const {
  return CallOn(writer, *call, whole).at(result);
}

ValueId View::PutInto(GraphWriter& writer, ValueId whole, DType dtype, ValueId part) const {
  if (call->op == "aten.view.dtype") return writer.Apply(call->op, {part}, {{"dtype", dtype}});
  const Attr dim = AttrOr(*call, "dim", 0);
  switch (ViewRuleOf(*call)->undoing) {
    case Undoing::kReshape:
      return writer.Apply("aten.view_as.default", {part, whole});
    case Undoing::kRepeat:
      return TakeFrom(writer, part);
    case Undoing::kPermute:
      return Unpermuted(writer, *call, part);
    case Undoing::kSlice:
      return Scattered(writer, "aten.slice_scatter.default", *call, whole, part);
    case Undoing::kSelect:
      return Scattered(writer, "aten.select_scatter.default", *call, whole, part);
    case Undoing::kUnbind:
      return writer.Apply("aten.select_scatter.default", {whole, part},
                          {{"dim", dim}, {"index", result}});
    case Undoing::kPiece: {
      ValueIds pieces = CallOn(writer, *call, whole);
      pieces.at(result) = part;
      return writer.Apply("Concat", pieces, {{"axis", dim}});
    }
    default:
      return PutByPositions(writer, *this, whole, part);
  }
}

}  // namespace expander::torch_io
