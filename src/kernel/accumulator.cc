#include "kernel/accumulator.h"

namespace expander {

Expr Combined(MetaOp op, const Expr& total, const std::vector<Expr>& terms) {
  if (terms.size() == 1) return Applied(op, {total, terms[0]});
  if (!IsFloat(total->type.dtype)) return total + terms[0] * terms[1];
  return Applied(MetaOp::Fma, {terms[0], terms[1], total});
}

void Accumulator::Start(LoopBuilder& builder) const {
  for (const Expr& part : {total, carried, lost}) {
    if (part.defined()) builder.Assign(part, Literal(part->type, instr->bits));
  }
}

void Accumulator::EndBlock(LoopBuilder& builder) const {
  if (!carried.defined()) return;
  if (lost.defined()) {
    // Kahan's method. An infinite sum has lost nothing, though the formula would say NaN.
    const Expr term = builder.Let("term", total + lost);
    const Expr sum = builder.Let("sum", carried + term);
    builder.Assign(
        lost, Choice(Applied(MetaOp::IsInf, {sum}), Literal(sum->type), term - (sum - carried)));
    builder.Assign(carried, sum);
  } else {
    builder.Assign(carried, Combined(instr->op, carried, {Converted(total, carried->type)}));
  }
  builder.Assign(total, Literal(total->type, instr->bits));
}

void Accumulator::Finish(LoopBuilder& builder) const {
  if (carried.defined())
    builder.Assign(total, Combined(instr->op, total, {Converted(carried, total->type)}));
}

}  // namespace expander
