// The primitives. `docs/ir.md` gives the parameters and the exact meaning of each. A release may
// append more, so give a `switch` over them a default.
#ifndef EXPANDER_META_OP_H_
#define EXPANDER_META_OP_H_

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace expander {

// clang-format off
#define EXPANDER_META_OPS(X)                                                                     \
  X(Abs) X(Add) X(Assign) X(BroadcastTo) X(Cast) X(Concat) X(Div) X(Equal) X(Exp) X(Gather)      \
  X(Greater) X(GreaterEqual) X(IsInf) X(IsNan) X(Less) X(LessEqual) X(Log) X(LogicalAnd)         \
  X(LogicalOr) X(LogicalNot) X(MatMul) X(Mul) X(Neg) X(ReduceMax) X(ReduceMin) X(ReduceSum)      \
  X(Reshape) X(Rsqrt) X(Reciprocal) X(Select) X(Shape) X(Sqrt) X(StridedSlice) X(Sub) X(Tanh)    \
  X(Cosh) X(Sinh) X(TensorScatterAdd) X(Transpose)                                               \
  X(Floor) X(Round) X(Erf) X(Sin) X(Cos) X(Maximum) X(Minimum) X(Rem) X(Fma) X(Bitcast)          \
  X(BitAnd) X(BitOr) X(BitXor) X(ShiftLeft) X(ShiftRight) X(Iota) X(Pad) X(Unfold) X(Conv)       \
  X(ReduceProd) X(Cumulate) X(ArgSort) X(Scatter) X(Sizes) X(ReadSizes) X(If) X(Loop)
// clang-format on

#define EXPANDER_ENUMERATOR(name) name,
enum class MetaOp { EXPANDER_META_OPS(EXPANDER_ENUMERATOR) };
#undef EXPANDER_ENUMERATOR

// Names by enumerator: `MetaOpStr[MetaOp::Add]` is "Add".
inline constexpr struct MetaOpNames {
#define EXPANDER_NAME(name) std::string_view(#name),
  static constexpr std::array kAll{EXPANDER_META_OPS(EXPANDER_NAME)};
#undef EXPANDER_NAME
  constexpr std::string_view operator[](MetaOp op) const { return kAll[static_cast<size_t>(op)]; }
  constexpr std::string_view operator[](size_t op) const { return kAll.at(op); }
} MetaOpStr;  // NOLINT(readability-identifier-naming): the name is MindSpore's.

#undef EXPANDER_META_OPS

std::optional<MetaOp> MetaOpNamed(std::string_view name);

}  // namespace expander

#endif  // EXPANDER_META_OP_H_
