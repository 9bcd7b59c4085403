// Ops that move elements, merged with those before them.
#include <algorithm>
#include <cstdint>
#include <utility>

#include "interpreter/evaluate.h"
#include "ir/shapes.h"
#include "llvm/ADT/STLExtras.h"
#include "passes/simplify/rules.h"

namespace expander {
namespace {

using enum MetaOp;

bool MayKeepOrder(std::optional<MetaOp> op) { return op == Reshape || op == Transpose; }

// Whether the elements stay in their order, as they do where only axes of size 1 move.
bool KeepsOrder(const Rewriter& r, const Reading& reading) {
  if (!reading.Is(Transpose)) return reading.Is(Reshape);
  auto perm = reading.attr<ShapeVector>("perm");
  std::erase_if(perm, [&](int64_t axis) { return r.shape(reading.operand(0))[axis] == 1; });
  return std::ranges::is_sorted(perm);
}

ValueId EmitReshaped(Rewriter& r, ValueId x, ValueId like) {
  return r.Emit("Reshape", {x}, {{"shape", r.shape(like)}});
}

// Python's begin:end:stride on one axis.
struct Range {
  SymInt begin;
  SymInt end;
  int64_t stride = 1;
};

std::vector<Range> RangesOf(const Rewriter& r, const Reading& slice) {
  std::vector<Range> ranges;
  for (const auto& [begin, end, stride] :
       llvm::zip(slice.attr<Dims>("begin"), slice.attr<Dims>("end"),
                 slice.attr<ShapeVector>("strides"))) {
    ranges.push_back({begin, end, stride});
  }
  for (const SymInt& size : llvm::drop_begin(r.shape(slice.operand(0)), ranges.size())) {
    ranges.push_back({0, size});
  }
  return ranges;
}

// The one range that takes `outer` of `inner` of an axis of `size`.
std::optional<Range> Composed(const SymInt& size, const Range& inner, const Range& outer) {
  const SliceRange first = ResolveSlice(size, inner.begin, inner.end, inner.stride);
  const SliceRange second = ResolveSlice(first.length, outer.begin, outer.end, outer.stride);
  if (outer.stride == 1 && second.length == first.length) return inner;
  if (inner.stride == 1 && first.length == size) return outer;
  const auto is_modest = [](int64_t stride) { return 0 < stride && stride <= INT16_MAX; };
  if (!size.is_constant() || !IsStatic({first.start, second.start, second.length}) ||
      !is_modest(inner.stride) || !is_modest(outer.stride)) {
    return {};
  }
  const SymInt begin = first.start + second.start * inner.stride;
  const int64_t stride = inner.stride * outer.stride;
  return Range{begin, begin + second.length * stride, stride};
}

ValueId MergedSlices(Rewriter& r, const Reading& inner, const Reading& outer) {
  Dims begin;
  Dims end;
  ShapeVector strides;
  for (const auto& [size, first, second] :
       llvm::zip(r.shape(inner.operand(0)), RangesOf(r, inner), RangesOf(r, outer))) {
    const std::optional<Range> range = Composed(size, first, second);
    if (!range) return kNoWay;
    begin.push_back(range->begin);
    end.push_back(range->end);
    strides.push_back(range->stride);
  }
  return r.Emit("StridedSlice", {inner.operand(0)},
                {{"begin", begin}, {"end", end}, {"strides", strides}});
}

// Not where one crops: what it cuts off is not there for the other.
ValueId MergedPads(Rewriter& r, const Reading& inner, const Reading& outer) {
  if (inner.operand(1) != outer.operand(1)) return kNoWay;
  Attrs attrs;
  for (const char* side : {"before", "after"}) {
    Dims sums;
    for (const auto& [a, b] : llvm::zip(inner.attr<Dims>(side), outer.attr<Dims>(side))) {
      if (a.min() < 0 || b.min() < 0) return kNoWay;
      sums.push_back(a + b);
    }
    attrs[side] = sums;
  }
  return r.Emit("Pad", inner.operands, attrs);
}

// Empty operands go too, since many devices refuse them. The bound keeps a long chain of
// concatenations from being copied at each link.
bool MergeConcats(Rewriter& r, const Operation& node) {
  constexpr size_t kMostOperands = 64;
  const auto is_own_concat = [&](ValueId id) { return r.Hint(id) == Concat && r.HasSoleUse(id); };
  const auto is_empty = [&](ValueId id) {
    return id != kAbsent && r.graph().type(id).shape && std::ranges::count(r.shape(id), 0) > 0;
  };
  const bool drops =
      std::ranges::any_of(node.operands, is_empty) && !is_empty(node.results.front());
  if (!drops && std::ranges::none_of(node.operands, is_own_concat)) return false;
  const Reading outer = r.Read(node);
  if (!outer.Is(Concat)) return false;
  std::vector<ValueId> operands;
  for (const ValueId id : outer.operands) {
    const Reading inner = is_own_concat(id) ? r.ReadProducer(id) : Reading();
    if (inner.Is(Concat) && inner.canonical->attrs == outer.canonical->attrs) {
      llvm::append_range(operands, inner.operands);
    } else if (!drops || !is_empty(id)) {
      operands.push_back(id);
    }
  }
  return operands != outer.operands &&
         operands.size() <= std::max(kMostOperands, outer.operands.size()) &&
         r.Replace(outer.result(), r.Emit("Concat", operands, outer.canonical->attrs),
                   drops ? When::kNoMoreNodes : When::kFewerNodes);
}

ValueId Merged(Rewriter& r, const Reading& inner, const Reading& outer) {
  const auto both = [&](MetaOp op) { return inner.Is(op) && outer.Is(op); };
  if (both(Transpose)) return EmitTransposed(r, inner.result(), outer.attr<ShapeVector>("perm"));
  if (KeepsOrder(r, inner) && KeepsOrder(r, outer)) {
    return EmitReshaped(r, inner.operand(0), outer.result());
  }
  if (both(BroadcastTo)) return r.Emit("BroadcastTo", inner.operands, outer.canonical->attrs);
  if (both(StridedSlice)) return MergedSlices(r, inner, outer);
  return both(Pad) ? MergedPads(r, inner, outer) : kNoWay;
}

}  // namespace

ValueId EmitTransposed(Rewriter& r, ValueId x, ShapeVector perm) {
  if (const std::optional<Tensor> tensor = r.ConstantOf(x)) {
    return r.Constant(Evaluate(Transpose, {*tensor}, {{"perm", perm}}));
  }
  if (const Reading inner = r.ReadProducer(x); inner.Is(Transpose)) {
    const auto first = inner.attr<ShapeVector>("perm");
    for (int64_t& axis : perm) axis = first[axis];
    x = inner.operand(0);
  }
  return r.Emit("Transpose", {x}, {{"perm", perm}});
}

bool MergeMovements(Rewriter& r, const Operation& node) {
  const std::optional<MetaOp> op = r.Hint(node.results.front());
  if (op == Concat) return MergeConcats(r, node);
  if (!MayKeepOrder(op) && op != BroadcastTo && op != StridedSlice && op != Pad) return false;
  const auto may_merge = [&](ValueId id) {
    return r.Hint(id) == op || (MayKeepOrder(op) && MayKeepOrder(r.Hint(id)));
  };
  if (std::ranges::none_of(node.operands, may_merge)) return false;
  const Reading outer = r.Read(node);
  const Reading inner = r.ReadProducer(outer.operand(0));
  return inner && r.Replace(outer.result(), Merged(r, inner, outer), When::kNoMoreNodes);
}

bool CancelReshapes(Rewriter& r, const Operation& node) {
  constexpr size_t kLongestChain = 8;
  if (r.Hint(node.results.front()) != Reshape) return false;
  const Reading outer = r.Read(node);
  if (!outer.Is(Reshape)) return false;
  // Each link has one operand that is not a constant scalar.
  const auto is_data = [&](ValueId id) {
    return id != kAbsent && !(r.IsConstant(id) && r.shape(id).empty());
  };
  std::vector<const Operation*> chain;
  ValueId x = outer.operand(0);
  while (r.Hint(x) != Reshape) {
    const Operation* link = r.counts().producer(x);
    if (link == nullptr || link->results.size() != 1 || !r.HasSoleUse(x) ||
        chain.size() == kLongestChain || std::ranges::count_if(link->operands, is_data) != 1) {
      return false;
    }
    chain.push_back(link);
    x = *std::ranges::find_if(link->operands, is_data);
  }
  const Reading inner = r.ReadProducer(x);
  const auto is_free = [&](const Operation* link) { return IsFreeOfLayout(r, *link); };
  if (chain.empty() || !inner.Is(Reshape) || !std::ranges::all_of(chain, is_free)) return false;
  x = inner.operand(0);
  for (const Operation* link : llvm::reverse(chain)) {
    std::vector<ValueId> operands = link->operands;
    std::ranges::replace_if(operands, is_data, x);
    x = r.EmitLike(*link, operands);
  }
  return r.Replace(outer.result(), EmitReshaped(r, x, outer.result()), When::kFewerNodes);
}

bool IsFreeOfLayout(Rewriter& r, const Operation& node) {
  if (node.results.size() != 1 || !r.meanings().IsElementwise(r.graph(), node)) return false;
  const Meaning& meaning = r.MeaningOf(node);
  return meaning.pure && !meaning.quantizes && !meaning.dequantizes;
}

}  // namespace expander
