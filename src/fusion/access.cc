#include "fusion/access.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "ir/polynomial.h"
#include "ir/shapes.h"

namespace expander {
namespace {

Dims Part(const Dims& dims, size_t begin, size_t end) {
  return {dims.begin() + static_cast<ptrdiff_t>(begin), dims.begin() + static_cast<ptrdiff_t>(end)};
}

// A size that may turn out to be 1 is read through a stride of 0 or 1.
Dims Broadcast(const Dims& index, const Dims& result, const Dims& operand) {
  Dims broadcast = Part(index, index.size() - operand.size(), index.size());
  for (size_t i = 0; i < operand.size(); ++i) {
    if (operand[i] == result[result.size() - operand.size() + i]) continue;
    if (!ProvablyDifferent(operand[i], 1)) broadcast[i] = broadcast[i] * IsLess(1, operand[i]);
  }
  return broadcast;
}

// The access being worked out, and the node's shapes.
class Reader {
 public:
  Reader(const Graph& graph, const Operation& node, size_t operand, const Access& at)
      : graph_(graph),
        node_(node),
        operand_(operand),
        at_(at.index),
        access_(at),
        result_(*graph.type(node.results.front()).shape),
        shape_(ShapeOf(operand)) {}

  std::optional<Access> Read(MetaOp op, const Dims& inner) && {
    using enum MetaOp;
    Dims& index = access_.index;
    if (op == Reshape) {
      index = ReshapeIndex(at_, result_, shape_);
    } else if (op == Transpose) {
      const auto perm = AttrOf<ShapeVector>(node_, "perm");
      for (size_t i = 0; i < perm.size(); ++i) index[perm[i]] = at_[i];
    } else if (op == StridedSlice) {
      ReadSlice();
    } else if (op == Unfold) {
      const auto axis = AttrOf<int64_t>(node_, "axis");
      index[axis] = at_[axis] * AttrOf<int64_t>(node_, "stride") +
                    at_[axis + 1] * AttrOf<int64_t>(node_, "dilation");
      index.erase(index.begin() + axis + 1);
    } else if (op == Pad && operand_ == 0) {
      const auto before = AttrOf<Dims>(node_, "before");
      const auto after = AttrOf<Dims>(node_, "after");
      for (size_t i = 0; i < index.size(); ++i) Shift(i, before[i], after[i]);
    } else if (op == Concat) {
      const auto axis = AttrOf<int64_t>(node_, "axis");
      SymInt before;
      for (size_t i = 0; i < operand_; ++i) before = before + ShapeOf(i)[axis];
      if (shape_[axis] == 0) return {};
      Shift(axis, before, result_[axis] - before - shape_[axis]);
    } else if (op == Gather) {
      ReadGather(inner);
    } else if (op == MatMul) {
      ReadMatMul(inner.front());
    } else if (op == Conv) {
      ReadConv(inner);
    } else if (InfoOf(op).op_class == OpClass::kReduction) {
      ReadReduction(inner);
    } else {
      index = Broadcast(at_, result_, shape_);
    }
    const auto never = [](const SymInt& guard) { return guard.max() < 0; };
    if (std::ranges::any_of(access_.guards, never)) return {};
    return std::move(access_);
  }

 private:
  const Dims& ShapeOf(size_t operand) const { return *graph_.type(node_.operands[operand]).shape; }

  void Guard(const SymInt& guard) {
    if (guard.min() < 0 && std::ranges::count(access_.guards, guard) == 0)
      access_.guards.push_back(guard);
  }

  // The operand lies inside a longer axis, with `before` and `after` elements around it.
  void Shift(size_t axis, const SymInt& before, const SymInt& after) {
    SymInt& index = access_.index[axis];
    index = index - before;
    if (before.max() > 0) Guard(index);
    if (after.max() > 0) Guard(shape_[axis] - 1 - index);
  }

  void ReadSlice() {
    const auto begin = AttrOf<Dims>(node_, "begin");
    const auto end = AttrOf<Dims>(node_, "end");
    const auto strides = AttrOf<ShapeVector>(node_, "strides");
    for (size_t i = 0; i < begin.size(); ++i) {
      // A stride past the axis's size selects one element, however large it is.
      const int64_t stride = std::clamp(strides[i], -shape_[i].max(), shape_[i].max());
      access_.index[i] =
          ResolveSlice(shape_[i], begin[i], end[i], strides[i]).start + at_[i] * stride;
    }
  }

  void ReadGather(const Dims& inner) {
    const auto axis = AttrOf<size_t>(node_, "axis");
    const size_t end = axis + ShapeOf(1).size();
    if (operand_ == 1) {
      access_.index = Part(at_, axis, end);
      return;
    }
    access_.index = Part(at_, 0, axis);
    access_.index.push_back(inner.front());
    access_.index.insert(access_.index.end(), at_.begin() + static_cast<ptrdiff_t>(end), at_.end());
    // A faulty index reads element 0, which an empty axis lacks.
    Guard(shape_[axis] - 1);
  }

  void ReadMatMul(const SymInt& k) {
    const size_t batch = at_.size() - 2;
    Dims& index = access_.index;
    index =
        Broadcast(Part(at_, 0, batch), Part(result_, 0, batch), Part(shape_, 0, shape_.size() - 2));
    index.insert(index.end(), {at_[batch + operand_], k});
    const bool transposed = AttrOf<bool>(node_, operand_ == 0 ? "transpose_a" : "transpose_b");
    if (transposed == (operand_ == 0)) std::swap(index.end()[-1], index.end()[-2]);
  }

  // `inner` is the channel within the group, then the place within the window.
  void ReadConv(const Dims& inner) {
    Dims& index = access_.index;
    if (operand_ == 1) {
      index = inner;
      index.insert(index.begin(), at_[1]);
      return;
    }
    const Dims& weights = ShapeOf(1);
    const auto groups = AttrOf<int64_t>(node_, "groups");
    index[1] =
        inner[0] + (groups == 1 ? 0 : FloorDiv(at_[1], FloorDiv(weights[0], groups)) * weights[1]);
    const auto strides = AttrOf<ShapeVector>(node_, "strides");
    const auto dilations = AttrOf<ShapeVector>(node_, "dilations");
    const auto before = AttrOf<Dims>(node_, "pads_before");
    const auto after = AttrOf<Dims>(node_, "pads_after");
    for (size_t i = 0; i < strides.size(); ++i) {
      index[i + 2] = at_[i + 2] * strides[i] + inner[i + 1] * dilations[i];
      Shift(i + 2, before[i], after[i]);
    }
  }

  void ReadReduction(const Dims& inner) {
    const auto axes = AttrOf<ShapeVector>(node_, "axis");
    const bool keepdims = AttrOf<bool>(node_, "keepdims");
    for (size_t i = 0; i < axes.size(); ++i) {
      if (!keepdims) access_.index.insert(access_.index.begin() + axes[i], 0);
      access_.index[axes[i]] = inner[i];
    }
  }

  const Graph& graph_;
  const Operation& node_;
  size_t operand_;
  const Dims& at_;
  Access access_;
  const Dims& result_;
  const Dims& shape_;
};

}  // namespace

AxisSet AxesThatAre(const std::vector<Axis>& axes, bool reduced) {
  AxisSet set = 0;
  for (size_t i = 0; i < axes.size(); ++i) set |= axes[i].reduced == reduced ? AxisBit(i) : 0;
  return set;
}

SymInt PointsOf(const std::vector<Axis>& axes, AxisSet set) {
  SymInt count = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    if ((set & AxisBit(i)) != 0) count = count * axes[i].extent;
  }
  return count;
}

SymInt NewIndex(const SymInt& extent) {
  static std::atomic<uint64_t> count = 0;
  // Of one length, so that indices sort by age, and equal kernels print alike.
  constexpr uint64_t kLeadingDigit = 1'000'000'000'000'000;
  return Polynomial::Index(kIndexPrefix + std::to_string(kLeadingDigit + count++), extent);
}

Dims AddAxes(std::vector<Axis>& axes, const Dims& sizes, bool reduced) {
  Dims index;
  for (const SymInt& size : sizes) {
    index.push_back(size == 1 ? 0 : axes.emplace_back(NewIndex(size), size, reduced).index);
  }
  return index;
}

bool UsesIndex(const SymInt& value) {
  if (value.kind() == SymInt::Kind::kSymbol) return value.name().starts_with(kIndexPrefix);
  return std::ranges::any_of(value.operands(), UsesIndex);
}

SymInt WithoutIndices(const SymInt& value) {
  return value.Substitute([](const std::string& name) {
    return name.starts_with(kIndexPrefix) ? std::optional<SymInt>(0) : std::nullopt;
  });
}

Dims PartsOf(const SymInt& value, SymInt::Kind kind) {
  return value.kind() == kind ? value.operands() : Dims{value};
}

Dims InnerSizes(const Graph& graph, const Operation& node) {
  const MetaOp op = *MetaOpNamed(node.op);
  if (node.operands.empty()) return {};
  const Dims& first = *graph.type(node.operands.front()).shape;
  const Dims& last = *graph.type(node.operands.back()).shape;
  if (op == MetaOp::MatMul) return {first.end()[AttrOf<bool>(node, "transpose_a") ? -2 : -1]};
  if (op == MetaOp::Conv) return Part(last, 1, last.size());
  Dims sizes;
  if (InfoOf(op).op_class != OpClass::kReduction) return sizes;
  for (const int64_t axis : AttrOf<ShapeVector>(node, "axis")) sizes.push_back(first[axis]);
  return sizes;
}

std::optional<Access> OperandAccess(const Graph& graph, const Operation& node, size_t operand,
                                    const Access& at, const Dims& inner) {
  return Reader(graph, node, operand, at).Read(*MetaOpNamed(node.op), inner);
}

SymInt Linearize(const Dims& index, const Dims& shape) {
  SymInt position;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != 1) position = position * shape[i] + index[i];
  }
  return position;
}

Dims Delinearize(SymInt position, const Dims& shape) {
  Dims index(shape.size());
  const auto outermost = static_cast<size_t>(
      std::ranges::find_if(shape, [](const SymInt& size) { return size != 1; }) - shape.begin());
  for (size_t i = shape.size(); i-- > outermost;) {
    index[i] = i == outermost ? position : Mod(position, shape[i]);
    if (i != outermost) position = FloorDiv(position, shape[i]);
  }
  return index;
}

std::vector<std::pair<size_t, size_t>> MatchingRuns(const Dims& a, const Dims& b) {
  std::vector<std::pair<size_t, size_t>> ends;
  const auto next_end = [&](size_t a_begin, size_t b_begin) {
    for (size_t i = a_begin + 1; i <= a.size(); ++i) {
      const SymInt count = Product(Part(a, a_begin, i));
      SymInt other = 1;
      for (size_t j = b_begin; j < b.size(); ++j) {
        other = other * b[j];
        if (other == count) return std::pair(i, j + 1);
      }
    }
    return std::pair(a.size(), b.size());
  };
  for (std::pair<size_t, size_t> end; end != std::pair(a.size(), b.size());) {
    end = ends.emplace_back(next_end(end.first, end.second));
  }
  return ends;
}

Dims ReshapeIndex(const Dims& index, const Dims& from, const Dims& to) {
  Dims reshaped;
  size_t begin = 0;
  for (const auto& [end, to_end] : MatchingRuns(from, to)) {
    const SymInt position = Linearize(Part(index, begin, end), Part(from, begin, end));
    for (SymInt& i : Delinearize(position, Part(to, reshaped.size(), to_end))) {
      reshaped.push_back(std::move(i));
    }
    begin = end;
  }
  return reshaped;
}

SymInt Replace(const SymInt& value, const SymInt& symbol, const SymInt& by) {
  if (!value.Uses(symbol)) return value;
  return value.Substitute([&](const std::string& name) {
    return name == symbol.name() ? std::optional(by) : std::nullopt;
  });
}

std::optional<SymInt> StrideOf(const SymInt& value, const SymInt& index) {
  if (!value.Uses(index)) return 0;
  const SymInt base = Replace(value, index, 0);
  const SymInt stride = Replace(value, index, 1) - base;
  return !UsesIndex(stride) && base + stride * index == value ? std::optional(stride)
                                                              : std::nullopt;
}

std::optional<AxisSet> CoveringAxes(const Dims& index, const Dims& shape,
                                    const std::vector<Axis>& axes) {
  AxisSet used = 0;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    // Peels off one digit at a time, the lowest first.
    SymInt rest = index[dim];
    SymInt count = 1;
    while (rest != 0) {
      size_t axis = 0;
      while (axis < axes.size() && StrideOf(rest, axes[axis].index) != count) ++axis;
      if (axis == axes.size() || (used & AxisBit(axis)) != 0) return {};
      used |= AxisBit(axis);
      rest = Replace(rest, axes[axis].index, 0);
      count = count * axes[axis].extent;
    }
    if (count != shape[dim]) return {};
  }
  return used;
}

}  // namespace expander
