// Each part of the keys leaves its totals in temporaries, and a plain kernel combines them.
#include <algorithm>
#include <map>
#include <utility>

#include "kernel/chain_passes.h"
#include "kernel/staging.h"
#include "llvm/ADT/STLExtras.h"

namespace expander {
namespace {

// Parts begin at multiples of this, so that a schedule's blocks of keys stay whole.
constexpr int64_t kPartGranule = 64;

struct Partial {
  KernelBuffer buffer;
  SymInt offset;
};

// The chain's kernel, with each reduction along the keys made into one along the parts.
Kernel CombinerOf(const Chain& chain, const Axis& part,
                  const std::map<InstrId, Partial>& partials) {
  const std::vector<InstrId> last_phase = chain.Phases().back();
  Kernel combiner;
  KernelCopy copy(chain.kernel, combiner);
  const auto load = [&](InstrId id) {
    const auto& [buffer, offset] = partials.at(id);
    return copy.Load(buffer.id, buffer.dtype, buffer.elements, offset, {});
  };
  for (InstrId id = 0; id < chain.kernel.size(); ++id) {
    Instr instr = copy.Next();
    if (partials.contains(id)) {
      instr.kind = Instr::Kind::kReduce;
      instr.operands = {load(id)};
      if (chain.rescaling && llvm::is_contained(last_phase, id))
        instr.operands = {copy.Raw(MetaOp::Mul, {load(id), copy[chain.rescaling->factor]})};
    }
    const bool is_previous = chain.rescaling && id == chain.rescaling->previous;
    copy.StandsForNext(is_previous ? load(chain.rescaling->top) : copy.Add(instr));
  }
  std::erase_if(combiner.axes, [](const Axis& axis) { return axis.reduced; });
  combiner.axes.push_back({part.index, part.extent, true});
  Tidy(combiner);
  return combiner;
}

}  // namespace

LoopKernel KeySplit::WhereNeeded(LoopKernel loops) const {
  loops.launch.grid[0] = loops.launch.grid[0] * IsLess(1, parts);
  return loops;
}

std::optional<KeySplit> SplitKeys(Chain& chain, const Occupancy& occupancy, Buffers& buffers,
                                  const GroupLimits& limits) {
  Kernel& kernel = chain.kernel;
  const SymInt keys = kernel.axes[chain.keys].extent;
  const SymInt rows = kernel.CountOf(chain.RowAxes());
  const SymInt workers =
      Max(kernel.CountOf(chain.BatchAxes()) * CeilDiv(rows, occupancy.rows_per_worker), 1);
  const SymInt parts =
      Max(Min(FloorDiv(occupancy.workers, workers), FloorDiv(keys, occupancy.least_keys)), 1);
  std::vector<InstrId> totals;
  for (const std::vector<InstrId>& phase : chain.Phases()) llvm::append_range(totals, phase);
  // With as many rows as keys, long rows are also many.
  const bool square = !keys.is_constant() && Mod(rows, keys) == 0;
  if (parts.max() == 1 || square || !chain.IsOnePass() ||
      kernel.buffers.size() + totals.size() + (kernel.checks.empty() ? 0 : 1) > limits.tensors) {
    return {};
  }

  const Axis part{NewIndex(parts), parts};
  std::map<InstrId, Partial> partials;
  for (const InstrId id : totals) {
    Dims index = {part.index};
    Dims shape = {parts};
    const AxisSet columns = id == chain.result ? 0 : AxisBit(chain.columns);
    for (const Axis& axis : kernel.AxesOf(kernel.parallel_axes() & ~columns)) {
      index.push_back(axis.index);
      shape.push_back(axis.extent);
    }
    partials[id] = {AddTemporary(buffers, kernel[id].dtype, Product(shape) * IsLess(1, parts)),
                    Linearize(index, shape)};
  }
  KeySplit split{CombinerOf(chain, part, partials), parts};

  const auto guard = [](const SymInt& value) { return value.min() >= 0 ? Dims() : Dims{value}; };
  for (const InstrId id : kernel.Stores()) kernel.instrs[id].guards.push_back(1 - parts);
  if (parts.min() > 1) DropStores(kernel);
  for (const auto& [id, partial] : partials)
    AddStore(kernel, id, partial.buffer, partial.offset, guard(parts - 2));
  kernel.axes.push_back(part);
  const SymInt share = CeilDiv(keys, parts * kPartGranule) * kPartGranule;
  chain.first_key = part.index * share;
  chain.end_key = Min(chain.first_key + share, keys);
  chain.Compact();
  return split;
}

}  // namespace expander
