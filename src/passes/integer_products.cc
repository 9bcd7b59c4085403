#include "passes/integer_products.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "ir/dtype_table.h"
#include "ir/graph_walk.h"
#include "ir/meta_op_table.h"
#include "passes/passes.h"
#include "passes/simplify/rewriter.h"

namespace expander {
namespace {

// A float sum does not wrap, so it may go through i32 only with at most this many terms.
constexpr int64_t kMostByteTerms = INT32_MAX / (255 * 255);
// Ops between a product and the bytes that it reads.
constexpr int kLongestDequantization = 8;

bool IsByte(DType dtype) { return dtype == DType::kU8 || dtype == DType::kI8; }

// (codes - zero) * scale, where an absent parameter changes nothing.
struct QuantizedOperand {
  ValueId codes;
  // In the dtype of the codes.
  ValueId zero = kAbsent;
  ValueId scale = kAbsent;
};

// Reads a value as a `QuantizedOperand` whose codes have a given dtype.
class OperandMatcher {
 public:
  OperandMatcher(Rewriter& r, DType dtype) : r_(r), dtype_(dtype) {}

  std::optional<QuantizedOperand> Match(ValueId id, int depth = 0) {
    const std::optional<MetaOp> op = r_.Hint(id);
    if (!op || depth == kLongestDequantization) return {};
    const Operation& node = *r_.counts().producer(id);
    if (op == MetaOp::Cast) return Centered(id, id, kAbsent);
    if (op == MetaOp::Sub) return Centered(id, node.operands[0], node.operands[1]);
    if (op == MetaOp::Mul) {
      for (const int side : {0, 1}) {
        std::optional<QuantizedOperand> q = Match(node.operands[side], depth + 1);
        if (!q || q->scale != kAbsent || r_.shape(q->codes) != r_.shape(id)) continue;
        q->scale = Unbroadcast(node.operands[1 - side]);
        return q;
      }
    }
    if (op != MetaOp::Pad && InfoOf(*op).op_class != OpClass::kView) return {};
    const std::optional<QuantizedOperand> q = Match(node.operands[0], depth + 1);
    return q ? Moved(*q, *op, node) : std::nullopt;
  }

 private:
  DType DTypeOf(ValueId id) const { return r_.graph().type(id).dtype; }
  ValueId SourceOf(ValueId id) const { return r_.counts().producer(id)->operands.front(); }
  ValueId Number(int64_t value) { return r_.Constant(Tensor::FromInts(dtype_, {}, {value})); }

  ValueId Unbroadcast(ValueId id) const {
    while (r_.Hint(id) == MetaOp::BroadcastTo) id = SourceOf(id);
    return id;
  }

  // Whether it is a view of a constant whose elements all pass the test.
  bool AllOf(ValueId id, const std::function<bool(double)>& test) const {
    while (r_.Hint(id) && InfoOf(*r_.Hint(id)).op_class == OpClass::kView) id = SourceOf(id);
    const std::optional<Tensor> tensor = r_.ConstantOf(id);
    return tensor && std::ranges::all_of(tensor->ToDoubles(), test);
  }

  // Flipping the top bit takes u8 to i8 and back, and moves codes and zero points alike.
  ValueId Flipped(ValueId bytes) {
    if (DTypeOf(bytes) == dtype_) return bytes;
    return r_.Emit("BitXor", {r_.Emit("Bitcast", {bytes}, {{"dst_type", dtype_}}), Number(128)});
  }

  // `id` is `wide` less `zero`, which may be absent.
  std::optional<QuantizedOperand> Centered(ValueId id, ValueId wide, ValueId zero) {
    if (r_.Hint(wide) != MetaOp::Cast || r_.shape(wide) != r_.shape(id)) return {};
    const DType own = DTypeOf(SourceOf(wide));
    if (!IsByte(own)) return {};
    const QuantizedOperand plain{Flipped(SourceOf(wide))};
    const int64_t shift = LowestInt(dtype_) - LowestInt(own);
    if (zero == kAbsent) return QuantizedOperand{plain.codes, shift == 0 ? kAbsent : Number(shift)};

    zero = Unbroadcast(zero);
    const auto is_code = [&](double x) {
      return x == std::trunc(x) && x >= static_cast<double>(LowestInt(own)) &&
             x <= static_cast<double>(HighestInt(own));
    };
    if (r_.Hint(zero) == MetaOp::Cast && DTypeOf(SourceOf(zero)) == own) {
      zero = SourceOf(zero);
    } else if (!AllOf(zero, is_code)) {
      return {};
    }
    if (AllOf(zero, [&](double x) { return x == static_cast<double>(-shift); })) return plain;
    if (const std::optional<Tensor> tensor = r_.ConstantOf(zero)) {
      std::vector<int64_t> values = tensor->Converted(own).ToInts();
      for (int64_t& value : values) value += shift;
      return QuantizedOperand{plain.codes,
                              r_.Constant(Tensor::FromInts(dtype_, tensor->shape(), values))};
    }
    return QuantizedOperand{plain.codes, Flipped(r_.Emit("Cast", {zero}, {{"dst_type", own}}))};
  }

  // A view or a padding of the value is one of its codes.
  std::optional<QuantizedOperand> Moved(QuantizedOperand q, MetaOp op, const Operation& node) {
    for (ValueId* parameter : {&q.zero, &q.scale}) {
      if (*parameter == kAbsent) continue;
      Dims shape = r_.shape(*parameter);
      if (Product(shape) == 1) {
        *parameter = r_.Emit("Reshape", {*parameter}, {{"shape", Dims()}});
        continue;
      }
      if (op != MetaOp::Transpose) return {};
      shape.insert(shape.begin(), r_.shape(q.codes).size() - shape.size(), 1);
      *parameter = r_.EmitLike(node, {r_.Emit("Reshape", {*parameter}, {{"shape", shape}})});
    }
    if (op == MetaOp::Pad && !AllOf(node.operands[1], [](double x) { return x == 0; })) return {};
    q.codes = op == MetaOp::Pad
                  ? r_.EmitLike(node, {q.codes, q.zero == kAbsent ? Number(0) : q.zero})
                  : r_.EmitLike(node, {q.codes});
    return q;
  }

  Rewriter& r_;
  DType dtype_;
};

// sum (a - za)(b - zb) = sum a b - za sum (b - zb) - zb sum a
class IntegerProduct {
 public:
  IntegerProduct(Rewriter& r, Operation node)
      : r_(r),
        node_(std::move(node)),
        result_(r.graph().type(node_.results.front())),
        is_conv_(r.Hint(node_.results.front()) == MetaOp::Conv) {}

  void Rewrite() && {
    if (!Applies()) return;
    auto a = OperandMatcher(r_, DType::kU8).Match(node_.operands[0]);
    const auto b = a ? OperandMatcher(r_, DType::kI8).Match(node_.operands[1]) : std::nullopt;
    if (!b || !HasUniformParameters(*a, 0) || !HasUniformParameters(*b, 1)) return;
    if (is_conv_ && a->zero != kAbsent && !PadWithZeroPoint(*a)) return;

    // The product comes after these, so that it is the one that shares a kernel with what follows.
    const ValueId scale = Combined("Mul", AsResult(a->scale, 0), AsResult(b->scale, 1));
    std::array<ValueId, 2> excess = {kAbsent, kAbsent};
    if (a->zero != kAbsent) {
      const ValueId sums = Sums(Combined("Sub", Wide(b->codes), Wide(b->zero)), 1);
      excess[0] = Combined("Mul", AsResult(Wide(a->zero), 0), sums);
    }
    if (b->zero != kAbsent)
      excess[1] = Combined("Mul", AsResult(Wide(b->zero), 1), Sums(Wide(a->codes), 0));

    ValueId y = r_.EmitLike(node_, {Wide(a->codes), Wide(b->codes)});
    for (const ValueId term : excess) y = Combined("Sub", y, term);
    y = r_.Emit("Cast", {y}, {{"dst_type", result_.dtype}});
    r_.Replace(node_.results.front(), Combined("Mul", y, scale));
  }

 private:
  Dims ShapeOf(int side) const { return r_.shape(node_.operands[side]); }
  int64_t Groups() const { return AttrOf<int64_t>(node_, "groups"); }
  bool IsTransposed(int side) const {
    return AttrOf<bool>(node_, side == 0 ? "transpose_a" : "transpose_b");
  }

  // The axes of an operand that the sum runs along.
  ShapeVector DepthAxes(int side) const {
    const auto rank = std::ssize(ShapeOf(side));
    if (!is_conv_) return {rank - (IsTransposed(side) == (side == 0) ? 2 : 1)};
    ShapeVector axes;
    for (int64_t axis = 1; axis < rank; ++axis) axes.push_back(axis);
    return axes;
  }

  bool Applies() const {
    // With one filter in a group, no instruction has several channels to sum.
    if (is_conv_ && ShapeOf(1).front() == Groups()) return false;
    SymInt terms = 1;
    for (const int64_t axis : DepthAxes(1)) terms = terms * ShapeOf(1)[axis];
    return result_.dtype == DType::kI32 ||
           (result_.dtype == DType::kF32 && terms.max() <= kMostByteTerms);
  }

  // A convolution's own padding would be the code 0, and not the value 0.
  bool PadWithZeroPoint(QuantizedOperand& x) {
    const auto before = AttrOf<Dims>(node_, "pads_before");
    const auto after = AttrOf<Dims>(node_, "pads_after");
    const Dims none(before.size());
    if (before == none && after == none) return true;
    if (Product(r_.shape(x.zero)) != 1) return false;
    const auto of_all_axes = [](Dims pads) {
      pads.insert(pads.begin(), 2, 0);
      return pads;
    };
    x.codes = r_.Emit("Pad", {x.codes, r_.Emit("Reshape", {x.zero}, {{"shape", Dims()}})},
                      {{"before", of_all_axes(before)}, {"after", of_all_axes(after)}});
    node_.attrs["pads_before"] = node_.attrs["pads_after"] = none;
    return true;
  }

  Dims Aligned(ValueId id, int side) const {
    Dims shape = r_.shape(id);
    shape.insert(shape.begin(), ShapeOf(side).size() - shape.size(), 1);
    return shape;
  }

  bool HasUniformParameters(const QuantizedOperand& q, int side) const {
    return std::ranges::all_of(std::array{q.zero, q.scale}, [&](ValueId id) {
      return id == kAbsent || std::ranges::all_of(DepthAxes(side), [&](int64_t axis) {
               return Aligned(id, side)[axis] == 1;
             });
    });
  }

  // What broadcasts against an operand, and is uniform along the sum, now does so against the
  // result.
  ValueId AsResult(ValueId id, int side) {
    if (id < 0) return id;
    Dims shape = Aligned(id, side);
    if (Product(shape) == 1) {
      shape.clear();
    } else if (is_conv_ && side == 1) {
      shape.pop_back();
    } else if (!is_conv_ && IsTransposed(side)) {
      std::swap(shape.end()[-1], shape.end()[-2]);
    }
    return r_.Emit("Reshape", {id}, {{"shape", shape}});
  }

  // Of the terms that an operand gives to each result.
  ValueId Sums(ValueId x, int side) {
    if (!is_conv_ || side == 1) {
      return AsResult(r_.Emit("ReduceSum", {x}, {{"axis", DepthAxes(side)}, {"keepdims", true}}),
                      side);
    }
    Dims filters = ShapeOf(1);
    filters.front() = Groups();
    const ValueId one = r_.Constant(Tensor::FromInts(DType::kI32, {}, {1}));
    ValueId sums = r_.EmitLike(node_, {x, r_.Emit("BroadcastTo", {one}, {{"shape", filters}})});
    if (Groups() == 1) return sums;
    Dims shape = *result_.shape;
    shape[1] = 1;
    shape.insert(shape.begin() + 1, Groups());
    sums = r_.Emit("Reshape", {sums}, {{"shape", shape}});
    shape[2] = FloorDiv(ShapeOf(1).front(), Groups());
    sums = r_.Emit("BroadcastTo", {sums}, {{"shape", shape}});
    return r_.Emit("Reshape", {sums}, {{"shape", *result_.shape}});
  }

  ValueId Wide(ValueId id) {
    return id == kAbsent ? id : r_.Emit("Cast", {id}, {{"dst_type", DType::kI32}});
  }

  // An absent operand changes nothing.
  ValueId Combined(std::string_view op, ValueId a, ValueId b) {
    if (a == kAbsent || b == kAbsent) return a == kAbsent ? b : a;
    return r_.Emit(op, {a, b});
  }

  Rewriter& r_;
  Operation node_;
  const TensorType result_;
  const bool is_conv_;
};

}  // namespace

Graph WithIntegerProducts(Graph graph, const Target& target) {
  const auto holds_bytes = [](const ValueInfo& value) { return IsByte(value.type.dtype); };
  if (std::ranges::none_of(graph.values, holds_bytes)) return graph;
  Meanings meanings(target.processor, 0);
  Rewriter r(graph, target, meanings, {});
  r.Walk([&](const Operation& node) {
    const std::optional<MetaOp> op = r.Hint(node.results.front());
    if (op && InfoOf(*op).op_class == OpClass::kContraction) IntegerProduct(r, node).Rewrite();
  });
  return RemoveDeadCode(std::move(graph));
}

}  // namespace expander
