// Determinants, by Gaussian elimination with partial pivoting.
#include "expander/ir_builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// Of each matrix in the last two axes.
REG_EXPANDER_FUNC("Det").Takes("x").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  Require(IsFloat(x->dtype()) && x->rank() >= 2 && !ProvablyDifferent(x->dim(-1), x->dim(-2)),
          "expected square matrices of floats, but found ", x->type());
  const NodePtr one = ib->Full(DimsBefore(x, -2), 1, x->dtype());
  if (x->dim(-1) == 0) return {one};
  const NodePtr rows = IndexAlong(ib, x, -2);

  // Clears column k below the diagonal. The rows above k are not read again.
  const auto eliminate = [&](const NodePtrList& args) -> NodePtrList {
    const NodePtr& k = args[0];
    const auto kth = [&](const NodePtr& matrix, int64_t axis) {
      return ib->Gather(matrix, ib->Unsqueeze(k, 0), axis);
    };
    const NodePtr candidates = ib->Select(rows >= k, ib->Abs(kth(args[2], -1)), -1);
    const NodePtr best = ib->Apply("ArgMax", {candidates}, {{"axis", -2}, {"keepdims", true}});
    const NodePtr swap =
        ib->Select(ib->Equal(rows, k), best, ib->Select(ib->Equal(rows, best), k, rows));
    const NodePtr a = ib->Apply("GatherElements",
                                {args[2], ib->BroadcastTo(swap, args[2]->shape())}, {{"axis", -2}});
    const NodePtr pivot = kth(kth(a, -2), -1);
    const NodePtr factors = ib->Select(ib->Equal(pivot, 0), 0, kth(a, -1) / pivot);
    const NodePtr signed_pivot = ib->Select(ib->Equal(best, k), pivot, -pivot);
    return {args[1], a - factors * kth(a, -2),
            args[3] * ib->Reshape(signed_pivot, args[3]->shape())};
  };
  return {ib->Loop(ib->Scalar(x->dim(-2), DType::kI64), ib->Scalar(true, DType::kBool),
                   {WithSize(ib, x, -1, x->dim(-2)), one}, eliminate)[1]};
});

}  // namespace
}  // namespace expander
