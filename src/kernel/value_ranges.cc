#include "kernel/value_ranges.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace expander {
namespace {

using enum MetaOp;

// Products and quotients of two values between this and its reciprocal stay normal.
constexpr double kLargestTame = 0x1p40;
// Far more than one operation's rounding, or its flush to zero, can move a result.
constexpr double kRelativeSlack = 0x1p-20;
constexpr double kAbsoluteSlack = 0x1p-120;

bool IsF32Op(const Instr& instr, MetaOp op) {
  return instr.kind == Instr::Kind::kApply && instr.dtype == DType::kF32 && instr.op == op;
}

}  // namespace

ValueRanges::ValueRanges(const Kernel& kernel) : kernel_(kernel) {
  for (const Instr& instr : kernel.instrs) ranges_.push_back(RangeOf(instr));
}

ValueRanges::Range ValueRanges::RangeOf(const Instr& instr) const {
  if (instr.kind == Instr::Kind::kConstant && instr.dtype == DType::kF32) {
    const float value = std::bit_cast<float>(static_cast<uint32_t>(instr.bits));
    return std::isnormal(value) || value == 0 ? Range{value, value} : Range{};
  }
  if (instr.kind != Instr::Kind::kApply || instr.dtype != DType::kF32) return {};
  const Range a = ranges_[instr.operands.front()];
  const Range last = ranges_[instr.operands.back()];
  if (instr.op == Abs) return {0, std::max(-a.low, a.high)};
  if (instr.op == Maximum) return {std::max(a.low, last.low), std::max(a.high, last.high)};
  if (instr.op == Minimum) return {std::min(a.low, last.low), std::min(a.high, last.high)};

  const auto is_bounded = [&](InstrId id) {
    return ranges_[id].low >= -kLargestTame && ranges_[id].high <= kLargestTame;
  };
  if (!std::ranges::all_of(instr.operands, is_bounded)) return {};
  const auto times = [&](const Range& b) {
    const auto [low, high] =
        std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    return Range{low, high};
  };
  const auto plus_last = [&](const Range& x) {
    return Range{x.low + last.low, x.high + last.high};
  };
  Range exact;
  if (instr.op == Add) exact = plus_last(a);
  if (instr.op == Mul) exact = times(last);
  if (instr.op == Fma) exact = plus_last(times(ranges_[instr.operands[1]]));
  if (IsTameQuotient(instr)) exact = times({1 / last.high, 1 / last.low});
  const auto slack = [](double bound) { return std::abs(bound) * kRelativeSlack + kAbsoluteSlack; };
  return {exact.low - slack(exact.low), exact.high + slack(exact.high)};
}

bool ValueRanges::IsIdleClamp(const Instr& instr) const {
  if (!IsF32Op(instr, Minimum) && !IsF32Op(instr, Maximum)) return false;
  const Range& value = ranges_[instr.operands[0]];
  const Range& limit = ranges_[instr.operands[1]];
  return kernel_[instr.operands[1]].kind == Instr::Kind::kConstant &&
         (instr.op == Minimum ? value.high <= limit.low : value.low >= limit.high);
}

bool ValueRanges::IsTameQuotient(const Instr& instr) const {
  return IsF32Op(instr, Div) && IsTame(instr.operands[0]) && IsTame(instr.operands[1]);
}

bool ValueRanges::IsTame(InstrId id) const {
  const auto [low, high] = ranges_[id];
  return std::max(low, -high) >= 1 / kLargestTame && std::max(-low, high) <= kLargestTame;
}

}  // namespace expander
