// How rows are dealt to teams of threads. A team is a single thread where rows are short or absent.
#ifndef EXPANDER_SCHEDULE_GPU_ROW_PLAN_H_
#define EXPANDER_SCHEDULE_GPU_ROW_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "plan/machine.h"
#include "schedule/gpu/lanes.h"

namespace expander {

// The side of a workgroup's tile, where a kernel reads along one axis and writes along another.
inline constexpr int kTransposeTile = 32;

// A kernel with symbolic sizes holds several of these, and the sizes pick one.
struct RowMapping {
  Lanes lanes;
  // Rows and the runs of lanes in each. Rows that are lanes of one thread count once.
  SymInt rows;
  SymInt runs;
  // A power of two.
  SymInt team;
  // If not 0, the steps that a thread takes, whose values stay in registers from phase to phase.
  int held_steps = 0;
  // 0 for the sizes that it suits.
  SymInt obstacle;
};

class RowPlan {
 public:
  // See `RowNest`.
  RowPlan(const Kernel& kernel, const SymInt& part, const GpuFeatures& features);

  // How many times a row is walked, and the steps that a thread takes each time.
  int64_t Walks() const;
  SymInt StepsOf(const RowMapping& mapping) const {
    return CeilDiv(CeilDiv(mapping.runs, parts), mapping.team);
  }
  AxisSet InnermostAxis() const { return AxisBit(kernel_.axes.size() - 1); }
  AxisSet OutsideTile() const {
    return kernel_.all_axes() & ~AxisBit(*crossing) & ~InnermostAxis();
  }
  // How many lie along the crossing axis, and how many along the innermost.
  std::pair<SymInt, SymInt> Tiles(const Lanes& lanes) const;

  const std::vector<Phase> phases;
  const bool interleaved;
  // The axis along which an element-wise kernel reads, if it writes along another.
  const std::optional<size_t> crossing;
  SymInt parts = 1;
  int threads;
  // The best first. The last suits all sizes.
  std::vector<RowMapping> mappings;

 private:
  Lanes BestLanes() const;
  RowMapping Streaming(const Lanes& lanes) const;
  std::optional<RowMapping> Holding(RowMapping mapping) const;

  const Kernel& kernel_;
  const AxisSet reduced_;
};

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_GPU_ROW_PLAN_H_
