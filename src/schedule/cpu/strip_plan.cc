#include "schedule/cpu/strip_plan.h"

#include <algorithm>
#include <numeric>

#include "schedule/cpu/nests.h"

namespace expander {
namespace {

constexpr int64_t kStrip = 4096;
constexpr int64_t kWideStrip = 1024;
constexpr int64_t kStripWithTotals = 256;
// Below this many elements, a kernel is not worth the longer source of interleaved vectors.
constexpr int64_t kSmallKernel = 1024;
constexpr size_t kManyStores = 8;

}  // namespace

StripPlan::StripPlan(VectorBuilder& builder, std::optional<size_t> lane_axis)
    : phases(PhasesOf(builder.kernel())), builder_(builder), kernel_(builder.kernel()) {
  const AxisSet others = lane_axis ? ~AxisBit(*lane_axis) : ~AxisSet{0};
  items = kernel_.AxesOf(kernel_.parallel_axes() & others);
  steps = kernel_.AxesOf(kernel_.reduced_axes() & others);
  if (!lane_axis) return;
  lane = kernel_.axes[*lane_axis];
  transposes = TransposesRows(kernel_, *lane_axis);
  ChooseStrip();
  LanesCombine() ? StageCostlyValues() : StageAcrossSteps();
  const SymInt& extent = lane->extent;
  range = {0, extent, extent.is_constant() ? extent.constant() : GranuleOf(extent)};
  if (extent.max() <= strip) return;
  const SymInt count = CeilDiv(extent, strip);
  const SymInt begin =
      (lane->reduced ? steps : items).emplace_back(builder.Counter("strip", count), count).index *
      strip;
  range = {begin, begin + strip, strip};
  if (Mod(extent, strip) != 0)
    range = {begin, Min(begin + strip, extent), std::gcd(strip, GranuleOf(extent))};
}

void StripPlan::ChooseStrip() {
  const SymInt& extent = lane->extent;
  const bool has_totals = !steps.empty() && !lane->reduced;
  // Memory is read faster in long pieces, but two threads should have a strip each.
  strip = kWideStrip;
  while (strip > kStripWithTotals && extent.min() < 2 * strip) strip /= 2;
  if (!has_totals) strip = kStrip;
  if (transposes) strip = kTransposedSide;
  // Windows are too short for totals in memory to pay.
  if (!has_totals || transposes || !extent.is_constant() || PointsOf(steps).max() > kTermsPerBlock)
    return;
  const int64_t lanes = builder_.lanes();
  for (int64_t vectors = kVectorsInRegisters; vectors > 1 && !in_registers; --vectors) {
    in_registers =
        extent.constant() % (vectors * lanes) == 0 || extent.constant() <= vectors * lanes;
    if (in_registers)
      strip = std::clamp<int64_t>(CeilDiv(extent, lanes).constant(), 1, vectors) * lanes;
  }
}

// The totals, and what each step would otherwise compute again.
void StripPlan::StageAcrossSteps() {
  const auto stage = [&](InstrId id) {
    if (builder_.IsVector(id) && kernel_[id].kind != Instr::Kind::kCheckedIndex) staged.insert(id);
  };
  for (InstrId id = 0; id < kernel_.size(); ++id) {
    if (kernel_[id].accumulates()) stage(id);
    if (!kernel_[id].combines() && !VariesInRow(id)) continue;
    for (const InstrId operand : kernel_[id].operands) {
      if (!VariesInRow(operand)) stage(operand);
    }
  }
}

// A value that a later phase needs again is kept for the row, unless it is as quick to redo.
void StripPlan::StageCostlyValues() {
  std::set<InstrId> seen;
  for (const Phase& phase : phases) {
    std::vector<InstrId> body = BodyOf(phase.sinks);
    for (InstrId id = kernel_.size(); id-- > 0;) {
      if (!seen.contains(id) || !builder_.IsVector(id) ||
          kernel_[id].kind == Instr::Kind::kCheckedIndex || !std::ranges::binary_search(body, id) ||
          BodyOf({id}).size() < 3) {
        continue;
      }
      staged.insert(id);
      body = BodyOf(phase.sinks);
    }
    seen.insert(body.begin(), body.end());
  }
}

bool StripPlan::IsBlocked(InstrId id) const {
  const Instr& instr = kernel_[id];
  const int64_t spread = LanesCombine() ? builder_.lanes() * 4 : 1;
  return instr.combines() && instr.op == MetaOp::Add && instr.dtype == DType::kF32 &&
         !steps.empty() && kernel_.CountOf(kernel_.reduced_axes()).max() > kTermsPerBlock * spread;
}

std::vector<InstrId> StripPlan::BodyOf(const std::vector<InstrId>& roots) const {
  return Needed(kernel_, roots,
                [&](InstrId id) { return !VariesInRow(id) || staged.contains(id); });
}

VectorRange StripPlan::RangeFor(const std::vector<InstrId>& roots) const {
  VectorRange copied = range;
  int& copies = copied.copies;
  const int lanes = builder_.lanes();
  if (in_registers)
    copies = std::max(static_cast<int>(std::min(strip, lane->extent.constant())) / lanes, 1);
  if (!lane || (!steps.empty() && !LanesCombine()) ||
      kernel_.CountOf(kernel_.all_axes()).max() < kSmallKernel)
    return copied;
  const size_t length =
      Needed(kernel_, roots, [&](InstrId id) { return !builder_.IsVector(id); }).size();
  const bool combines =
      std::ranges::any_of(roots, [&](InstrId id) { return kernel_[id].combines(); });
  copies = length <= 48 ? 4 : (length <= 128 ? 2 : 1);
  // Many stores keep the machine as busy as copies would.
  if ((length < 8 && !combines) || kernel_.Stores().size() > kManyStores) copies = 1;
  while (copies > 1 && copies * lanes > lane->extent.max()) copies /= 2;
  return copied;
}

int64_t StripPlan::QuartersBefore(size_t end) const {
  int64_t done = 0;
  int64_t total = 0;
  std::set<InstrId> ready;
  const auto at_hand = [&](InstrId id) { return !VariesInRow(id) || ready.contains(id); };
  for (size_t phase = 0; phase < phases.size(); ++phase) {
    for (const InstrId id : Needed(kernel_, phases[phase].sinks, at_hand)) {
      if (staged.contains(id)) ready.insert(id);
      ++total;
    }
    if (phase < end) done = total;
  }
  return (4 * done + total / 2) / total;
}

}  // namespace expander
