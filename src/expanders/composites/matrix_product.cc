// Matrix products.
#include <cmath>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

NodePtr Scaled(const IrBuilder* ib, const NodePtr& x, std::string_view factor_name) {
  const auto factor = ib->attr<double>(factor_name);
  Require(IsFloat(x->dtype()) || factor == std::trunc(factor), factor_name,
          " must be a whole number for ", x->dtype(), ", but is ", factor);
  return factor == 1 ? x : x * factor;
}

// NumPy's matmul: a vector counts as a row on the left and as a column on the right.
REG_EXPANDER_FUNC("MatrixProduct").Takes("a, b").SetBody(BODYFUNC(ib) {
  const auto& a = ib->input(0);
  const auto& b = ib->input(1);
  RequireRankAtLeast(a, "a", 1);
  RequireRankAtLeast(b, "b", 1);
  auto y = ib->MatMul(a->rank() == 1 ? ib->Unsqueeze(a, 0) : a,
                      b->rank() == 1 ? ib->Unsqueeze(b, 1) : b);
  if (a->rank() == 1) y = ib->Squeeze(y, -2);
  return {b->rank() == 1 ? ib->Squeeze(y, -1) : y};
});

// alpha a b, where a b itself may be past the range of f16.
REG_EXPANDER_FUNC("ScaledProduct").Takes("a, b; alpha").ComputeInF32().SetBody(BODYFUNC(ib) {
  return {Scaled(ib, ib->Apply("MatrixProduct", ib->inputs()), "alpha")};
});

NodePtr AlphaTerm(const IrBuilder* ib) {
  const auto& a = ib->input(0);
  const auto& b = ib->input(1);
  const bool flip_a = ib->attr<bool>("transpose_a");
  const bool flip_b = ib->attr<bool>("transpose_b");
  const auto product = ib->MatMul(a, b, flip_a, flip_b);
  if (a->dtype() != DType::kF16 || std::abs(ib->attr<double>("alpha")) >= 1)
    return Scaled(ib, product, "alpha");
  return ib->Apply("ScaledProduct",
                   {flip_a ? ib->MoveAxis(a, -1, -2) : a, flip_b ? ib->MoveAxis(b, -1, -2) : b},
                   PassOn(ib, {"alpha"}));
}

// As in BLAS, `c` is not read when beta is 0, so a NaN in it stays out.
REG_EXPANDER_FUNC("Gemm")
    .Takes("a, b, c?; alpha=1.0, beta=1.0, transpose_a=false, transpose_b=false")
    .SetBody(BODYFUNC(ib) {
      const auto y = AlphaTerm(ib);
      if (!ib->has_input(2) || ib->attr<double>("beta") == 0) return {y};
      return {y + ib->BroadcastTo(Scaled(ib, ib->input(2), "beta"), y->shape())};
    });

// Multiplies each group of the rows of x by its own matrix of w [groups, k, n]. Group i ends before
// row ends[i], and rows past the last group give zeros.
REG_EXPANDER_FUNC("GroupedProduct").Takes("x, w, ends").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto& w = ib->input(1);
  RequireRank(x, "x", 2);
  RequireRank(w, "w", 3);
  const auto ends = ib->Cast(WithShape(ib, ib->input(2), "ends", {w->dim(0)}), DType::kI64);
  const auto bounds = ib->Clamp(ib->Pad(ends, {1}, {0}, 0), 0, x->dim(0));
  const auto step = [&](const NodePtrList& args) -> NodePtrList {
    const Dims range = ib->SizesIn(ib->Gather(bounds, args[0] + ib->Iota(2), 0));
    const SymInt first = Max(range[0], 0);
    const auto rows = ib->Slice(x, 0, first, Max(range[1], 0));
    const auto places = ib->Unsqueeze(ib->Iota(rows->dim(0)) + first, 1);
    return {args[1],
            ib->Scatter(args[2], places, ib->MatMul(rows, ib->Gather(w, args[0], 0)), "assign")};
  };
  return ib->Loop(ib->Scalar(w->dim(0), DType::kI64), ib->Scalar(true, DType::kBool),
                  {ib->Full({x->dim(0), w->dim(2)}, 0, x->dtype())}, step);
});

}  // namespace
}  // namespace expander
