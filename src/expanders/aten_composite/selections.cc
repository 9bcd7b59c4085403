// PyTorch's ops that pick or replace elements by index, by mask or by position.
#include <cstdint>

#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// ---- By index ----

REG_ATEN("_unsafe_index.Tensor(Tensor self, Tensor?[] indices)")
    .SetBody(ForwardTo("aten.index.Tensor"));
REG_ATEN("_unsafe_index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False)")
    .SetBody(ForwardTo("aten.index_put.default"));

// `self` with `values` at `index` along `dim`.
NodePtrList PutAlongDim(const AtenBuilder* ib, const NodePtr& values, bool accumulate) {
  const auto x = AtLeastVector(ib, ib->self());
  NodePtrList indices(NormalizeAxis(ib->attr<int64_t>("dim"), x->rank()), ib->None());
  indices.push_back(Flattened(ib, ib->tensor("index")));
  const NodePtrList y = ib->Forward(
      "aten.index_put.default",
      {{"self", x}, {"indices", indices}, {"values", values}, {"accumulate", accumulate}});
  return {ib->Reshape(y.front(), ib->self()->shape())};
}

NodePtrList FilledAtIndex(const AtenBuilder* ib) {
  return PutAlongDim(ib, ib->As("value", ib->self()->dtype()), false);
}

REG_ATEN("index_fill.int_Scalar(Tensor self, int dim, Tensor index, Scalar value)")
    .SetBody(FilledAtIndex);
REG_ATEN("index_fill.int_Tensor(Tensor self, int dim, Tensor index, Tensor value)")
    .SetBody(FilledAtIndex);

REG_ATEN("index_copy(Tensor self, int dim, Tensor index, Tensor source)").SetBody(ATEN_BODY(ib) {
  return PutAlongDim(ib, ib->tensor("source"), false);
});

REG_ATEN("index_add(Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1)")
    .SetBody(ATEN_BODY(ib) {
      auto terms = ib->tensor("source");
      if (!ib->Is("alpha", 1)) {
        const auto alpha = ib->As("alpha", terms->dtype());
        terms = ib->Forward("aten.mul.Tensor", {{"self", terms}, {"other", alpha}}).front();
      }
      return PutAlongDim(ib, terms, true);
    });

REG_ATEN("take(Tensor self, Tensor index)").SetBody(ATEN_BODY(ib) {
  return {ib->Gather(Flattened(ib, ib->self()), ib->tensor("index"), 0)};
});

// Unlike in `gather`, the other axes broadcast.
REG_ATEN("take_along_dim(Tensor self, Tensor indices, int? dim=None)").SetBody(ATEN_BODY(ib) {
  const auto& x = ib->self();
  const auto indices = ib->tensor("indices");
  if (!ib->has("dim")) return {ib->Gather(Flattened(ib, x), Flattened(ib, indices), 0)};
  RequireRank(indices, "indices", x->rank());
  const int64_t dim = NormalizeAxis(ib->attr<int64_t>("dim"), x->rank());
  const auto stretched = [&](const NodePtr& own, const NodePtr& other) {
    return ib->BroadcastTo(own, BroadcastShapes(own->shape(), ShapeWith(other, dim, 1)));
  };
  return ib->Emit("GatherElements", {stretched(x, indices), stretched(indices, x)},
                  {{"axis", dim}});
});

REG_ATEN("one_hot(Tensor self, int num_classes=-1)").SetBody(ATEN_BODY(ib) {
  const auto& x = ib->self();
  auto classes = ib->attr<SymInt>("num_classes");
  if (classes == -1)
    classes = ExtentsIn(ib, ib->ReduceMax(Flattened(ib, x), 0, true) + 1, "the classes", 1)[0];
  return ib->Emit("OneHot", {x, ib->Scalar(0, DType::kI64), ib->Scalar(1, DType::kI64)},
                  {{"depth", classes}});
});

#define EXPANDER_BAG "Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq"

REG_ATEN("embedding_bag(" EXPANDER_BAG
         "=False, int mode=0, bool sparse=False, Tensor? per_sample_weights=None, "
         "bool include_last_offset=False)")
    .SetBody(ForwardTo("aten._embedding_bag.default"));
REG_ATEN("embedding_bag.padding_idx(" EXPANDER_BAG
         ", int mode, bool sparse, Tensor? per_sample_weights, bool include_last_offset, "
         "int? padding_idx)")
    .SetBody(ATEN_BODY(ib) {
      const SymInt padding =
          ib->has("padding_idx") ? Mod(ib->attr<SymInt>("padding_idx"), ib->self()->dim(0)) : -1;
      return ib->Forward("aten._embedding_bag.default", {{"padding_idx", padding}});
    });

#undef EXPANDER_BAG

// ---- By mask ----

NodePtrList CoordinatesOfNonZeros(const AtenBuilder* ib) {
  const auto x = AtLeastVector(ib, ib->self());
  const auto rows = ib->Forward("aten.nonzero.default", {{"self", x}}).front();
  NodePtrList columns;
  for (int64_t i = 0; i < x->rank(); ++i)
    columns.push_back(ib->Squeeze(ib->Slice(rows, 1, i, i + 1), 1));
  return columns;
}

REG_ATEN("argwhere(Tensor self)").SetBody(ForwardTo("aten.nonzero.default"));
REG_ATEN("nonzero_numpy(Tensor self)").SetBody(CoordinatesOfNonZeros);
REG_ATEN("where(Tensor condition)").SetBody(CoordinatesOfNonZeros);

REG_ATEN("masked_select(Tensor self, Tensor mask)").SetBody(ATEN_BODY(ib) {
  const NodePtrList both =
      ib->Forward("aten.broadcast_tensors.default", {{"tensors", ib->inputs()}});
  return ib->Emit("GatherND",
                  {Flattened(ib, both[0]), ib->Apply("NonZero", {Flattened(ib, both[1])})});
});

// ---- By position ----

AtenBody Triangle(bool upper) {
  return [upper](const AtenBuilder* ib) {
    return ib->Emit("Trilu", ib->inputs(), {{"k", ib->attr("diagonal")}, {"upper", upper}});
  };
}

REG_ATEN("triu(Tensor self, SymInt diagonal=0)").SetBody(Triangle(true));
REG_ATEN("tril(Tensor self, SymInt diagonal=0)").SetBody(Triangle(false));

REG_ATEN("diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1)").SetBody(ATEN_BODY(ib) {
  const auto offset = ib->attr<SymInt>("offset");
  const auto& x = ib->self();
  const auto by_column =
      PadAlong(ib, x, -1, Max(offset, 0), Max(-offset, 0), ib->Scalar(0, x->dtype()));
  const auto i = ib->Iota(by_column->dim(-1));
  const auto square = ib->Select(ib->Equal(i - ib->Unsqueeze(i, 1), offset),
                                 ib->Unsqueeze(by_column, -2), ib->Scalar(0, x->dtype()));
  return ib->Forward("aten.movedim.intlist",
                     {{"self", square},
                      {"source", ShapeVector{-2, -1}},
                      {"destination", std::vector{ib->attr("dim1"), ib->attr("dim2")}}});
});

REG_ATEN("diag(Tensor self, int diagonal=0)").SetBody(ATEN_BODY(ib) {
  return ib->Forward(ib->self()->rank() == 1 ? "aten.diag_embed.default" : "aten.diagonal.default",
                     {{"offset", ib->argument("diagonal")}});
});

// The pairs go from the last axis backwards.
REG_ATEN(R"(pad(Tensor self, SymInt[] pad, str mode="constant", float? value=None))")
    .SetBody(ATEN_BODY(ib) {
      const auto mode = ChoiceOf(ib, "mode", {"constant", "reflect", "replicate", "circular"});
      if (mode == "constant") return ib->Forward("aten.constant_pad_nd.default");
      const auto& x = ib->self();
      const auto pad = ib->attr<Dims>("pad");
      Require(pad.size() % 2 == 0 && std::ssize(pad) <= 2 * x->rank(),
              "pad must hold a pair for each of the last axes of ", x->type(), ", but is ", pad);
      if (mode != "circular") {
        const char* kind = mode == "reflect" ? "reflection" : "replication";
        return ib->Forward(Text("aten.", kind, "_pad", pad.size() / 2, "d.default"),
                           {{"padding", pad}});
      }
      Dims before(x->rank());
      Dims after(x->rank());
      for (int64_t i = 0; i < std::ssize(pad) / 2; ++i) {
        before.rbegin()[i] = pad[2 * i];
        after.rbegin()[i] = pad[2 * i + 1];
      }
      return ib->Emit("PadWithSelf", {x}, {{"before", before}, {"after", after}, {"mode", "wrap"}});
    });

}  // namespace
}  // namespace expander
