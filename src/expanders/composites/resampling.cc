// Resampling along one axis, at the coordinates `positions / denominator`. They are kept as
// fractions of integers, since a rounded coordinate puts a tie on the wrong side.
#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"
#include "expanders/support/interpolation.h"

namespace expander {
namespace {

NodePtr Positions(const IrBuilder* ib) {
  const auto& positions = ib->input(1);
  Require(positions->dtype() == DType::kI64 && positions->rank() == 1,
          "expected a vector of i64 positions, but found ", positions->type());
  Require(ib->attr<SymInt>("denominator").max() > 0, "the denominator must be positive");
  return positions;
}

REG_EXPANDER_FUNC("SampleNearest")
    .Takes(R"(x, positions; axis, denominator=1, rounding="floor")")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const auto axis = ib->attr<int64_t>("axis");
      const auto one = ib->attr<SymInt>("denominator");
      const auto rounding =
          ChoiceOf(ib, "rounding", {"floor", "ceil", "round_prefer_floor", "round_prefer_ceil"});
      const SymInt nudge = rounding == "floor"               ? 0
                           : rounding == "ceil"              ? one - 1
                           : rounding == "round_prefer_ceil" ? FloorDiv(one, 2)
                                                             : FloorDiv(one - 1, 2);
      return {ib->Gather(x, ib->Clamp((Positions(ib) + nudge) / one, 0, x->dim(axis) - 1), axis)};
    });

// `widen`, a fraction of at least 1, stretches the filter against aliasing. Samples past an end
// repeat it, or with `exclude_outside` give up their weight to the others.
REG_EXPANDER_FUNC("Interpolate")
    .Takes(R"(x, positions; axis, denominator=1, filter="linear", cubic_a=-0.75, widen=[1, 1], )"
           "exclude_outside=false")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = FloatInput(ib);
      const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), x->rank());
      const InterpolationFilter filter{ChoiceOf(ib, "filter", {"linear", "cubic"}) == "cubic",
                                       ib->attr<double>("cubic_a")};
      const auto widen = ib->attr<Dims>("widen");
      Require(widen.size() == 2, "widen needs a numerator and a denominator, but is ", widen);
      const auto real = [&](const SymInt& count) { return CountAs(ib, count, x->dtype()); };

      const auto one = ib->attr<SymInt>("denominator");
      const auto positions = Positions(ib);
      const SymInt radius = CeilDiv(filter.radius() * widen[0], widen[1]);
      const auto taps = ib->Apply("FloorDiv", {positions, ib->Scalar(one, DType::kI64)}) +
                        ib->Unsqueeze(ib->Iota(2 * radius) + (1 - radius), 1);
      auto offsets = ib->Cast(taps * one - positions, x->dtype()) / real(one);
      const bool widened = widen[0] != widen[1];
      if (widened) offsets = offsets * (real(widen[1]) / real(widen[0]));
      auto weights = filter.Weight(ib, offsets);

      const auto inside = ib->Clamp(taps, 0, x->dim(axis) - 1);
      const bool exclude = ib->attr<bool>("exclude_outside");
      if (exclude) weights = ib->Select(ib->Equal(inside, taps), weights, 0);
      if (exclude || widened) {
        const auto total = ib->ReduceSum(weights, 0, true);
        weights = weights / ib->Select(ib->Equal(total, 0), 1, total);
      }
      weights = WithTrailingAxes(ib, weights, x->rank() - axis - 1);
      return {ib->ReduceSum(ib->Gather(x, inside, axis) * weights, axis, false)};
    });

}  // namespace
}  // namespace expander
