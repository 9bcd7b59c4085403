// Pools as those that the target takes, and reductions and pools in terms of each other.
#include <algorithm>
#include <cstdint>
#include <string>

#include "expanders/substitutes/axis_groups.h"
#include "expanders/support/axes.h"
#include "expanders/support/constants.h"
#include "expanders/support/sliding_window.h"

namespace expander {
namespace {

// The widest window that a large one is cut down to.
constexpr int64_t kWidestStage = 16;

SlidingWindow PoolWindow(const IrBuilder* ib) {
  return SlidingWindow::Read(ib, ib->attr<Dims>("window"));
}

bool Averages(const DefaultIrBuilder* ib) { return ib->name() == "AveragePool"; }
bool RoundsUp(const IrBuilder* ib) { return ib->attr<bool>("ceil_mode"); }

NodePtrList WholePool(const DefaultIrBuilder* ib, const NodePtr& x, const SlidingWindow& window,
                      Attrs changed = {}) {
  changed["window"] = window.size;
  return ib->EmitWhole(ib->name(), {x}, AttrsWith(ib, window.ToAttrs(std::move(changed))));
}

// Any other axes become the channels. A third one is pooled afterwards, on its own.
NodePtrList OnImages(const DefaultIrBuilder* ib) {
  const auto& x = ib->input(0);
  const SlidingWindow window = PoolWindow(ib);
  if (window.rank() > 3 || (window.rank() == 2 && x->rank() == 4) || ib->attr("divisor")) return {};
  const auto pooled = [&](const NodePtr& input, const SlidingWindow& plane) -> NodePtrList {
    const Dims others = DimsBefore(input, -2);
    const NodePtr image = ib->Reshape(
        input, AxisGroups::Of(KindsWith(input->shape(), {input->rank() - 2, input->rank() - 1}), 4)
                   ->Merged(input->shape()));
    const NodePtrList y = WholePool(ib, image, plane);
    return y.empty() ? y : ReshapedTo(ib, y, Joined({others, DimsFrom(y.front(), 2)}));
  };
  const auto along_last = [&](const NodePtr& input, const SlidingWindow& line) {
    const NodePtrList y = pooled(ib->Unsqueeze(input, -2), line.WithLeadingAxis());
    return y.empty() ? y : NodePtrList{ib->Squeeze(y.front(), -2)};
  };
  if (window.rank() < 3) return window.rank() == 1 ? along_last(x, window) : pooled(x, window);
  const NodePtrList planes = pooled(x, window.WithoutLeadingAxis());
  if (planes.empty()) return {};
  const SlidingWindow depth{{window.size[0], 1},
                            {window.strides[0], 1},
                            {window.dilations[0], 1},
                            {window.before[0], 0},
                            {window.after[0], 0}};
  const NodePtrList y = pooled(MergeWithNext(ib, planes.front(), -2), depth);
  if (y.empty()) return {};
  return ReshapedTo(ib, y, Joined({DimsBefore(y.front(), -1), DimsFrom(planes.front(), -2)}));
}

// The overhang of the last window is padding that does not count.
NodePtrList RoundingDown(const DefaultIrBuilder* ib) {
  if (!RoundsUp(ib)) return {};
  const auto& x = ib->input(0);
  SlidingWindow window = PoolWindow(ib);
  bool overhangs = false;
  const bool padded = window.IsPadded();
  for (int64_t i = 0; i < window.rank(); ++i) {
    const SymInt length = x->dim(i - window.rank());
    const SymInt declared = std::exchange(window.after[i], window.Overhang(i));
    const SymInt needed = window.after[i] + window.Length(i, window.Count(i, length)) - length;
    window.after[i] = Max(needed, 0);
    overhangs |= !ProvablyLessEqual(window.after[i], declared);
  }
  Attrs changed = {{"ceil_mode", false}};
  if (Averages(ib) && ib->attr<bool>("count_include_pad") && overhangs) {
    if (padded) return ib->Decline("only some of the padding would count");
    changed["count_include_pad"] = false;
  }
  return WholePool(ib, x, window, changed);
}

NodePtrList OfPaddedInput(const DefaultIrBuilder* ib) {
  const SlidingWindow window = PoolWindow(ib);
  const auto& x = ib->input(0);
  if (RoundsUp(ib) || !window.IsPadded()) return {};
  const NodePtr filling = ib->Scalar(Averages(ib) ? 0 : -kInfinity, x->dtype());
  NodePtrList y = WholePool(ib, window.Padded(ib, x, filling), window.Unpadded());
  if (y.empty() || !Averages(ib) || ib->attr<bool>("count_include_pad") || ib->attr("divisor"))
    return y;
  // The share of each window that lies in the input.
  const Dims plane = Joined({Dims(x->rank() - window.rank(), 1), DimsFrom(x, -window.rank())});
  const NodePtr ones = window.Padded(ib, Filled(ib, plane, 1, x->dtype()), 0);
  const NodePtrList share = WholePool(ib, ones, window.Unpadded());
  return share.empty() ? share : NodePtrList{y.front() / share.front()};
}

// Takes the first stage of at most `width` taps off axis `i` of `rest`, and puts it in `stage`.
// Windows that tile are pooled in tiles; maxima may also overlap. False if neither will do.
bool TakeStage(SlidingWindow& rest, SlidingWindow& stage, int64_t i, int64_t width, bool averages) {
  const int64_t size = rest.size[i].constant();
  if (size <= width) return true;
  if (rest.dilations[i] != 1) return false;
  for (int64_t tile = width; tile > 1 && rest.before[i] == 0 && rest.after[i] == 0; --tile) {
    if (size % tile != 0 || rest.strides[i] % tile != 0) continue;
    stage.size[i] = stage.strides[i] = tile;
    rest.size[i] = size / tile;
    rest.strides[i] /= tile;
    return true;
  }
  if (averages) return false;
  stage.size[i] = width;
  rest.size[i] = size - width + 1;
  for (auto [all, own] :
       {std::pair(&rest.before[i], &stage.before[i]), std::pair(&rest.after[i], &stage.after[i])}) {
    *own = Max(Min(*all, (width - 1) / 2), *all - (size - width));
    *all = *all - *own;
  }
  return true;
}

NodePtrList InStagesOf(const DefaultIrBuilder* ib, int64_t width) {
  NodePtrList y = {ib->input(0)};
  SlidingWindow rest = PoolWindow(ib);
  for (int64_t i = 0; i < rest.rank(); ++i) {
    // Between windows of which there is only one, any stride will do.
    if (rest.Length(i, 1) == y.front()->dim(i - rest.rank()))
      rest.strides[i] = rest.Span(i).constant();
  }
  while (!y.empty() && !std::ranges::all_of(rest.size, [&](auto& n) { return n.max() <= width; })) {
    SlidingWindow stage = SlidingWindow::Pointwise(rest.rank());
    for (int64_t i = 0; i < rest.rank(); ++i) {
      if (!TakeStage(rest, stage, i, width, Averages(ib))) return {};
    }
    y = WholePool(ib, y.front(), stage);
  }
  for (int64_t i = 0; i < rest.rank() && !y.empty(); ++i) {
    if (rest.Length(i, 1) == y.front()->dim(i - rest.rank())) rest.strides[i] = 1;
  }
  return y.empty() ? y : WholePool(ib, y.front(), rest);
}

NodePtrList InStages(const DefaultIrBuilder* ib) {
  const auto sizes = ib->attr<Dims>("window");
  if (RoundsUp(ib) || ib->attr("divisor") || !IsFixed(sizes)) return {};
  const int64_t widest = std::ranges::max(Attr(sizes).as<ShapeVector>());
  for (int64_t width = std::min(widest - 1, kWidestStage); width >= 2; --width) {
    if (NodePtrList y = InStagesOf(ib, width); !y.empty()) return y;
  }
  return {};
}

// The reduced axes have to be neighbours. They become the height of an image, or, if they are its
// height and width already, stay so.
NodePtrList AsPool(const IrBuilder* ib, const char* pool) {
  const auto& x = ib->input(0);
  const ShapeVector axes = NormalizeAxes(ib->attr<ShapeVector>("axis"), x->rank());
  if (axes.empty() || axes != AxesBetween(axes.front(), axes.back() + 1)) return {};
  const Dims before = DimsBefore(x, axes.front());
  const Dims after = DimsFrom(x, axes.back() + 1);
  const Dims reduced(x->shape().begin() + axes.front(), x->shape().begin() + axes.back() + 1);
  if (!IsFixed(reduced) || Product(reduced) == 0) return {};
  const bool is_image = x->rank() == 4 && axes == ShapeVector{2, 3};
  const NodePtr image =
      is_image ? x : ib->Reshape(x, {1, Product(before), Product(reduced), Product(after)});
  const Dims window = is_image ? reduced : Dims{Product(reduced), 1};
  const Dims kept(ib->attr<bool>("keepdims") ? axes.size() : 0, 1);
  return ReshapedTo(ib, ib->EmitWhole(pool, {image}, {{"window", window}}),
                    Joined({before, kept, after}));
}

[[maybe_unused]] const bool kPoolsRegistered = [] {
  for (const char* op : {"MaxPoolValues", "AveragePool"}) {
    int order = kRestated;
    for (const auto& [label, body] :
         {std::pair("on images", &OnImages), std::pair("rounding down", &RoundingDown),
          std::pair("in stages", &InStages), std::pair("of a padded input", &OfPaddedInput)}) {
      IrBuilderRegistry::RegHelper(op, EXPANDER_REGISTRATION_ORIGIN)
          .AsForm(label)
          .SetOrder(order++)
          .SetBody(body);
    }
  }
  return true;
}();

// Each channel is an image of its own, so one filter serves them all.
REG_EXPANDER_FUNC("AveragePool").AsForm("as Convolution").SetOrder(kBorrowed).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const SlidingWindow window = PoolWindow(ib);
  const bool even = !window.IsPadded() || ib->attr<bool>("count_include_pad");
  if (RoundsUp(ib) || ib->attr("divisor") || !even || !IsFixed(window.size)) return {};
  const Dims others = DimsBefore(x, -window.rank());
  const NodePtr planes =
      ib->Reshape(x, Joined({{Product(others), 1}, DimsFrom(x, -window.rank())}));
  const double share = 1 / static_cast<double>(Product(window.size).constant());
  const NodePtrList y = ib->EmitWhole(
      "Convolution", {planes, Filled(ib, Joined({{1, 1}, window.size}), share, x->dtype())},
      window.ToAttrs());
  return y.empty() ? y : ReshapedTo(ib, y, Joined({others, DimsFrom(y.front(), 2)}));
});

REG_EXPANDER_FUNC("ReduceMax").AsForm("as a pool").SetOrder(kBorrowed).SetBody(BODYFUNC(ib) {
  return AsPool(ib, "MaxPoolValues");
});

// Over other axes, a sum or a product is the shorter way.
REG_EXPANDER_FUNC("ReduceMean").AsForm("as a pool").SetOrder(kBorrowed).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  if (!IsFloat(x->dtype()) || x->rank() != 4 ||
      NormalizeAxes(ib->attr<ShapeVector>("axis"), 4) != ShapeVector{2, 3}) {
    return {};
  }
  return AsPool(ib, "AveragePool");
});

REG_EXPANDER_FUNC("ReduceSum").AsForm("as a mean").SetOrder(kBorrowed).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  SymInt count = 1;
  for (const int64_t axis : ib->attr<ShapeVector>("axis")) count = count * x->dim(axis);
  const bool countable = BitWidth(x->dtype()) > 16 || count.max() < (1 << 15);
  if (!IsFloat(x->dtype()) || count.min() <= 0 || !countable) return {};
  const NodePtrList mean = ib->EmitWhole("ReduceMean", {x}, ib->attrs());
  return mean.empty() ? mean : NodePtrList{mean.front() * count};
});

}  // namespace
}  // namespace expander
