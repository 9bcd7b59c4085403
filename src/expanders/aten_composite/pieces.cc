// PyTorch's ops that cut tensors into pieces, join them, or repeat them.
#include <algorithm>
#include <cstdint>

#include "expanders/aten/builder.h"
#include "expanders/support/axes.h"

namespace expander {
namespace {

// ---- Cutting ----

const SymInt& CutLength(const AtenBuilder* ib) { return ib->self()->dim(ib->attr<int64_t>("dim")); }

// A source node's results tell how many pieces there are, so that the sizes can stay symbolic.
int64_t PieceCount(const AtenBuilder* ib, const SymInt& count) {
  constexpr int64_t kMostPieces = 1 << 16;
  if (!count.is_constant() && ib->num_results() > 0) return static_cast<int64_t>(ib->num_results());
  Require(count.min() <= kMostPieces, "there would be more than ", kMostPieces, " pieces");
  return ib->StaticSize(count);
}

NodePtrList CutInto(const AtenBuilder* ib, const Dims& sizes) {
  return ib->Emit("Split", {ib->self()}, {{"axis", ib->attr("dim")}, {"sizes", sizes}});
}

// The last piece takes the rest. Where that is no piece of this size, the run fails.
NodePtrList CutEvery(const AtenBuilder* ib, const SymInt& size, const SymInt& count) {
  Dims sizes(PieceCount(ib, count), size);
  sizes.back() = Max(Min(CutLength(ib) - (std::ssize(sizes) - 1) * size, size), 0);
  return CutInto(ib, sizes);
}

NodePtrList CutBySize(const AtenBuilder* ib) {
  const auto size = ib->attr<SymInt>("split_size");
  Require(size.max() > 0 || CutLength(ib) == 0, "split_size must be positive, but is ", size);
  return CutEvery(ib, size, Max(CeilDiv(CutLength(ib), size), 1));
}

NodePtrList CutIntoChunks(const AtenBuilder* ib) {
  const int64_t chunks = PositiveAttr(ib, "chunks");
  const SymInt size = CeilDiv(CutLength(ib), chunks);
  return CutEvery(ib, size, size == 0 ? chunks : CeilDiv(CutLength(ib), size));
}

REG_ATEN("split.Tensor(Tensor self, SymInt split_size, int dim=0)").SetBody(CutBySize);
REG_ATEN("unsafe_split.Tensor(Tensor self, SymInt split_size, int dim=0)").SetBody(CutBySize);
REG_ATEN("chunk(Tensor self, int chunks, int dim=0)").SetBody(CutIntoChunks);
REG_ATEN("unsafe_chunk(Tensor self, int chunks, int dim=0)").SetBody(CutIntoChunks);

REG_ATEN("split.sizes(Tensor self, SymInt[] split_size, int dim=0)").SetBody(ATEN_BODY(ib) {
  return CutInto(ib, ib->attr<Dims>("split_size"));
});
REG_ATEN("unsafe_split_with_sizes(Tensor self, SymInt[] split_sizes, int dim=0)")
    .SetBody(ForwardTo("aten.split_with_sizes.default"));

REG_ATEN("tensor_split.sections(Tensor self, SymInt sections, int dim=0)").SetBody(ATEN_BODY(ib) {
  const int64_t count = PieceCount(ib, PositiveAttr(ib, "sections"));
  Dims sizes;
  for (int64_t i = 0; i < count; ++i) sizes.push_back(CeilDiv(CutLength(ib) - i, count));
  return CutInto(ib, sizes);
});

REG_ATEN("tensor_split.indices(Tensor self, SymInt[] indices, int dim=0)").SetBody(ATEN_BODY(ib) {
  const Dims cuts = Joined({{0}, ib->attr<Dims>("indices"), {CutLength(ib)}});
  NodePtrList pieces;
  for (size_t i = 1; i < cuts.size(); ++i)
    pieces.push_back(ib->Slice(ib->self(), ib->attr<int64_t>("dim"), cuts[i - 1], cuts[i]));
  return pieces;
});

REG_ATEN("unbind.int(Tensor self, int dim=0)").SetBody(ATEN_BODY(ib) {
  NodePtrList pieces = CutInto(ib, Dims(PieceCount(ib, CutLength(ib)), 1));
  for (NodePtr& piece : pieces) piece = ib->Squeeze(piece, ib->attr<int64_t>("dim"));
  return pieces;
});

REG_ATEN("narrow(Tensor self, int dim, SymInt start, SymInt length)").SetBody(ATEN_BODY(ib) {
  const auto dim = ib->attr<int64_t>("dim");
  const auto length = ib->attr<SymInt>("length");
  auto start = ib->attr<SymInt>("start");
  start = start + IsLess(start, 0) * CutLength(ib);
  return {WithSize(ib, ib->Slice(ib->self(), dim, start, start + length), dim, length)};
});

// ---- Joining ----

NodePtrList JoinedAlong(const AtenBuilder* ib, const NodePtrList& tensors, int64_t dim) {
  return ib->Forward("aten.cat.default", {{"tensors", tensors}, {"dim", dim}});
}

NodePtrList WithRankAtLeast(const IrBuilder* ib, NodePtrList tensors, int64_t rank) {
  Require(!tensors.empty(), "expected at least one tensor");
  for (NodePtr& x : tensors) {
    while (x->rank() < rank) x = ib->Unsqueeze(x, 0);
  }
  return tensors;
}

REG_ATEN("concat(Tensor[] tensors, int dim=0)").SetBody(ForwardTo("aten.cat.default"));
REG_ATEN("concatenate(Tensor[] tensors, int dim=0)").SetBody(ForwardTo("aten.cat.default"));

REG_ATEN("stack(Tensor[] tensors, int dim=0)").SetBody(ATEN_BODY(ib) {
  const auto dim = ib->attr<int64_t>("dim");
  NodePtrList tensors = ib->inputs();
  for (NodePtr& x : tensors) x = ib->Unsqueeze(x, dim);
  return JoinedAlong(ib, tensors, dim);
});

REG_ATEN("hstack(Tensor[] tensors)").SetBody(ATEN_BODY(ib) {
  const NodePtrList tensors = WithRankAtLeast(ib, ib->inputs(), 1);
  return JoinedAlong(ib, tensors, tensors.front()->rank() == 1 ? 0 : 1);
});

REG_ATEN("vstack(Tensor[] tensors)").SetBody(ATEN_BODY(ib) {
  return JoinedAlong(ib, WithRankAtLeast(ib, ib->inputs(), 2), 0);
});

REG_ATEN("atleast_1d(Tensor self)").SetBody(ATEN_BODY(ib) {
  return WithRankAtLeast(ib, ib->inputs(), 1);
});
REG_ATEN("atleast_2d(Tensor self)").SetBody(ATEN_BODY(ib) {
  return WithRankAtLeast(ib, ib->inputs(), 2);
});

// Without dims, it rolls the elements in their row-major order.
REG_ATEN("roll(Tensor self, SymInt[1] shifts, int[1] dims=[])").SetBody(ATEN_BODY(ib) {
  const auto shifts = ib->attr<Dims>("shifts");
  auto dims = ib->attr<ShapeVector>("dims");
  NodePtr x = dims.empty() || ib->self()->rank() == 0 ? Flattened(ib, ib->self()) : ib->self();
  if (dims.empty()) dims = {0};
  Require(shifts.size() == dims.size(), "expected one shift for each of the axes ", dims,
          ", but found ", shifts);
  for (size_t i = 0; i < dims.size(); ++i)
    x = ib->Apply("Roll", {x}, {{"axis", dims[i]}, {"shift", shifts[i]}});
  return {ib->Reshape(x, ib->self()->shape())};
});

// ---- Repeating ----

REG_ATEN("tile(Tensor self, SymInt[] dims)").SetBody(ATEN_BODY(ib) {
  return ib->Emit("Tile", ib->inputs(), {{"repeats", ib->attr("dims")}});
});

NodePtrList GridsOf(const AtenBuilder* ib) {
  const NodePtrList vectors = WithRankAtLeast(ib, ib->inputs(), 1);
  ShapeVector axes = AxesBetween(0, std::ssize(vectors));
  if (ib->has("indexing") && ChoiceOf(ib, "indexing", {"ij", "xy"}) == "xy" && axes.size() > 1)
    std::swap(axes[0], axes[1]);
  Dims shape;
  for (const int64_t axis : axes) shape.push_back(vectors[axis]->dim(0));
  NodePtrList grids;
  for (size_t i = 0; i < vectors.size(); ++i)
    grids.push_back(ib->BroadcastTo(AlignedAt(ib, vectors[i], axes[i], std::ssize(axes)), shape));
  return grids;
}

REG_ATEN("meshgrid(Tensor[] tensors)").SetBody(GridsOf);
REG_ATEN("meshgrid.indexing(Tensor[] tensors, *, str indexing)").SetBody(GridsOf);

// Element i of the result is the number of running totals that i has reached.
REG_ATEN("repeat_interleave.Tensor(Tensor repeats, *, SymInt? output_size=None)")
    .SetBody(ATEN_BODY(ib) {
      const auto repeats = ib->As("repeats", DType::kI64);
      RequireRank(repeats, "repeats", 1);
      const SymInt total = ib->has("output_size")
                               ? ib->attr<SymInt>("output_size")
                               : ExtentsIn(ib, ib->ReduceSum(repeats, 0, true), "the total", 1)[0];
      const auto places = ib->Apply(
          "SearchSorted", {ib->Cumulate(repeats, 0, "add"), ib->Iota(total)}, {{"right", true}});
      return {ib->Cast(places, ib->self()->dtype())};
    });

NodePtrList EachRepeated(const AtenBuilder* ib) {
  const auto x = ib->has("dim") ? ib->self() : Flattened(ib, ib->self());
  const int64_t axis = ib->has("dim") ? NormalizeAxis(ib->attr<int64_t>("dim"), x->rank()) : 0;
  if (const NodePtr& repeats = ib->argument("repeats").tensor) {
    const auto places = ib->Forward("aten.repeat_interleave.Tensor",
                                    {{"repeats", ib->BroadcastTo(repeats, {x->dim(axis)})}});
    return {ib->Gather(x, places.front(), axis)};
  }
  const auto once = ib->Unsqueeze(x, axis + 1);
  return {MergeWithNext(
      ib, ib->BroadcastTo(once, ShapeWith(once, axis + 1, ib->attr<SymInt>("repeats"))), axis)};
}

REG_ATEN(
    "repeat_interleave.self_int(Tensor self, SymInt repeats, int? dim=None, *, "
    "SymInt? output_size=None)")
    .SetBody(EachRepeated);
REG_ATEN(
    "repeat_interleave.self_Tensor(Tensor self, Tensor repeats, int? dim=None, *, "
    "SymInt? output_size=None)")
    .SetBody(EachRepeated);

}  // namespace
}  // namespace expander
