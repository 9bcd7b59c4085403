// Resampling along one axis, at the coordinates `positions / denominator`. They are kept as
// fractions of integers, since a rounded coordinate puts a tie on the wrong side.
#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"
#include "expanders/support/interpolation.h"
#include "expanders/support/matrices.h"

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

// The samples that `Interpolate` weighs, by their step from the one at or before each position.
class Taps {
 public:
  explicit Taps(const IrBuilder* ib)
      : ib_(ib),
        axis_(NormalizeAxis(ib->attr<int64_t>("axis"), FloatInput(ib)->rank())),
        filter_{ChoiceOf(ib, "filter", {"linear", "cubic"}) == "cubic",
                ib->attr<double>("cubic_a")},
        widen_(ib->attr<Dims>("widen")) {
    Require(widen_.size() == 2, "widen needs a numerator and a denominator, but is ", widen_);
  }

  int64_t axis() const { return axis_; }
  SymInt length() const { return ib_->input(0)->dim(axis_); }
  // The steps run from 1 - radius to radius.
  SymInt radius() const { return CeilDiv(filter_.radius() * widen_[0], widen_[1]); }
  bool excludes() const { return ib_->attr<bool>("exclude_outside"); }
  bool NeedsNormalizing() const { return excludes() || widen_[0] != widen_[1]; }

  // It may lie past an end.
  NodePtr Index(const Operand& step) const {
    const auto one = ib_->Scalar(ib_->attr("denominator"), DType::kI64);
    return ib_->Apply("FloorDiv", {Positions(ib_), one}) + step;
  }
  NodePtr Inside(const NodePtr& index) const { return ib_->Clamp(index, 0, length() - 1); }

  NodePtr Weight(const NodePtr& index, DType dtype) const {
    const auto real = [&](const SymInt& count) { return CountAs(ib_, count, dtype); };
    const auto one = ib_->attr<SymInt>("denominator");
    auto offsets = ib_->Cast(index * one - Positions(ib_), dtype) / real(one);
    if (widen_[0] != widen_[1]) offsets = offsets * (real(widen_[1]) / real(widen_[0]));
    const auto weight = filter_.Weight(ib_, offsets);
    return excludes() ? ib_->Select(ib_->Equal(Inside(index), index), weight, 0) : weight;
  }

  // Calls `visit(element of the result, index, weight)` for each. The positions must be known.
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    const int64_t reach = ib_->StaticSize(radius());
    for (int64_t step = 1 - reach; step <= reach; ++step) {
      const NodePtr index = Index(step);
      const ShapeVector indices = ib_->IntsIn(index);
      const Tensor weights = ib_->ConstantIn(Weight(index, DType::kF32));
      for (int64_t i = 0; i < weights.size(); ++i) visit(i, indices[i], weights.GetDouble(i));
    }
  }

 private:
  const IrBuilder* ib_;
  int64_t axis_;
  InterpolationFilter filter_;
  Dims widen_;
};

// `widen`, a fraction of at least 1, stretches the filter against aliasing. Samples past an end
// repeat it, or with `exclude_outside` give up their weight to the others.
REG_EXPANDER_FUNC("Interpolate")
    .Takes(R"(x, positions; axis, denominator=1, filter="linear", cubic_a=-0.75, widen=[1, 1], )"
           "exclude_outside=false")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = FloatInput(ib);
      const Taps taps(ib);
      const SymInt radius = taps.radius();
      const auto index = taps.Index(ib->Unsqueeze(ib->Iota(2 * radius) + (1 - radius), 1));
      auto weights = taps.Weight(index, x->dtype());
      if (taps.NeedsNormalizing()) {
        const auto total = ib->ReduceSum(weights, 0, true);
        weights = weights / ib->Select(ib->Equal(total, 0), 1, total);
      }
      weights = WithTrailingAxes(ib, weights, x->rank() - taps.axis() - 1);
      const auto samples = ib->Gather(x, taps.Inside(index), taps.axis());
      return {ib->ReduceSum(samples * weights, taps.axis(), false)};
    });

// One product with a banded matrix.
REG_EXPANDER_FUNC("Interpolate").AsPlain().SetBody(BODYFUNC(ib) {
  const Taps taps(ib);
  if (!IsConstant(ib->input(1)) || !taps.length().is_constant()) return {};
  const int64_t from = taps.length().constant();
  const int64_t to = Positions(ib)->dim(0).constant();
  if (from == 0 || from > kLongestMixedAxis) return ib->Decline("the matrix would be too wide");
  std::vector<double> matrix(to * from);
  std::vector<double> totals(to);
  taps.ForEach([&](int64_t i, int64_t index, double weight) {
    matrix[i * from + std::clamp<int64_t>(index, 0, from - 1)] += weight;
    totals[i] += weight;
  });
  for (int64_t i = 0; taps.NeedsNormalizing() && i < to * from; ++i) {
    if (totals[i / from] != 0) matrix[i] /= totals[i / from];
  }
  const auto weights = ib->Value(Tensor::FromDoubles(ib->input(0)->dtype(), {to, from}, matrix));
  return {MixedAlong(ib, ib->input(0), taps.axis(), weights)};
});

// Enlarged by a whole factor, every element spreads by one kernel, once the ends are repeated.
REG_EXPANDER_FUNC("Interpolate").AsPlain().SetOrder(1).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const Taps taps(ib);
  if (!IsConstant(ib->input(1)) || !taps.length().is_constant() || taps.NeedsNormalizing())
    return {};
  const ShapeVector positions = ib->IntsIn(Positions(ib));
  const int64_t to = std::ssize(positions);
  const int64_t factor = FloorDiv(to, taps.length()).constant();
  for (int64_t i = 1; i < to; ++i) {
    if ((positions[i] - positions[i - 1]) * factor != ib->attr<SymInt>("denominator")) return {};
  }
  if (factor < 2) return {};
  std::map<int64_t, double> kernel;
  int64_t margin = 0;
  taps.ForEach([&](int64_t i, int64_t index, double weight) {
    kernel[i - factor * index] = weight;
    margin = std::max({margin, -index, index + 1 - taps.length().constant()});
  });
  const int64_t first = kernel.begin()->first;
  const int64_t size = kernel.rbegin()->first - first + 1;
  Tensor filter(x->dtype(), {1, 1, size, 1});
  for (const auto& [offset, weight] : kernel) filter.SetDouble(offset - first, weight);

  const int64_t axis = taps.axis();
  const NodePtr planes = ib->Reshape(
      x, {Product(DimsBefore(x, axis)), 1, taps.length(), Product(DimsFrom(x, axis + 1))});
  const Dims margins = {0, 0, margin, 0};
  const NodePtr padded = ib->Apply("PadWithSelf", {planes},
                                   {{"before", margins}, {"after", margins}, {"mode", "edge"}});
  const int64_t before = factor * margin - first;
  const SymInt after = (padded->dim(2) - 1) * factor + size - before - to;
  const NodePtrList y = ib->EmitWhole("TransposedConvolution", {padded, ib->Value(filter)},
                                      {{"strides", ShapeVector{factor, 1}},
                                       {"pads_before", Dims{before, 0}},
                                       {"pads_after", Dims{after, 0}}});
  return y.empty() ? y : NodePtrList{ib->Reshape(y.front(), ShapeWith(x, axis, to))};
});

}  // namespace
}  // namespace expander
