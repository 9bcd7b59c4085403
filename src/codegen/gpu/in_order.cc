// Scans and scatters, whose steps depend on the ones before.
#include <algorithm>

#include "codegen/gpu/schedules.h"

namespace expander {
namespace {

// The shortest stretch of a scan that gets a thread of its own.
constexpr int kLeastStretch = 32;

std::vector<InstrId> InstrsOfKind(const Kernel& kernel, Instr::Kind kind) {
  std::vector<InstrId> found = AllInstrs(kernel);
  std::erase_if(found, [&](InstrId id) { return kernel[id].kind != kind; });
  return found;
}

// One thread for each element of the slice that is written.
Launch Scatter(Shader& shader, AxisSet parallel, AxisSet reduced) {
  const Kernel& kernel = shader.kernel();
  const SymInt rows = kernel.CountOf(parallel);
  const SymInt steps = kernel.CountOf(reduced);
  const auto threads =
      static_cast<int>(PowerOfTwoFor(rows.max(), shader.Threads(kUsualThreads)).constant());
  const int at_once = shader.features().software && steps.max() > kSoftwareIterations / 2 ? 16 : 1;
  shader.CountIterations(CeilDiv(steps, at_once));
  shader.Line("i32 row = group * ", threads, " + tid;");
  shader.Line("if (row >= ", shader.Index(rows), ") return;");
  shader.Locate(parallel, "row");
  const std::string end = shader.Index(steps);
  shader.Scope(Text("for (i32 first = 0; first < ", end, "; first += ", at_once, ")"), [&] {
    shader.Unrolled("step", at_once, [&] {
      shader.Scope(Text("if (first + step < ", end, ")"), [&] {
        shader.Locate(reduced, "first + step");
        shader.Compute(InstrsOfKind(kernel, Instr::Kind::kStore));
      });
    });
  });
  return shader.Finish(CeilDiv(rows, threads), threads);
}

// Each member of a team totals one stretch of the row, and then scans it, starting from the totals
// of the stretches before.
Launch Scan(Shader& shader, AxisSet parallel, AxisSet reduced, InstrId scan) {
  const Kernel& kernel = shader.kernel();
  const SymInt rows = kernel.CountOf(parallel);
  const SymInt length = kernel.CountOf(reduced);
  const int threads = shader.Threads(kUsualThreads);
  const SymInt team = PowerOfTwoFor(
      Min(FloorDiv(length, kLeastStretch), CeilDiv(kBusyThreads, Max(rows, 1))), threads);
  const SymInt teams = FloorDiv(threads, team);
  const SymInt stretch = CeilDiv(length, team);
  shader.CountIterations(2 * stretch);

  shader.Line("i32 member = tid / ", shader.Index(teams), ";");
  shader.Line("i32 row = group * ", shader.Index(teams), " + tid % ", shader.Index(teams), ";");
  shader.Locate(parallel, "row");
  shader.Line("i32 begin = member * ", shader.Index(stretch), ";");
  shader.Line("i32 end = row < ", shader.Index(rows), " ? min(begin + ", shader.Index(stretch),
              ", ", shader.Index(length), ") : 0;");
  const auto walk = [&](const std::vector<InstrId>& roots) {
    shader.Scope("for (i32 step = begin; step < end; ++step)", [&] {
      shader.Locate(reduced, "step");
      shader.Compute(roots);
    });
  };
  std::string totals;
  if (team != 1) {
    totals = shader.Share({shader.Type(kernel[scan].dtype), "totals", threads});
    const std::string own = shader.StartTotal("p", scan);
    walk({scan});
    shader.Line(totals, "[tid] = ", own, ";");
    shader.Line("sync_group();");
  }
  const std::string running = shader.StartTotal("t", scan);
  if (team != 1) {
    const std::string step = shader.Index(teams);
    shader.Nested(Text("for (i32 other = tid % ", step, "; other < tid; other += ", step, ")"),
                  [&] { shader.Merge(scan, running, totals + "[other]"); });
  }
  std::vector<InstrId> roots = InstrsOfKind(kernel, Instr::Kind::kStore);
  roots.push_back(scan);
  walk(roots);
  return shader.Finish(CeilDiv(rows, teams), threads);
}

}  // namespace

Launch InOrder(Shader& shader) {
  const AxisSet reduced = shader.kernel().reduced_axes();
  const AxisSet parallel = shader.kernel().all_axes() & ~reduced;
  const std::vector<InstrId> scans = InstrsOfKind(shader.kernel(), Instr::Kind::kScan);
  return scans.empty() ? Scatter(shader, parallel, reduced)
                       : Scan(shader, parallel, reduced, scans.front());
}

}  // namespace expander
