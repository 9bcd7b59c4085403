// Averages and maxima over a tensor's last axes in a given number of windows, which may overlap and
// differ in length: of n elements in m windows, window i runs from floor(i n / m) to ceil((i + 1) n
// / m).
#include <cstdint>

#include "expander/ir_builder.h"
#include "expanders/support/axes.h"
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

struct AdaptiveWindows {
  AdaptiveWindows(const IrBuilder* ib, const SymInt& elements, const SymInt& count)
      : start(ib->Iota(count) * elements / Max(count, 1)),
        length((ib->Iota(count) * elements + (elements + count - 1)) / Max(count, 1) - start) {}

  NodePtr start;
  NodePtr length;
};

// `axis` counts from the end.
NodePtr AdaptiveSums(const IrBuilder* ib, const NodePtr& x, int64_t axis, const SymInt& count) {
  const SymInt& elements = x->dim(axis);
  if (elements == 1) return ib->BroadcastTo(x, ShapeWith(x, axis, count));
  if (count == 1) return ib->ReduceSum(x, axis, true);
  const AdaptiveWindows windows(ib, elements, count);
  const NodePtr tap = ib->Unsqueeze(ib->Iota(CeilDiv(elements, Max(count, 1)) + 1), 1);
  const NodePtr terms = ib->Gather(x, ib->Minimum(windows.start + tap, elements - 1), axis);
  const NodePtr inside = WithTrailingAxes(ib, tap < windows.length, -1 - axis);
  return ib->ReduceSum(ib->Select(inside, terms, 0), axis - 1, false);
}

// Divides by the length of each window, along an axis that stands for `elements`.
NodePtr PerElement(const IrBuilder* ib, const NodePtr& pooled, int64_t axis,
                   const SymInt& elements) {
  const AdaptiveWindows windows(ib, elements, pooled->dim(axis));
  return pooled / WithTrailingAxes(ib, ib->Cast(windows.length, pooled->dtype()), -1 - axis);
}

// The sizes of the last axes of the result.
Dims AdaptiveSizes(const IrBuilder* ib) {
  auto sizes = ib->attr<Dims>("sizes");
  Require(!sizes.empty(), "sizes must not be empty");
  RequireRankAtLeast(FloatInput(ib), "an operand", std::ssize(sizes));
  return sizes;
}

REG_EXPANDER_FUNC("AdaptiveAveragePool").Takes("x; sizes").ComputeInF32().SetBody(BODYFUNC(ib) {
  NodePtr x = ib->input(0);
  const Dims sizes = AdaptiveSizes(ib);
  const int64_t rank = std::ssize(sizes);
  if (sizes == Dims(rank, 1))
    return ib->Emit("ReduceMean", {x}, {{"axis", AxesBetween(-rank, 0)}, {"keepdims", true}});
  const Dims plane = DimsFrom(x, -rank);
  if (plane == sizes) return {x};

  ShapeVector window;
  for (int64_t i = 0; i < rank; ++i) {
    const SymInt length = FloorDiv(plane[i], sizes[i]);
    if (length.is_constant() && length != 0 && length * sizes[i] == plane[i])
      window.push_back(length.constant());
  }
  if (std::ssize(window) == rank)
    return ib->Emit("AveragePool", {x}, {{"window", window}, {"strides", window}});

  for (int64_t i = 0; i < rank; ++i) {
    x = PerElement(ib, AdaptiveSums(ib, x, i - rank, sizes[i]), i - rank, plane[i]);
  }
  return {x};
});

// Gives the maxima, and where in its own plane the first of each lies. A short window repeats its
// last element.
REG_EXPANDER_FUNC("AdaptiveMaxPool").Takes("x; sizes").SetBody(BODYFUNC(ib) {
  const Dims sizes = AdaptiveSizes(ib);
  const int64_t rank = std::ssize(sizes);
  const Dims plane = DimsFrom(ib->input(0), -rank);
  NodePtr values = ib->input(0);
  NodePtr positions = ib->Reshape(ib->Iota(Product(plane)), plane);
  ShapeVector taps;
  for (int64_t i = 0; i < rank; ++i) {
    const AdaptiveWindows windows(ib, plane[i], sizes[i]);
    const SymInt count = Max(sizes[i], 1);
    const SymInt longest = CeilDiv(plane[i], count) + Min(Mod(plane[i], count), 1);
    const auto tap = ib->Minimum(ib->Unsqueeze(ib->Iota(longest), 1), windows.length - 1);
    for (NodePtr* x : {&values, &positions}) *x = ib->Gather(*x, windows.start + tap, i - rank);
    taps.push_back(2 * (i - rank));
  }
  const auto wins = ib->Equal(values, ib->ReduceMax(values, taps, true)) | ib->IsNan(values);
  return {ib->ReduceMax(values, taps, false),
          ib->ReduceMin(ib->Select(wins, positions, Product(plane)), taps, false)};
});

// The windows that hold an element follow the same rule, with n and m exchanged.
REG_EXPANDER_FUNC("AdaptiveAveragePoolGrad")
    .Takes("dy; sizes")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      NodePtr dx = ib->input(0);
      const Dims sizes = AdaptiveSizes(ib);
      const int64_t rank = std::ssize(sizes);
      for (int64_t i = 0; i < rank; ++i) dx = PerElement(ib, dx, i - rank, sizes[i]);
      for (int64_t i = 0; i < rank; ++i) dx = AdaptiveSums(ib, dx, i - rank, sizes[i]);
      return {dx};
    });

}  // namespace
}  // namespace expander
