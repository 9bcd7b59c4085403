#include "kernel/narrow_parts.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <set>

#include "ir/dtype_table.h"

namespace expander {
namespace {

// Bounds on the 32-bit integers of a kernel.
class IntegerRanges {
 public:
  struct Range {
    int64_t low;
    int64_t high;
  };

  explicit IntegerRanges(const Kernel& kernel) : kernel_(kernel) {
    for (const Instr& instr : kernel.instrs) {
      const bool tracked = IsInteger(instr.dtype) && BitWidth(instr.dtype) == 32;
      const Range range = tracked ? RangeOf(instr) : kAny;
      const bool wraps =
          tracked && (range.low < LowestInt(instr.dtype) || range.high > HighestInt(instr.dtype));
      ranges_.push_back(wraps ? Whole(instr.dtype) : range);
    }
  }

  const Range& operator[](InstrId id) const { return ranges_[id]; }

 private:
  static constexpr Range kAny = {-(int64_t{1} << 40), int64_t{1} << 40};
  static Range Whole(DType dtype) { return {LowestInt(dtype), HighestInt(dtype)}; }

  Range RangeOf(const Instr& instr) const {
    if (instr.kind == Instr::Kind::kLoad) return Whole(kernel_.buffers[instr.buffer].dtype);
    if (instr.kind == Instr::Kind::kConstant) {
      const auto bits = static_cast<int64_t>(instr.bits);
      const int64_t value = IsUnsigned(instr.dtype) ? bits : static_cast<int32_t>(bits);
      return {value, value};
    }
    if (instr.kind != Instr::Kind::kApply) return kAny;
    const Range a = ranges_[instr.operands.front()];
    const Range b = ranges_[instr.operands.back()];
    const bool is_count = b.low >= 0 && b.high < 32;
    switch (instr.op) {
      case MetaOp::Cast:
        return a;
      case MetaOp::Add:
        return {a.low + b.low, a.high + b.high};
      case MetaOp::Sub:
        return {a.low - b.high, a.high - b.low};
      case MetaOp::BitAnd:
        if (a.low < 0) return b.low < 0 ? kAny : Range{0, b.high};
        return {0, b.low < 0 ? a.high : std::min(a.high, b.high)};
      case MetaOp::BitOr:
      case MetaOp::BitXor:
        if (a.low < 0 || b.low < 0) return kAny;
        return {0, (int64_t{1} << std::bit_width(static_cast<uint64_t>(a.high | b.high))) - 1};
      case MetaOp::ShiftLeft:
        return is_count && a.low >= 0 ? Range{0, a.high << b.high} : kAny;
      case MetaOp::ShiftRight: {
        const int64_t least = is_count ? b.low : 0;
        return {std::min<int64_t>(a.low, 0) >> least, std::max<int64_t>(a.high, 0) >> least};
      }
      default:
        return kAny;
    }
  }

  const Kernel& kernel_;
  std::vector<Range> ranges_;
};

NarrowPart NarrowestForm(const Kernel& kernel, InstrId id, const IntegerRanges& ranges,
                         int least_bits) {
  const Instr& instr = kernel[id];
  if (instr.kind == Instr::Kind::kLoad && kernel.buffers[instr.buffer].dtype == DType::kF16)
    return {id, DType::kF16, 16};
  const auto [low, high] = ranges[id];
  for (int bits = least_bits; bits <= 16; bits *= 2) {
    const int64_t count = int64_t{1} << bits;
    if (low >= 0 && high < count) return {id, bits == 16 ? DType::kU16 : DType::kU8, bits};
    if (low >= -count / 2 && high < count / 2)
      return {id, bits == 16 ? DType::kI16 : DType::kI8, bits};
  }
  return {id, instr.dtype, BitWidth(instr.dtype)};
}

}  // namespace

std::vector<NarrowPart> NarrowPartsOf(const Kernel& kernel, InstrId root, AxisSet lane,
                                      AxisSet run) {
  using Cut = std::set<InstrId, std::greater<>>;
  const IntegerRanges ranges(kernel);
  const auto in_run = [&](InstrId id) { return (kernel[id].axes & run) != 0; };
  const auto form = [&](InstrId id) {
    return NarrowestForm(kernel, id, ranges, in_run(id) ? 1 : 8);
  };
  const auto bits_of = [&](const Cut& cut) {
    constexpr double kImpossible = std::numeric_limits<double>::infinity();
    double bits = std::ranges::count_if(cut, in_run) > 1 ? kImpossible : 0;
    for (const InstrId id : cut) {
      if (kernel[id].dtype == DType::kBool) return kImpossible;
      bits += static_cast<double>(Typical(kernel.CountOf(kernel[id].axes))) * form(id).bits;
    }
    return bits;
  };

  // Each value is stored, or computed from the best cuts of its operands, or from what is loaded.
  std::map<InstrId, Cut> cuts;
  std::map<InstrId, Cut> loaded;
  for (const InstrId id : Needed(kernel, {root})) {
    if ((kernel[id].axes & lane) == 0) continue;
    cuts[id] = {id};
    if (kernel[id].kind != Instr::Kind::kApply) {
      loaded[id] = {id};
      continue;
    }
    Cut below;
    for (const InstrId operand : kernel[id].operands) {
      below.insert(cuts[operand].begin(), cuts[operand].end());
      loaded[id].insert(loaded[operand].begin(), loaded[operand].end());
    }
    cuts[id] = std::ranges::min({cuts[id], below, loaded[id]}, {}, bits_of);
  }
  std::vector<NarrowPart> parts;
  for (const InstrId id : cuts[root]) parts.push_back(form(id));
  return parts;
}

}  // namespace expander
