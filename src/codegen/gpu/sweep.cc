// Element-wise kernels and reductions. A team is a single thread where rows are short or absent.
#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "codegen/gpu/schedules.h"
#include "llvm/ADT/STLExtras.h"

namespace expander {
namespace {

using Kind = Instr::Kind;

// Elements of a row that a thread takes by choice, and the most that it holds in registers.
constexpr int kUsualShare = 16;
constexpr int kLargestHeldShare = 32;
constexpr int kLargestTeam = 1024;
// So many neighbouring threads should read neighbouring memory.
constexpr int kCoalescedThreads = 8;
// Smaller kernels gain more from threads than from vectors.
constexpr int64_t kLeastVectorisedPoints = 2048;
// Long sums are added up in blocks of so many steps, which bounds their rounding errors.
constexpr int kBlockSteps = 16;
// The side of the patch that a workgroup takes where it reads along one axis and writes along
// another.
constexpr int kPatchSide = 32;

// One way to sweep. A kernel with symbolic sizes holds several, and the sizes pick one.
struct Mapping {
  Lanes lanes;
  // Rows and the runs of lanes in each. Rows that are lanes of one thread count once.
  SymInt rows;
  SymInt runs;
  // A power of two.
  SymInt team;
  // If not 0, the steps that a thread takes, whose values stay in registers from pass to pass.
  int held_steps = 0;
  // 0 for the sizes that it suits.
  SymInt obstacle;
};

// Narrow elements leave less time for each, so the cost of merging many totals is spread over more.
int ShareOf(const Kernel& kernel, const Lanes& lanes) {
  if (std::ranges::count_if(kernel.instrs, &Instr::combines) <= 2) return kUsualShare;
  return std::clamp(4 * lanes.count, kUsualShare, kLargestHeldShare);
}

// The axis along which an element-wise kernel reads, if it writes along another.
std::optional<size_t> CrossingAxis(const Kernel& kernel) {
  const Instr* load = WidestLoad(kernel, AllInstrs(kernel));
  const auto is_long = [&](size_t axis) { return Typical(kernel.axes[axis].extent) >= kPatchSide; };
  if (kernel.reduced_axes() != 0 || load == nullptr) return {};
  for (size_t axis = 0, last = kernel.axes.size() - 1; axis + 1 < kernel.axes.size(); ++axis) {
    const int64_t stride = TypicalStride(kernel, *load, last);
    if (TypicalStride(kernel, *load, axis) == 1 && stride >= kPatchSide && stride < INT64_MAX &&
        is_long(axis) && is_long(last))
      return axis;
  }
  return {};
}

class Sweeper {
 public:
  Sweeper(Shader& shader, const std::optional<SymInt>& part)
      : shader_(shader),
        kernel_(shader.kernel()),
        reduced_(kernel_.reduced_axes()),
        parallel_(kernel_.all_axes() & ~reduced_),
        passes_(PassesOf(kernel_)),
        interleaved_(RowsInterleave(kernel_)),
        crossing_(CrossingAxis(kernel_)),
        part_(part.value_or(0)) {
    for (const Axis& axis : kernel_.axes) {
      if (axis.index == part_) parts_ = axis.extent;
    }
    const SymInt length = kernel_.CountOf(reduced_);
    const bool may_grow = RereadsRows() && !interleaved_ && length.is_constant();
    const int64_t wanted = may_grow ? CeilDiv(length, ShareOf(kernel_, BestLanes())).constant() : 0;
    threads_ = shader.Threads(static_cast<int>(
        std::max<int64_t>(PowerOfTwoFor(wanted, kLargestTeam).constant(), kUsualThreads)));
  }

  Launch Print() {
    const std::vector<Mapping> mappings = Mappings();
    if (const Mapping& only = mappings.front(); mappings.size() == 1 && only.rows.is_constant()) {
      const SymInt needed = PowerOfTwoFor(only.rows * only.team.max(), threads_);
      threads_ = static_cast<int>(needed.constant());
    }
    const auto workgroups_of = [&](const Mapping& mapping) {
      return CeilDiv(mapping.rows, FloorDiv(threads_, mapping.team));
    };
    const bool one_grid = std::ranges::all_of(mappings, [&](const Mapping& mapping) {
      return workgroups_of(mapping) == workgroups_of(mappings.back());
    });
    SymInt workgroups;
    SymInt undecided = 1;
    for (const Mapping& mapping : mappings) {
      const SymInt suits = Min(undecided, IsLess(mapping.obstacle, 1));
      undecided = Min(undecided, IsLess(0, mapping.obstacle));
      workgroups =
          one_grid ? workgroups_of(mapping) : Max(workgroups, suits * workgroups_of(mapping));
      shader_.CountIterations(suits * StepsOf(mapping) * Sweeps());
      if (mappings.size() == 1) {
        Print(mapping);
      } else {
        const std::string test = Text("if (", shader_.Index(suits), " != 0)");
        shader_.Scope(test, [&] { Print(mapping); });
      }
    }
    return shader_.Finish(workgroups, threads_);
  }

 private:
  int64_t Sweeps() const {
    return std::ranges::count_if(passes_, [](const Pass& pass) { return !pass.sinks.empty(); });
  }
  bool RereadsRows() const { return Sweeps() > 1; }
  SymInt StepsOf(const Mapping& mapping) const {
    return CeilDiv(CeilDiv(mapping.runs, parts_), mapping.team);
  }

  AxisSet InnermostAxis() const { return AxisBit(kernel_.axes.size() - 1); }
  AxisSet OutsidePatch() const { return parallel_ & ~AxisBit(*crossing_) & ~InnermostAxis(); }
  // How many lie along the crossing axis, and how many along the innermost.
  std::pair<SymInt, SymInt> Patches(const Lanes& lanes) const {
    return {CeilDiv(kernel_.axes[*crossing_].extent, kPatchSide),
            CeilDiv(RunsIn(kernel_, InnermostAxis(), lanes), threads_ / kPatchSide)};
  }

  Lanes BestLanes() const {
    if (kernel_.CountOf(kernel_.all_axes()).max() < kLeastVectorisedPoints) return {};
    const bool across_rows = reduced_ == 0 || interleaved_;
    return WidestLanes(kernel_, kernel_.AxesIn(across_rows ? parallel_ : reduced_).back());
  }

  // The best first. The last suits all sizes.
  std::vector<Mapping> Mappings() const {
    const Lanes lanes = BestLanes();
    std::vector<Mapping> mappings;
    if (const std::optional<Mapping> held = Holding(Streaming(lanes))) mappings.push_back(*held);
    if (mappings.empty() || mappings.back().obstacle != 0) mappings.push_back(Streaming(lanes));
    if (mappings.back().obstacle != 0) mappings.push_back(Streaming({}));
    return mappings;
  }

  Mapping Streaming(const Lanes& lanes) const {
    Mapping mapping{.lanes = lanes,
                    .rows = RunsIn(kernel_, parallel_, lanes),
                    .runs = RunsIn(kernel_, reduced_, lanes),
                    .obstacle = lanes.obstacle};
    if (crossing_) {
      const auto [down, across] = Patches(lanes);
      mapping.rows = kernel_.CountOf(OutsidePatch()) * down * across * threads_;
    }
    const SymInt length = CeilDiv(kernel_.CountOf(reduced_), parts_);
    SymInt wanted = CeilDiv(length, ShareOf(kernel_, lanes));
    if (interleaved_) {
      const SymInt rows = Max(mapping.rows, 1);
      const SymInt side_by_side = PowerOfTwoFor(FloorDiv(rows, parts_), kCoalescedThreads);
      wanted = Min(Min(wanted, CeilDiv(kBusyThreads, rows)), FloorDiv(threads_, side_by_side));
    } else if (std::has_single_bit(reduced_)) {
      wanted = Max(wanted, Min(FloorDiv(length, 4), kCoalescedThreads));
    }
    mapping.team = PowerOfTwoFor(wanted, threads_);
    return mapping;
  }

  std::optional<Mapping> Holding(Mapping mapping) const {
    if (!RereadsRows()) return {};
    const SymInt steps = StepsOf(mapping);
    if (steps.is_constant()) {
      if (steps == 0 || steps.constant() * mapping.lanes.count > kLargestHeldShare) return {};
      mapping.held_steps = static_cast<int>(steps.constant());
      return mapping;
    }
    if (interleaved_) return {};
    mapping.held_steps = ShareOf(kernel_, mapping.lanes) / mapping.lanes.count;
    // The team grows with the row until it can grow no more.
    const SymInt length = kernel_.CountOf(reduced_);
    mapping.obstacle = mapping.obstacle +
                       IsLess(mapping.team.max() * ShareOf(kernel_, mapping.lanes), length) +
                       IsLess(length, 1);
    return mapping;
  }

  void Print(const Mapping& mapping) {
    PlaceThread(mapping);
    if (mapping.held_steps > 0) LoadRow(mapping);
    for (const Pass& pass : passes_) {
      std::vector<InstrId> before = pass.before;
      std::erase_if(before, [&](InstrId id) { return kernel_[id].kind == Kind::kConstant; });
      Shader::Variables kept;
      for (const InstrId id : UsedLater(before)) {
        if (shader_.HasLanes(id, mapping.lanes)) kept[id] = shader_.Declare("r", id, mapping.lanes);
      }
      shader_.Compute(before, mapping.lanes, kept, mapping.team == 1 ? "" : "live && member == 0");
      shader_.Bind(kept);
      done_.insert(before.begin(), before.end());
      if (!pass.sinks.empty()) PrintSweep(mapping, pass.sinks);
    }
    done_.clear();
  }

  // A thread past the last row must still meet the barriers, so it repeats that row, unseen.
  void PlaceThread(const Mapping& mapping) {
    if (crossing_) return PlaceInPatch(mapping.lanes);
    const std::string rows = shader_.Index(mapping.rows);
    if (mapping.team == 1) {
      shader_.Line("i32 row = group * ", threads_, " + tid;");
      shader_.Line("if (row >= ", rows, ") return;");
      shader_.Locate(parallel_, "row", mapping.lanes);
      if (reduced_ != 0) shader_.Line("i32 member = 0;");
      return;
    }
    const std::string team = shader_.Index(mapping.team);
    const std::string teams = shader_.Index(FloorDiv(threads_, mapping.team));
    const auto digit = [](const char* op, const std::string& base) {
      return Text("i32(u32(tid) ", op, " u32(", base, "))");
    };
    shader_.Line("i32 member = ", interleaved_ ? digit("/", teams) : digit("%", team), ";");
    shader_.Line("i32 row = group * ", teams, " + ",
                 interleaved_ ? digit("%", teams) : digit("/", team), ";");
    shader_.Line("bool live = row < ", rows, ";");
    shader_.Locate(parallel_, Text("min(row, ", rows, " - 1)"), mapping.lanes);
  }

  // Four runs by eight points make a subgroup, so that it uses whole sectors on both sides.
  void PlaceInPatch(const Lanes& lanes) {
    const std::string down = shader_.Index(Max(Patches(lanes).first, 1));
    const std::string across = shader_.Index(Max(Patches(lanes).second, 1));
    shader_.Line("i32 run = group % ", across, " * ", threads_ / kPatchSide, " + tid / ",
                 4 * kPatchSide, " * 4 + tid % 4;");
    shader_.Line("i32 point = group / ", across, " % ", down, " * ", kPatchSide, " + tid / 4 % ",
                 kPatchSide, ";");
    shader_.Line("i32 plane = group / ", across, " / ", down, ";");
    for (const auto& [axes, position] : {std::pair(InnermostAxis(), "run"),
                                         {AxisBit(*crossing_), "point"},
                                         {OutsidePatch(), "plane"}}) {
      shader_.Line("if (", position, " >= ", shader_.Index(RunsIn(kernel_, axes, lanes)),
                   ") return;");
      shader_.Locate(axes, position, lanes);
    }
  }

  // Those of `instrs` that an instruction still to come needs.
  std::set<InstrId> UsedLater(const std::vector<InstrId>& instrs) const {
    const auto among = [&](InstrId id) { return std::ranges::binary_search(instrs, id); };
    std::set<InstrId> used;
    for (InstrId user = 0; user < kernel_.size(); ++user) {
      if (among(user) || done_.contains(user)) continue;
      for (const InstrId id : kernel_[user].operands) {
        if (among(id) && kernel_[id].kind != Kind::kConstant && !kernel_[id].combines())
          used.insert(id);
      }
    }
    return used;
  }

  // With no branch between them, all of a thread's loads are under way at once.
  void LoadRow(const Mapping& mapping) {
    std::vector<InstrId> loads = AllInstrs(kernel_);
    std::erase_if(loads, [&](InstrId id) {
      const Instr& instr = kernel_[id];
      return instr.kind != Kind::kLoad || !instr.operands.empty() ||
             instr.axes != kernel_.all_axes();
    });
    if (!loads.empty()) PrintHeldSteps(mapping, loads, /*clamp=*/true);
  }

  void PrintHeldSteps(const Mapping& mapping, const std::vector<InstrId>& roots, bool clamp) {
    const std::vector<InstrId> instrs = shader_.Missing(roots);
    Shader::Variables kept;
    for (const InstrId id : UsedLater(instrs))
      kept[id] = shader_.Declare("h", id, mapping.lanes, mapping.held_steps);
    const std::string runs = shader_.Index(mapping.runs);
    const bool exact = mapping.team * mapping.held_steps == mapping.runs;
    shader_.Unrolled("step", mapping.held_steps, [&] {
      shader_.Line("i32 run = step * ", shader_.Index(mapping.team), " + member;");
      if (!exact && clamp) shader_.Line("run = min(run, ", runs, " - 1);");
      if (exact || clamp) return PrintStep(mapping, roots, kept);
      shader_.Scope(Text("if (run < ", runs, ")"), [&] { PrintStep(mapping, roots, kept); });
    });
    shader_.Bind(kept);
    done_.insert(instrs.begin(), instrs.end());
  }

  void PrintStep(const Mapping& mapping, const std::vector<InstrId>& roots,
                 const Shader::Variables& kept = {}) {
    shader_.Locate(reduced_, "run", mapping.lanes);
    shader_.Compute(roots, mapping.lanes, kept, mapping.team == 1 ? "" : "live");
  }

  void PrintSweep(const Mapping& mapping, const std::vector<InstrId>& sinks) {
    Shader::Variables totals;
    for (const InstrId id : sinks) {
      if (kernel_[id].combines()) totals[id] = shader_.StartTotal("t", id, mapping.lanes);
    }
    if (mapping.held_steps > 0) {
      PrintHeldSteps(mapping, sinks, /*clamp=*/false);
    } else {
      PrintLoop(mapping, sinks, totals);
    }
    if (mapping.team == 1) return;
    for (const auto& total : totals) {
      shader_.ForLanesOf(total.first, mapping.lanes,
                         [&] { MergeTeam(mapping, total.first, total.second); });
    }
  }

  void PrintLoop(const Mapping& mapping, const std::vector<InstrId>& sinks,
                 const Shader::Variables& totals) {
    const std::string team = shader_.Index(mapping.team);
    const std::string first =
        parts_ == 1 ? "member" : Text(shader_.Index(part_), " * ", team, " + member");
    const std::string stride = parts_ == 1 ? team : Text(team, " * ", shader_.Index(parts_));
    const std::string runs = shader_.Index(mapping.runs);
    const auto loop = [&](const std::string& begin, const std::string& end) {
      shader_.Scope(Text("for (i32 run = ", begin, "; run < ", end, "; run += ", stride, ")"),
                    [&] { PrintStep(mapping, sinks); });
    };
    if (totals.empty() || StepsOf(mapping).max() <= kBlockSteps) return loop(first, runs);
    const std::string span = Text(kBlockSteps, " * ", stride);
    Shader::Variables lost;
    for (const InstrId id : llvm::make_first_range(totals))
      lost[id] = shader_.StartTotal("e", id, mapping.lanes);
    const std::string head =
        Text("for (i32 block = ", first, "; block < ", runs, "; block += ", span, ")");
    shader_.Scope(head, [&] {
      for (const InstrId id : llvm::make_first_range(totals))
        shader_.StartTotal("p", id, mapping.lanes);
      loop("block", Text("min(block + ", span, ", ", runs, ")"));
      for (const InstrId id : llvm::make_first_range(totals))
        shader_.ForLanesOf(id, mapping.lanes,
                           [&] { shader_.MergeExactly(id, totals.at(id), lost[id]); });
    });
    shader_.Bind(totals);
  }

  // Leaves the team's total with every member. Members' numbers differ in the bits of `tid` from
  // `low` up to `high`: those within a subgroup are folded by shuffles, the rest in shared memory.
  void MergeTeam(const Mapping& mapping, InstrId id, const std::string& total) {
    const DType dtype = kernel_[id].dtype;
    const SymInt low = interleaved_ ? FloorDiv(threads_, mapping.team) : 1;
    const SymInt high = interleaved_ ? threads_ : mapping.team;
    const int subgroup = BitWidth(dtype) == 32 ? shader_.features().subgroup_size : 1;
    const SymInt middle = Min(Max(low, subgroup), high);
    const auto merge = [&](const std::string& head, const std::string& other) {
      shader_.Nested(head, [&] {
        shader_.Line(shader_.Type(dtype), " other = ", other, ";");
        shader_.Merge(id, total, "other");
      });
    };
    if (subgroup > 1 && middle != low) {
      const std::string bits = shader_.Bitcast(DType::kU32, dtype, total);
      shader_.Unrolled("level", std::countr_zero<unsigned>(subgroup), [&] {
        shader_.Line("i32 bit = 1 << level;");
        merge(Text("if (bit >= ", shader_.Index(low), " && bit < ", shader_.Index(middle), ")"),
              shader_.Bitcast(dtype, DType::kU32, Text("shuffle_xor(", bits, ", bit)")));
      });
    }
    if (middle == high) return;
    // Two arrays take turns, so that no thread must wait for the others to finish reading.
    const std::string totals = shader_.Share(
        {shader_.Type(dtype), Text("totals", turns_[dtype]++ % 2, "_", dtype), threads_});
    const std::string step = shader_.Index(middle);
    const std::string end = shader_.Index(high);
    shader_.Nested(
        high.is_constant() && middle.is_constant() ? "" : Text("if (", step, " < ", end, ")"), [&] {
          shader_.Line(totals, "[tid] = ", total, ";");
          shader_.Line("sync_group();");
          shader_.Line("i32 first = tid & ~(", end, " - ", step, ");");
          shader_.Line(total, " = ", totals, "[first];");
          merge(Text("for (i32 next = ", step, "; next < ", end, "; next += ", step, ")"),
                Text(totals, "[first + next]"));
          if (shader_.HasLanes(id, mapping.lanes)) shader_.Line("sync_group();");
        });
  }

  Shader& shader_;
  const Kernel& kernel_;
  AxisSet reduced_;
  AxisSet parallel_;
  std::vector<Pass> passes_;
  bool interleaved_;
  std::optional<size_t> crossing_;
  SymInt part_;
  SymInt parts_ = 1;
  int threads_;
  std::map<DType, int> turns_;
  // The instructions that will not be printed again.
  std::set<InstrId> done_;
};

}  // namespace

bool RowsInterleave(const Kernel& kernel) {
  const AxisSet reduced = kernel.reduced_axes();
  const AxisSet parallel = kernel.all_axes() & ~reduced;
  std::vector<InstrId> swept = AllInstrs(kernel);
  std::erase_if(swept, [&](InstrId id) { return (kernel[id].axes & reduced) == 0; });
  const Instr* load = WidestLoad(kernel, swept);
  if (parallel == 0 || load == nullptr) return false;
  return TypicalStride(kernel, *load, kernel.AxesIn(parallel).back()) <
         TypicalStride(kernel, *load, kernel.AxesIn(reduced).back());
}

Launch Sweep(Shader& shader, const std::optional<SymInt>& part) {
  return Sweeper(shader, part).Print();
}

}  // namespace expander
