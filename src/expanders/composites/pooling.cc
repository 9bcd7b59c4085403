// Pooling over a tensor's last axes: reductions of views that hold each window.
#include "expander/ir_builder.h"
#include "expanders/support/axes.h"
#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"
#include "expanders/support/sliding_window.h"
#include "expanders/support/statistics.h"

#define EXPANDER_POOL_SIGNATURE "x; window, " EXPANDER_WINDOW_ATTRS ", ceil_mode=false"
#define EXPANDER_AVERAGE_POOL_SIGNATURE \
  EXPANDER_POOL_SIGNATURE ", count_include_pad=false, divisor?"

namespace expander {
namespace {

class Pool {
 public:
  explicit Pool(const IrBuilder* ib) : Pool(ib, ib->input(0)) {}
  Pool(const IrBuilder* ib, const NodePtr& x)
      : ib_(ib), window_(SlidingWindow::Read(ib, ib->attr<Dims>("window"))) {
    RequireRankAtLeast(x, "an input", window_.rank());
    plane_ = DimsFrom(x, -window_.rank());
    for (int64_t i = 0; i < window_.rank(); ++i) {
      taps_.push_back(2 * (i - window_.rank()) + 1);
      reach_.push_back(ib->attr<bool>("ceil_mode") ? window_.Overhang(i) : window_.after[i]);
    }
  }

  // The sizes of the pooled axes.
  const Dims& plane() const { return plane_; }
  // The axes of `Windows` that run within a window.
  const ShapeVector& taps() const { return taps_; }

  // Each pooled axis becomes two: which window, and where in it.
  NodePtr Windows(NodePtr x, const Operand& padding) const {
    const Dims none(x->rank() - window_.rank(), 0);
    x = ib_->Pad(x, Joined({none, window_.before}), Joined({none, reach_}), padding);
    for (int64_t i = 0; i < window_.rank(); ++i) {
      x = ib_->Unfold(x, i - window_.rank(), window_.size[i], window_.strides[i],
                      window_.dilations[i]);
    }
    return x;
  }

  // The adjoint of summing each window: every element collects from the windows that hold it.
  NodePtr Spread(const NodePtr& pooled) const {
    const Dims outer = DimsBefore(pooled, -window_.rank());
    const SymInt count = Product(DimsFrom(pooled, -window_.rank()));
    const auto columns = ib_->BroadcastTo(ib_->Reshape(pooled, {Product(outer), 1, count}),
                                          {Product(outer), Product(window_.size), count});
    Attrs attrs =
        window_.ToAttrs({{"sizes", plane_}, {"window", window_.size}, {"pads_after", reach_}});
    return ib_->Reshape(ib_->Apply("OverlapAdd", {columns}, std::move(attrs)),
                        Joined({outer, plane_}));
  }

  // `pooled` over the attribute "divisor", or else over each window's `Coverage`.
  NodePtr Divided(const NodePtr& pooled) const {
    const Attr divisor = ib_->attr("divisor");
    Require(!divisor || ib_->attr<double>("divisor") != 0, "the divisor must not be 0");
    return divisor ? pooled / divisor.as<double>()
                   : pooled / Coverage(pooled, ib_->attr<bool>("count_include_pad"));
  }

 private:
  // How many elements of each window lie in the input, or in the input and its declared padding.
  NodePtr Coverage(const NodePtr& pooled, bool with_padding) const {
    auto area = ib_->Scalar(1, pooled->dtype());
    for (int64_t i = 0; i < window_.rank(); ++i) {
      const SymInt low = with_padding ? 0 : window_.before[i];
      const SymInt margin = with_padding ? window_.after[i] : 0;
      const auto start = ib_->Iota(pooled->dim(i - window_.rank())) * window_.strides[i];
      const auto taps_below = [&](const SymInt& bound) {
        const int64_t step = window_.dilations[i];
        return ib_->Clamp((bound + step - 1 - start) / step, 0, window_.size[i]);
      };
      const auto count = low == 0 && margin == reach_[i]
                             ? ib_->Scalar(window_.size[i], DType::kI64)
                             : taps_below(window_.before[i] + plane_[i] + margin) - taps_below(low);
      area = ib_->Unsqueeze(area, -1) * ib_->Cast(count, pooled->dtype());
    }
    return area;
  }

  const IrBuilder* ib_;
  SlidingWindow window_;
  Dims plane_;
  Dims reach_;  // The padding after each axis, with the overhang of `ceil_mode`.
  ShapeVector taps_;
};

NodePtr Lowest(const IrBuilder* ib) {
  return ib->Value(Tensor::FromDoubles(ib->input(0)->dtype(), {}, {-kInfinity}));
}

// Most devices give the maxima alone, so those are an op of their own.
REG_EXPANDER_FUNC("MaxPoolValues").Takes(EXPANDER_POOL_SIGNATURE).SetBody(BODYFUNC(ib) {
  const Pool pool(ib);
  return {ib->ReduceMax(pool.Windows(ib->input(0), Lowest(ib)), pool.taps(), false)};
});

// Gives the maxima, and where in its own plane the first of each lies. Padding never wins.
REG_EXPANDER_FUNC("MaxPool").Takes(EXPANDER_POOL_SIGNATURE).SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const Pool pool(ib);
  const auto windows = pool.Windows(x, Lowest(ib));

  const SymInt nowhere = Product(pool.plane());
  const auto positions = pool.Windows(ib->Reshape(ib->Iota(nowhere), pool.plane()), nowhere);
  auto wins = ib->Equal(windows, ib->ReduceMax(windows, pool.taps(), true));
  if (IsFloat(x->dtype())) wins = wins | ib->IsNan(windows);
  return {ib->Apply("MaxPoolValues", {x}, ib->attrs()),
          ib->ReduceMin(ib->Select(wins, positions, nowhere), pool.taps(), false)};
});

REG_EXPANDER_FUNC("AveragePool")
    .Takes(EXPANDER_AVERAGE_POOL_SIGNATURE)
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const Pool pool(ib);
      return {MeanInRange(ib, {pool.Windows(FloatInput(ib), 0)}, [&](const NodePtrList& windows) {
        return pool.Divided(ib->ReduceSum(windows[0], pool.taps(), false));
      })};
    });

REG_EXPANDER_FUNC("AveragePoolGrad")
    .Takes("dy, " EXPANDER_AVERAGE_POOL_SIGNATURE)
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const Pool pool(ib, ib->input(1));
      return {pool.Spread(pool.Divided(FloatInput(ib)))};
    });

// `indices` are those of `MaxPool`, over planes of `sizes`.
REG_EXPANDER_FUNC("MaxPoolGrad").Takes("dy, indices; sizes").ComputeInF32().SetBody(BODYFUNC(ib) {
  const auto& dy = ib->input(0);
  const auto sizes = ib->attr<Dims>("sizes");
  const Dims outer = DimsBefore(dy, -std::ssize(sizes));
  const auto indices = WithShape(ib, ib->input(1), "indices", dy->shape());
  const auto dx =
      ib->Apply("ScatterElements",
                {ib->Full({Product(outer), Product(sizes)}, 0, dy->dtype()),
                 AsMatrix(ib, indices, std::ssize(outer)), AsMatrix(ib, dy, std::ssize(outer))},
                {{"axis", 1}, {"combine", "add"}});
  return {ib->Reshape(dx, Joined({outer, sizes}))};
});

REG_EXPANDER_FUNC("LpPool").Takes(EXPANDER_POOL_SIGNATURE ", p=2").SetBody(BODYFUNC(ib) {
  const Pool pool(ib);
  return ib->Emit("LpNorm", {pool.Windows(ib->input(0), 0)},
                  PassOn(ib, {"p"}, {{"axis", pool.taps()}}));
});

}  // namespace
}  // namespace expander
