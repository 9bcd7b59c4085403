// Scans and scatters, whose steps depend on the ones before.
#include "schedule/gpu/nests.h"

namespace expander {
namespace {

// The shortest chunk of a scan that gets a thread of its own.
constexpr int kLeastChunk = 32;

// One thread for each element of the slice that is written.
LoopKernel Scatter(const Kernel& kernel, const GpuFeatures& features) {
  ThreadBuilder builder(kernel, features);
  const SymInt rows = kernel.CountOf(kernel.parallel_axes());
  const SymInt steps = kernel.CountOf(kernel.reduced_axes());
  const auto threads =
      static_cast<int>(PowerOfTwoFor(rows.max(), ThreadsUpTo(kUsualThreads, features)).constant());
  const int at_once = features.software && steps.max() > kSoftwareIterations / 2 ? 16 : 1;
  builder.CountIterations(CeilDiv(steps, at_once));
  const Expr row = builder.Let("row", builder.group * threads + builder.thread);
  builder.ReturnIf(row >= rows);
  builder.LocateRun(kernel.parallel_axes(), row);
  builder.For("first", {0, steps, at_once}, [&](const Expr& first) {
    builder.Unrolled("step", at_once, [&](const Expr& step) {
      builder.If(first + step < steps, [&] {
        builder.LocateRun(kernel.reduced_axes(), first + step);
        builder.Compute(kernel.Stores());
      });
    });
  });
  return builder.Finish(CeilDiv(rows, threads), threads);
}

// Each member of a team totals one chunk of the row, and then scans it, starting from the totals of
// the chunks before.
LoopKernel Scan(const Kernel& kernel, InstrId scan, const GpuFeatures& features) {
  ThreadBuilder builder(kernel, features);
  const SymInt rows = kernel.CountOf(kernel.parallel_axes());
  const SymInt length = kernel.CountOf(kernel.reduced_axes());
  const int threads = ThreadsUpTo(kUsualThreads, features);
  const SymInt team = PowerOfTwoFor(
      Min(FloorDiv(length, kLeastChunk), CeilDiv(kBusyThreads, Max(rows, 1))), threads);
  const SymInt teams = FloorDiv(threads, team);
  const SymInt chunk = CeilDiv(length, team);
  builder.CountIterations(2 * chunk);

  const Expr& thread = builder.thread;
  const Expr row = builder.Let("row", builder.group * teams + thread % teams);
  builder.LocateRun(kernel.parallel_axes(), row);
  const Expr begin = builder.Let("begin", thread / teams * chunk);
  const Expr end = builder.Let("end", Choice(row < rows, Min(begin + chunk, length), 0));
  const auto walk = [&](const std::vector<InstrId>& roots) {
    builder.For("step", {begin, end}, [&](const Expr& step) {
      builder.LocateRun(kernel.reduced_axes(), step);
      builder.Compute(roots);
    });
  };
  const Accumulator running = builder.StartTotal(scan);
  if (team != 1) {
    const Expr totals = builder.Shared("totals", kernel[scan].dtype, threads);
    walk({scan});
    builder.Assign(totals[thread], running.total);
    builder.Call(Intrinsic::kBarrier);
    running.Start(builder);
    builder.For("other", {thread % teams, thread, teams}, [&](const Expr& other) {
      builder.Assign(running.total, Combined(kernel[scan].op, running.total, {totals[other]}));
    });
  }
  walk(kernel.Stores());
  return builder.Finish(CeilDiv(rows, teams), threads);
}

}  // namespace

LoopKernel OrderedNest(const Kernel& kernel, const GpuFeatures& features) {
  const std::vector<InstrId> scans = kernel.AllOf(Instr::Kind::kScan);
  return scans.empty() ? Scatter(kernel, features) : Scan(kernel, scans.front(), features);
}

}  // namespace expander
