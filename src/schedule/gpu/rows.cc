// Element-wise kernels and reductions, as a `RowPlan` lays them out.
#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "schedule/gpu/nests.h"
#include "schedule/gpu/row_plan.h"

namespace expander {
namespace {

using Kind = Instr::Kind;

// Long sums are added up in blocks of so many steps, which bounds their rounding errors.
constexpr int kBlockSteps = 16;

class Rows {
 public:
  Rows(const Kernel& kernel, const SymInt& part, const GpuFeatures& features)
      : kernel_(kernel),
        features_(features),
        builder_(kernel, features),
        plan_(kernel, part, features),
        part_(part) {}

  LoopKernel Build() && {
    const std::vector<RowMapping>& mappings = plan_.mappings;
    const auto workgroups_of = [&](const RowMapping& mapping) {
      return CeilDiv(mapping.rows, FloorDiv(plan_.threads, mapping.team));
    };
    const bool one_grid = std::ranges::all_of(mappings, [&](const RowMapping& mapping) {
      return workgroups_of(mapping) == workgroups_of(mappings.back());
    });
    SymInt workgroups;
    SymInt undecided = 1;
    for (const RowMapping& mapping : mappings) {
      const SymInt suits = Min(undecided, IsLess(mapping.obstacle, 1));
      undecided = Min(undecided, IsLess(0, mapping.obstacle));
      workgroups =
          one_grid ? workgroups_of(mapping) : Max(workgroups, suits * workgroups_of(mapping));
      builder_.CountIterations(suits * plan_.StepsOf(mapping) * plan_.Walks());
      mapping_ = mapping;
      mappings.size() == 1 ? BuildMapping() : builder_.If(Expr(0) < suits, [&] { BuildMapping(); });
    }
    return builder_.Finish(workgroups, plan_.threads);
  }

 private:
  void BuildMapping() {
    plan_.crossing ? PlaceInTile() : PlaceThread();
    if (mapping_.held_steps > 0) LoadRow();
    for (const Phase& phase : plan_.phases) {
      std::set<InstrId> staged = UsedLater(phase.before);
      std::erase_if(staged, [&](InstrId id) { return !builder_.HasLanes(id, mapping_.lanes); });
      Stage(phase.before, staged, 0, [&] {
        builder_.Compute(phase.before, mapping_.lanes,
                         mapping_.team == 1 ? live_ : Both(live_, Equals(member_, 0)));
      });
      if (!phase.sinks.empty()) WalkRow(phase.sinks);
    }
    done_.clear();
    builder_.DropStages();
  }

  // A thread past the last row must still meet the barriers, so it repeats that row, unseen.
  void PlaceThread() {
    const Expr& thread = builder_.thread;
    const SymInt& team = mapping_.team;
    const SymInt teams = FloorDiv(plan_.threads, team);
    Expr row;
    if (team == 1) {
      row = builder_.Let("row", builder_.group * teams + thread);
      builder_.ReturnIf(row >= mapping_.rows);
      member_ = 0;
      live_ = Always();
    } else {
      member_ = builder_.Let("member", plan_.interleaved ? thread / teams : thread % team);
      row = builder_.Let(
          "row", builder_.group * teams + (plan_.interleaved ? thread % teams : thread / team));
      live_ = builder_.Let("live", row < mapping_.rows);
      row = Min(row, Expr(mapping_.rows) - 1);
    }
    builder_.LocateRun(kernel_.parallel_axes(), row, mapping_.lanes);
  }

  // Four runs by eight points make a subgroup, so that it uses whole sectors on both sides.
  void PlaceInTile() {
    const Expr& group = builder_.group;
    const Expr& thread = builder_.thread;
    const SymInt down = Max(plan_.Tiles(mapping_.lanes).first, 1);
    const SymInt across = Max(plan_.Tiles(mapping_.lanes).second, 1);
    const auto place = [&](const char* name, AxisSet axes, const Expr& value) {
      const Expr position = builder_.Let(name, value);
      builder_.ReturnIf(position >= RunsIn(kernel_, axes, mapping_.lanes));
      builder_.LocateRun(axes, position, mapping_.lanes);
    };
    place("run", plan_.InnermostAxis(),
          group % across * (plan_.threads / kTransposeTile) + thread / (4 * kTransposeTile) * 4 +
              thread % 4);
    place("point", AxisBit(*plan_.crossing),
          group / across % down * kTransposeTile + thread / 4 % kTransposeTile);
    place("plane", plan_.OutsideTile(), group / across / down);
  }

  // Those of `instrs` that an instruction still to come needs.
  std::set<InstrId> UsedLater(const std::vector<InstrId>& instrs) const {
    const auto among = [&](InstrId id) { return std::ranges::binary_search(instrs, id); };
    std::set<InstrId> used;
    for (InstrId user = 0; user < kernel_.size(); ++user) {
      if (among(user) || done_.contains(user)) continue;
      for (const InstrId id : kernel_[user].operands) {
        if (among(id) && !kernel_[id].combines()) used.insert(id);
      }
    }
    return used;
  }

  // `compute` does `instrs` for the last time, of which `staged` stay in registers.
  void Stage(const std::vector<InstrId>& instrs, const std::set<InstrId>& staged, int steps,
             LoopBuilder::Body compute) {
    for (const InstrId id : staged)
      builder_.StageAt(id, builder_.RegistersFor("held", id, mapping_.lanes, steps));
    compute();
    for (const InstrId id : staged) builder_.MarkStaged(id);
    done_.insert(instrs.begin(), instrs.end());
  }

  // With no branch between them, all of a thread's loads are under way at once.
  void LoadRow() {
    std::vector<InstrId> loads = kernel_.AllOf(Kind::kLoad);
    std::erase_if(loads, [&](InstrId id) {
      return kernel_[id].gathers() || kernel_[id].axes != kernel_.all_axes();
    });
    if (!loads.empty()) TakeHeldSteps(loads, /*clamp=*/true);
  }

  void TakeHeldSteps(const std::vector<InstrId>& roots, bool clamp) {
    const std::vector<InstrId> instrs = builder_.Missing(roots);
    const bool exact = mapping_.team * mapping_.held_steps == mapping_.runs;
    Stage(instrs, UsedLater(instrs), mapping_.held_steps, [&] {
      builder_.Unrolled(builder_.step, mapping_.held_steps, [&] {
        const Expr own = Expr(builder_.step) * mapping_.team + member_;
        const Expr run =
            builder_.Let("run", !exact && clamp ? Min(own, Expr(mapping_.runs) - 1) : own);
        builder_.If(exact || clamp ? Always() : run < mapping_.runs, [&] { TakeStep(run, roots); });
      });
    });
  }

  void TakeStep(const Expr& run, const std::vector<InstrId>& roots) {
    builder_.LocateRun(kernel_.reduced_axes(), run, mapping_.lanes);
    builder_.Compute(roots, mapping_.lanes, live_);
  }

  void WalkRow(const std::vector<InstrId>& sinks) {
    const bool blocked = mapping_.held_steps == 0 && plan_.StepsOf(mapping_).max() > kBlockSteps;
    std::map<InstrId, Accumulator> totals;
    for (const InstrId id : sinks) {
      if (kernel_[id].combines()) totals[id] = builder_.StartTotal(id, mapping_.lanes, blocked);
    }
    const auto for_each_total = [&](llvm::function_ref<void(InstrId)> body) {
      for (const auto& total : totals)
        builder_.ForLanesOf(total.first, mapping_.lanes, [&] { body(total.first); });
    };
    const Expr first = part_ == 0 ? member_ : Expr(part_) * mapping_.team + member_;
    const Expr stride = Expr(mapping_.team) * plan_.parts;
    const auto loop = [&](const Expr& begin, const Expr& end) {
      builder_.For("run", {begin, end, stride}, [&](const Expr& run) { TakeStep(run, sinks); });
    };
    if (mapping_.held_steps > 0) {
      TakeHeldSteps(sinks, /*clamp=*/false);
    } else if (!blocked || totals.empty()) {
      loop(first, mapping_.runs);
    } else {
      builder_.For("block", {first, mapping_.runs, stride * kBlockSteps}, [&](const Expr& block) {
        loop(block, Min(block + stride * kBlockSteps, mapping_.runs));
        for_each_total([&](InstrId id) { totals[id].EndBlock(builder_); });
      });
    }
    // Every block has ended, so a blocked total lies wholly in what is carried.
    for (const auto& [id, total] : totals) builder_.Bind(id, blocked ? total.carried : total.total);
    if (mapping_.team != 1)
      for_each_total([&](InstrId id) { MergeTeam(id, builder_.ValueOf(id)); });
  }

  // Leaves the team's total with every member. Members' numbers differ in the bits of the thread's
  // from `low` up to `high`: those within a subgroup are folded by shuffles, the rest in shared
  // memory.
  void MergeTeam(InstrId id, const Expr& total) {
    const DType dtype = kernel_[id].dtype;
    const SymInt low = plan_.interleaved ? FloorDiv(plan_.threads, mapping_.team) : 1;
    const SymInt high = plan_.interleaved ? plan_.threads : mapping_.team;
    const int subgroup = BitWidth(dtype) == 32 ? ShuffleWidth(plan_.threads, features_) : 1;
    const SymInt middle = Min(Max(low, subgroup), high);
    const auto merge = [&](const Expr& other) {
      builder_.Assign(total, Combined(kernel_[id].op, total, {builder_.Let("other", other)}));
    };
    if (subgroup > 1 && middle != low) {
      builder_.Unrolled("level", std::countr_zero<unsigned>(subgroup), [&](const Expr& level) {
        const Expr bit = builder_.Let("bit", 1 << level);
        const Expr other = Invoke(Intrinsic::kShuffleXor, DType::kU32,
                                  {Converted(total, DType::kU32, MetaOp::Bitcast), bit});
        builder_.If(Both(bit >= low, bit < middle),
                    [&] { merge(Converted(other, dtype, MetaOp::Bitcast)); });
      });
    }
    if (middle == high) return;
    // Two arrays alternate, so that no thread must wait for the others to finish reading.
    std::pair<Expr, Expr>& arrays = shared_totals_[dtype];
    std::swap(arrays.first, arrays.second);
    if (!arrays.first.defined()) arrays.first = builder_.Shared("totals", dtype, plan_.threads);
    const Expr& totals = arrays.first;
    builder_.If(Expr(middle) < high, [&] {
      builder_.Assign(totals[builder_.thread], total);
      builder_.Call(Intrinsic::kBarrier);
      const Expr first = builder_.Let("first", builder_.thread & (Expr(middle) - high - 1));
      builder_.Assign(total, totals[first]);
      builder_.For("next", {middle, high, middle},
                   [&](const Expr& next) { merge(totals[first + next]); });
      if (builder_.HasLanes(id, mapping_.lanes)) builder_.Call(Intrinsic::kBarrier);
    });
  }

  const Kernel& kernel_;
  const GpuFeatures& features_;
  ThreadBuilder builder_;
  const RowPlan plan_;
  const SymInt part_;
  std::map<DType, std::pair<Expr, Expr>> shared_totals_;
  // The mapping at hand, the thread's number in its team, and whether its row exists.
  RowMapping mapping_;
  Expr member_ = 0;
  Expr live_ = Always();
  // The instructions that will not be computed again.
  std::set<InstrId> done_;
};

}  // namespace

LoopKernel RowNest(const Kernel& kernel, const SymInt& part, const GpuFeatures& features) {
  return Rows(kernel, part, features).Build();
}

}  // namespace expander
