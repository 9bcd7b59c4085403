#include "kernel/chain.h"

#include <algorithm>
#include <set>
#include <utility>

#include "expander/error.h"
#include "kernel/chain_passes.h"
#include "llvm/ADT/STLExtras.h"

namespace expander {

Chain::Chain(const Kernel& lowered, const Group::Chain& axes, const Kernel& exponential)
    : kernel(WithFoldedIndices(lowered)), end_key(axes.keys.extent) {
  const auto position = [&](const Axis& axis) {
    return std::ranges::find(kernel.axes, axis.index, &Axis::index) - kernel.axes.begin();
  };
  keys = position(axes.keys);
  depth = position(axes.depth);
  columns = position(axes.columns);
  for (const InstrId dot : kernel.AllOf(Instr::Kind::kDot))
    (kernel[dot].symbol != 0 ? scores : result) = dot;
  Compact();
  RescaleIfPossible(*this, exponential);
}

void Chain::Compact() {
  std::vector<InstrId*> named = {&scores, &result};
  if (rescaling)
    named.insert(named.end(), {&rescaling->top, &rescaling->previous, &rescaling->factor,
                               &rescaling->power, &rescaling->exponent});
  std::vector<InstrId> roots = kernel.Stores();
  for (const InstrId* id : named) roots.push_back(*id);
  const std::vector<InstrId> numbers = expander::Compact(kernel, roots);
  for (InstrId* id : named) *id = numbers[*id];
}

void Chain::UseNativeExponential() {
  kernel.instrs[rescaling->power] = {
      Instr::Kind::kApply, DType::kF32, MetaOp::Exp, {rescaling->exponent}};
  Compact();
}

InstrId Chain::ScoresAsUsed() const {
  const auto uses = [&](const Instr& instr) {
    return std::ranges::count(instr.operands, scores) > 0;
  };
  const auto user = std::ranges::find_if(kernel.instrs, uses);
  const bool only_rounded = std::ranges::count_if(kernel.instrs, uses) == 1 && user->to_half;
  return only_rounded ? static_cast<InstrId>(user - kernel.instrs.begin()) : scores;
}

AxisSet Chain::RowAxes() const {
  AxisSet own = AxisBit(columns) | kernel[key()].axes | kernel[value()].axes;
  for (size_t axis = 0; axis < kernel.axes.size(); ++axis) {
    if (first_key.Uses(kernel.axes[axis].index)) own |= AxisBit(axis);
  }
  return kernel.parallel_axes() & ~own;
}

std::vector<std::vector<InstrId>> Chain::Phases() const {
  // The first phase in which each value is available.
  std::vector<size_t> ready(kernel.instrs.size());
  std::vector<std::vector<InstrId>> phases(1);
  for (InstrId id = 0; id < kernel.size(); ++id) {
    for (const InstrId operand : kernel[id].operands)
      ready[id] = std::max(ready[id], ready[operand]);
    if (!kernel[id].combines() || id == scores || (rescaling && id == rescaling->previous))
      continue;
    phases.resize(std::max(phases.size(), ready[id] + 1));
    if (id != result) phases[ready[id]].push_back(id);
    ++ready[id];
  }
  phases.back().push_back(result);
  return phases;
}

std::vector<InstrId> Chain::RootsOf(const std::vector<InstrId>& phase) const {
  std::vector<InstrId> roots;
  for (const InstrId id : phase) roots.push_back(kernel[id].operands.front());
  return roots;
}

std::vector<std::vector<InstrId>> Chain::Handovers() const {
  const std::vector<std::vector<InstrId>> phases = Phases();
  std::vector<std::vector<InstrId>> handovers(phases.size());
  // The phase that first computes each value that is worth keeping.
  std::vector<std::optional<size_t>> makers(kernel.instrs.size());
  makers[scores] = 0;
  const auto is_made = [&](InstrId id) { return makers[id] || !VariesWithKeys(id); };
  for (size_t phase = 0; phase < phases.size(); ++phase) {
    std::vector<InstrId> roots = RootsOf(phases[phase]);
    std::set<InstrId> used(roots.begin(), roots.end());
    std::erase_if(roots, is_made);
    const std::vector<InstrId> body = Needed(kernel, roots, is_made);
    for (const InstrId id : body)
      used.insert(kernel[id].operands.begin(), kernel[id].operands.end());
    for (const InstrId id : used) {
      if (phase > 0 && makers[id] && !llvm::is_contained(handovers[*makers[id]], id))
        handovers[*makers[id]].push_back(id);
    }
    for (const InstrId id : body) {
      if (kernel[id].kind == Instr::Kind::kApply && kernel[id].dtype == DType::kF32)
        makers[id] = phase;
    }
  }
  return handovers;
}

SymInt Chain::Flops() const {
  const SymInt points = kernel.CountOf(BatchAxes() | RowAxes()) *
                        Min(kernel.axes[keys].extent, WithoutIndices(end_key));
  const auto middle = std::ranges::count_if(kernel.instrs, [&](const Instr& instr) {
    return instr.kind == Instr::Kind::kApply && (instr.axes & AxisBit(keys)) != 0;
  });
  return points * (2 * kernel.axes[depth].extent + 2 * kernel.axes[columns].extent + middle);
}

std::string Chain::ToString() const {
  if (!rescaling) return kernel.ToString();
  return Text(kernel.ToString(), "running maximum v", rescaling->top, ", v", rescaling->previous,
              " a block earlier; totals rescale by v", rescaling->factor, "\n");
}

}  // namespace expander
