// How the general loop nest divides a kernel. With the lanes along a reduced axis, a work item is a
// row, which each phase walks with its totals in registers. With the lanes along a parallel axis, a
// work item is a strip of that axis, which is walked once for each step along the reduced axes.
#ifndef EXPANDER_SCHEDULE_CPU_STRIP_PLAN_H_
#define EXPANDER_SCHEDULE_CPU_STRIP_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "schedule/cpu/vector_builder.h"

namespace expander {

// An f32 total takes at most about this many terms, and is then added to an f64 one.
inline constexpr int64_t kTermsPerBlock = 64;
// A strip of at most this many vectors keeps its totals in registers.
inline constexpr int kVectorsInRegisters = 6;

class StripPlan {
 public:
  StripPlan(VectorBuilder& builder, std::optional<size_t> lane_axis);

  bool LanesCombine() const { return lane && lane->reduced; }
  bool VariesInRow(InstrId id) const { return (kernel_[id].axes & kernel_.reduced_axes()) != 0; }
  bool IsBlocked(InstrId id) const;
  // What a phase computes along the reduced axes, given the values that are staged for it.
  std::vector<InstrId> BodyOf(const std::vector<InstrId>& roots) const;
  // `range`, with as many copies as suit the loop that computes `roots`.
  VectorRange RangeFor(const std::vector<InstrId>& roots) const;
  // How much of a row's work, from 0 to 4, is done before phase number `end`.
  int64_t QuartersBefore(size_t end) const;

  const std::vector<Phase> phases;
  std::optional<Axis> lane;
  // Elements of the lane axis in one piece of work, and the piece at hand.
  int64_t strip = 0;
  VectorRange range;
  bool transposes = false;
  bool in_registers = false;
  // The loops over the work items, and those inside each phase. Neither has the lane axis itself.
  std::vector<Axis> items;
  std::vector<Axis> steps;
  // Vectors that are kept for the row or the strip.
  std::set<InstrId> staged;

 private:
  void ChooseStrip();
  void StageAcrossSteps();
  void StageCostlyValues();

  const VectorBuilder& builder_;
  const Kernel& kernel_;
};

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_CPU_STRIP_PLAN_H_
