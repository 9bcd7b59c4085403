// The general loop nest, as a `StripPlan` lays it out.
#include <map>
#include <utility>
#include <vector>

#include "expander/error.h"
#include "kernel/accumulator.h"
#include "schedule/cpu/nests.h"
#include "schedule/cpu/strip_plan.h"

namespace expander {
namespace {

using Kind = Instr::Kind;

class Strips {
 public:
  Strips(const Kernel& kernel, std::optional<size_t> lane_axis, const InstructionSet& isa)
      : kernel_(kernel), builder_(kernel, lane_axis, isa), plan_(builder_, lane_axis) {}

  LoopKernel Build() && {
    for (const InstrId id : plan_.staged) {
      builder_.StageAt(id, NewPlace(kernel_[id].dtype));
      if (kernel_[id].accumulates())
        totals_[id] = {{&kernel_[id], builder_.PlaceOf(id),
                        plan_.IsBlocked(id) ? NewPlace(DType::kF64) : Expr()}};
    }
    if (!kernel_.ordered) builder_.StreamLargeResults();
    return builder_.Finish(plan_.items, [&] {
      std::vector<InstrId> transposed;
      for (InstrId id = 0; plan_.transposes && id < kernel_.size(); ++id) {
        if (!LiesAcross(kernel_[id], *plan_.lane, plan_.steps.front())) continue;
        StageTransposed(builder_, id, Rows());
        if (kernel_[id].kind == Kind::kStore) transposed.push_back(id);
      }
      for (size_t phase = 0; phase < plan_.phases.size(); ++phase) BuildPhase(phase);
      for (const InstrId id : transposed) CopyTransposed(builder_, id, Rows());
    });
  }

 private:
  TransposedTile Rows() const {
    const Axis& row = plan_.steps.front();
    return {row, {0, row.extent, GranuleOf(row.extent)}, plan_.range};
  }

  // Room for a value along a whole row, or along the strip.
  Expr NewPlace(DType dtype) {
    const Axis& lane = *plan_.lane;
    if (!plan_.LanesCombine()) {
      const Expr array = plan_.in_registers ? builder_.Registers("held", dtype, {plan_.strip})
                                            : builder_.Scratch(dtype, plan_.strip);
      return builder_.VectorAt(array[lane.index - plan_.range.begin]);
    }
    SymInt offset = lane.index;
    SymInt count = CeilDiv(lane.extent, builder_.lanes()) * builder_.lanes();
    for (size_t i = kernel_.axes.size(); i-- > 0;) {
      const Axis& axis = kernel_.axes[i];
      if (!axis.reduced || axis.index == lane.index) continue;
      offset = offset + axis.index * count;
      count = count * axis.extent;
    }
    return builder_.VectorAt(builder_.Scratch(dtype, count)[offset]);
  }

  void BuildPhase(size_t number) {
    const Phase& phase = plan_.phases[number];
    std::vector<InstrId> before = phase.before;
    std::erase_if(before, [&](InstrId id) {
      return builder_.IsVector(id) && kernel_[id].kind != Kind::kStore &&
             !plan_.staged.contains(id);
    });
    builder_.VectorLoop(before, plan_.RangeFor(before));
    if (phase.sinks.empty()) return;

    const VectorRange range = plan_.RangeFor(phase.sinks);
    std::vector<InstrId> totals =
        Needed(kernel_, phase.sinks, [&](InstrId id) { return !plan_.VariesInRow(id); });
    std::erase_if(totals, [&](InstrId id) { return !kernel_[id].accumulates(); });
    for (const InstrId id : totals) StartTotal(id, plan_.LanesCombine() ? range.copies : 1);
    std::vector<InstrId> blocked = totals;
    std::erase_if(blocked, [&](InstrId id) { return !plan_.IsBlocked(id); });
    const Expr terms = blocked.empty() ? Expr() : builder_.Let("terms", 0);
    builder_.ForEachPoint(plan_.steps, [&] {
      if (terms.defined()) {
        builder_.If(terms >= kTermsPerBlock, [&] {
          builder_.Assign(terms, 0);
          for (const InstrId id : blocked) ForEachTotal(id, &Accumulator::EndBlock);
        });
        const int width = builder_.lanes() * range.copies;
        builder_.Assign(terms, terms + (plan_.LanesCombine()
                                            ? CeilDiv(Min(plan_.lane->extent, plan_.strip), width)
                                            : 1));
      }
      builder_.VectorLoop(phase.sinks, range, [&] { PrefetchAhead(number, range.copies); });
    });
    for (const InstrId id : totals) {
      if (kernel_[id].combines()) FinishTotal(id);
    }
  }

  void ForEachTotal(InstrId id, void (Accumulator::*action)(LoopBuilder&) const) {
    const auto each = [&] {
      for (const Accumulator& total : totals_.at(id)) (total.*action)(builder_);
    };
    if (!builder_.IsVector(id)) return each();
    const int unroll = plan_.in_registers ? kVectorsInRegisters : 0;
    builder_.For(plan_.lane->index, {plan_.range.begin, plan_.range.end, builder_.lanes(), unroll},
                 each);
  }

  void StartTotal(InstrId id, int copies) {
    if (!builder_.IsVector(id)) {
      const int lanes = plan_.LanesCombine() ? builder_.lanes() : 1;
      const Expr carried =
          plan_.IsBlocked(id) ? builder_.Registers("carried", {DType::kF64, lanes}) : Expr();
      std::vector<Expr> totals(copies);
      for (Expr& total : totals) {
        total = builder_.Registers(Text("total", id), {kernel_[id].dtype, lanes});
        totals_[id].push_back({&kernel_[id], total, carried});
      }
      builder_.AccumulateIn(id, std::move(totals));
    }
    ForEachTotal(id, &Accumulator::Start);
  }

  void FinishTotal(InstrId id) {
    if (builder_.IsVector(id)) {
      if (plan_.IsBlocked(id)) ForEachTotal(id, &Accumulator::Finish);
      return builder_.MarkStaged(id);
    }
    const std::vector<Accumulator>& copies = totals_.at(id);
    copies.front().Finish(builder_);
    std::vector<Expr> totals;
    for (const Accumulator& copy : copies) totals.push_back(copy.total);
    const Expr total = plan_.LanesCombine() ? builder_.MergeLanes(kernel_[id], totals) : totals[0];
    builder_.Bind(id, builder_.Let(Text("v", id), total));
  }

  // Whether it is a factor of a product, far larger than the caches, whose rows follow each other.
  bool IsLongStream(const Instr& access, const SymInt& row) const {
    return kernel_.FindDot() >= 0 && access.kind == Kind::kLoad && plan_.LanesCombine() &&
           StrideOf(access.offset, row) == plan_.lane->extent &&
           kernel_.CountOf(access.axes).min() >= 1 << 20;
  }

  // Fetches what no hardware prefetcher would in time.
  void PrefetchAhead(size_t number, int copies) {
    const std::vector<Phase>& phases = plan_.phases;
    const Axis& lane = *plan_.lane;
    const int64_t width = int64_t{copies} * builder_.lanes();
    // `count` elements from `position` on, `ahead` steps of `index` further.
    const auto prefetch = [&](const std::vector<InstrId>& ids, Kind kind, const SymInt& index,
                              int64_t ahead, const SymInt& position, int64_t count) {
      for (const InstrId id : ids) {
        const Instr& access = kernel_[id];
        if (access.kind != kind || access.gathers() || !access.offset.Uses(index) ||
            StrideOf(access.offset, lane.index) != 1) {
          continue;
        }
        if (IsLongStream(access, index)) {
          builder_.PrefetchStream(builder_.ElementOf(access, access.offset), width);
          continue;
        }
        builder_.Prefetch(
            access, Replace(access.offset, index, index + ahead) - lane.index + position, count);
      }
    };
    if (!plan_.LanesCombine()) {
      // A strip is a short piece of each of many rows.
      if (plan_.in_registers || plan_.transposes || lane.extent.max() <= plan_.strip) return;
      for (const Kind kind : {Kind::kLoad, Kind::kStore}) {
        prefetch(plan_.BodyOf(phases[number].sinks), kind, plan_.steps.back().index, 2, lane.index,
                 width);
      }
      return;
    }
    if (plan_.items.empty() || phases.size() < 2) return;
    // To keep the memory busy, each phase fetches as much of the next row as it has of the work.
    const int64_t before = plan_.QuartersBefore(number);
    const int64_t share = plan_.QuartersBefore(number + 1) - before;
    const SymInt& row = plan_.items.back().index;
    prefetch(Needed(kernel_, phases.front().sinks), Kind::kLoad, row, 1,
             FloorDiv(lane.extent * before, 4) + FloorDiv(lane.index, 4) * share,
             width * share / 4);
    if (number == 1)
      prefetch(phases.back().sinks, Kind::kStore, row, phases.size() == 2 ? 1 : 0, lane.index,
               width);
  }

  const Kernel& kernel_;
  VectorBuilder builder_;
  const StripPlan plan_;
  // One for each interleaved copy, or one for the whole strip.
  std::map<InstrId, std::vector<Accumulator>> totals_;
};

}  // namespace

LoopKernel StripNest(const Kernel& kernel, std::optional<size_t> lane_axis,
                     const InstructionSet& isa) {
  return Strips(kernel, lane_axis, isa).Build();
}

}  // namespace expander
