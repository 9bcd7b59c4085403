// The loop nest of transpositions. A work item is a square of the lane axis and the cross axis.
#include <algorithm>

#include "codegen/cpu/schedules.h"
#include "codegen/cpu/vector_printer.h"

namespace expander {
namespace {

bool LoadsAcross(const Instr& load, const Axis& lane, const Axis& cross) {
  return load.kind == Instr::Kind::kLoad && LiesAcross(load, lane, cross);
}

}  // namespace

std::optional<size_t> CrossAxisOf(const Kernel& kernel, size_t lane_axis) {
  constexpr int64_t kShortestAxis = 3;
  if (kernel.reduced_axes() != 0 || kernel.ordered ||
      kernel.CountOf(kernel.all_axes()).max() < kFewestTurned)
    return {};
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

Launch PrintSquares(const Kernel& kernel, size_t lane_axis, size_t cross_axis,
                    const InstructionSet& isa) {
  VectorPrinter printer(kernel, lane_axis, isa);
  const Axis& lane = kernel.axes[lane_axis];
  const Axis& cross = kernel.axes[cross_axis];
  std::vector<Axis> items;
  for (const size_t axis : kernel.AxesIn(~AxisBit(lane_axis) & ~AxisBit(cross_axis)))
    items.push_back(kernel.axes[axis]);
  const auto side_of = [&](const Axis& axis, const std::string& name) {
    const SymInt count = CeilDiv(axis.extent, kSquareSide);
    const SymInt begin =
        items.emplace_back(printer.Variable(name, count), count).index * kSquareSide;
    return VectorPrinter::Range{begin, Min(begin + kSquareSide, axis.extent),
                                GranuleOf(axis.extent)};
  };
  const VectorPrinter::Square square{cross, side_of(cross, "down"), side_of(lane, "along")};

  printer.StreamLargeResults();
  printer.ForEachItem(items, [&] {
    for (InstrId id = 0; id < kernel.size(); ++id) {
      if (!LoadsAcross(kernel[id], lane, cross)) continue;
      printer.Redirect(id, square);
      printer.Turn(id, square);
    }
    printer.For(cross.index, square.down, 1, [&] { printer.Sweep(kernel.Stores(), square.along); });
  });
  return printer.Finish(PointsOf(items));
}

}  // namespace expander
