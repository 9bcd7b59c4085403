#include "passes/legalize/mask_arithmetic.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "ir/graph_walk.h"
#include "ir/shapes.h"
#include "passes/legalize/facts.h"
#include "passes/legalize/number_conversion.h"

namespace expander {
namespace {

// A choice by index stores one index for each element.
constexpr int64_t kMostChosenByIndex = int64_t{1} << 20;

NodePtr Difference(const NodePtr& a, const NodePtr& b, const Range& b_range) {
  return b_range.Is(0) ? a : a - b;
}

}  // namespace

MaskArithmetic::MaskArithmetic(TypeConverter& converter)
    : converter_(converter),
      ib_(converter.builder()),
      dtype_(CarrierOf(converter.target(), DType::kBool)) {
  if (dtype_ == DType::kBool) return;
  ForEachNode(converter.source().body, [&](const Operation& node) {
    if (node.op == "Cast") {
      const auto earlier = cast_from_.find(node.operands.front());
      cast_from_[node.results.front()] =
          earlier != cast_from_.end() ? earlier->second : node.operands.front();
    }
    if (node.op != "IsNan" && node.op != "Select") return;
    for (const ValueId id : node.operands)
      mended_.insert(cast_from_.contains(id) ? cast_from_[id] : id);
  });
}

NodePtr MaskArithmetic::Convert(MetaOp op, const Operation& node) {
  if (dtype_ == DType::kBool) return nullptr;
  const ValueId a = node.operands.front();
  const ValueId b = node.operands.back();
  const bool gives_mask = converter_.DTypeOf(node.results.front()) == DType::kBool;
  // clang-format off
  switch (op) {
    case MetaOp::LogicalNot:   return Not(Mask(a));
    case MetaOp::LogicalAnd:   return converter_.ranges().Of(a).Is(1)   ? Mask(b)
                                      : converter_.ranges().Of(b).Is(1) ? Mask(a)
                                                                        : Mask(a) * Mask(b);
    case MetaOp::LogicalOr:    return ib_->Maximum(Mask(a), Mask(b));
    case MetaOp::Greater:      return Exceeds(Operands(a, b));
    case MetaOp::Less:         return Exceeds(Operands(b, a));
    case MetaOp::GreaterEqual: return Not(Exceeds(Operands(b, a)));
    case MetaOp::LessEqual:    return Not(Exceeds(Operands(a, b)));
    case MetaOp::Equal:        return Not(Differs(Operands(a, b)));
    case MetaOp::IsNan:        return IsNan(a);
    case MetaOp::Select:       return Choose(node);
    case MetaOp::Cast:         return gives_mask ? NonZero(a) : nullptr;
    case MetaOp::IsInf:        break;
    default:                   return nullptr;
  }
  // clang-format on
  const NodePtr x = converter_.Compact(a, converter_.Carrier(a));
  return Positive(ib_->Abs(x) - LargestFinite(x->dtype()), /*whole=*/true);
}

NodePtr MaskArithmetic::Not(const NodePtr& mask) {
  if (const auto found = negated_.find(GraphWriter::IdOf(mask)); found != negated_.end())
    return found->second;
  if (const Attr value = mask->GetValue(); value && mask->rank() == 0)
    return ib_->Scalar(1 - value.as<Tensor>().GetDouble(0), dtype_);
  const NodePtr result = 1 - mask;
  negated_[GraphWriter::IdOf(result)] = mask;
  return result;
}

NodePtr MaskArithmetic::Positive(const NodePtr& x, bool whole) const {
  if (!whole) return ib_->Cast(ib_->Apply("Step", {x}), dtype_);
  return ib_->Apply("Clip", {ib_->Cast(x, dtype_), ib_->Scalar(0, dtype_), ib_->Scalar(1, dtype_)});
}

// An integer that is not 0 is not 0 as a float either, however it is rounded.
NodePtr MaskArithmetic::NonZero(ValueId id) {
  const Range& range = converter_.ranges().Of(id);
  const NodePtr x = converter_.Compact(id, range.whole ? dtype_ : converter_.Carrier(id));
  if (range.whole && range.IsWithin({0, 1})) return x;
  return Positive(range.low < 0 ? ib_->Abs(x) : x, range.whole);
}

// Rounding keeps the order of two integers as long as one of them is exact. So as a rule they are
// compared as floats, where their difference cannot wrap around.
MaskArithmetic::Compared MaskArithmetic::Operands(ValueId a, ValueId b) {
  const Range& a_range = converter_.ranges().Of(a);
  const Range& b_range = converter_.ranges().Of(b);
  DType dtype = converter_.Carrier(a);
  if (IsFloat(converter_.DTypeOf(a))) {
    const auto is_number = [&](ValueId id) { return converter_.ranges().Of(id).IsBounded(); };
    const auto is_known = [&](ValueId id) { return converter_.ranges().ConstantOf(id) != nullptr; };
    if (!is_number(a) && !is_number(b) && !is_known(a) && !is_known(b)) {
      converter_.Assume("without bool, a comparison is assumed to meet no NaN or equal infinities");
    } else {
      converter_.Assume("without bool, a comparison is assumed to meet no NaN");
    }
  } else if (a_range.IsWithin(ExactIntegers(dtype_)) || b_range.IsWithin(ExactIntegers(dtype_))) {
    dtype = dtype_;
  } else {
    converter_.Assume(Text("the ", converter_.DTypeOf(a), " values that it compares, and their ",
                           "difference, are assumed to be exact in ", dtype));
    if (IsUnsigned(dtype)) dtype = dtype_;
  }
  return {converter_.Compact(a, dtype), converter_.Compact(b, dtype), a_range, b_range};
}

// Infinity less infinity is NaN, so an infinite constant gives way to the largest number.
NodePtr MaskArithmetic::Exceeds(const Compared& x) {
  if (x.a_range.high <= x.b_range.low) return ib_->Scalar(0, dtype_);
  if (x.a_range.low > x.b_range.high) return ib_->Scalar(1, dtype_);
  if (x.b_range.Is(-kInf)) return Not(Positive(-LargestFinite(x.a->dtype()) - x.a, true));
  if (x.a_range.Is(kInf)) return Not(Positive(x.b - LargestFinite(x.b->dtype()), true));
  return Positive(Difference(x.a, x.b, x.b_range), x.a_range.whole && x.b_range.whole);
}

NodePtr MaskArithmetic::Differs(const Compared& x) {
  const Compared swapped{x.b, x.a, x.b_range, x.a_range};
  if (x.a_range.low >= x.b_range.high) return Exceeds(x);
  if (x.b_range.low >= x.a_range.high) return Exceeds(swapped);
  const bool whole = x.a_range.whole && x.b_range.whole;
  const NodePtr difference = Difference(x.a, x.b, x.b_range);
  return Positive(ib_->Abs(whole ? ib_->Cast(difference, dtype_) : difference), whole);
}

NodePtr MaskArithmetic::Guarded(const Operation& node, const NodePtr& operand) {
  if (node.results.size() != 1 || node.operands.size() != 1 ||
      !mended_.contains(node.results.front()) ||
      !converter_.ranges().Of(node.operands.front()).expects_infinity) {
    return operand;
  }
  const Operation* softmax = converter_.ranges().CanonicalOf(node);
  if (softmax == nullptr || softmax->op != "Softmax") return operand;
  const auto axis = softmax->attrs.find("axis");
  const NodePtr top =
      ib_->ReduceMax(operand, axis != softmax->attrs.end() ? axis->second : Attr(-1), true);
  const double lowest = -LargestFinite(operand->dtype());
  empty_rows_[node.results.front()] = Positive(lowest - top, /*whole=*/true);
  return ib_->Maximum(operand, lowest);
}

NodePtr MaskArithmetic::IsNan(ValueId id) {
  converter_.Assume("without bool, a NaN cannot be found, and its operand is assumed to hold none");
  const auto found = empty_rows_.find(cast_from_.contains(id) ? cast_from_[id] : id);
  return found != empty_rows_.end() ? found->second : ib_->Scalar(0, dtype_);
}

// Right only where both cases are finite.
NodePtr MaskArithmetic::Weighed(const NodePtr& mask, const Compared& cases) {
  const auto& [a, b, a_range, b_range] = cases;
  const auto weighed = [&](const NodePtr& weight, const NodePtr& x, const Range& range) {
    return range.Is(1) ? ib_->Cast(weight, x->dtype()) : ib_->Cast(weight, x->dtype()) * x;
  };
  if (b_range.Is(0)) return weighed(mask, a, a_range);
  if (a_range.Is(0)) return weighed(Not(mask), b, b_range);
  if (IsInteger(a->dtype())) return b + ib_->Cast(mask, a->dtype()) * (a - b);
  return weighed(mask, a, a_range) + weighed(Not(mask), b, b_range);
}

NodePtr MaskArithmetic::Choose(const Operation& node) {
  const NodePtr mask = Mask(node.operands[0]);
  const ValueId a = node.operands[1];
  const ValueId b = node.operands[2];
  if (const Attr value = mask->GetValue()) {
    const Range range = RangeOf(value.as<Tensor>());
    if (range.low == range.high)
      return converter_.Compact(range.Is(1) ? a : b, converter_.Carrier(a));
  }
  if (IsFloat(converter_.DTypeOf(a))) return ChooseFloats(node, mask);
  const DType dtype = IntegerWorkDType(converter_, MetaOp::Select, node);
  return Weighed(mask, {converter_.Compact(a, dtype), converter_.Compact(b, dtype),
                        converter_.ranges().Of(a), converter_.ranges().Of(b)});
}

NodePtr MaskArithmetic::ChooseFloats(const Operation& node, const NodePtr& mask) {
  const DType dtype = converter_.Carrier(node.operands[1]);
  Compared cases{
      converter_.Compact(node.operands[1], dtype), converter_.Compact(node.operands[2], dtype),
      converter_.ranges().Of(node.operands[1]), converter_.ranges().Of(node.operands[2])};
  const Range room{-LargestFinite(dtype), LargestFinite(dtype)};
  const auto is_finite = [&](const NodePtr& x, const Range& range) {
    return x->GetValue() ? range.IsBounded() : range.IsWithin(room);
  };
  const bool finite = is_finite(cases.a, cases.a_range) && is_finite(cases.b, cases.b_range);
  const IsolatedOperand some{{dtype, Dims{2}}};
  const bool blends = converter_.CanCompute({.op = "Blend", .results = {0}}, {some, some, some});
  if (cases.a_range.expects_nan || cases.b_range.expects_nan || (!finite && !blends)) {
    if (NodePtr chosen = ChooseByIndex(node, mask)) return chosen;
  }
  // A constant NaN would always win, so the choice stays, and is reported.
  if ((cases.a->GetValue() && cases.a_range.expects_nan) ||
      (cases.b->GetValue() && cases.b_range.expects_nan)) {
    return nullptr;
  }
  if (!cases.a->GetValue() || !cases.b->GetValue()) {
    converter_.Assume(Text("without bool, the case that is not chosen is assumed to be ",
                           finite || blends ? "no NaN" : "finite"));
  }
  if (finite) return Weighed(mask, cases);
  if (blends) return ib_->Apply("Blend", {ib_->Cast(mask, dtype), cases.a, cases.b});
  for (NodePtr* x : {&cases.a, &cases.b}) {
    if (!(*x)->GetValue() || RangeOf((*x)->GetValue().as<Tensor>()).IsBounded()) continue;
    converter_.Assume(Text("an infinite case becomes a large ", dtype));
    const auto tensor = (*x)->GetValue().as<Tensor>();
    std::vector<double> values = tensor.ToDoubles();
    for (double& value : values) value = std::clamp(value, room.low / 2, room.high / 2);
    *x = ib_->Value(Tensor::FromDoubles(dtype, tensor.shape(), values));
  }
  return Weighed(mask, cases);
}

// The one way that keeps out a NaN: the mask says which half of both cases to read. Null if the
// target cannot.
NodePtr MaskArithmetic::ChooseByIndex(const Operation& node, const NodePtr& mask) {
  const Dims& shape = *converter_.source().type(node.results.front()).shape;
  const DType dtype = converter_.Carrier(node.operands[1]);
  const DType index = CarrierOf(converter_.target(), DType::kI32);
  if (!IsStatic(shape) || Product(shape).constant() > kMostChosenByIndex || !IsInteger(index))
    return nullptr;
  const IsolatedOperand table{{dtype, Dims{2}}};
  const IsolatedOperand indices{{index, Dims{2}}};
  const auto can = [&](const char* op, const std::vector<IsolatedOperand>& operands, Attrs attrs) {
    return converter_.CanCompute({.op = op, .results = {0}, .attrs = std::move(attrs)}, operands);
  };
  if (!can("Gather", {table, indices}, {{"axis", 0}}) ||
      !can("Concat", {table, table}, {{"axis", 0}}) || !can("Add", {indices, indices}, {}) ||
      !can("Mul", {indices, indices}, {})) {
    return nullptr;
  }
  const SymInt count = Product(shape);
  const auto flat = [&](ValueId id) {
    return ib_->Reshape(ib_->BroadcastTo(converter_.Compact(id, dtype), shape), {count});
  };
  const NodePtr own = ib_->Reshape(ib_->Cast(ib_->Iota(count), index), shape);
  return ib_->Gather(ib_->Concat({flat(node.operands[2]), flat(node.operands[1])}, 0),
                     ib_->Cast(mask, index) * count.constant() + own, 0);
}

}  // namespace expander
