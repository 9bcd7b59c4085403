// Core ATen's matrix products, distances and Fourier transforms.
#include <cstdint>
#include <string_view>

#include "expanders/aten/builder.h"
#include "expanders/support/arguments.h"
#include "expanders/support/axes.h"
#include "expanders/support/statistics.h"

namespace expander {
namespace {

NodePtr OfRank(const AtenBuilder* ib, std::string_view name, int64_t rank) {
  RequireRank(ib->tensor(name), name, rank);
  return ib->tensor(name);
}

REG_ATEN("mm(Tensor self, Tensor mat2)").SetBody(ATEN_BODY(ib) {
  return {ib->MatMul(OfRank(ib, "self", 2), OfRank(ib, "mat2", 2))};
});

REG_ATEN("bmm(Tensor self, Tensor mat2)").SetBody(ATEN_BODY(ib) {
  const auto a = OfRank(ib, "self", 3);
  return {ib->MatMul(a, WithSize(ib, OfRank(ib, "mat2", 3), 0, a->dim(0)))};
});

REG_ATEN("addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1)")
    .SetBody(ATEN_BODY(ib) {
      return ib->Emit(
          "Gemm", {OfRank(ib, "mat1", 2), OfRank(ib, "mat2", 2), ib->self()},
          {{"alpha", ib->number("alpha").as<double>()}, {"beta", ib->number("beta").as<double>()}});
    });

// ---- Distances ----

NodePtr RowDistances(const AtenBuilder* ib, const NodePtr& a, const NodePtr& b) {
  RequireRankAtLeast(a, "rows", 2);
  RequireRankAtLeast(b, "rows", 2);
  return ib->Apply("Distance",
                   {ib->Unsqueeze(a, -2), ib->Unsqueeze(WithSize(ib, b, -1, a->dim(-1)), -3)},
                   PassOn(ib, {"p"}));
}

// `compute_mode` chooses only between ways to the same value.
REG_ATEN("_cdist_forward(Tensor x1, Tensor x2, float p, int? compute_mode)").SetBody(ATEN_BODY(ib) {
  return {RowDistances(ib, ib->tensor("x1"), ib->tensor("x2"))};
});

REG_ATEN("_pdist_forward(Tensor self, float p=2.)").SetBody(ATEN_BODY(ib) {
  return ib->Emit("UpperTriangle", {RowDistances(ib, OfRank(ib, "self", 2), ib->self())});
});

// ---- Fourier transforms. A complex tensor is one of floats with a last axis of 2. ----

ShapeVector TransformAxes(const AtenBuilder* ib, int64_t rank) {
  auto axes = ib->attr<ShapeVector>("dim");
  Require(!axes.empty(), "dim must not be empty");
  NormalizeAxes(axes, rank);
  for (int64_t& axis : axes) axis = NormalizeAxis(axis, rank);
  return axes;
}

// `y` over the power of the signal's length that "normalization" names. An inverse `Dft` has
// divided by that length already.
NodePtr Rescaled(const AtenBuilder* ib, const NodePtr& y, const NodePtr& signal,
                 const ShapeVector& axes, bool inverse) {
  const auto count = CountAs(ib, CountAlong(signal, axes), y->dtype());
  const auto divisor = ib->Enumerator("normalization", {"1", "root", "length"});
  if (divisor == "root") return inverse ? y * ib->Sqrt(count) : y / ib->Sqrt(count);
  if (inverse) return divisor == "1" ? y * count : y;
  return divisor == "1" ? y : y / count;
}

REG_ATEN("_fft_r2c(Tensor self, int[] dim, int normalization, bool onesided)")
    .ComputeInF32()
    .SetBody(ATEN_BODY(ib) {
      const ShapeVector axes = TransformAxes(ib, ib->self()->rank());
      NodePtr y = ib->Apply("Dft", {ib->Unsqueeze(ib->self(), -1)},
                            PassOn(ib, {"onesided"}, {{"axis", axes.back()}}));
      for (size_t i = 0; i + 1 < axes.size(); ++i) y = ib->Apply("Dft", {y}, {{"axis", axes[i]}});
      return {Rescaled(ib, y, ib->self(), axes, false)};
    });

REG_ATEN("_fft_c2r(Tensor self, int[] dim, int normalization, SymInt last_dim_size)")
    .ComputeInF32()
    .SetBody(ATEN_BODY(ib) {
      NodePtr y = ComplexOperand(ib, ib->self());
      const ShapeVector axes = TransformAxes(ib, y->rank() - 1);
      for (size_t i = 0; i + 1 < axes.size(); ++i)
        y = ib->Apply("Dft", {y}, {{"axis", axes[i]}, {"inverse", true}});
      y = ib->Apply("Dft", {y},
                    {{"axis", axes.back()},
                     {"length", ib->attr("last_dim_size")},
                     {"inverse", true},
                     {"onesided", true}});
      return {Rescaled(ib, ib->Squeeze(y, -1), y, axes, true)};
    });

}  // namespace
}  // namespace expander
