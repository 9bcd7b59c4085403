// Lowers a kernel's instructions for one GPU thread, which takes a run of neighbouring points at a
// time and moves them as whole words where it can. The nests arrange threads and loops around it.
#ifndef EXPANDER_SCHEDULE_GPU_THREAD_BUILDER_H_
#define EXPANDER_SCHEDULE_GPU_THREAD_BUILDER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "kernel/accumulator.h"
#include "kernel/body_builder.h"
#include "plan/machine.h"
#include "schedule/gpu/lanes.h"

namespace expander {

// Threads in a workgroup, unless there is a reason for another number.
inline constexpr int kUsualThreads = 256;
// So many threads keep the largest GPUs busy.
inline constexpr int64_t kBusyThreads = int64_t{1} << 18;
// Mesa's software device ends a thread's loops without a word after this many iterations in all.
inline constexpr int64_t kSoftwareIterations = 65535;

// The least power of two that is at least `value`, but at most `limit`, which is one itself.
// It is for choices that affect only speed: an intricate value counts as its typical one.
SymInt PowerOfTwoFor(const SymInt& value, int64_t limit);
// The largest power of two, up to `wanted`, that a workgroup can have.
int ThreadsUpTo(int64_t wanted, const GpuFeatures& features);
// How many threads of a workgroup of this size can shuffle values among them.
inline int ShuffleWidth(int threads, const GpuFeatures& features) {
  return threads % features.subgroup_size == 0 ? features.subgroup_size : 1;
}

class ThreadBuilder : public BodyBuilder {
 public:
  ThreadBuilder(const Kernel& kernel, const GpuFeatures& features)
      : BodyBuilder(kernel), features_(features) {}

  const Expr group = Invoke(Intrinsic::kWorkgroup, kIndexType);
  const Expr thread = Invoke(Intrinsic::kThread, kIndexType);
  // Counts the points of a run, and the runs that a thread holds in registers.
  const SymInt lane = Counter("l", kVectorBytes);
  const SymInt step = Counter("step", kBusyThreads);

  bool HasLanes(InstrId id, const Lanes& lanes) const;
  // Runs `body` once for each lane of a value that has lanes, else just once.
  void ForLanesOf(InstrId id, const Lanes& lanes, Body body);
  // Gives the indices of `axes` the first point of the run with the number `run`.
  void LocateRun(AxisSet axes, const Expr& run, const Lanes& lanes = {});
  // Computes what is missing of `roots`. A reduction, scan or dot product among them takes one
  // step. Values with lanes are forgotten unless they are staged. Stores happen where `condition`
  // holds. `each_lane` runs where the values of a lane are at hand.
  void Compute(const std::vector<InstrId>& roots, const Lanes& lanes = {},
               const Expr& condition = Always(), Body each_lane = {});

  // Registers for a value, at `lane` if it has lanes, and at `step` if there are `steps`.
  Expr RegistersFor(const std::string& name, InstrId id, const Lanes& lanes, int steps = 0);
  // Makes a reduction, scan or dot product take its steps in a new total.
  Accumulator StartTotal(InstrId id, const Lanes& lanes = {}, bool blocked = false);

  // Sets `words` to a load that moves its lanes whole, or to 0 where its guards fail.
  void LoadWords(const Instr& load, const Expr& words);
  // Sets `words` to the values in `array`, as elements of `storage`.
  void PackWords(DType storage, const Expr& array, const Expr& words);

  // Notes that a thread's loops may run so many times in all.
  void CountIterations(const SymInt& iterations);
  LoopKernel Finish(const SymInt& workgroups, int threads);

 private:
  Expr IndexValue(const SymInt& index) const override;
  Expr WordsFor(const Instr& access, const Lanes& lanes);
  void LoadLanes(InstrId id, const Lanes& lanes);
  void Limit(const SizeLimit& limit);

  const GpuFeatures& features_;
};

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_GPU_THREAD_BUILDER_H_
