// Chooses each kernel's loop nest and lane axis, and rearranges operands to suit them.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "kernel/staging.h"
#include "schedule/cpu/nests.h"
#include "schedule/schedule.h"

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
  const AxisSet parallel = kernel.parallel_axes();
  const Axis* row = axis && TransposesRows(kernel, *axis) ? &kernel.axes.back() : nullptr;
  // Setting up a loop costs a few instructions too.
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

// The second operand is the one that is packed. So a weight that must be widened goes there, if it
// is multiplied by a single vector.
void PutNarrowWeightSecond(Kernel& kernel, const Buffers& buffers) {
  std::vector<InstrId>& operands = kernel.instrs[kernel.FindDot()].operands;
  const Instr& a = kernel[operands[0]];
  const bool is_wide = a.kind == Kind::kLoad && kernel.buffers[a.buffer].dtype == a.dtype;
  if (is_wide || !IsFloat(a.dtype) || !IsConstant(kernel, operands[0], buffers) ||
      (kernel.parallel_axes() & kernel[operands[1]].axes) != 0)
    return;
  std::swap(operands[0], operands[1]);
  Tidy(kernel);
}

// A large weight that meets a single row is read once, so it needs no second copy if it lies along
// the sum. It may be a table of embeddings as well.
bool IsBetterLeftInPlace(const Kernel& kernel, const Instr& weight) {
  constexpr int64_t kLargeWeight = 1 << 22;
  return weight.kind == Kind::kLoad && IsFloat(weight.dtype) &&
         Typical(kernel.CountOf(kernel.parallel_axes() & ~weight.axes)) == 1 &&
         kernel.CountOf(weight.axes).min() >= kLargeWeight &&
         StrideOf(weight.offset, kernel.axes.back().index) == 1;
}

LoopKernel GeneralNest(const Kernel& kernel, const InstructionSet& isa) {
  const AxisSet candidates = kernel.ordered ? kernel.parallel_axes() : kernel.all_axes();
  std::optional<size_t> axis = CheapestAxis(kernel, candidates, -1, isa);
  if (axis && CostOf(kernel, {}, -1, isa) <= CostOf(kernel, axis, -1, isa)) axis.reset();
  if (const std::optional<Windows> windows =
          axis && kernel.FindDot() >= 0 ? WindowsOf(kernel, *axis) : std::nullopt)
    return WindowNest(kernel, *windows, isa);
  const std::optional<size_t> cross = axis ? CrossAxisOf(kernel, *axis) : std::nullopt;
  return cross ? TransposeNest(kernel, *axis, *cross, isa) : StripNest(kernel, axis, isa);
}

}  // namespace

std::vector<LoopKernel> ScheduleForCpu(Kernel kernel, Buffers& buffers, const InstructionSet& isa,
                                       int threads) {
  if (kernel.CountOf(kernel.parallel_axes()) == 0) return {};
  std::vector<LoopKernel> nests;
  if (kernel.FindDot() >= 0) {
    PutNarrowWeightSecond(kernel, buffers);
    const AxisSet parallel = kernel.parallel_axes();
    const InstrId dot = kernel.FindDot();
    const InstrId a = kernel[dot].operands[0];
    const InstrId b = kernel[dot].operands[1];
    if (IsBetterLeftInPlace(kernel, kernel[b])) return {GeneralNest(kernel, isa)};
    const bool constant = IsConstant(kernel, b, buffers);
    const std::optional<size_t> columns =
        CheapestAxis(kernel, parallel & kernel[b].axes & ~kernel[a].axes, b, isa);
    // Packing a second operand that changes costs as much as using it for a few rows.
    const bool pays = constant || kernel.CountOf(parallel & ~kernel[b].axes).max() > 2;
    if (columns && pays && kernel.axes[*columns].extent.max() > 2) {
      std::vector<Kernel> packers;
      const Panels panels = PackOperands(kernel, *columns, isa, buffers, packers);
      for (const Kernel& packer : packers) nests.push_back(GeneralNest(packer, isa));
      nests.push_back(ProductNest(kernel, panels, threads, isa));
      return nests;
    }
    const std::optional<size_t> lane_axis =
        CheapestAxis(kernel, kernel.all_axes(), constant ? b : -1, isa);
    if (constant && lane_axis && (kernel[b].axes & AxisBit(*lane_axis)) != 0 && a != b) {
      nests.push_back(GeneralNest(Pack(kernel, b, {.inner = lane_axis}, buffers), isa));
      Tidy(kernel);
    }
  }
  nests.push_back(GeneralNest(kernel, isa));
  return nests;
}

std::vector<LoopKernel> ScheduleForCpu(Chain chain, Buffers& buffers, const InstructionSet& isa,
                                       int threads) {
  if (chain.kernel.CountOf(chain.kernel.parallel_axes()) == 0) return {};
  // Not by the number of threads, so that they do not change the result.
  const std::optional<KeySplit> split =
      SplitKeys(chain, {.rows_per_worker = 6, .workers = 64, .least_keys = 512}, buffers);
  std::vector<LoopKernel> nests = {ChainNest(chain, threads, isa)};
  if (split) nests.push_back(split->WhereNeeded(GeneralNest(split->combiner, isa)));
  return nests;
}

}  // namespace expander
