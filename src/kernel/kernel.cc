#include "kernel/kernel.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "support/status.h"

namespace expander {
namespace {

using Kind = Instr::Kind;

std::vector<InstrId> DropUnneeded(Kernel& kernel, const std::vector<InstrId>& roots) {
  std::vector<InstrId> numbers(kernel.instrs.size());
  std::vector<int> buffer_numbers(kernel.buffers.size(), -1);
  std::vector<Instr> instrs;
  std::vector<KernelBuffer> buffers;
  for (const InstrId id : Needed(kernel, roots)) {
    numbers[id] = static_cast<InstrId>(instrs.size());
    Instr& instr = instrs.emplace_back(std::move(kernel.instrs[id]));
    for (InstrId& operand : instr.operands) operand = numbers[operand];
    if (instr.buffer < 0) continue;
    int& number = buffer_numbers[instr.buffer];
    if (number < 0) {
      number = static_cast<int>(buffers.size());
      buffers.push_back(kernel.buffers[instr.buffer]);
    }
    instr.buffer = number;
  }
  kernel.instrs = std::move(instrs);
  kernel.buffers = std::move(buffers);
  return numbers;
}

void FindAxes(Kernel& kernel) {
  const AxisSet reduced = kernel.reduced_axes();
  for (Instr& instr : kernel.instrs) {
    instr.axes = 0;
    for (const InstrId operand : instr.operands) instr.axes |= kernel[operand].axes;
    for (size_t axis = 0; axis < kernel.axes.size(); ++axis) {
      const auto uses = [&](const SymInt& value) { return value.Uses(kernel.axes[axis].index); };
      if (uses(instr.offset) || std::ranges::any_of(instr.guards, uses))
        instr.axes |= AxisBit(axis);
      if (instr.symbol == kernel.axes[axis].index) instr.axes &= ~AxisBit(axis);
    }
    if (instr.combines() && instr.symbol == 0) instr.axes &= ~reduced;
    const bool touches_output = instr.buffer >= 0 && kernel.buffers[instr.buffer].written;
    if (instr.kind == Kind::kScan || (kernel.ordered && touches_output))
      instr.axes = kernel.all_axes();
  }
}

// Parallel axes follow the widest store, and reduced ones the widest load.
void OrderAxes(Kernel& kernel) {
  const auto widest = [&](Kind kind) {
    const Instr* best = nullptr;
    for (const Instr& instr : kernel.instrs) {
      if (instr.kind == kind &&
          (best == nullptr || std::popcount(instr.axes) > std::popcount(best->axes)))
        best = &instr;
    }
    return best != nullptr ? best->offset : 0;
  };
  const InstrId dot = kernel.FindDot();
  const SymInt store = widest(Kind::kStore);
  const SymInt load = dot >= 0 ? kernel[kernel[dot].operands[0]].offset : widest(Kind::kLoad);
  std::vector<std::tuple<bool, int64_t, size_t>> order;
  for (const Axis& axis : kernel.axes) {
    const std::optional<SymInt> stride = StrideOf(axis.reduced ? load : store, axis.index);
    const bool movable = stride && *stride != 0 && !(axis.reduced && kernel.ordered);
    order.emplace_back(axis.reduced, movable ? -std::abs(Typical(*stride)) : INT64_MIN,
                       order.size());
  }
  std::ranges::sort(order);
  const std::vector<Axis> axes = kernel.axes;
  for (size_t i = 0; i < axes.size(); ++i) kernel.axes[i] = axes[std::get<2>(order[i])];
}

bool MergeWithNext(Kernel& kernel, size_t axis) {
  const Axis outer = kernel.axes[axis];
  const Axis inner = kernel.axes[axis + 1];
  const SymInt extent = outer.extent * inner.extent;
  const SymInt index = NewIndex(extent);
  bool possible = outer.reduced == inner.reduced;
  Dims merged;
  ForEachIndexExpression(kernel, [&](const SymInt& value) {
    if (!possible) return;
    merged.push_back(Replace(Replace(value, outer.index, 0), inner.index, index));
    possible = Replace(merged.back(), index, outer.index * inner.extent + inner.index) == value;
  });
  if (!possible) return false;
  auto next = merged.begin();
  ForEachIndexExpression(kernel, [&](SymInt& value) { value = std::move(*next++); });
  kernel.axes[axis] = {index, extent, outer.reduced};
  kernel.axes.erase(kernel.axes.begin() + static_cast<ptrdiff_t>(axis) + 1);
  return true;
}

}  // namespace

std::vector<size_t> Kernel::AxesIn(AxisSet set) const {
  std::vector<size_t> positions;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if ((set & AxisBit(axis)) != 0) positions.push_back(axis);
  }
  return positions;
}

std::vector<Axis> Kernel::AxesOf(AxisSet set) const {
  std::vector<Axis> chosen;
  for (const size_t axis : AxesIn(set)) chosen.push_back(axes[axis]);
  return chosen;
}

std::vector<InstrId> Kernel::AllOf(Kind kind) const {
  std::vector<InstrId> found;
  for (InstrId id = 0; id < size(); ++id) {
    if (instrs[id].kind == kind) found.push_back(id);
  }
  return found;
}

InstrId Kernel::FindDot() const {
  const auto found = std::ranges::find(instrs, Kind::kDot, &Instr::kind);
  return found != instrs.end() ? static_cast<InstrId>(found - instrs.begin()) : -1;
}

bool Kernel::StoresTerms() const {
  return std::ranges::any_of(Stores(),
                             [&](InstrId id) { return (instrs[id].axes & reduced_axes()) != 0; });
}

SymInt Kernel::Flops() const {
  SymInt flops;
  for (const Instr& instr : instrs) {
    if (instr.kind == Kind::kApply)
      flops = flops + CountOf(instr.axes) * (instr.op == MetaOp::Fma ? 2 : 1);
    if (instr.combines())
      flops = flops + CountOf(all_axes()) * std::ssize(instr.operands) * (instr.of_words ? 4 : 1);
  }
  return flops;
}

bool IsTest(MetaOp op) {
  using enum MetaOp;
  return op == Equal || op == Greater || op == GreaterEqual || op == Less || op == LessEqual ||
         op == IsNan || op == IsInf;
}

std::vector<InstrId> Compact(Kernel& kernel, const std::vector<InstrId>& roots) {
  std::vector<InstrId> numbers = DropUnneeded(kernel, roots);
  FindAxes(kernel);
  return numbers;
}

void Tidy(Kernel& kernel) {
  Compact(kernel, kernel.Stores());
  OrderAxes(kernel);
  for (size_t axis = kernel.axes.size(); axis-- > 1;) MergeWithNext(kernel, axis - 1);
  FindAxes(kernel);
}

std::vector<InstrId> Needed(const Kernel& kernel, const std::vector<InstrId>& roots,
                            const std::function<bool(InstrId)>& stop) {
  std::vector<bool> wanted(kernel.instrs.size());
  for (const InstrId root : roots) wanted[root] = true;
  std::vector<InstrId> needed;
  for (InstrId id = kernel.size(); id-- > 0;) {
    if (!wanted[id]) continue;
    needed.push_back(id);
    for (const InstrId operand : kernel[id].operands) {
      if (!stop || !stop(operand)) wanted[operand] = true;
    }
  }
  std::ranges::reverse(needed);
  return needed;
}

std::vector<Phase> PhasesOf(const Kernel& kernel) {
  const AxisSet reduced = kernel.reduced_axes();
  // The first phase in which each value is available.
  std::vector<size_t> ready(kernel.instrs.size());
  std::vector<Phase> phases(1);
  for (InstrId id = 0; id < kernel.size(); ++id) {
    const Instr& instr = kernel[id];
    for (const InstrId operand : instr.operands) ready[id] = std::max(ready[id], ready[operand]);
    if (ready[id] == phases.size()) phases.emplace_back();
    Phase& phase = phases[ready[id]];
    if (instr.combines()) {
      phase.sinks.push_back(id);
      ++ready[id];
    } else if ((instr.axes & reduced) == 0) {
      phase.before.push_back(id);
    } else if (instr.kind == Kind::kStore) {
      phase.sinks.push_back(id);
    }
  }
  return phases;
}

int64_t Typical(const SymInt& size) {
  constexpr int64_t kTypicalSize = 128;
  constexpr int64_t kHuge = int64_t{1} << 60;
  return Catching([&] {
           return size.Substitute([](const std::string& /*name*/) { return kTypicalSize; })
               .constant();
         })
      .value_or(kHuge);
}

}  // namespace expander
