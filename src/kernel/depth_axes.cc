#include "kernel/depth_axes.h"

#include <algorithm>
#include <vector>

namespace expander {
namespace {

// Whether a load stays inside its buffer, if the last axis has this extent.
bool StaysInside(const Kernel& kernel, const Instr& load, const SymInt& last_extent) {
  SymInt highest = load.offset;
  for (const Axis& axis : kernel.axes) {
    const std::optional<SymInt> stride = StrideOf(load.offset, axis.index);
    if (!stride || stride->min() < 0) return false;
    highest = Replace(highest, axis.index,
                      (&axis == &kernel.axes.back() ? last_extent : axis.extent) - 1);
  }
  return load.guards.empty() &&
         ProvablyLessEqual(highest + 1, kernel.buffers[load.buffer].elements);
}

// Puts `parts` in the place of an axis, which they cover and may run past. There the operand
// `zeroed` is 0. The second operand repeats its last element, and the first reads on.
void Cover(Kernel& kernel, size_t position, const Dims& parts, int zeroed) {
  const Axis whole = kernel.axes[position];
  std::vector<Axis> axes;
  const Dims digits = AddAxes(axes, parts, /*reduced=*/true);
  const SymInt index = Linearize(digits, parts);
  const std::vector<InstrId>& operands = kernel[kernel.FindDot()].operands;
  for (InstrId id = 0; id < kernel.size(); ++id) {
    Instr& instr = kernel.instrs[id];
    const auto rewrite = [&](SymInt& value) {
      const SymInt plain = Replace(value, whole.index, index);
      const bool clamps = id != operands[0] && id != operands[zeroed] && plain.Uses(digits.back());
      value = clamps ? Replace(value, whole.index, Min(index, whole.extent - 1)) : plain;
    };
    rewrite(instr.offset);
    std::ranges::for_each(instr.guards, rewrite);
  }
  kernel.instrs[operands[zeroed]].guards.push_back(whole.extent - 1 - index);
  const auto place = kernel.axes.erase(kernel.axes.begin() + static_cast<ptrdiff_t>(position));
  kernel.axes.insert(place, axes.begin(), axes.end());
  Tidy(kernel);
}

// The largest number that `value` divides `index` by, or 1.
int64_t BlockIn(const SymInt& value, const SymInt& index) {
  const Dims operands = value.operands();
  if (value.kind() == SymInt::Kind::kFloorDiv && operands[0] == index && operands[1].is_constant())
    return operands[1].constant();
  int64_t block = 1;
  for (const SymInt& operand : operands) block = std::max(block, BlockIn(operand, index));
  return block;
}

}  // namespace

void PadDepth(Kernel& kernel, int64_t multiple) {
  if (Mod(kernel.axes.back().extent, multiple) == 0) return;
  const SymInt padded = CeilDiv(kernel.axes.back().extent, multiple) * multiple;
  const Instr& first = kernel[kernel[kernel.FindDot()].operands[0]];
  Cover(kernel, kernel.axes.size() - 1, {padded}, StaysInside(kernel, first, padded) ? 1 : 0);
}

void SplitDepthAtBlocks(Kernel& kernel) {
  constexpr int64_t kShortestBlock = 4;
  for (const size_t position : kernel.AxesIn(kernel.reduced_axes())) {
    const Axis& axis = kernel.axes[position];
    int64_t block = 1;
    for (const InstrId id : Needed(kernel, {kernel[kernel.FindDot()].operands[1]}))
      block = std::max(block, BlockIn(kernel[id].offset, axis.index));
    if (block >= kShortestBlock)
      return Cover(kernel, position, {CeilDiv(axis.extent, block), block}, 0);
  }
}

bool MergeDepth(Kernel& kernel) {
  if (kernel.AxesIn(kernel.reduced_axes()).size() < 2) return false;
  const Axis inner = kernel.axes.back();
  const Axis outer = kernel.axes.end()[-2];
  const SymInt extent = outer.extent * inner.extent;
  const SymInt index = NewIndex(extent);
  const auto walked_as_one = [&](const SymInt& value) {
    const std::optional<SymInt> stride = StrideOf(value, inner.index);
    return stride && StrideOf(value, outer.index) == *stride * inner.extent;
  };
  const Instr& first = kernel[kernel[kernel.FindDot()].operands[0]];
  if (first.kind != Instr::Kind::kLoad || !first.guards.empty() || !walked_as_one(first.offset))
    return false;
  const auto rewrite = [&](SymInt& value) {
    const bool whole = walked_as_one(value);
    value = Replace(Replace(value, outer.index, whole ? 0 : FloorDiv(index, inner.extent)),
                    inner.index, whole ? index : Mod(index, inner.extent));
  };
  ForEachIndexExpression(kernel, rewrite);
  kernel.axes.pop_back();
  kernel.axes.back() = {index, extent, /*reduced=*/true};
  Tidy(kernel);
  return true;
}

}  // namespace expander
