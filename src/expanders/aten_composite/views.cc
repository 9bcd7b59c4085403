// PyTorch's ops that give a tensor another shape, or its axes another order.
#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// ---- Shapes ----

AtenBody ShapedLikeOther(std::string op) {
  return [op = std::move(op)](const AtenBuilder* ib) {
    return ib->Forward(op, {{"size", ib->tensor("other")->shape()}});
  };
}

REG_ATEN("reshape(Tensor self, SymInt[] shape)").SetBody(ATEN_BODY(ib) {
  return ib->Forward("aten.view.default", {{"size", ib->argument("shape")}});
});
REG_ATEN("_unsafe_view(Tensor self, SymInt[] size)").SetBody(ForwardTo("aten.view.default"));
REG_ATEN("view_as(Tensor self, Tensor other)").SetBody(ShapedLikeOther("aten.view.default"));
REG_ATEN("reshape_as(Tensor self, Tensor other)").SetBody(ShapedLikeOther("aten.view.default"));
REG_ATEN("expand_as(Tensor self, Tensor other)").SetBody(ShapedLikeOther("aten.expand.default"));
REG_ATEN("broadcast_to(Tensor self, SymInt[] size)").SetBody(ForwardTo("aten.expand.default"));
REG_ATEN("ravel(Tensor self)").SetBody(ForwardTo("aten.flatten.using_ints"));

REG_ATEN("broadcast_tensors(Tensor[] tensors)").SetBody(ATEN_BODY(ib) {
  Dims shape;
  for (const NodePtr& x : ib->inputs()) shape = BroadcastShapes(shape, x->shape());
  NodePtrList results;
  for (const NodePtr& x : ib->inputs()) results.push_back(ib->BroadcastTo(x, shape));
  return results;
});

REG_ATEN("flatten.using_ints(Tensor self, int start_dim=0, int end_dim=-1)").SetBody(ATEN_BODY(ib) {
  const auto x = AtLeastVector(ib, ib->self());
  const int64_t first = NormalizeAxis(ib->attr<int64_t>("start_dim"), x->rank());
  const int64_t end = NormalizeAxis(ib->attr<int64_t>("end_dim"), x->rank()) + 1;
  Require(first < end, "start_dim must not come after end_dim");
  const SymInt merged = Product({x->shape().begin() + first, x->shape().begin() + end});
  return {ib->Reshape(x, Joined({DimsBefore(x, first), {merged}, DimsFrom(x, end)}))};
});

REG_ATEN("unflatten.int(Tensor self, int dim, SymInt[] sizes)").SetBody(ATEN_BODY(ib) {
  const auto& x = ib->self();
  const int64_t axis = NormalizeAxis(ib->attr<int64_t>("dim"), x->rank());
  auto sizes = ib->attr<Dims>("sizes");
  // Other axes may be empty, which would leave a -1 in the whole shape open.
  if (const auto open = std::ranges::find(sizes, SymInt(-1)); open != sizes.end())
    *open = FloorDiv(x->dim(axis), -Product(sizes));
  return {ib->Reshape(x, Joined({DimsBefore(x, axis), sizes, DimsFrom(x, axis + 1)}))};
});

REG_ATEN("squeeze(Tensor self)").SetBody(ATEN_BODY(ib) {
  return ib->Forward("aten.squeeze.dims", {{"dim", AxesBetween(0, ib->self()->rank())}});
});

REG_ATEN("unfold(Tensor self, int dimension, int size, int step)").SetBody(ATEN_BODY(ib) {
  const auto x = AtLeastVector(ib, ib->self());
  const int64_t axis = NormalizeAxis(ib->attr<int64_t>("dimension"), x->rank());
  const auto size = ib->attr<SymInt>("size");
  const int64_t step = PositiveAttr(ib, "step");
  const auto windows =
      size == 0 ? ib->Full(Joined({ShapeWith(x, axis, FloorDiv(x->dim(axis), step) + 1), {0}}), 0,
                           x->dtype())
                : ib->MoveAxis(ib->Unfold(x, axis, size, step, 1), axis + 1, -1);
  return {ib->self()->rank() == 0 ? ib->Reshape(windows, {size}) : windows};
});

// ---- Orders of axes ----

NodePtrList WithAxesSwapped(const AtenBuilder* ib, int64_t a, int64_t b) {
  const auto& x = ib->self();
  if (x->rank() == 0) return {x};
  ShapeVector order = AxesBetween(0, x->rank());
  std::swap(order[NormalizeAxis(a, x->rank())], order[NormalizeAxis(b, x->rank())]);
  return {ib->Transpose(x, order)};
}

REG_ATEN("transpose.int(Tensor self, int dim0, int dim1)").SetBody(ATEN_BODY(ib) {
  return WithAxesSwapped(ib, ib->attr<int64_t>("dim0"), ib->attr<int64_t>("dim1"));
});
REG_ATEN("swapaxes(Tensor self, int axis0, int axis1)").SetBody(ATEN_BODY(ib) {
  return WithAxesSwapped(ib, ib->attr<int64_t>("axis0"), ib->attr<int64_t>("axis1"));
});
REG_ATEN("swapdims(Tensor self, int dim0, int dim1)").SetBody(ForwardTo("aten.transpose.int"));
REG_ATEN("t(Tensor self)").SetBody(ATEN_BODY(ib) { return WithAxesSwapped(ib, 0, -1); });
REG_ATEN("mT(Tensor self)").SetBody(ATEN_BODY(ib) { return WithAxesSwapped(ib, -2, -1); });

REG_ATEN("numpy_T(Tensor self)").SetBody(ATEN_BODY(ib) {
  ShapeVector order = AxesBetween(0, ib->self()->rank());
  std::ranges::reverse(order);
  return {ib->Transpose(ib->self(), order)};
});

NodePtrList WithAxesMoved(const AtenBuilder* ib) {
  const auto& x = ib->self();
  const auto sources = ib->attr<ShapeVector>("source");
  const auto destinations = ib->attr<ShapeVector>("destination");
  Require(sources.size() == destinations.size(), "the lists ", sources, " and ", destinations,
          " differ in length");
  if (x->rank() == 0) return {x};
  ShapeVector order(x->rank(), -1);
  for (size_t i = 0; i < sources.size(); ++i)
    order[NormalizeAxis(destinations[i], x->rank())] = NormalizeAxis(sources[i], x->rank());
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (std::ranges::count(order, axis) > 0) continue;
    const auto vacancy = std::ranges::find(order, -1);
    Require(vacancy != order.end(), "the axes ", sources, " must be distinct");
    *vacancy = axis;
  }
  return {ib->Transpose(x, order)};
}

REG_ATEN("movedim.int(Tensor self, int source, int destination)").SetBody(WithAxesMoved);
REG_ATEN("moveaxis.int(Tensor self, int source, int destination)").SetBody(WithAxesMoved);
REG_ATEN("movedim.intlist(Tensor self, int[] source, int[] destination)").SetBody(WithAxesMoved);
REG_ATEN("moveaxis.intlist(Tensor self, int[] source, int[] destination)").SetBody(WithAxesMoved);

// ---- Shuffles ----

AtenBody PixelsTraded(std::string op, std::string factor) {
  return [op = std::move(op), factor = std::move(factor)](const AtenBuilder* ib) -> NodePtrList {
    const auto& x = ib->self();
    const Dims batch = DimsBefore(x, -3);
    const auto y = ib->Apply(op, {ib->Reshape(x, Joined({{Product(batch)}, DimsFrom(x, -3)}))},
                             {{"block", PositiveAttr(ib, factor)}, {"mode", "CRD"}});
    return {ib->Reshape(y, Joined({batch, DimsFrom(y, 1)}))};
  };
}

REG_ATEN("pixel_shuffle(Tensor self, int upscale_factor)")
    .SetBody(PixelsTraded("DepthToSpace", "upscale_factor"));
REG_ATEN("pixel_unshuffle(Tensor self, int downscale_factor)")
    .SetBody(PixelsTraded("SpaceToDepth", "downscale_factor"));

REG_ATEN("channel_shuffle(Tensor self, SymInt groups)").SetBody(ATEN_BODY(ib) {
  const auto& x = ib->self();
  const int64_t groups = PositiveAttr(ib, "groups");
  const auto grouped =
      ib->Reshape(x, Joined({{x->dim(0), groups, FloorDiv(x->dim(1), groups)}, DimsFrom(x, 2)}));
  return {ib->Reshape(ib->MoveAxis(grouped, 1, 2), x->shape())};
});

}  // namespace
}  // namespace expander
