// Convolutions as those that the target takes: of another rank, or without padding, strides,
// dilations, groups or a large kernel.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "expanders/substitutes/axis_groups.h"
#include "expanders/support/axes.h"
#include "expanders/support/channels.h"
#include "expanders/support/constants.h"
#include "expanders/support/sliding_window.h"

namespace expander {
namespace {

// Past these, a product of matrices is the better way.
constexpr int64_t kMostConvolutions = 64;
constexpr int64_t kMostSkippedStride = 3;

SlidingWindow WindowOf(const IrBuilder* ib) {
  return SlidingWindow::Read(ib, DimsFrom(ib->input(1), 2));
}

NodePtrList WholeConv(const IrBuilder* ib, const NodePtr& x, const NodePtr& w,
                      const SlidingWindow& window, int64_t groups = 0) {
  return ib->EmitWhole(
      "Conv", {x, w}, window.ToAttrs({{"groups", groups > 0 ? Attr(groups) : ib->attr("groups")}}));
}

// Asked before any weights are copied.
bool HasConvolutions(const IrBuilder* ib) {
  const NodePtr unit = Filled(ib, {1, 1, 1, 1}, 1, ib->input(0)->dtype());
  const NodePtr pixels = ib->Reshape(ib->input(0), {1, 1, 1, Product(ib->input(0)->shape())});
  return !ib->EmitWhole("Convolution", {pixels, unit}).empty();
}

bool AllOne(const ShapeVector& list) { return std::ranges::count(list, 1) == std::ssize(list); }

// ---- Other ranks ----

NodePtrList OnOneRow(const DefaultIrBuilder* ib) {
  if (ib->input(0)->rank() != 3 || ib->input(1)->rank() != 3) return {};
  const NodePtrList y = ib->EmitWhole(
      ib->name(), {ib->Unsqueeze(ib->input(0), 2), ib->Unsqueeze(ib->input(1), 2), ib->input(2)},
      AttrsWith(ib, WindowOf(ib).WithLeadingAxis().ToAttrs()));
  return y.empty() ? y : NodePtrList{ib->Squeeze(y.front(), 2)};
}

REG_EXPANDER_FUNC("Convolution").AsForm("on one row").SetOrder(kRestated).SetBody(OnOneRow);
REG_EXPANDER_FUNC("TransposedConvolution")
    .AsForm("on one row")
    .SetOrder(kRestated)
    .SetBody(OnOneRow);

// Each slice of the result is an image of the batch, whose channels are all the slices it reads.
REG_EXPANDER_FUNC("Convolution").AsForm("by slices").SetOrder(kRestated + 1).SetBody(BODYFUNC(ib) {
  const auto& w = ib->input(1);
  if (ib->input(0)->rank() != 5 || w->rank() != 5) return {};
  const SlidingWindow window = WindowOf(ib);
  NodePtr x = PadAlong(ib, ib->input(0), 2, window.before[0], window.after[0], 0);
  x = ib->MoveAxis(ib->Unfold(x, 2, window.size[0], window.strides[0], window.dilations[0]), 2, 1);
  const NodePtrList y = ib->EmitWhole(
      "Convolution",
      {MergeWithNext(ib, MergeWithNext(ib, x, 2), 0), MergeWithNext(ib, w, 1), ib->input(2)},
      AttrsWith(ib, window.WithoutLeadingAxis().ToAttrs()));
  if (y.empty()) return {};
  return {ib->MoveAxis(ib->Reshape(y[0], Joined({DimsBefore(x, 2), DimsFrom(y[0], 1)})), 1, 2)};
});

// ---- Plainer attributes. These forms also reach one another. ----

REG_EXPANDER_FUNC("Conv").AsForm("of a padded input").SetOrder(kRestated + 1).SetBody(BODYFUNC(ib) {
  SlidingWindow window = WindowOf(ib);
  if (!window.IsPadded()) return {};
  const NodePtr x = window.Padded(ib, ib->input(0), 0);
  return WholeConv(ib, x, ib->input(1), window.Unpadded());
});

REG_EXPANDER_FUNC("Conv").AsForm("of rank 4").SetOrder(kRestated).SetBody(BODYFUNC(ib) {
  if (ib->input(0)->rank() == 4) return {};
  return ib->EmitWhole("Convolution", ib->inputs(), ib->attrs());
});

REG_EXPANDER_FUNC("Conv")
    .AsForm("with zeros between taps")
    .SetOrder(kRestated + 2)
    .SetBody(BODYFUNC(ib) {
      SlidingWindow window = WindowOf(ib);
      if (AllOne(window.dilations) || !IsConstant(ib->input(1)) || !HasConvolutions(ib)) return {};
      ShapeVector shape = ib->input(1)->GetShape();
      for (int64_t i = 0; i < window.rank(); ++i) shape[2 + i] = window.Span(i).constant();
      if (Product(Dims(shape.begin() + 2, shape.end())).constant() > 4 * kMostConvolutions)
        return {};
      const NodePtr w = Rearranged(ib, ib->input(1), shape, [&](ShapeVector& index) {
        for (int64_t i = 0; i < window.rank(); ++i) {
          if (index[2 + i] % window.dilations[i] != 0) return false;
          index[2 + i] /= window.dilations[i];
        }
        return true;
      });
      window.dilations.assign(window.rank(), 1);
      return WholeConv(ib, ib->input(0), w, window);
    });

REG_EXPANDER_FUNC("Conv").AsForm("group by group").SetOrder(kRestated + 3).SetBody(BODYFUNC(ib) {
  const auto groups = ib->attr<int64_t>("groups");
  const auto& w = ib->input(1);
  if (groups == 1 || groups > kMostConvolutions || !IsConstant(w)) return {};
  ShapeVector shape = w->GetShape();
  shape[0] /= groups;
  NodePtrList parts;
  for (int64_t group = 0; group < groups; ++group) {
    const NodePtr filters = Rearranged(ib, w, shape, [&](ShapeVector& index) {
      index[0] += group * shape[0];
      return true;
    });
    const NodePtr x = ib->Slice(ib->input(0), 1, group * shape[1], (group + 1) * shape[1]);
    const NodePtrList part = WholeConv(ib, x, filters, WindowOf(ib), 1);
    if (part.empty()) return {};
    parts.push_back(part.front());
  }
  return {ib->Concat(parts, 1)};
});

// The sum over square blocks of the kernel, of at most `side` taps each way.
NodePtrList InBlocksOf(const IrBuilder* ib, int64_t side) {
  const SlidingWindow whole = WindowOf(ib);
  const ShapeVector kernel = ib->input(1)->GetShape();
  const NodePtr x = whole.Padded(ib, ib->input(0), 0);
  NodePtr sum;
  for (int64_t top = 0; top < kernel[2]; top += side) {
    for (int64_t left = 0; left < kernel[3]; left += side) {
      const ShapeVector shape = {kernel[0], kernel[1], std::min(side, kernel[2] - top),
                                 std::min(side, kernel[3] - left)};
      const NodePtr w = Rearranged(ib, ib->input(1), shape, [&](ShapeVector& index) {
        index[2] += top;
        index[3] += left;
        return true;
      });
      const Dims begin = {0, 0, top * whole.dilations[0], left * whole.dilations[1]};
      Dims end = x->shape();
      for (const int i : {2, 3})
        end[i] = begin[i] + end[i] - (kernel[i] - shape[i]) * whole.dilations[i - 2];
      const NodePtrList term =
          WholeConv(ib, ib->StridedSlice(x, begin, end, ShapeVector(4, 1)), w, whole.Unpadded());
      if (term.empty()) return {};
      sum = sum ? sum + term.front() : term.front();
    }
  }
  return {sum};
}

REG_EXPANDER_FUNC("Conv").AsForm("by blocks of taps").SetOrder(kRestated + 4).SetBody(BODYFUNC(ib) {
  const auto& w = ib->input(1);
  if (w->rank() != 4 || !IsConstant(w) || !HasConvolutions(ib)) return {};
  for (const int64_t side : {7, 5, 3, 2, 1}) {
    const int64_t blocks = (CeilDiv(w->dim(2), side) * CeilDiv(w->dim(3), side)).constant();
    if (blocks <= 1 || blocks > kMostConvolutions) continue;
    if (NodePtrList sum = InBlocksOf(ib, side); !sum.empty()) return sum;
  }
  return {};
});

REG_EXPANDER_FUNC("Conv").AsForm("at every position").SetOrder(kRestated + 5).SetBody(BODYFUNC(ib) {
  SlidingWindow window = WindowOf(ib);
  if (AllOne(window.strides) || std::ranges::max(window.strides) > kMostSkippedStride) return {};
  ShapeVector strides = std::exchange(window.strides, ShapeVector(window.rank(), 1));
  strides.insert(strides.begin(), 2, 1);
  const NodePtrList y = WholeConv(ib, ib->input(0), ib->input(1), window);
  if (y.empty()) return {};
  return {ib->StridedSlice(y.front(), Dims(strides.size(), 0), y.front()->shape(), strides)};
});

// ---- Transposed convolutions ----

// Zeros go between the elements of the input, and the kernel is turned round.
REG_EXPANDER_FUNC("TransposedConvolution")
    .AsForm("as Convolution")
    .SetOrder(kBorrowed)
    .SetBody(BODYFUNC(ib) {
      NodePtr x = ib->input(0);
      const auto groups = ib->attr<int64_t>("groups");
      if (!IsConstant(ib->input(1)) || ib->input(1)->rank() != x->rank() || x->rank() < 3 ||
          groups <= 0 || ib->input(1)->GetShape()[0] % groups != 0 || !HasConvolutions(ib)) {
        return {};
      }
      SlidingWindow window = WindowOf(ib);
      const ShapeVector own = ib->input(1)->GetShape();
      ShapeVector shape = own;
      shape[0] = own[1] * groups;
      shape[1] = own[0] / groups;
      const NodePtr w = Rearranged(ib, ib->input(1), shape, [&](ShapeVector& index) {
        const int64_t filter = index[0];
        index[0] = filter / own[1] * shape[1] + index[1];
        index[1] = filter % own[1];
        for (size_t i = 2; i < own.size(); ++i) index[i] = own[i] - 1 - index[i];
        return true;
      });
      for (int64_t i = 0; i < window.rank(); ++i) {
        const int64_t gap = std::exchange(window.strides[i], 1) - 1;
        x = MergeWithNext(ib, PadAlong(ib, ib->Unsqueeze(x, 3 + i), 3 + i, 0, gap, 0), 2 + i);
        window.before[i] = window.Span(i) - 1 - window.before[i];
        window.after[i] = window.Span(i) - 1 - window.after[i] - gap;
      }
      return ib->Emit("Convolution", {x, w, ib->input(2)}, window.ToAttrs({{"groups", groups}}));
    });

}  // namespace
}  // namespace expander
