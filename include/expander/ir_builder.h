// Everything needed to write an expander:
//
//   REG_EXPANDER_FUNC("Softsign").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
//     const auto& x = ib->input(0);
//     return {x / (1 + ib->Abs(x))};
//   });
#ifndef EXPANDER_IR_BUILDER_H_
#define EXPANDER_IR_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "expander/emitter.h"
#include "expander/error.h"
#include "expander/registry.h"

namespace expander {

// A node, or a number or size that takes the dtype of the op's other operands.
class Operand {
 public:
  Operand(NodePtr node) : node_(std::move(node)) {}
  template <typename T>
    requires(std::is_arithmetic_v<T> && !std::is_same_v<T, bool>)
  Operand(T number) : number_(number) {}
  Operand(const SymInt& size) : number_(size) {}

  const NodePtr& node() const { return node_; }
  const Attr& number() const { return number_; }

 private:
  NodePtr node_;
  Attr number_;
};

// A static parameter, such as an axis or a shape: given directly, or as a node that holds it.
class Param {
 public:
  Param(NodePtr node) : node_(std::move(node)) {}
  Param(std::initializer_list<SymInt> list) : value_(Dims(list)) {}
  template <typename T>
    requires std::is_constructible_v<Attr, const T&>
  Param(const T& value) : value_(value) {}

  const NodePtr& node() const { return node_; }
  const Attr& value() const { return value_; }

 private:
  NodePtr node_;
  Attr value_;
};

// What the driver knows beyond the operands and attributes.
class ExpansionContext;

class IrBuilder {
 public:
  IrBuilder() = default;
  virtual ~IrBuilder() = default;

  // `inputs` and `attrs` are borrowed, and must outlive the expansion.
  void Init(const EmitterPtr& emitter, const NodePtrList* inputs, const Attrs* attrs,
            const std::string& processor);
  // The op's results in order, or nothing to decline.
  virtual NodePtrList Expand() = 0;

  // ---- The op being expanded ----

  const NodePtrList& inputs() const { return *inputs_; }
  const NodePtr& input(size_t i) const;
  // False past the end and for an absent optional operand.
  bool has_input(size_t i) const;
  const Attrs& attrs() const { return *attrs_; }
  ValuePtr attr(std::string_view key) const;
  template <typename T>
  T attr(std::string_view key) const {
    const Attr& value = RequiredAttr(key);
    try {
      return value.as<T>();
    } catch (const Error& error) {
      Fail("attribute ", key, ": ", error.what());
    }
  }
  const std::string& processor() const { return processor_; }
  // How many results the source node has; 0 when the caller takes what the body gives.
  size_t num_results() const;
  // The opset in which ONNX forms are to be written.
  int64_t onnx_opset() const;
  // Whether the target has tensors of `dtype`. A way that only widens is of no use without.
  bool TargetHolds(DType dtype) const;
  // `return ib->Decline("why");` declines with a reason that errors and `--explain` show.
  NodePtrList Decline(std::string reason) const;

  // ---- Constants and known values ----

  template <typename T>
  NodePtr Value(const T& value) const {
    return e->EmitValue(Attr(value));
  }
  NodePtr Tensor(const ShapeVector& values) const;
  template <typename T>
    requires std::is_arithmetic_v<T>
  NodePtr Tensor(T value, const TypePtr& type) const {
    return Scalar(value, type.type_id());
  }
  NodePtr Tensor(TypeId data_type, const ShapeVector& shape, const void* data,
                 TypeId src_data_type) const;
  // A rank-0 tensor of a number or a size.
  NodePtr Scalar(const Attr& value, DType dtype) const;
  // An absent optional operand.
  NodePtr None() const { return e->EmitValue({}); }
  // Tensors held together only while expanding; see `Node::members`.
  NodePtr Sequence(NodePtrList members) const;
  // A value that serves to type a kept op. The expander declines if it has to be computed.
  NodePtr Unavailable(TensorType type, const std::string& reason) const;

  // An integer tensor's elements as sizes. Unknown ones are read when the graph runs.
  Dims SizesIn(const NodePtr& node) const;
  // The real values, for axes and the like. Where they come from a graph input, an executable
  // compiles once for each value of it, and `Expand` asks for it in `ExpandOptions::constants`.
  expander::Tensor ConstantIn(const NodePtr& node) const;
  ShapeVector IntsIn(const NodePtr& node) const { return ConstantIn(node).ToInts(); }
  // Whether `ConstantIn` gives the value, or an executable will cheaply compile again so that it
  // does.
  bool WillBeConstant(const NodePtr& node) const;
  // The real value of a size, obtained in the same way. Avoid it: it costs a compilation per size.
  int64_t StaticSize(const SymInt& size) const;
  // For the library's own expanders; not promised. One symbol as an i64[1], read from the tensor
  // that defines it.
  NodePtr ReadSymbol(const SymInt& symbol) const;

  // ---- Other ops, by name ----

  NodePtrList Emit(std::string op, NodePtrList operands, Attrs attrs = {}) const;
  // The first result of `Emit`.
  NodePtr Apply(std::string op, NodePtrList operands, Attrs attrs = {}) const;
  // In a form (see `RegHelper::AsForm`): `op` gives the results of the op being expanded, and takes
  // over their types. It is not expanded further, so this declines unless the target takes it.
  NodePtrList EmitInstead(std::string op, NodePtrList operands, Attrs attrs = {}) const;
  // For the library's own expanders; not promised. As `Emit`, but empty unless the target takes the
  // op or one of its forms. A form that is running is not tried again.
  NodePtrList EmitWhole(std::string op, NodePtrList operands, Attrs attrs = {}) const;

  // ---- Element-wise meta-ops. Operands broadcast, and must share one dtype. ----

  NodePtr Abs(const NodePtr& x) const;
  NodePtr Neg(const NodePtr& x) const;
  NodePtr Floor(const NodePtr& x) const;
  NodePtr Round(const NodePtr& x) const;  // Ties to even.
  NodePtr Reciprocal(const NodePtr& x) const;
  NodePtr Sqrt(const NodePtr& x) const;
  NodePtr Rsqrt(const NodePtr& x) const;
  NodePtr Exp(const NodePtr& x) const;
  NodePtr Log(const NodePtr& x) const;
  NodePtr Erf(const NodePtr& x) const;
  NodePtr Sin(const NodePtr& x) const;
  NodePtr Cos(const NodePtr& x) const;
  NodePtr Tanh(const NodePtr& x) const;
  NodePtr Sinh(const NodePtr& x) const;
  NodePtr Cosh(const NodePtr& x) const;
  NodePtr IsInf(const NodePtr& x) const;
  NodePtr IsNan(const NodePtr& x) const;
  NodePtr LogicalNot(const NodePtr& x) const;
  NodePtr Add(const Operand& lhs, const Operand& rhs) const;
  NodePtr Sub(const Operand& lhs, const Operand& rhs) const;
  NodePtr Mul(const Operand& lhs, const Operand& rhs) const;
  NodePtr Div(const Operand& lhs, const Operand& rhs) const;      // Integers truncate.
  NodePtr Rem(const Operand& lhs, const Operand& rhs) const;      // Exact, with the sign of `lhs`.
  NodePtr Maximum(const Operand& lhs, const Operand& rhs) const;  // NaN wins; a tie gives `lhs`.
  NodePtr Minimum(const Operand& lhs, const Operand& rhs) const;
  NodePtr Equal(const Operand& lhs, const Operand& rhs) const;
  NodePtr Greater(const Operand& lhs, const Operand& rhs) const;
  NodePtr GreaterEqual(const Operand& lhs, const Operand& rhs) const;
  NodePtr Less(const Operand& lhs, const Operand& rhs) const;
  NodePtr LessEqual(const Operand& lhs, const Operand& rhs) const;
  NodePtr LogicalAnd(const Operand& lhs, const Operand& rhs) const;
  NodePtr LogicalOr(const Operand& lhs, const Operand& rhs) const;
  NodePtr BitAnd(const Operand& lhs, const Operand& rhs) const;
  NodePtr BitOr(const Operand& lhs, const Operand& rhs) const;
  NodePtr BitXor(const Operand& lhs, const Operand& rhs) const;
  NodePtr ShiftLeft(const Operand& lhs, const Operand& rhs) const;
  NodePtr ShiftRight(const Operand& lhs, const Operand& rhs) const;         // Arithmetic if signed.
  NodePtr Fma(const Operand& a, const Operand& b, const Operand& c) const;  // a*b + c
  NodePtr Select(const NodePtr& cond, const Operand& true_case, const Operand& false_case) const;
  NodePtr Cast(const NodePtr& x, const Param& dst_type) const;
  NodePtr Bitcast(const NodePtr& x, DType dst_type) const;

  // ---- Movement meta-ops ----

  NodePtr BroadcastTo(const NodePtr& x, const Param& shape) const;
  NodePtr Reshape(const NodePtr& x, const Param& shape) const;
  NodePtr Transpose(const NodePtr& x, const Param& perm) const;
  NodePtr StridedSlice(const NodePtr& x, const Param& begin, const Param& end,
                       const Param& strides) const;
  NodePtr Concat(const NodePtrList& inputs, const Param& axis) const;
  // A negative index counts from the end; one out of range is an error when the graph runs.
  NodePtr Gather(const NodePtr& param, const NodePtr& indices, const Param& axis) const;
  // One amount per axis; a negative one crops. `value` is a scalar.
  NodePtr Pad(const NodePtr& x, const Param& before, const Param& after,
              const Operand& value) const;
  // Sliding windows along `axis`, which becomes two: out[.., i, k, ..] = x[.., i*stride +
  // k*dilation, ..], for k < size and every i whose window fits.
  NodePtr Unfold(const NodePtr& x, int64_t axis, const SymInt& size, int64_t stride,
                 int64_t dilation) const;
  // 0, 1, ..., size - 1 as i64.
  NodePtr Iota(const SymInt& size) const;
  NodePtr Shape(const NodePtr& x) const;
  // Sizes as an i64 tensor of rank 1.
  NodePtr Sizes(const Dims& sizes) const;

  // ---- Meta-ops that combine elements. An empty `axis` list means every axis. ----

  NodePtr ReduceSum(const NodePtr& x, const Param& axis, const Param& keepdims) const;
  NodePtr ReduceProd(const NodePtr& x, const Param& axis, const Param& keepdims) const;
  NodePtr ReduceMax(const NodePtr& x, const Param& axis, const Param& keepdims) const;
  NodePtr ReduceMin(const NodePtr& x, const Param& axis, const Param& keepdims) const;
  // Ranks of 2 and up; leading axes broadcast.
  NodePtr MatMul(const NodePtr& a, const NodePtr& b, const Param& transpose_a = false,
                 const Param& transpose_b = false) const;
  // x [N, C, spatial...] with w [O, C/groups, window...]; one stride, dilation and pad per axis.
  NodePtr Conv(const NodePtr& x, const NodePtr& w, const Param& strides, const Param& dilations,
               const Param& pads_before, const Param& pads_after, int64_t groups) const;
  // The inclusive running "add" or "mul".
  NodePtr Cumulate(const NodePtr& x, int64_t axis, const std::string& combine) const;
  // The stable order as i64. NaN counts as the largest value.
  NodePtr ArgSort(const NodePtr& x, int64_t axis, bool descending) const;
  NodePtr TensorScatterAdd(const NodePtr& input, const NodePtr& indices,
                           const NodePtr& update) const;
  // As `TensorScatterAdd`, in index order, by "assign", "add", "mul", "max" or "min".
  NodePtr Scatter(const NodePtr& input, const NodePtr& indices, const NodePtr& update,
                  const std::string& combine) const;

  // ---- State and control flow ----

  NodePtr Assign(const NodePtr& dst, const NodePtr& src) const;
  using Branch = std::function<NodePtrList()>;
  NodePtrList If(const NodePtr& cond, const Branch& then_branch, const Branch& else_branch) const;
  // ONNX's Loop. `body` maps (i, cond, carried...) to (cond, carried..., scanned...), and may be
  // called more than once. The results are the last carried values, then the scanned ones stacked.
  NodePtrList Loop(const NodePtr& max_trips, const NodePtr& cond, const NodePtrList& carried,
                   const std::function<NodePtrList(const NodePtrList&)>& body) const;

  // ---- Shorthands ----

  NodePtr Log1p(const NodePtr& x) const { return Apply("Log1p", {x}); }
  NodePtr Expm1(const NodePtr& x) const { return Apply("Expm1", {x}); }
  NodePtr Sigmoid(const NodePtr& x) const { return Apply("Sigmoid", {x}); }
  NodePtr NotEqual(const Operand& lhs, const Operand& rhs) const;
  // `high` wins over `low`, and NaN stays.
  NodePtr Clamp(const NodePtr& x, const Operand& low, const Operand& high) const;
  NodePtr Full(const Dims& shape, const Attr& value, DType dtype) const;
  // `axis` is a position in the result.
  NodePtr Unsqueeze(const NodePtr& x, int64_t axis) const;
  NodePtr Squeeze(const NodePtr& x, int64_t axis) const;
  NodePtr MoveAxis(const NodePtr& x, int64_t from, int64_t to) const;
  // Python's begin:end:stride along one axis.
  NodePtr Slice(const NodePtr& x, int64_t axis, const SymInt& begin, const SymInt& end,
                int64_t stride = 1) const;

 protected:
  EmitterPtr e;  // NOLINT(readability-identifier-naming): the name is MindSpore's.

 private:
  const Attr& RequiredAttr(std::string_view key) const;
  ExpansionContext& context() const;
  Call CallOf(std::string op, NodePtrList operands, Attrs attrs) const;
  NodePtr EmitMeta(MetaOp op, NodePtrList operands, std::initializer_list<Param> params) const;
  NodePtrList Unify(std::initializer_list<Operand> operands) const;

  const NodePtrList* inputs_ = nullptr;
  const Attrs* attrs_ = nullptr;
  std::string processor_;
};

// The builder behind `REG_EXPANDER_FUNC`.
class DefaultIrBuilder : public IrBuilder {
 public:
  DefaultIrBuilder(ExpandFunc func, std::string name)
      : func_(std::move(func)), name_(std::move(name)) {}

  NodePtrList Expand() override { return func_(this); }
  const EmitterPtr& emitter() const { return e; }
  const std::string& name() const { return name_; }

 private:
  ExpandFunc func_;
  std::string name_;
};

// At least one side must be a node.
#define EXPANDER_DECLARE_OPERATOR(symbol)                          \
  NodePtr operator symbol(const NodePtr& lhs, const NodePtr& rhs); \
  NodePtr operator symbol(const NodePtr& lhs, const Operand& rhs); \
  NodePtr operator symbol(const Operand& lhs, const NodePtr& rhs)
EXPANDER_DECLARE_OPERATOR(+);
EXPANDER_DECLARE_OPERATOR(-);
EXPANDER_DECLARE_OPERATOR(*);
EXPANDER_DECLARE_OPERATOR(/);
EXPANDER_DECLARE_OPERATOR(<);
EXPANDER_DECLARE_OPERATOR(<=);
EXPANDER_DECLARE_OPERATOR(>);
EXPANDER_DECLARE_OPERATOR(>=);
// Logical for bool and bitwise for integers, as is `~`.
EXPANDER_DECLARE_OPERATOR(&);
EXPANDER_DECLARE_OPERATOR(|);
#undef EXPANDER_DECLARE_OPERATOR
NodePtr operator~(const NodePtr& x);
NodePtr operator-(const NodePtr& x);

// Usual grounds for declining.
bool CheckAllFormatsSame(const IrBuilder* ib);
bool CheckAllDataTypeSame(const IrBuilder* ib);
bool CheckAttrs(const IrBuilder* ib, const std::vector<std::string>& names);

}  // namespace expander

#define BODYFUNC(ib) \
  []([[maybe_unused]] const ::expander::DefaultIrBuilder* ib) -> ::expander::NodePtrList

#endif  // EXPANDER_IR_BUILDER_H_
