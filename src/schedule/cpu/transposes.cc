// Loads and stores that lie across the lanes, transposed in registers on their way to or from
// scratch.
#include <algorithm>
#include <string>
#include <vector>

#include "schedule/cpu/nests.h"

namespace expander {
namespace {

using Kind = Instr::Kind;

// Below this many elements, picking them out one by one is as quick, and compiles faster.
constexpr int64_t kFewestTransposed = 4096;

bool RepaysTransposing(const Kernel& kernel) {
  return !kernel.ordered && kernel.CountOf(kernel.all_axes()).max() >= kFewestTransposed;
}

bool LoadsAcross(const Instr& load, const Axis& lane, const Axis& cross) {
  return load.kind == Kind::kLoad && LiesAcross(load, lane, cross);
}

}  // namespace

bool LiesAcross(const Instr& access, const Axis& lane, const Axis& cross) {
  const auto crosses = [&](const SymInt& guard) { return guard.Uses(cross.index); };
  if (access.buffer < 0 || access.gathers() || std::ranges::any_of(access.guards, crosses))
    return false;
  const std::optional<SymInt> stride = StrideOf(access.offset, lane.index);
  return stride && stride->max() > 1 && StrideOf(access.offset, cross.index) == 1;
}

void StageTransposed(VectorBuilder& builder, InstrId id, const TransposedTile& tile) {
  const Instr& access = builder.kernel()[id];
  const Expr array =
      builder.Scratch(builder.ElementOf(access, 0)->type.dtype, kTransposedSide * kTransposedSide);
  const SymInt row = tile.cross.index - tile.down.begin;
  builder.Redirect(
      id, builder.VectorAt(array[row * kTransposedSide + builder.lane_index() - tile.along.begin]));
  if (access.kind == Kind::kLoad) CopyTransposed(builder, id, tile);
}

void CopyTransposed(VectorBuilder& builder, InstrId id, const TransposedTile& tile) {
  const Instr& access = builder.kernel()[id];
  const int lanes = builder.lanes();
  const SymInt& index = builder.lane_index();
  const SymInt row = builder.Counter("l", lanes);
  Dims guards = access.guards;
  if (tile.along.granule % lanes != 0) guards.push_back(tile.along.end - 1 - index);
  for (SymInt& guard : guards) guard = Replace(guard, index, index + row);

  const Expr first = builder.ElementOf(access, Replace(access.offset, index, index + row));
  const Expr staged = builder.RedirectOf(id).Moved(row * kTransposedSide);
  const SymInt count = tile.cross.extent - tile.cross.index;
  const bool partial = tile.down.granule % lanes != 0;
  const bool loads = access.kind == Kind::kLoad;
  const auto transpose = [&] {
    const Expr rows = builder.Registers("rows", staged->type, {lanes});
    const Expr loaded = partial ? Invoke(Intrinsic::kMaskedLoad, staged->type, {first, 0, count})
                                : builder.VectorAt(first);
    builder.Unrolled(row, lanes, [&] {
      builder.Assign(rows[row],
                     loads ? Choice(Holds(guards), loaded, Literal(staged->type)) : staged);
    });
    builder.Call(Intrinsic::kTranspose, {rows});
    builder.Unrolled(row, lanes, [&] {
      if (loads) return builder.Assign(staged, rows[row]);
      builder.If(Holds(guards), [&] {
        if (partial) return builder.Call(Intrinsic::kMaskedStore, {first, rows[row], 0, count});
        builder.Assign(builder.VectorAt(first), rows[row]);
      });
    });
  };
  builder.For(index, {tile.along.begin, tile.along.end, lanes}, [&] {
    builder.For(tile.cross.index, {tile.down.begin, tile.down.end, lanes}, transpose);
  });
}

bool TransposesRows(const Kernel& kernel, size_t lane_axis) {
  const std::vector<size_t> reduced = kernel.AxesIn(kernel.reduced_axes());
  if (reduced.size() != 1 || reduced.front() == lane_axis) return false;
  const Axis& row = kernel.axes[reduced.front()];
  return row.extent.max() <= kTransposedSide && RepaysTransposing(kernel) &&
         std::ranges::any_of(kernel.instrs, [&](const Instr& access) {
           return LiesAcross(access, kernel.axes[lane_axis], row);
         });
}

std::optional<size_t> CrossAxisOf(const Kernel& kernel, size_t lane_axis) {
  constexpr int64_t kShortestAxis = 3;
  if (kernel.reduced_axes() != 0 || !RepaysTransposing(kernel)) return {};
  for (size_t axis = 0; axis < kernel.axes.size(); ++axis) {
    const auto across = [&](const Instr& load) {
      return LoadsAcross(load, kernel.axes[lane_axis], kernel.axes[axis]);
    };
    if (kernel.axes[axis].extent.max() >= kShortestAxis &&
        std::ranges::any_of(kernel.instrs, across))
      return axis;
  }
  return {};
}

// A work item is one tile of the lane axis and the cross axis.
LoopKernel TransposeNest(const Kernel& kernel, size_t lane_axis, size_t cross_axis,
                         const InstructionSet& isa) {
  VectorBuilder builder(kernel, lane_axis, isa);
  const Axis& lane = kernel.axes[lane_axis];
  const Axis& cross = kernel.axes[cross_axis];
  std::vector<Axis> items = kernel.AxesOf(~AxisBit(lane_axis) & ~AxisBit(cross_axis));
  const auto side_of = [&](const Axis& axis, const std::string& name) {
    const SymInt count = CeilDiv(axis.extent, kTransposedSide);
    const SymInt begin =
        items.emplace_back(builder.Counter(name, count), count).index * kTransposedSide;
    return VectorRange{begin, Min(begin + kTransposedSide, axis.extent), GranuleOf(axis.extent)};
  };
  const TransposedTile tile{cross, side_of(cross, "down"), side_of(lane, "along")};

  builder.StreamLargeResults();
  return builder.Finish(items, [&] {
    for (InstrId id = 0; id < kernel.size(); ++id) {
      if (LoadsAcross(kernel[id], lane, cross)) StageTransposed(builder, id, tile);
    }
    builder.For(cross.index, {tile.down.begin, tile.down.end},
                [&] { builder.VectorLoop(kernel.Stores(), tile.along); });
  });
}

}  // namespace expander
