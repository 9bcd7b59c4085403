#include "schedule/gpu/lanes.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>

namespace expander {
namespace {

int64_t NodesIn(const SymInt& size) {
  int64_t nodes = 1;
  for (const SymInt& operand : size.operands()) nodes += NodesIn(operand);
  return nodes;
}

int ElementBytes(const Kernel& kernel, const Instr& access) {
  return static_cast<int>(ByteSize(kernel.buffers[access.buffer].dtype));
}

// Sizes that must all be 0 for `access` to move `count` lanes whole. Nothing if it never can.
std::optional<Dims> ObstaclesTo(const Kernel& kernel, const Instr& access, size_t axis, int count) {
  const int bytes = ElementBytes(kernel, access);
  if (bytes > kWordBytes || bytes * count < kWordBytes || bytes * count > kVectorBytes) return {};
  const SymInt& index = kernel.axes[axis].index;
  for (const InstrId operand : access.operands) {
    const Instr& check = kernel[operand];
    if (check.kind == Instr::Kind::kCheckedIndex && (check.axes & AxisBit(axis)) != 0) return {};
  }
  if (std::ranges::any_of(access.guards, [&](const SymInt& guard) { return guard.Uses(index); }))
    return {};
  // A size that may be broadcast gives a stride of 0 or 1.
  const std::optional<SymInt> stride = StrideOf(access.offset, index);
  if (!stride || stride->min() < 0 || stride->max() != 1) return {};
  Dims obstacles = {1 - *stride};
  for (const SymInt& term : PartsOf(Replace(access.offset, index, 0), SymInt::Kind::kSum)) {
    Dims factors = PartsOf(term, SymInt::Kind::kProduct);
    std::erase_if(factors, UsesIndex);
    obstacles.push_back(Mod(Product(factors), count));
    if (obstacles.back().min() > 0 || IsIntricate(obstacles.back())) return {};
  }
  return obstacles;
}

}  // namespace

Lanes LanesOf(const Kernel& kernel, const std::vector<InstrId>& instrs, size_t axis, int count) {
  Lanes lanes{.count = count, .axis = axis, .obstacle = Mod(kernel.axes[axis].extent, count)};
  for (const InstrId id : instrs) {
    if (kernel[id].buffer < 0) continue;
    const std::optional<Dims> obstacles = ObstaclesTo(kernel, kernel[id], axis, count);
    if (!obstacles) continue;
    lanes.whole.insert(id);
    for (const SymInt& obstacle : *obstacles) lanes.obstacle = lanes.obstacle + obstacle;
  }
  return lanes;
}

Lanes WidestLanes(const Kernel& kernel, size_t axis) {
  int widest = 1;
  for (const Instr& instr : kernel.instrs) {
    if (instr.buffer >= 0 && (instr.axes & AxisBit(axis)) != 0)
      widest = std::max(widest, std::min(ElementBytes(kernel, instr), kWordBytes));
  }
  if (IsIntricate(kernel.axes[axis].extent)) return {};
  for (int count = kVectorBytes / widest; count > 1; count /= 2) {
    Lanes lanes = LanesOf(kernel, AllInstrs(kernel), axis, count);
    if (lanes.obstacle.min() == 0 && !lanes.whole.empty()) return lanes;
  }
  return {};
}

bool IsIntricate(const SymInt& size) {
  constexpr int64_t kMostNodes = 48;
  return NodesIn(size) > kMostNodes;
}

SymInt RunsIn(const Kernel& kernel, AxisSet axes, const Lanes& lanes) {
  const SymInt points = kernel.CountOf(axes);
  return (axes & AxisBit(lanes.axis)) != 0 ? FloorDiv(points, lanes.count) : points;
}

int64_t TypicalStride(const Kernel& kernel, const Instr& access, size_t axis) {
  const std::optional<SymInt> stride = StrideOf(access.offset, kernel.axes[axis].index);
  return stride && *stride != 0 ? std::abs(Typical(*stride)) : INT64_MAX;
}

const Instr* WidestLoad(const Kernel& kernel, const std::vector<InstrId>& instrs) {
  const Instr* widest = nullptr;
  const auto points = [&](const Instr& load) { return Typical(kernel.CountOf(load.axes)); };
  for (const InstrId id : instrs) {
    const Instr& instr = kernel[id];
    if (instr.kind == Instr::Kind::kLoad && (widest == nullptr || points(instr) > points(*widest)))
      widest = &instr;
  }
  return widest;
}

std::vector<InstrId> AllInstrs(const Kernel& kernel) {
  std::vector<InstrId> all(kernel.instrs.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace expander
