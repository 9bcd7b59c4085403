// The builder's meta-ops, and the operators that spell them.
#include <algorithm>
#include <cmath>
#include <limits>

#include "emitter/expansion_context.h"
#include "expander/ir_builder.h"
#include "ir/meta_op_table.h"

namespace expander {
namespace {

DefaultIrBuilder BuilderFor(const Operand& a, const Operand& b) {
  DefaultIrBuilder builder(nullptr, "");
  builder.Init(Borrow((a.node() ? a : b).node()->emitter()), nullptr, nullptr, "");
  return builder;
}

bool IsBool(const Operand& a, const Operand& b) {
  return (a.node() ? a : b).node()->dtype() == DType::kBool;
}

NodePtr And(const Operand& a, const Operand& b) {
  return IsBool(a, b) ? BuilderFor(a, b).LogicalAnd(a, b) : BuilderFor(a, b).BitAnd(a, b);
}

NodePtr Or(const Operand& a, const Operand& b) {
  return IsBool(a, b) ? BuilderFor(a, b).LogicalOr(a, b) : BuilderFor(a, b).BitOr(a, b);
}

}  // namespace

NodePtr IrBuilder::EmitMeta(MetaOp op, NodePtrList operands,
                            std::initializer_list<Param> params) const {
  Call call{
      .op = std::string(MetaOpStr[op]), .operands = std::move(operands), .processor = processor_};
  auto info = InfoOf(op).params.begin();
  for (const Param& param : params) {
    if (param.node()) {
      call.operands.push_back(param.node());
    } else {
      call.attrs.emplace(info->name, param.value());
    }
    ++info;
  }
  const NodePtrList results = e->EmitCall(call);
  Require(!results.empty(), "the emitter gave no result for ", call.op);
  return results.front();
}

NodePtrList IrBuilder::Unify(std::initializer_list<Operand> operands) const {
  const auto* typed = std::ranges::find_if(operands, [](const Operand& x) { return !x.number(); });
  const bool real = std::ranges::any_of(
      operands, [](const Operand& x) { return x.number().kind() == Attr::Kind::kFloat; });
  const DType of_numbers = real ? DType::kF32 : DType::kI64;
  const DType dtype = typed != operands.end() ? typed->node()->dtype() : of_numbers;
  if (!IsNumeric(dtype)) typed->node()->shape();
  NodePtrList nodes;
  for (const Operand& operand : operands) {
    const Attr& number = operand.number();
    if (number.kind() == Attr::Kind::kFloat && !IsFloat(dtype)) {
      const auto value = number.as<double>();
      Require(std::trunc(value) == value, "the number ", value, " is not a value of ", dtype);
    }
    nodes.push_back(number ? Scalar(number, dtype) : operand.node());
  }
  return nodes;
}

#define EXPANDER_UNARY(name) \
  NodePtr IrBuilder::name(const NodePtr& x) const { return EmitMeta(MetaOp::name, {x}, {}); }
#define EXPANDER_BINARY(name)                                             \
  NodePtr IrBuilder::name(const Operand& lhs, const Operand& rhs) const { \
    return EmitMeta(MetaOp::name, Unify({lhs, rhs}), {});                 \
  }
#define EXPANDER_REDUCTION(name)                                                              \
  NodePtr IrBuilder::name(const NodePtr& x, const Param& axis, const Param& keepdims) const { \
    return EmitMeta(MetaOp::name, {x}, {axis, keepdims});                                     \
  }
// clang-format off
EXPANDER_UNARY(Abs) EXPANDER_UNARY(Neg) EXPANDER_UNARY(Floor) EXPANDER_UNARY(Round)
EXPANDER_UNARY(Reciprocal) EXPANDER_UNARY(Sqrt) EXPANDER_UNARY(Rsqrt) EXPANDER_UNARY(Exp)
EXPANDER_UNARY(Log) EXPANDER_UNARY(Erf) EXPANDER_UNARY(Sin) EXPANDER_UNARY(Cos)
EXPANDER_UNARY(Tanh) EXPANDER_UNARY(Sinh) EXPANDER_UNARY(Cosh) EXPANDER_UNARY(IsInf)
EXPANDER_UNARY(IsNan) EXPANDER_UNARY(LogicalNot) EXPANDER_UNARY(Shape)

EXPANDER_BINARY(Add) EXPANDER_BINARY(Sub) EXPANDER_BINARY(Mul) EXPANDER_BINARY(Div)
EXPANDER_BINARY(Rem) EXPANDER_BINARY(Maximum) EXPANDER_BINARY(Minimum) EXPANDER_BINARY(Equal)
EXPANDER_BINARY(Greater) EXPANDER_BINARY(GreaterEqual) EXPANDER_BINARY(Less)
EXPANDER_BINARY(LessEqual) EXPANDER_BINARY(LogicalAnd) EXPANDER_BINARY(LogicalOr)
EXPANDER_BINARY(BitAnd) EXPANDER_BINARY(BitOr) EXPANDER_BINARY(BitXor)
EXPANDER_BINARY(ShiftLeft) EXPANDER_BINARY(ShiftRight)

EXPANDER_REDUCTION(ReduceSum) EXPANDER_REDUCTION(ReduceProd)
EXPANDER_REDUCTION(ReduceMax) EXPANDER_REDUCTION(ReduceMin)

NodePtr IrBuilder::Fma(const Operand& a, const Operand& b, const Operand& c) const {
  return EmitMeta(MetaOp::Fma, Unify({a, b, c}), {});
}
// clang-format on

NodePtr IrBuilder::Select(const NodePtr& cond, const Operand& true_case,
                          const Operand& false_case) const {
  const NodePtrList cases = Unify({true_case, false_case});
  return EmitMeta(MetaOp::Select, {cond, cases[0], cases[1]}, {});
}

NodePtr IrBuilder::Cast(const NodePtr& x, const Param& dst_type) const {
  return EmitMeta(MetaOp::Cast, {x}, {dst_type});
}

NodePtr IrBuilder::Bitcast(const NodePtr& x, DType dst_type) const {
  return EmitMeta(MetaOp::Bitcast, {x}, {dst_type});
}

NodePtr IrBuilder::BroadcastTo(const NodePtr& x, const Param& shape) const {
  return EmitMeta(MetaOp::BroadcastTo, {x}, {shape});
}

NodePtr IrBuilder::Reshape(const NodePtr& x, const Param& shape) const {
  return EmitMeta(MetaOp::Reshape, {x}, {shape});
}

NodePtr IrBuilder::Transpose(const NodePtr& x, const Param& perm) const {
  return EmitMeta(MetaOp::Transpose, {x}, {perm});
}

NodePtr IrBuilder::StridedSlice(const NodePtr& x, const Param& begin, const Param& end,
                                const Param& strides) const {
  return EmitMeta(MetaOp::StridedSlice, {x}, {begin, end, strides});
}

NodePtr IrBuilder::Concat(const NodePtrList& inputs, const Param& axis) const {
  return EmitMeta(MetaOp::Concat, inputs, {axis});
}

NodePtr IrBuilder::Gather(const NodePtr& param, const NodePtr& indices, const Param& axis) const {
  return EmitMeta(MetaOp::Gather, {param, indices}, {axis});
}

NodePtr IrBuilder::Pad(const NodePtr& x, const Param& before, const Param& after,
                       const Operand& value) const {
  return EmitMeta(MetaOp::Pad, Unify({x, value}), {before, after});
}

NodePtr IrBuilder::Unfold(const NodePtr& x, int64_t axis, const SymInt& size, int64_t stride,
                          int64_t dilation) const {
  return EmitMeta(MetaOp::Unfold, {x}, {axis, size, stride, dilation});
}

NodePtr IrBuilder::Iota(const SymInt& size) const { return EmitMeta(MetaOp::Iota, {}, {size}); }

NodePtr IrBuilder::Sizes(const Dims& sizes) const {
  return EmitMeta(MetaOp::Sizes, {}, {sizes, ShapeVector{std::ssize(sizes)}});
}

NodePtr IrBuilder::MatMul(const NodePtr& a, const NodePtr& b, const Param& transpose_a,
                          const Param& transpose_b) const {
  return EmitMeta(MetaOp::MatMul, {a, b}, {transpose_a, transpose_b});
}

NodePtr IrBuilder::Conv(const NodePtr& x, const NodePtr& w, const Param& strides,
                        const Param& dilations, const Param& pads_before, const Param& pads_after,
                        int64_t groups) const {
  return EmitMeta(MetaOp::Conv, {x, w}, {strides, dilations, pads_before, pads_after, groups});
}

NodePtr IrBuilder::Cumulate(const NodePtr& x, int64_t axis, const std::string& combine) const {
  return EmitMeta(MetaOp::Cumulate, {x}, {axis, combine});
}

NodePtr IrBuilder::ArgSort(const NodePtr& x, int64_t axis, bool descending) const {
  return EmitMeta(MetaOp::ArgSort, {x}, {axis, descending});
}

NodePtr IrBuilder::TensorScatterAdd(const NodePtr& input, const NodePtr& indices,
                                    const NodePtr& update) const {
  return EmitMeta(MetaOp::TensorScatterAdd, {input, indices, update}, {});
}

NodePtr IrBuilder::Scatter(const NodePtr& input, const NodePtr& indices, const NodePtr& update,
                           const std::string& combine) const {
  return EmitMeta(MetaOp::Scatter, {input, indices, update}, {combine});
}

NodePtr IrBuilder::Assign(const NodePtr& dst, const NodePtr& src) const {
  return EmitMeta(MetaOp::Assign, {dst, src}, {});
}

NodePtrList IrBuilder::If(const NodePtr& cond, const Branch& then_branch,
                          const Branch& else_branch) const {
  const auto region = [](const Branch& branch) {
    return Region{[&branch](const NodePtrList& /*arguments*/) { return branch(); }};
  };
  return Emit("If", {cond},
              {{"then_branch", region(then_branch)}, {"else_branch", region(else_branch)}});
}

NodePtrList IrBuilder::Loop(const NodePtr& max_trips, const NodePtr& cond,
                            const NodePtrList& carried,
                            const std::function<NodePtrList(const NodePtrList&)>& body) const {
  NodePtrList operands = {max_trips, cond};
  operands.insert(operands.end(), carried.begin(), carried.end());
  return Emit("Loop", std::move(operands), {{"body", Region{body}}});
}

#define EXPANDER_OPERATOR(symbol, function)                                                      \
  NodePtr operator symbol(const NodePtr& lhs, const NodePtr& rhs) { return function(lhs, rhs); } \
  NodePtr operator symbol(const NodePtr& lhs, const Operand& rhs) { return function(lhs, rhs); } \
  NodePtr operator symbol(const Operand& lhs, const NodePtr& rhs) { return function(lhs, rhs); }
EXPANDER_OPERATOR(+, BuilderFor(lhs, rhs).Add)
EXPANDER_OPERATOR(-, BuilderFor(lhs, rhs).Sub)
EXPANDER_OPERATOR(*, BuilderFor(lhs, rhs).Mul)
EXPANDER_OPERATOR(/, BuilderFor(lhs, rhs).Div)
EXPANDER_OPERATOR(<, BuilderFor(lhs, rhs).Less)
EXPANDER_OPERATOR(<=, BuilderFor(lhs, rhs).LessEqual)
EXPANDER_OPERATOR(>, BuilderFor(lhs, rhs).Greater)
EXPANDER_OPERATOR(>=, BuilderFor(lhs, rhs).GreaterEqual)
EXPANDER_OPERATOR(&, And)
EXPANDER_OPERATOR(|, Or)

NodePtr operator~(const NodePtr& x) {
  return IsBool(x, x) ? BuilderFor(x, x).LogicalNot(x) : BuilderFor(x, x).BitXor(x, -1);
}

NodePtr operator-(const NodePtr& x) { return BuilderFor(x, x).Neg(x); }

}  // namespace expander
