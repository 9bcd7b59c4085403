#include "kernel/loop_ir.h"

#include <array>
#include <optional>
#include <utility>

#include "kernel/kernel.h"

namespace expander {
namespace {

using enum MetaOp;

std::optional<int64_t> NumberOf(const Expr& value) {
  if (value->kind != Expr::Kind::kIndex || !value->index.is_constant()) return {};
  return value->index.constant();
}

}  // namespace

std::string_view NameOf(Intrinsic intrinsic) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"first_item",   "end_item",          "group",
                                       "tid",          "address",           "splat",
                                       "ramp",         "lane_mask",         "reduce_lanes",
                                       "transpose",    "masked_load",       "masked_load_even",
                                       "masked_store", "streaming_store",   "store_fence",
                                       "prefetch",     "prefetch_to_write", "prefetch_stream",
                                       "round_to_f16", "pack_halves",       "low_half",
                                       "high_half",    "divide_tame",       "multiply_add",
                                       "rarely",       "look_up",           "splat_bytes",
                                       "dot_bytes",    "matrix_load",       "matrix_store",
                                       "matrix_scale", "matrix_cast",       "shuffle_xor",
                                       "sync_group",   "sync_subgroup",     "report_fault"});
  static_assert(kNames.size() == static_cast<size_t>(Intrinsic::kReportFault) + 1);
  return kNames[static_cast<size_t>(intrinsic)];
}

Expr::Expr(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}
Expr::Expr(const SymInt& index)
    : Expr(Node{.kind = Kind::kIndex, .type = kIndexType, .index = index}) {}

Expr Expr::operator[](const Expr& index) const {
  Node node = *node_;
  node.operands.push_back(index);
  if (node.operands.size() > node.variable->shape.size()) node.type.lanes = 1;
  return Expr(std::move(node));
}

Expr Expr::As(const ExprType& type) const {
  Node node = *node_;
  node.type = type;
  return Expr(std::move(node));
}

Expr Expr::Moved(const Expr& elements) const {
  Node node = *node_;
  Expr& index = node.operands.back();
  const bool symbolic = index->kind == Kind::kIndex && elements->kind == Kind::kIndex;
  index = symbolic ? Expr(index->index + elements->index) : index + elements;
  return Expr(std::move(node));
}

Expr Expr::Binary(MetaOp op, const Expr& a, const Expr& b) {
  const std::optional<int64_t> x = NumberOf(a);
  const std::optional<int64_t> y = NumberOf(b);
  if (!a->type.is_index()) return Applied(op, {a, y ? Literal(a->type, *y) : b});
  if (x && y) {
    if (op == Add || op == Sub) return op == Add ? *x + *y : *x - *y;
    if (op == Less || op == GreaterEqual) return Literal(DType::kBool, (*x < *y) == (op == Less));
  }
  if (((op == Add || op == Sub) && y == 0) || ((op == Mul || op == Div) && y == 1)) return a;
  return op == Add && x == 0 ? b : Applied(op, {a, b});
}

Expr Literal(const ExprType& type, uint64_t bits) {
  if (bits != 0 && type.lanes > 1) return Splat(Literal(type.dtype, bits), type.lanes);
  return Expr({.kind = Expr::Kind::kConstant, .type = type, .bits = bits});
}

Expr Argument(const SymInt& size) {
  return Expr({.kind = Expr::Kind::kArgument, .type = kIndexType, .index = size});
}

Expr Applied(MetaOp op, std::vector<Expr> operands) {
  const ExprType last = operands.back()->type;
  const ExprType type = IsTest(op) ? ExprType(DType::kBool, last.lanes) : last;
  return Expr({Expr::Kind::kApply, type, std::move(operands), op});
}

Expr Converted(const Expr& value, ExprType type, MetaOp cast) {
  type.lanes = value->type.lanes;
  return value->type == type ? value : Expr({Expr::Kind::kApply, type, {value}, cast});
}

Expr Invoke(Intrinsic intrinsic, const ExprType& type, std::vector<Expr> operands) {
  return Expr({Expr::Kind::kIntrinsic, type, std::move(operands), Add, intrinsic});
}

Expr Splat(const Expr& value, int lanes) {
  if (value->type.lanes == lanes) return value;
  return Invoke(Intrinsic::kSplat, {value->type.dtype, lanes}, {value});
}

Expr Both(const Expr& a, const Expr& b) {
  if (a->kind == Expr::Kind::kConstant) return a->bits != 0 ? b : a;
  if (b->kind == Expr::Kind::kConstant) return b->bits != 0 ? a : b;
  return Applied(LogicalAnd, {a, b});
}

Expr Choice(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  if (condition->kind == Expr::Kind::kConstant) return condition->bits != 0 ? if_true : if_false;
  return Applied(Select, {condition, if_true, if_false});
}

Expr Holds(const Dims& guards) {
  Expr all = Always();
  for (const SymInt& guard : guards) all = Both(all, Expr(guard) >= 0);
  return all;
}

}  // namespace expander
