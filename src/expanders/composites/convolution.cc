// Convolutions of x [N, C, spatial...].
#include "expander/ir_builder.h"
#include "expanders/support/axes.h"
#include "expanders/support/channels.h"
#include "expanders/support/conventions.h"
#include "expanders/support/sliding_window.h"

namespace expander {
namespace {

SlidingWindow FilterWindow(const IrBuilder* ib) {
  RequireRankAtLeast(ib->input(0), "an input", 3);
  RequireRank(ib->input(1), "weights", ib->input(0)->rank());
  return SlidingWindow::Read(ib, DimsFrom(ib->input(1), 2));
}

NodePtr WithBias(const IrBuilder* ib, const NodePtr& y) {
  return ib->has_input(2) ? y + AlongChannels(ib, ib->input(2), y, 1, "a bias") : y;
}

// w is [O, C/groups, window...].
REG_EXPANDER_FUNC("Convolution")
    .Takes("x, w, bias?; " EXPANDER_WINDOW_ATTRS ", groups=1")
    .SetBody(BODYFUNC(ib) {
      const SlidingWindow window = FilterWindow(ib);
      return {WithBias(ib, ib->Conv(ib->input(0), ib->input(1), window.strides, window.dilations,
                                    window.before, window.after, ib->attr<int64_t>("groups")))};
    });

// Turns the axes (tap, window) at `axis` into one of `length`. Each element gathers from the few
// windows that cover it, where scattering each window would be serial.
NodePtr OverlapAddAxis(const IrBuilder* ib, const NodePtr& x, int64_t axis,
                       const SlidingWindow& window, int64_t i, const SymInt& length) {
  const SymInt count = x->dim(axis + 1);
  const int64_t stride = window.strides[i];
  const auto position = ib->Iota(length) + window.before[i];
  const auto back = ib->Unsqueeze(ib->Iota(CeilDiv(window.Span(i), stride)), 1);
  const auto source = position / stride - back;
  const auto offset = position - source * stride;
  const auto tap = offset / window.dilations[i];
  const auto covers = (source >= 0) & (source < count) & (offset >= 0) & (tap < window.size[i]) &
                      ib->Equal(tap * window.dilations[i], offset);
  const auto flat = MergeWithNext(ib, x, axis);
  const auto terms = ib->Gather(flat, ib->Select(covers, tap * count + source, 0), axis);
  const auto keep = WithTrailingAxes(ib, covers, x->rank() - axis - 2);
  return ib->ReduceSum(ib->Select(keep, terms, 0), axis, false);
}

// The adjoint of taking windows: sums x [N, C * taps, windows] into [N, C, sizes...].
REG_EXPANDER_FUNC("OverlapAdd")
    .Takes("x; sizes, window, " EXPANDER_WINDOW_ATTRS)
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      auto x = ib->input(0);
      const auto window = SlidingWindow::Read(ib, ib->attr<Dims>("window"));
      const auto sizes = ib->attr<Dims>("sizes");
      Require(sizes.size() == window.size.size(), "the sizes ", sizes, " and the window ",
              window.size, " differ in rank");
      RequireRank(x, "columns", 3);
      Dims counts;
      for (int64_t i = 0; i < window.rank(); ++i) {
        counts.push_back(Max(window.Count(i, sizes[i]), 0));
      }
      const SymInt channels = FloorDiv(x->dim(1), Product(window.size));
      x = WithShape(ib, x, "columns",
                    {x->dim(0), channels * Product(window.size), Product(counts)});
      x = ib->Reshape(x, Joined({{x->dim(0), channels}, window.size, counts}));
      for (int64_t i = window.rank() - 1; i >= 0; --i) {
        const int64_t axis = 2 + 2 * i;
        x = OverlapAddAxis(ib, ib->MoveAxis(x, 2 + i, axis), axis, window, i, sizes[i]);
      }
      return {x};
    });

bool HasWholePhases(const SlidingWindow& window) {
  for (int64_t i = 0; i < window.rank(); ++i) {
    if (window.dilations[i] != 1 || Mod(window.size[i], window.strides[i]) != 0) return false;
  }
  return true;
}

// The results at one offset from the stride's multiples are a convolution with the taps at that
// offset, turned round. So one convolution gives all such phases as channels, to be interleaved.
NodePtr ByPhases(const IrBuilder* ib, const NodePtr& x, const NodePtr& w,
                 const SlidingWindow& window, int64_t groups) {
  const int64_t rank = window.rank();
  const Dims strides(window.strides.begin(), window.strides.end());
  const SymInt channels = FloorDiv(w->dim(0), groups);
  SlidingWindow dense = SlidingWindow::Pointwise(rank);
  SlidingWindow crop = dense;
  Dims split = {groups, channels, w->dim(1)};
  // [G, C, O, (tap, phase)...] becomes [G, phase..., O, C, tap...], and the convolution's
  // [N, G, phase..., O, position...] becomes [N, G, O, (position, phase)...]. The phases
  // are in reverse order, so that with channels innermost a row of the image is evenly spaced.
  ShapeVector to_filters(3 + 2 * rank, 0);
  ShapeVector to_image = {0, 1, 2 + rank};
  to_filters[1 + rank] = 2;
  to_filters[2 + rank] = 1;
  for (int64_t i = 0; i < rank; ++i) {
    dense.size[i] = FloorDiv(window.size[i], strides[i]);
    split.insert(split.end(), {dense.size[i], strides[i]});
    to_filters[rank - i] = 4 + 2 * i;
    to_filters[3 + rank + i] = 3 + 2 * i;
    to_image.insert(to_image.end(), {3 + rank + i, 1 + rank - i});
    for (const auto side : {&SlidingWindow::before, &SlidingWindow::after}) {
      const SymInt& cut = (window.*side)[i];
      const SymInt skipped = Min(FloorDiv(Max(cut, 0), strides[i]), dense.size[i] - 1);
      (dense.*side)[i] = dense.size[i] - 1 - skipped;
      (crop.*side)[i] = skipped * strides[i] - cut;
    }
  }
  NodePtr filters =
      ib->Reshape(ib->Transpose(ib->Reshape(w, split), to_filters),
                  Joined({{groups * Product(strides) * w->dim(1), channels}, dense.size}));
  for (int64_t i = 0; i < rank; ++i) filters = Reversed(ib, filters, 2 + i);
  const NodePtr phases =
      ib->Conv(x, filters, dense.strides, dense.dilations, dense.before, dense.after, groups);
  const Dims positions = DimsFrom(phases, 2);
  Dims shape = {x->dim(0), groups * w->dim(1)};
  for (int64_t i = 0; i < rank; ++i) shape.push_back(positions[i] * strides[i]);
  const NodePtr apart = ib->Reshape(
      phases,
      Joined(
          {{x->dim(0), groups}, Dims(strides.rbegin(), strides.rend()), {w->dim(1)}, positions}));
  return crop.Padded(ib, ib->Reshape(ib->Transpose(apart, to_image), shape), 0);
}

// w is [C, O/groups, window...]. The pads are cut from the result; a negative one extends it.
REG_EXPANDER_FUNC("TransposedConvolution")
    .Takes("x, w, bias?; " EXPANDER_WINDOW_ATTRS ", groups=1")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const SlidingWindow window = FilterWindow(ib);
      const int64_t groups = PositiveAttr(ib, "groups");
      const SymInt channels = FloorDiv(x->dim(1), groups);
      const SymInt pixels = Product(DimsFrom(x, 2));
      const Dims filter = DimsFrom(ib->input(1), 1);
      const auto w = WithShape(ib, ib->input(1), "weights", Joined({{x->dim(1)}, filter}));
      if (ib->processor() == "cpu" && HasWholePhases(window))
        return {WithBias(ib, ByPhases(ib, x, w, window, groups))};
      const auto columns = ib->MatMul(ib->Reshape(w, {groups, channels, Product(filter)}),
                                      ib->Reshape(x, {x->dim(0), groups, channels, pixels}), true);
      Dims sizes;
      for (int64_t i = 0; i < window.rank(); ++i) sizes.push_back(window.Length(i, x->dim(2 + i)));
      return {WithBias(
          ib, ib->Apply("OverlapAdd",
                        {ib->Reshape(columns, {x->dim(0), groups * Product(filter), pixels})},
                        window.ToAttrs({{"sizes", sizes}, {"window", window.size}})))};
    });

// ---- Gradients of `Convolution` ----

// With unit strides, each input meets the filter turned around: a convolution again, which is
// faster than the transposed one. Null for other strides, or where the pads would be negative.
NodePtr ByReversedFilter(const IrBuilder* ib, SlidingWindow window, int64_t groups) {
  NodePtr w = ib->input(1);
  for (int64_t i = 0; i < window.rank(); ++i) {
    window.before[i] = window.Span(i) - 1 - window.before[i];
    window.after[i] = window.Span(i) - 1 - window.after[i];
    if (window.strides[i] != 1 || window.before[i].min() < 0 || window.after[i].min() < 0)
      return nullptr;
    w = Reversed(ib, w, 2 + i);
  }
  const SymInt filters = FloorDiv(w->dim(0), groups);
  const NodePtr grouped = ib->Reshape(w, Joined({{groups, filters}, DimsFrom(w, 1)}));
  const NodePtr swapped = MergeWithNext(ib, ib->MoveAxis(grouped, 2, 1), 0);
  return ib->Apply("Convolution", {ib->input(0), swapped}, window.ToAttrs({{"groups", groups}}));
}

// `sizes` are the spatial ones of the input, which the strides may leave open.
REG_EXPANDER_FUNC("ConvolutionInputGrad")
    .Takes("dy, w; sizes, " EXPANDER_WINDOW_ATTRS ", groups=1")
    .SetBody(BODYFUNC(ib) {
      SlidingWindow window = FilterWindow(ib);
      const int64_t groups = PositiveAttr(ib, "groups");
      const auto sizes = ib->attr<Dims>("sizes");
      Require(sizes.size() == window.size.size(), "sizes needs ", window.rank(),
              " entries, but is ", sizes);
      NodePtr dx = ByReversedFilter(ib, window, groups);
      if (!dx) {
        for (int64_t i = 0; i < window.rank(); ++i) {
          window.after[i] = window.after[i] + window.Length(i, ib->input(0)->dim(2 + i)) - sizes[i];
        }
        dx = ib->Apply("TransposedConvolution", ib->inputs(), window.ToAttrs({{"groups", groups}}));
      }
      return {WithShape(ib, dx, "an input", Joined({DimsBefore(dx, 2), sizes}))};
    });

// For each group, dy times the windows of x, summed over the batch and the positions. Windows past
// the end of dy are left out.
REG_EXPANDER_FUNC("ConvolutionFilterGrad")
    .Takes("dy, x; window, " EXPANDER_WINDOW_ATTRS ", groups=1")
    .SetBody(BODYFUNC(ib) {
      const auto& dy = ib->input(0);
      const auto& x = ib->input(1);
      const auto window = SlidingWindow::Read(ib, ib->attr<Dims>("window"));
      RequireRank(dy, "a gradient", window.rank() + 2);
      RequireRank(x, "an input", window.rank() + 2);
      const int64_t groups = PositiveAttr(ib, "groups");
      NodePtr windows = window.Padded(ib, x, 0);
      ShapeVector taps = {1};
      ShapeVector places = {0};
      for (int64_t i = 0; i < window.rank(); ++i) {
        const int64_t axis = 2 + 2 * i;
        windows = ib->Unfold(windows, axis, window.size[i], window.strides[i], window.dilations[i]);
        windows = WithSize(ib, ib->Slice(windows, axis, 0, dy->dim(2 + i)), axis, dy->dim(2 + i));
        places.push_back(axis);
        taps.push_back(axis + 1);
      }
      taps.insert(taps.end(), places.begin(), places.end());
      const SymInt terms = dy->dim(0) * Product(DimsFrom(dy, 2));
      const Dims filter = Joined({{FloorDiv(x->dim(1), groups)}, window.size});
      const auto dw = ib->MatMul(
          ib->Reshape(ib->MoveAxis(dy, 1, 0), {groups, FloorDiv(dy->dim(1), groups), terms}),
          ib->Reshape(ib->Transpose(windows, taps), {groups, Product(filter), terms}), false, true);
      return {ib->Reshape(dw, Joined({{dy->dim(1)}, filter}))};
    });

}  // namespace
}  // namespace expander
