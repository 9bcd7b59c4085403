// Core ATen's views, which are values here, and its other ops that move elements by position alone.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// ---- Shapes ----

REG_ATEN("view(Tensor self, SymInt[] size)").SetBody(ATEN_BODY(ib) {
  return {ib->Reshape(ib->self(), ib->attr<Dims>("size"))};
});

REG_ATEN("permute(Tensor self, int[] dims)").SetBody(ATEN_BODY(ib) {
  return {ib->Transpose(ib->self(), ib->attr<ShapeVector>("dims"))};
});

REG_ATEN("expand(Tensor self, SymInt[] size, *, bool implicit=False)").SetBody(ATEN_BODY(ib) {
  const auto& x = ib->self();
  auto shape = ib->attr<Dims>("size");
  for (int64_t axis = -std::min<int64_t>(x->rank(), std::ssize(shape)); axis < 0; ++axis) {
    SymInt& size = shape.end()[axis];
    if (size.min() < 0) size = Choose(IsEqual(size, -1), x->dim(axis), size);
  }
  return {ib->BroadcastTo(x, shape)};
});

REG_ATEN("unsqueeze(Tensor self, int dim)").SetBody(ATEN_BODY(ib) {
  return {ib->Unsqueeze(ib->self(), ib->attr<int64_t>("dim"))};
});

// A symbolic size is not 1, as in PyTorch's tracing, unless an executable can find out.
bool IsSqueezed(const IrBuilder* ib, const SymInt& size) {
  if (ProvablyDifferent(size, 1)) return false;
  return (size == 1 || ib->WillBeConstant(ib->Scalar(size, DType::kI64))) &&
         ib->StaticSize(size) == 1;
}

NodePtrList Squeezing(const AtenBuilder* ib) {
  const auto& x = ib->self();
  const auto dims = ib->attr<ShapeVector>("dim");
  if (dims.empty()) return {x};
  const ShapeVector axes = NormalizeAxes(dims, std::max<int64_t>(x->rank(), 1));
  Dims shape;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0 || !IsSqueezed(ib, x->dim(axis)))
      shape.push_back(x->dim(axis));
  }
  return {ib->Reshape(x, shape)};
}

REG_ATEN("squeeze.dim(Tensor self, int dim)").SetBody(Squeezing);
REG_ATEN("squeeze.dims(Tensor self, int[] dim)").SetBody(Squeezing);

// New elements are zeros.
REG_ATEN("resize_(Tensor(a!) self, SymInt[] size, *, MemoryFormat? memory_format=None)")
    .SetBody(ATEN_BODY(ib) {
      const auto shape = ib->attr<Dims>("size");
      const auto flat = Flattened(ib, ib->self());
      const auto zero = ib->Scalar(0, flat->dtype());
      return {ib->Reshape(PadAlong(ib, flat, 0, 0, Product(shape) - flat->dim(0), zero), shape)};
    });

REG_ATEN("as_strided(Tensor self, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None)")
    .SetBody(ATEN_BODY(ib) {
      return ib->Emit("StridedView", {ib->self()},
                      {{"shape", ib->attr("size")},
                       {"strides", ib->attr("stride")},
                       {"offset", ib->attr("storage_offset")}});
    });

REG_ATEN("diagonal(Tensor self, int offset=0, int dim1=0, int dim2=1)").SetBody(ATEN_BODY(ib) {
  const ShapeVector axes = {ib->attr<int64_t>("dim1"), ib->attr<int64_t>("dim2")};
  return ib->Emit("Diagonal", {ib->self()}, PassOn(ib, {"offset"}, {{"axes", axes}}));
});

REG_ATEN("flip(Tensor self, int[] dims)").SetBody(ATEN_BODY(ib) {
  const auto dims = ib->attr<ShapeVector>("dims");
  if (dims.empty()) return {ib->self()};
  NodePtr x = AtLeastVector(ib, ib->self());
  for (const int64_t axis : NormalizeAxes(dims, x->rank())) x = Reversed(ib, x, axis);
  return {ib->Reshape(x, ib->self()->shape())};
});

REG_ATEN("repeat(Tensor self, SymInt[] repeats)").SetBody(ATEN_BODY(ib) {
  const auto repeats = ib->attr<Dims>("repeats");
  Require(std::ssize(repeats) >= ib->self()->rank(), "repeats needs an entry for each axis of ",
          ib->self()->type(), ", but is ", repeats);
  return ib->Emit("Tile", {ib->self()}, ib->attrs());
});

// ---- Joining and cutting ----

// An operand of shape [0] joins a tensor of any rank.
REG_ATEN("cat(Tensor[] tensors, int dim=0)").SetBody(ATEN_BODY(ib) {
  Require(!ib->inputs().empty(), "expected at least one operand");
  NodePtrList tensors = ib->inputs();
  if (!CheckAllDataTypeSame(ib)) tensors = Promote(ib, tensors);
  if (std::ranges::all_of(tensors, [](const NodePtr& x) { return x->shape() == Dims{0}; })) {
    return {tensors.front()};
  }
  const auto dim = ib->attr<int64_t>("dim");
  const NodePtr fullest = std::ranges::max(tensors, {}, [](const NodePtr& x) { return x->rank(); });
  if (fullest->rank() > 1)
    std::erase_if(tensors, [](const NodePtr& x) { return x->shape() == Dims{0}; });
  for (NodePtr& x : tensors) {
    if (fullest->rank() > 1 && x->rank() == 1 && !ProvablyDifferent(x->dim(0), 0)) {
      x = ib->Reshape(x, ShapeWith(fullest, dim, 0));
    }
  }
  return {ib->Concat(tensors, dim)};
});

REG_ATEN("split_with_sizes(Tensor self, SymInt[] split_sizes, int dim=0)").SetBody(ATEN_BODY(ib) {
  return ib->Emit("Split", {ib->self()},
                  {{"axis", ib->attr("dim")}, {"sizes", ib->attr("split_sizes")}});
});

SymInt BoundOr(const AtenBuilder* ib, std::string_view name, int64_t fallback) {
  return ib->has(name) ? ib->attr<SymInt>(name) : fallback;
}

int64_t SliceStep(const AtenBuilder* ib) {
  const int64_t step = ib->StaticSize(ib->attr<SymInt>("step"));
  Require(step > 0, "step must be positive, but is ", step);
  return step;
}

REG_ATEN(
    "slice.Tensor(Tensor self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1)")
    .SetBody(ATEN_BODY(ib) {
      return {ib->Slice(ib->self(), ib->attr<int64_t>("dim"), BoundOr(ib, "start", 0),
                        BoundOr(ib, "end", INT64_MAX), SliceStep(ib))};
    });

REG_ATEN(
    "slice_scatter(Tensor self, Tensor src, int dim=0, SymInt? start=None, SymInt? end=None, "
    "SymInt step=1)")
    .SetBody(ATEN_BODY(ib) {
      return ib->Emit("SliceScatter", {ib->self(), ib->As("src", ib->self()->dtype())},
                      {{"axis", ib->attr("dim")},
                       {"begin", BoundOr(ib, "start", 0)},
                       {"end", BoundOr(ib, "end", INT64_MAX)},
                       {"stride", SliceStep(ib)}});
    });

SymInt SelectedIndex(const AtenBuilder* ib) {
  const SymInt& size = ib->self()->dim(ib->attr<int64_t>("dim"));
  auto index = ib->attr<SymInt>("index");
  Require(!ProvablyLessEqual(size, index) && !ProvablyLessEqual(index + 1, -size), "the index ",
          index, " is out of range for size ", size);
  return index;
}

REG_ATEN("select.int(Tensor self, int dim, SymInt index)").SetBody(ATEN_BODY(ib) {
  const auto index = ib->Scalar(SelectedIndex(ib), DType::kI64);
  return {ib->Gather(ib->self(), index, ib->attr<int64_t>("dim"))};
});

// An index out of range makes the slice empty, which `src` does not fit.
REG_ATEN("select_scatter(Tensor self, Tensor src, int dim, SymInt index)").SetBody(ATEN_BODY(ib) {
  const auto& x = ib->self();
  const int64_t axis = NormalizeAxis(ib->attr<int64_t>("dim"), x->rank());
  const SymInt index = SelectedIndex(ib);
  const SymInt end = index + 1 + IsEqual(index, -1) * x->dim(axis);
  RequireRank(ib->tensor("src"), "src", x->rank() - 1);
  return ib->Emit("SliceScatter", {x, ib->Unsqueeze(ib->As("src", x->dtype()), axis)},
                  {{"axis", axis}, {"begin", index}, {"end", end}});
});

// ---- Padding. The amounts come in pairs, for the last axis first. ----

std::pair<Dims, Dims> PadAmounts(const AtenBuilder* ib, std::string_view name) {
  const auto& x = ib->self();
  const auto pad = ib->attr<Dims>(name);
  Require(pad.size() % 2 == 0 && std::ssize(pad) <= 2 * x->rank(), name,
          " must hold a pair for each of the last axes of ", x->type(), ", but is ", pad);
  Dims before(x->rank());
  Dims after(x->rank());
  for (int64_t i = 0; i < std::ssize(pad) / 2; ++i) {
    before.rbegin()[i] = pad[2 * i];
    after.rbegin()[i] = pad[2 * i + 1];
  }
  return {before, after};
}

REG_ATEN("constant_pad_nd(Tensor self, SymInt[] pad, Scalar value=0)").SetBody(ATEN_BODY(ib) {
  const auto [before, after] = PadAmounts(ib, "pad");
  return {ib->Pad(ib->self(), before, after, ib->Fitted("value", ib->self()->dtype()))};
});

// A negative amount crops, and does so last.
AtenBody PaddingBy(std::string mode) {
  return [mode = std::move(mode)](const AtenBuilder* ib) -> NodePtrList {
    const auto& x = ib->self();
    const auto [before, after] = PadAmounts(ib, "padding");
    for (int64_t axis = 0; mode == "reflect" && axis < x->rank(); ++axis) {
      const SymInt most = Max(before[axis], after[axis]);
      Require(most.max() <= 0 || !ProvablyLessEqual(x->dim(axis), most), "cannot reflect ", most,
              " elements along axis ", axis, " of ", x->type());
    }
    const auto part = [](Dims amounts, SymInt (*bound)(const SymInt&, const SymInt&)) {
      for (SymInt& amount : amounts) amount = bound(amount, 0);
      return amounts;
    };
    const auto padded =
        ib->Apply("PadWithSelf", {x},
                  {{"before", part(before, Max)}, {"after", part(after, Max)}, {"mode", mode}});
    return {ib->Pad(padded, part(before, Min), part(after, Min), ib->Scalar(0, x->dtype()))};
  };
}

REG_ATEN("reflection_pad1d(Tensor self, SymInt[2] padding)").SetBody(PaddingBy("reflect"));
REG_ATEN("reflection_pad2d(Tensor self, SymInt[4] padding)").SetBody(PaddingBy("reflect"));
REG_ATEN("reflection_pad3d(Tensor self, SymInt[6] padding)").SetBody(PaddingBy("reflect"));
REG_ATEN("replication_pad1d(Tensor self, SymInt[2] padding)").SetBody(PaddingBy("edge"));
REG_ATEN("replication_pad2d(Tensor self, SymInt[4] padding)").SetBody(PaddingBy("edge"));
REG_ATEN("replication_pad3d(Tensor self, SymInt[6] padding)").SetBody(PaddingBy("edge"));

}  // namespace
}  // namespace expander
