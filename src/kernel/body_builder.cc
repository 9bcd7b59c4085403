#include "kernel/body_builder.h"

#include <algorithm>

#include "expander/error.h"
#include "kernel/accumulator.h"

namespace expander {
namespace {

using Kind = Instr::Kind;

// Passing this in makes one kernel of those that work on different slices of a buffer.
Expr BaseOf(const Kernel& kernel, int buffer) {
  const Instr& first = *std::ranges::find(kernel.instrs, buffer, &Instr::buffer);
  const SymInt base = WithoutIndices(first.offset);
  const bool is_part = !first.gathers() && Typical(kernel.CountOf(first.axes)) <=
                                               Typical(kernel.buffers[buffer].elements) / 2;
  return is_part || (base.min() >= 0 && base != 0) ? Argument(base) : 0;
}

}  // namespace

BodyBuilder::BodyBuilder(const Kernel& kernel)
    : kernel_(kernel), ranges_(kernel), values_(kernel.instrs.size()) {
  result_.launch.buffers = kernel.buffers;
  result_.launch.checks = kernel.checks;
  result_.launch.flops = kernel.Flops();
  for (size_t axis = 0; axis < kernel.axes.size(); ++axis)
    Name(kernel.axes[axis].index, Text("ix", axis));
  for (const KernelBuffer& buffer : kernel.buffers) {
    const auto slot = static_cast<int>(result_.arguments.size());
    bases_.push_back(BaseOf(kernel, slot));
    result_.arguments.push_back(
        NewVariable({.name = Text("b", slot),
                     .type = buffer.dtype == DType::kBool ? DType::kU8 : buffer.dtype,
                     .shape = {buffer.elements},
                     .space = Space::kGlobal,
                     .slot = slot,
                     .read_only = !buffer.written}));
  }
  for (InstrId id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel[id];
    if (instr.kind == Kind::kCheckedIndex) Name(instr.symbol, Text("d", id));
    if (instr.kind == Kind::kConstant) values_[id] = Literal(instr.dtype, instr.bits);
  }
}

void BodyBuilder::Bind(InstrId id, const Expr& value) {
  shadowed_.emplace_back(id, std::exchange(values_[id], value));
}

std::vector<Stmt> BodyBuilder::Collect(Body body) {
  const size_t outer = shadowed_.size();
  std::vector<Stmt> statements = LoopBuilder::Collect(body);
  for (; shadowed_.size() > outer; shadowed_.pop_back())
    values_[shadowed_.back().first] = shadowed_.back().second;
  return statements;
}

std::vector<InstrId> BodyBuilder::Missing(const std::vector<InstrId>& roots) const {
  const auto known = [&](InstrId id) { return Knows(id); };
  std::vector<InstrId> unknown = roots;
  std::erase_if(unknown, known);
  return Needed(kernel_, unknown, known);
}

Expr BodyBuilder::ElementOf(const Instr& access, const SymInt& offset) const {
  const Expr& base = bases_[access.buffer];
  return result_.arguments[access.buffer][base + (offset - base->index)];
}

void BodyBuilder::Emit(InstrId id, const Expr& condition) {
  const Instr& instr = kernel_[id];
  NameCheckedIndices(instr);
  if (instr.kind == Kind::kStore) {
    return If(Both(condition, Holds(instr.guards)), [&] {
      Assign(ElementOf(instr, instr.offset), Encoded(instr, ValueOf(instr.operands[0])));
    });
  }
  if (instr.kind == Kind::kCheckedIndex) {
    Bind(id, Let(instr.symbol, 0));
    // A fixed index is an offset too.
    Expr index = ValueOf(instr.operands[0]);
    const auto fixed = static_cast<int64_t>(index->bits);
    if (index->kind == Expr::Kind::kConstant && std::in_range<int32_t>(fixed))
      index = Converted(Argument(fixed), DType::kI64);
    CheckIndex(instr, index, instr.guards, ValueOf(id));
  } else if (instr.combines()) {
    return Assign(TotalOf(id, 0), Evaluate(id));
  } else if (!Knows(id)) {
    Bind(id, Let(Text("v", id), Evaluate(id)));
    if (instr.kind == Kind::kScan) Assign(TotalOf(id, 0), ValueOf(id));
  }
  if (HasPlace(id)) Assign(PlaceOf(id), ValueOf(id));
}

Expr BodyBuilder::Evaluate(InstrId id) {
  const Instr& instr = kernel_[id];
  if (instr.kind == Kind::kIndex) return IndexValue(instr.offset);
  if (instr.kind == Kind::kTest) return Holds(instr.guards);
  if (instr.kind == Kind::kLoad) {
    return Choice(Holds(instr.guards), Decoded(instr, ElementOf(instr, instr.offset)),
                  Literal(instr.dtype));
  }
  std::vector<Expr> operands;
  for (const InstrId operand : instr.operands) operands.push_back(ValueOf(operand));
  return instr.kind == Kind::kApply ? Arithmetic(instr, std::move(operands))
                                    : Combined(instr.op, TotalOf(id, 0), operands);
}

Expr BodyBuilder::Arithmetic(const Instr& instr, std::vector<Expr> operands) const {
  const Expr first = operands.front();
  if (ranges_.IsIdleClamp(instr)) return first;
  if (ranges_.IsTameQuotient(instr))
    return Invoke(Intrinsic::kTameDivide, first->type, std::move(operands));
  if (instr.to_half) return Invoke(Intrinsic::kRoundToHalf, first->type, {first});
  if (instr.op == MetaOp::Cast || instr.op == MetaOp::Bitcast)
    return Converted(first, instr.dtype, instr.op);
  return Applied(instr.op, std::move(operands));
}

Expr BodyBuilder::Decoded(const Instr& load, const Expr& elements) {
  if (load.dtype != DType::kBool) return Converted(elements, load.dtype);
  return Applied(MetaOp::LogicalNot, {Equals(Converted(elements, DType::kU32), 0)});
}

Expr BodyBuilder::Encoded(const Instr& store, const Expr& values) const {
  return Converted(store.dtype == DType::kBool ? Converted(values, DType::kU32) : values,
                   result_.arguments[store.buffer]->type);
}

void BodyBuilder::CheckIndex(const Instr& check, const Expr& index, const Dims& guards,
                             const Expr& into) {
  const Expr size = check.offset;
  const Expr narrow = Converted(index, kIndexType);
  const Expr within =
      Both(index >= Converted(Expr(0) - size, DType::kI64), index < Converted(size, DType::kI64));
  const auto report = [&] {
    Call(Intrinsic::kReportFault, {Literal(DType::kU32, check.bits), index});
  };
  If(
      within,
      [&] { Assign(into, Converted(Choice(narrow < 0, narrow + size, narrow), into->type)); },
      [&] {
        If(Holds(guards), report);
        Assign(into, Converted(0, into->type));
      });
}

void BodyBuilder::NameCheckedIndices(const Instr& instr) {
  for (const InstrId id : instr.operands) {
    if (kernel_[id].kind == Kind::kCheckedIndex && !values_[id].defined() && IsStaged(id))
      Let(kernel_[id].symbol, PlaceOf(id));
  }
}

}  // namespace expander
