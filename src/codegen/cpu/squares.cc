// The loop nest of transpositions. A work item is a square of the lane axis and the cross axis.
// Loads that lie along the cross axis are read along it, and turned in registers into scratch
// memory.
#include <algorithm>

#include "codegen/cpu/schedules.h"
#include "codegen/cpu/vector_printer.h"

namespace expander {
namespace {

constexpr int64_t kSide = 64;

bool LiesAcross(const Instr& load, const Axis& lane, const Axis& cross) {
  const auto crosses = [&](const SymInt& guard) { return guard.Uses(cross.index); };
  if (load.kind != Instr::Kind::kLoad || !load.operands.empty() ||
      std::ranges::any_of(load.guards, crosses))
    return false;
  const std::optional<SymInt> stride = StrideOf(load.offset, lane.index);
  return stride && stride->max() > 1 && StrideOf(load.offset, cross.index) == 1;
}

}  // namespace

std::optional<size_t> CrossAxisOf(const Kernel& kernel, size_t lane_axis) {
  // Below these, picking out single elements is as quick, and compiles faster.
  constexpr int64_t kShortestAxis = 6;
  constexpr int64_t kFewestElements = 4096;
  if (kernel.reduced_axes() != 0 || kernel.ordered ||
      kernel.CountOf(kernel.all_axes()).max() < kFewestElements)
    return {};
  for (size_t axis = 0; axis < kernel.axes.size(); ++axis) {
    const auto lies_across = [&](const Instr& load) {
      return LiesAcross(load, kernel.axes[lane_axis], kernel.axes[axis]);
    };
    if (kernel.axes[axis].extent.max() >= kShortestAxis &&
        std::ranges::any_of(kernel.instrs, lies_across))
      return axis;
  }
  return {};
}

Launch PrintSquares(const Kernel& kernel, size_t lane_axis, size_t cross_axis,
                    const InstructionSet& isa) {
  VectorPrinter printer(kernel, lane_axis, isa);
  Printer& out = printer.out();
  CDialect& dialect = printer.dialect();
  const int lanes = printer.lanes();
  const Axis& lane = kernel.axes[lane_axis];
  const Axis& cross = kernel.axes[cross_axis];

  std::vector<Axis> items;
  for (const size_t axis : kernel.AxesIn(~AxisBit(lane_axis) & ~AxisBit(cross_axis)))
    items.push_back(kernel.axes[axis]);
  const auto side_of = [&](const Axis& axis, const std::string& name) {
    const SymInt count = CeilDiv(axis.extent, kSide);
    const SymInt begin = items.emplace_back(printer.Variable(name, count), count).index * kSide;
    return VectorPrinter::Range{begin, Min(begin + kSide, axis.extent), GranuleOf(axis.extent)};
  };
  const VectorPrinter::Range down = side_of(cross, "down");
  const VectorPrinter::Range along = side_of(lane, "along");
  const std::string i = out.Index(cross.index);
  const auto loop_down = [&](int step) {
    return Text("for (i64 ", i, " = ", out.Index(down.begin), "; ", i, " < ", out.Index(down.end),
                "; ", i, " += ", step, ")");
  };
  const SymInt turned = (cross.index - down.begin) * kSide + lane.index - along.begin;
  const SymInt row = printer.Variable("row", lanes);
  const std::string each_row = Text("for (i64 row = 0; row < ", lanes, "; ++row) ");

  const auto turn = [&](const Instr& load, const std::string& array) {
    const DType storage = kernel.buffers[load.buffer].dtype;
    const auto at_row = [&](const SymInt& value) {
      return Replace(value, lane.index, lane.index + row);
    };
    Dims guards = load.guards;
    if (along.granule < lanes) guards.push_back(lane.extent - 1 - lane.index);
    std::ranges::transform(guards, guards.begin(), at_row);
    const std::string address = Text("b", load.buffer, " + ", out.Index(at_row(load.offset)));
    const std::string type = dialect.Elements(storage, lanes);
    out.Line(type, " rows[", lanes, "];");
    out.Line("#pragma GCC unroll 16");
    out.Line(each_row, "rows[row] = ", out.Test(guards), " ? (", type, ")",
             down.granule < lanes ? dialect.LoadPart(storage, lanes, address, "0",
                                                     out.Index(cross.extent - cross.index))
                                  : dialect.At(storage, lanes, address),
             " : (", type, "){0};");
    out.Line(dialect.Transpose(storage, lanes, "rows"), ";");
    out.Line("#pragma GCC unroll 16");
    out.Line(each_row,
             dialect.At(storage, lanes, Text(array, " + ", out.Index(turned + row * kSide))),
             " = rows[row];");
  };

  printer.StreamLargeResults();
  printer.ForEachItem(items, [&] {
    for (InstrId id = 0; id < kernel.size(); ++id) {
      if (!LiesAcross(kernel[id], lane, cross)) continue;
      const std::string array = printer.Scratch(
          CDialect::RawTypeOf(kernel.buffers[kernel[id].buffer].dtype), kSide * kSide);
      printer.ForEachVector(
          along, [&] { out.Nested(loop_down(lanes), [&] { turn(kernel[id], array); }); });
      printer.Redirect(id, {array, turned});
    }
    printer.Scope(loop_down(1), [&] { printer.Sweep(kernel.Stores(), along); });
  });
  return printer.Finish(PointsOf(items, ~AxisSet{0}));
}

}  // namespace expander
