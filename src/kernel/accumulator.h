// The totals of reductions, scans and dot products, and how long sums keep their precision.
#ifndef EXPANDER_KERNEL_ACCUMULATOR_H_
#define EXPANDER_KERNEL_ACCUMULATOR_H_

#include <vector>

#include "kernel/kernel.h"
#include "kernel/loop_builder.h"

namespace expander {

// One step: `total` combined by `op` with one term, or plus the product of two.
Expr Combined(MetaOp op, const Expr& total, const std::vector<Expr>& terms);

// Steps go into `total`. A blocked sum moves that to `carried` every few steps, so that its error
// does not grow with its length. The schedule says where each part lies, and when a block ends.
struct Accumulator {
  const Instr* instr;
  Expr total;
  // Either of a wider dtype, or with the rounding error that it has `lost`.
  Expr carried;
  Expr lost;

  void Start(LoopBuilder& builder) const;
  void EndBlock(LoopBuilder& builder) const;
  // Leaves the result in `total`.
  void Finish(LoopBuilder& builder) const;
};

}  // namespace expander

#endif  // EXPANDER_KERNEL_ACCUMULATOR_H_
