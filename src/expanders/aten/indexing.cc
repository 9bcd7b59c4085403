// Core ATen's ops that read or write at positions which are data.
#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// Only subscripts may count from the end.
NodePtr NonNegative(const AtenBuilder* ib, std::string_view name) {
  return ib->Apply("RequireNonNegativeIndex", {ib->tensor(name)});
}

// ---- Along one axis ----

REG_ATEN("index_select(Tensor self, int dim, Tensor index)").SetBody(ATEN_BODY(ib) {
  const auto& x = ib->self();
  const auto index = NonNegative(ib, "index");
  Require(index->rank() <= 1, "expected an index of rank 0 or 1, but found ", index->type());
  const auto y = ib->Gather(AtLeastVector(ib, x), Flattened(ib, index), ib->attr<int64_t>("dim"));
  return {x->rank() == 0 ? AsScalar(ib, y, "a selection from a scalar") : y};
});

// Such an index may have any rank and dtype.
bool HasEmptyIndex(const AtenBuilder* ib) { return Product(ib->tensor("index")->shape()) == 0; }

REG_ATEN("gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False)")
    .SetBody(ATEN_BODY(ib) {
      const Dims shape = ib->tensor("index")->shape();
      if (HasEmptyIndex(ib)) return {ib->Full(shape, 0, ib->self()->dtype())};
      const auto y =
          ib->Apply("GatherElements",
                    {AtLeastVector(ib, ib->self()), AtLeastVector(ib, NonNegative(ib, "index"))},
                    {{"axis", ib->attr("dim")}});
      return {ib->Reshape(y, shape)};
    });

// `op` is `ScatterElements` or its like. "src" may be larger than the index, or be a "value".
NodePtrList ScatteredBy(const AtenBuilder* ib, const std::string& op, DType dtype,
                        Attrs attrs = {}) {
  const auto& x = ib->self();
  if (HasEmptyIndex(ib)) return {x};
  const auto index = AtLeastVector(ib, NonNegative(ib, "index"));
  NodePtr src;
  if (ib->has("value")) {
    src = ib->BroadcastTo(ib->Fitted("value", dtype), index->shape());
  } else {
    src = AtLeastVector(ib, ib->tensor("src"));
    Require(src->dtype() == x->dtype(), "src must be of ", x->dtype(), ", but is ", src->type());
    RequireRank(src, "src", index->rank());
    src = ib->StridedSlice(src, Dims(index->rank()), index->shape(), ShapeVector(index->rank(), 1));
  }
  attrs["axis"] = ib->attr("dim");
  const auto y =
      ib->Apply(op, {AtLeastVector(ib, ib->Cast(x, dtype)), index, ib->Cast(src, dtype)}, attrs);
  return {ib->Reshape(ib->Cast(y, x->dtype()), x->shape())};
}

NodePtrList Overwriting(const AtenBuilder* ib) {
  return ScatteredBy(ib, "ScatterElements", ib->self()->dtype());
}

REG_ATEN("scatter.src(Tensor self, int dim, Tensor index, Tensor src)").SetBody(Overwriting);
REG_ATEN("scatter.value(Tensor self, int dim, Tensor index, Scalar value)").SetBody(Overwriting);

REG_ATEN("scatter_add(Tensor self, int dim, Tensor index, Tensor src)")
    .SetBody(ForwardTo("aten.scatter_reduce.two", {{"reduce", "sum"}}));

REG_ATEN(
    "scatter_reduce.two(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, "
    "bool include_self=True)")
    .SetBody(ATEN_BODY(ib) {
      static const HashMap<std::string, std::string> kCombiners = {
          {"sum", "add"}, {"prod", "mul"}, {"mean", "mean"}, {"amax", "max"}, {"amin", "min"}};
      const auto reduce = ChoiceOf(ib, "reduce", {"sum", "prod", "mean", "amax", "amin"});
      return ScatteredBy(ib, "ScatterReduce", NumberDType(ib->self()->dtype()),
                         PassOn(ib, {"include_self"}, {{"combine", kCombiners.at(reduce)}}));
    });

// ---- Subscripts and masks ----

bool IsMask(const NodePtr& index) {
  return index->dtype() == DType::kBool || index->dtype() == DType::kU8;
}

// The mask that stands for the axes of `x` from `axis` on.
NodePtr MaskAt(const IrBuilder* ib, const NodePtr& mask, const NodePtr& x, int64_t axis) {
  Require(mask->rank() > 0, "a mask needs at least one axis");
  RequireRankAtLeast(x, "an input", axis + mask->rank());
  const Dims covered(x->shape().begin() + axis, x->shape().begin() + axis + mask->rank());
  return WithShape(ib, ib->Cast(mask, DType::kBool), "a mask", covered);
}

// `operands`, then an index for each leading axis: a mask gives the coordinates at which it holds.
NodePtrList WithSubscripts(const AtenBuilder* ib, NodePtrList operands) {
  const int64_t first = std::ssize(operands);
  for (const NodePtr& index : ib->tensors("indices")) {
    if (!IsMask(index)) {
      operands.push_back(index);
      continue;
    }
    const auto found =
        ib->Apply("NonZero", {MaskAt(ib, index, ib->self(), std::ssize(operands) - first)});
    for (int64_t i = 0; i < index->rank(); ++i)
      operands.push_back(ib->Gather(found, ib->Scalar(i, DType::kI64), 1));
  }
  return operands;
}

REG_ATEN("index.Tensor(Tensor self, Tensor?[] indices)").SetBody(ATEN_BODY(ib) {
  return ib->Emit("Index", WithSubscripts(ib, {ib->self()}));
});

// Where a lone mask gives every element the same values, no size has to be read from data. Gives
// that mask, laid along the axes of "self", or else null.
NodePtr UniformMask(const AtenBuilder* ib) {
  const NodePtrList& indices = ib->tensors("indices");
  const auto is_given = [](const NodePtr& index) { return index->dtype() != DType::kNone; };
  const auto mask = std::ranges::find_if(indices, is_given);
  if (std::ranges::count_if(indices, is_given) != 1 || !IsMask(*mask)) return nullptr;
  const auto& x = ib->self();
  const int64_t axis = mask - indices.begin();
  const int64_t later = x->rank() - axis - (*mask)->rank();
  const auto values = ib->tensor("values");
  if (later < 0 || (values->rank() > later && (values->rank() > later + 1 || values->dim(0) != 1)))
    return nullptr;
  return AlignedAt(ib, MaskAt(ib, *mask, x, axis), axis, x->rank());
}

REG_ATEN("index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False)")
    .SetBody(ATEN_BODY(ib) {
      const bool adds = ib->attr<bool>("accumulate");
      const DType result = ib->self()->dtype();
      const DType dtype = adds ? NumberDType(result) : result;
      const auto x = ib->As("self", dtype);
      const auto values = ib->Cast(ib->As("values", result), dtype);
      if (const NodePtr mask = UniformMask(ib)) {
        const auto everywhere = ib->BroadcastTo(values, x->shape());
        return {ib->Cast(ib->Select(mask, adds ? x + everywhere : everywhere, x), result)};
      }
      const auto y = ib->Apply("IndexPut", WithSubscripts(ib, {x, values}),
                               {{"combine", adds ? "add" : "assign"}});
      return {ib->Cast(y, result)};
    });

REG_ATEN("masked_scatter(Tensor self, Tensor mask, Tensor source)")
    .SetBody(SameAs("MaskedScatter"));
REG_ATEN("nonzero(Tensor self)").SetBody(SameAs("NonZero"));

// ---- Embeddings ----

// The attributes affect only the gradient.
REG_ATEN(
    "embedding(Tensor weight, Tensor indices, SymInt padding_idx=-1, "
    "bool scale_grad_by_freq=False, bool sparse=False)")
    .SetBody(ATEN_BODY(ib) {
      RequireRank(ib->self(), "a weight", 2);
      return {ib->Gather(ib->self(), NonNegative(ib, "indices"), 0)};
    });

REG_ATEN(
    "embedding_dense_backward(Tensor grad_output, Tensor indices, SymInt num_weights, "
    "SymInt padding_idx, bool scale_grad_by_freq)")
    .SetBody(ATEN_BODY(ib) {
      return ib->Emit("EmbeddingGrad", {ib->self(), NonNegative(ib, "indices")},
                      {{"rows", ib->attr("num_weights")},
                       {"padding", ib->attr("padding_idx")},
                       {"by_frequency", ib->attr("scale_grad_by_freq")}});
    });

// Outside the mode "max", the last result only has to be there.
REG_ATEN(
    "_embedding_bag(Tensor weight, Tensor indices, Tensor offsets, "
    "bool scale_grad_by_freq=False, int mode=0, bool sparse=False, "
    "Tensor? per_sample_weights=None, bool include_last_offset=False, int padding_idx=-1)")
    .SetBody(ATEN_BODY(ib) {
      const auto offsets = NonNegative(ib, "offsets");
      const SymInt bags = Max(offsets->dim(0) - ib->attr<SymInt>("include_last_offset"), 0);
      NodePtrList results = ib->Emit(
          "EmbeddingBag",
          {ib->self(), NonNegative(ib, "indices"), offsets, ib->tensor("per_sample_weights")},
          {{"bags", bags},
           {"combine", ib->Enumerator("mode", {"add", "mean", "max"})},
           {"padding", ib->attr("padding_idx")}});
      if (results.size() == 3) results.push_back(ib->Full({bags}, 0, DType::kI64));
      const DType dtype = CommonDType(ib->tensor("indices")->dtype(), offsets->dtype());
      for (size_t i = 1; i < results.size(); ++i) results[i] = ib->Cast(results[i], dtype);
      return results;
    });

}  // namespace
}  // namespace expander
