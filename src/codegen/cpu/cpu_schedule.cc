// Chooses each kernel's loop nest and lane axis, and rearranges operands to suit them.
#include "codegen/cpu/cpu_schedule.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "codegen/cpu/schedules.h"
#include "codegen/cpu/vector_printer.h"
#include "support/environment.h"
#include "support/status.h"

namespace expander {
namespace {

using Kind = Instr::Kind;

// An estimate of the instructions that run with the lanes along `axis`. `repackable` is a load
// whose strides are free.
double CostOf(const Kernel& kernel, std::optional<size_t> axis, InstrId repackable,
              const InstructionSet& isa) {
  const int lanes = axis ? LanesFor(kernel, *axis, isa) : 1;
  const AxisSet bit = axis ? AxisBit(*axis) : 0;
  const auto steps = [&](AxisSet set) {
    double count = 1;
    for (const size_t i : kernel.AxesIn(set)) {
      const auto extent = static_cast<double>(Typical(kernel.axes[i].extent));
      count *= i == axis ? std::ceil(extent / lanes) : extent;
    }
    return count;
  };
  const AxisSet reduced = kernel.reduced_axes();
  const AxisSet parallel = kernel.all_axes() & ~reduced;
  const Axis* row = axis && TurnsRows(kernel, *axis) ? &kernel.axes.back() : nullptr;
  // Setting up a sweep costs a few instructions too.
  double cost = 4 * steps(kernel.all_axes() & ~bit);
  for (InstrId id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel[id];
    if (instr.axes == 0 && !instr.combines()) continue;
    const AxisSet loops =
        (instr.axes & reduced) != 0 || instr.combines() ? kernel.all_axes() : parallel;
    double each = 1;
    if (instr.combines() && (bit & reduced) != 0) cost += 20 * steps(parallel);
    if ((instr.axes & bit) != 0 && (instr.buffer >= 0 || instr.kind == Kind::kCheckedIndex) &&
        id != repackable) {
      const std::optional<SymInt> stride = StrideOf(instr.offset, kernel.axes[*axis].index);
      const bool dense = stride && (*stride == 1 || (stride->max() == 1 && stride->min() == 0));
      if (!dense) each = lanes * (instr.kind == Kind::kStore ? 3.5 : 3.0);
      if (stride == 2 && instr.kind == Kind::kLoad) each = 3;
      if (row != nullptr && LiesAcross(instr, kernel.axes[*axis], *row)) {
        const auto length = static_cast<double>(row->extent.max());
        each = 6 * std::ceil(length / lanes) * lanes / std::max(length, 1.0);
      }
    }
    cost += each * steps((instr.axes & bit) != 0 || instr.combines() ? loops : loops & ~bit);
  }
  return cost;
}

std::optional<size_t> CheapestAxis(const Kernel& kernel, AxisSet candidates, InstrId repackable,
                                   const InstructionSet& isa) {
  std::optional<size_t> best;
  double least = std::numeric_limits<double>::infinity();
  for (const size_t axis : kernel.AxesIn(candidates)) {
    const double cost = CostOf(kernel, axis, repackable, isa);
    if (cost > least) continue;
    least = cost;
    best = axis;
  }
  return best;
}

size_t PositionOf(const Kernel& kernel, const SymInt& index) {
  return std::ranges::find(kernel.axes, index, &Axis::index) - kernel.axes.begin();
}

class CpuSchedule final : public Schedule {
 public:
  CpuSchedule(InstructionSet isa, int threads) : isa_(std::move(isa)), threads_(threads) {}

  Target target() const override { return ValueOrThrow(BuiltInTarget("cpu")); }

  std::vector<Launch> Print(Kernel kernel, Buffers& buffers) const override {
    if (kernel.CountOf(kernel.all_axes() & ~kernel.reduced_axes()) == 0) return {};
    std::vector<Launch> launches;
    const InstrId dot = kernel.FindDot();
    if (dot < 0) return {PrintGeneral(kernel)};
    const InstrId a = kernel[dot].operands[0];
    const InstrId b = kernel[dot].operands[1];
    const bool constant =
        std::ranges::all_of(Needed(kernel, {b}),
                            [&](InstrId id) {
                              return kernel[id].buffer < 0 ||
                                     buffers[kernel.buffers[kernel[id].buffer].id].constant;
                            }) &&
        kernel.CountOf(kernel[b].axes).is_constant();
    const auto pack = [&](InstrId id, std::optional<size_t> inner, int64_t width) {
      launches.push_back(PrintGeneral(Pack(kernel, id, inner, width, buffers)));
    };

    const AxisSet parallel = kernel.all_axes() & ~kernel.reduced_axes();
    const std::optional<size_t> columns =
        CheapestAxis(kernel, parallel & kernel[b].axes & ~kernel[a].axes, b, isa_);
    // Packing a second operand that changes costs as much as using it for a few rows.
    const bool pays = constant || kernel.CountOf(parallel & ~kernel[b].axes).max() > 2;
    if (columns && pays && kernel.axes[*columns].extent.max() > 2) {
      const Axis column = kernel.axes[*columns];
      const int lanes = LanesFor(kernel, *columns, isa_);
      if (!IsPlainLoad(kernel, a)) pack(a, {}, 0);
      pack(b, columns, int64_t{TileFor(column.extent, lanes, isa_).vectors} * lanes);
      Tidy(kernel);
      launches.push_back(
          PrintTiles(kernel, PositionOf(kernel, column.index), constant, threads_, isa_));
      return launches;
    }
    const std::optional<size_t> lane_axis =
        CheapestAxis(kernel, kernel.all_axes(), constant ? b : -1, isa_);
    if (constant && lane_axis && (kernel[b].axes & AxisBit(*lane_axis)) != 0 && a != b) {
      pack(b, lane_axis, 0);
      Tidy(kernel);
    }
    launches.push_back(PrintGeneral(kernel));
    return launches;
  }

 private:
  static bool IsPlainLoad(const Kernel& kernel, InstrId id) {
    const Instr& load = kernel[id];
    return load.kind == Kind::kLoad && load.guards.empty() &&
           kernel.buffers[load.buffer].dtype == load.dtype &&
           std::ranges::all_of(kernel.axes, [&](const Axis& axis) {
             return StrideOf(load.offset, axis.index).has_value();
           });
  }

  // Returns a kernel that writes the value `id` to a temporary, and makes `kernel` load it from
  // there. The axis `inner` lies innermost; with a `width`, in panels that are padded with zeros.
  static Kernel Pack(Kernel& kernel, InstrId id, std::optional<size_t> inner, int64_t width,
                     Buffers& buffers) {
    Kernel packer = kernel;
    packer.axes.clear();
    const AxisSet others = inner ? ~AxisBit(*inner) : ~AxisSet{0};
    const AxisSet reduced = kernel.reduced_axes();
    // The packer's index for each level of the temporary, and the kernel's.
    Dims written;
    Dims read;
    Dims extents;
    const auto add_level = [&](const SymInt& own, const SymInt& theirs, const SymInt& extent) {
      if (extent != 1) packer.axes.push_back({own, extent});
      written.push_back(own);
      read.push_back(theirs);
      extents.push_back(extent);
    };
    const auto add_axes = [&](AxisSet set) {
      for (const size_t i : kernel.AxesIn(set))
        add_level(kernel.axes[i].index, kernel.axes[i].index, kernel.axes[i].extent);
    };
    add_axes(kernel[id].axes & others & ~reduced);
    if (width == 0) {
      add_axes(kernel[id].axes & others & reduced);
      add_axes(~others);
    } else {
      const Axis& column = kernel.axes[*inner];
      const SymInt panels = CeilDiv(column.extent, width);
      const SymInt panel = panels == 1 ? 0 : NewIndex(panels);
      const SymInt lane = NewIndex(width);
      add_level(panel, FloorDiv(column.index, width), panels);
      add_axes(reduced);
      add_level(lane, Mod(column.index, width), width);
      for (Instr& instr : packer.instrs) {
        instr.offset = Replace(instr.offset, column.index, panel * width + lane);
        if (instr.kind == Kind::kLoad && panels * width != column.extent) {
          instr.guards.push_back(column.extent - 1 - panel * width - lane);
        }
      }
    }

    const DType dtype = kernel[id].dtype;
    KernelBuffer temporary = AddTemporary(buffers, dtype, Product(extents));
    const auto position = static_cast<int>(kernel.buffers.size());
    kernel.buffers.push_back(temporary);
    kernel.instrs[id] = {.kind = Kind::kLoad,
                         .dtype = dtype,
                         .buffer = position,
                         .offset = Linearize(read, extents),
                         .axes = kernel[id].axes};
    temporary.written = true;
    packer.buffers.push_back(temporary);
    packer.instrs.resize(id + 1);
    packer.instrs.push_back({.kind = Kind::kStore,
                             .dtype = dtype,
                             .operands = {id},
                             .buffer = position,
                             .offset = Linearize(written, extents)});
    for (InstrId other = 0; other < id; ++other) {
      if (packer[other].kind == Kind::kStore) packer.instrs[other] = {};
    }
    Tidy(packer);
    return packer;
  }

  Launch PrintGeneral(const Kernel& kernel) const {
    const AxisSet candidates = kernel.all_axes() & ~(kernel.ordered ? kernel.reduced_axes() : 0);
    std::optional<size_t> axis = CheapestAxis(kernel, candidates, -1, isa_);
    if (axis && CostOf(kernel, {}, -1, isa_) <= CostOf(kernel, axis, -1, isa_)) axis.reset();
    const std::optional<size_t> cross = axis ? CrossAxisOf(kernel, *axis) : std::nullopt;
    return cross ? PrintSquares(kernel, *axis, *cross, isa_) : PrintSweeps(kernel, axis, isa_);
  }

  InstructionSet isa_;
  int threads_;
};

}  // namespace

std::unique_ptr<Schedule> MakeCpuSchedule(InstructionSet isa, int threads) {
  return std::make_unique<CpuSchedule>(std::move(isa), threads);
}

}  // namespace expander
