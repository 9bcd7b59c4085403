// Operand and attribute conventions that the families of ops share.
#ifndef EXPANDER_EXPANDERS_SUPPORT_CONVENTIONS_H_
#define EXPANDER_EXPANDERS_SUPPORT_CONVENTIONS_H_

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "expander/ir_builder.h"

namespace expander {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A string attribute that must be one of `choices`.
inline std::string ChoiceOf(const IrBuilder* ib, std::string_view name,
                            std::initializer_list<std::string_view> choices) {
  auto value = ib->attr<std::string>(name);
  Require(std::ranges::count(choices, value) > 0, name, " must be one of ", choices, ", but is \"",
          value, "\"");
  return value;
}

inline int64_t PositiveAttr(const IrBuilder* ib, std::string_view name) {
  const auto value = ib->attr<int64_t>(name);
  Require(value > 0, name, " must be positive, but is ", value);
  return value;
}

// An attribute that names a float type by its number in ONNX.
inline DType FloatTypeAttr(const IrBuilder* ib, std::string_view name) {
  const auto code = ib->attr<int64_t>(name);
  for (const DType dtype : {DType::kF32, DType::kF64, DType::kF16, DType::kBF16}) {
    if (code == static_cast<int64_t>(dtype)) return dtype;
  }
  Fail(name, " must name a float type, but is ", code);
}

// Those of the named attributes that the op has, to hand on to another op.
inline Attrs PassOn(const IrBuilder* ib, std::initializer_list<std::string_view> names,
                    Attrs more = {}) {
  for (const std::string_view name : names) {
    if (const Attr value = ib->attr(name)) more.emplace(name, value);
  }
  return more;
}

// The body of an op that is `op` under another name, with the same operands and attributes.
inline ExpandFunc SameAs(std::string op) {
  return [op = std::move(op)](const DefaultIrBuilder* ib) {
    Attrs attrs = ib->attrs();
    attrs.erase("opset");
    return ib->Emit(op, ib->inputs(), attrs);
  };
}

// The body of an op that joins any number of operands by the binary `op`.
inline ExpandFunc LeftFold(std::string op) {
  return [op = std::move(op)](const DefaultIrBuilder* ib) -> NodePtrList {
    NodePtr total = ib->input(0);
    for (size_t i = 1; i < ib->inputs().size(); ++i) total = ib->Apply(op, {total, ib->input(i)});
    return {total};
  };
}

// An op that the model names by an attribute, and that must keep the type of `x`.
inline NodePtr ApplyActivation(const IrBuilder* ib, const std::string& op, const NodePtr& x,
                               const Attrs& attrs) {
  NodePtr y = ib->Apply(op, {x}, attrs);
  Require(y->type() == x->type(), op, " is no activation: it turns ", x->type(), " into ",
          y->type());
  return y;
}

// Exporters often give a scalar the shape [1].
inline NodePtr AsScalar(const IrBuilder* ib, const NodePtr& x, std::string_view name) {
  Require(!ProvablyDifferent(Product(x->shape()), 1), name, " must be a scalar, but is ",
          x->type());
  return x->rank() == 0 ? x : ib->Reshape(x, Dims{});
}

// Whether operand `i` is given, which rules out the attribute `name` that it stands for.
inline bool HasOperandFor(const IrBuilder* ib, size_t i, std::string_view name) {
  Require(!ib->has_input(i) || !ib->attr(name), name, " is both an operand and an attribute");
  return ib->has_input(i);
}

// Some operands may be left out by passing an empty tensor.
inline bool IsGiven(const IrBuilder* ib, size_t operand) {
  return ib->has_input(operand) && Product(ib->input(operand)->shape()) != 0;
}

inline void RequireRank(const NodePtr& x, std::string_view name, int64_t rank) {
  Require(x->rank() == rank, "expected ", name, " of rank ", rank, ", but found ", x->type());
}

inline void RequireRankAtLeast(const NodePtr& x, std::string_view name, int64_t rank) {
  Require(x->rank() >= rank, "expected ", name, " of rank ", rank, " or more, but found ",
          x->type());
}

inline void RequireFloat(const NodePtr& x) {
  Require(IsFloat(x->dtype()), "expected a float operand, but found ", x->type());
}

// `x` itself, refused unless it has this shape. What the symbols leave open is checked in the run.
inline NodePtr WithShape(const IrBuilder* ib, NodePtr x, std::string_view name, const Dims& shape) {
  Require(std::ranges::equal(x->shape(), shape, std::not_fn(ProvablyDifferent)), "expected ", name,
          " of shape ", shape, ", but found ", x->type());
  // A reshape checks only the count of elements, so the axes change one at a time.
  Dims reached = x->shape();
  for (size_t i = 0; i < shape.size(); ++i) {
    if (std::exchange(reached[i], shape[i]) != shape[i]) x = ib->Reshape(x, reached);
  }
  return x;
}

inline Dims Joined(std::initializer_list<Dims> parts) {
  Dims dims;
  for (const Dims& part : parts) dims.insert(dims.end(), part.begin(), part.end());
  return dims;
}

// The sizes of the axes from `axis` on, and of those before it. It may count from the end.
inline Dims DimsFrom(const NodePtr& x, int64_t axis) {
  RequireRankAtLeast(x, "an operand", std::abs(axis));
  return {(axis < 0 ? x->shape().end() : x->shape().begin()) + axis, x->shape().end()};
}
inline Dims DimsBefore(const NodePtr& x, int64_t axis) {
  return {x->shape().begin(), x->shape().end() - std::ssize(DimsFrom(x, axis))};
}

// first, first + 1, ..., last - 1.
inline ShapeVector AxesBetween(int64_t first, int64_t last) {
  ShapeVector axes;
  for (int64_t axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

// `x` with `count` more axes of size 1 at its end, so that it broadcasts over as many.
inline NodePtr WithTrailingAxes(const IrBuilder* ib, const NodePtr& x, int64_t count) {
  return ib->Reshape(x, Joined({x->shape(), Dims(count, 1)}));
}

// The float type in which to compute on elements of `dtype`.
inline DType WorkingFloat(DType dtype) { return dtype == DType::kF64 ? dtype : DType::kF32; }

// A count as a float scalar.
inline NodePtr CountAs(const IrBuilder* ib, const SymInt& count, DType dtype) {
  return ib->Cast(ib->Scalar(count, DType::kI64), dtype);
}

// The `count` sizes that an integer tensor holds.
inline Dims ExtentsIn(const IrBuilder* ib, const NodePtr& node, std::string_view name,
                      size_t count) {
  Dims sizes = ib->SizesIn(node);
  Require(sizes.size() == count, name, " needs ", count, " entries, but is ", node->type());
  for (SymInt& size : sizes) {
    Require(size.max() >= 0, name, " must not be negative, but holds ", size);
    if (size.kind() == SymInt::Kind::kSymbol) size = Max(size, 0);
  }
  return sizes;
}

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_SUPPORT_CONVENTIONS_H_
