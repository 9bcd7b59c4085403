// The general loop nest. With the lanes along a reduced axis, a work item is a row, which each pass
// sweeps with its totals in registers. With the lanes along a parallel axis, a work item is a strip
// of that axis, and each step along the reduced axes sweeps the strip, whose totals lie in cache.
#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "codegen/cpu/schedules.h"
#include "codegen/cpu/vector_printer.h"
#include "llvm/ADT/STLExtras.h"

namespace expander {
namespace {

using Kind = Instr::Kind;

// Elements of the lane axis in one piece of work.
constexpr int64_t kStrip = 4096;
constexpr int64_t kStripWithTotals = 256;
constexpr int64_t kWideStripWithTotals = 1024;
// A strip of at most this many vectors keeps its totals in registers.
constexpr int64_t kVectorsInRegisters = 6;
// An f32 total takes at most about this many terms, and is then added to an f64 one.
constexpr int64_t kTermsPerBlock = 64;

// Below this many elements, a kernel is not worth the longer source of interleaved vectors.
constexpr int64_t kSmallKernel = 1024;

class Sweeps {
 public:
  Sweeps(const Kernel& kernel, std::optional<size_t> lane_axis, const InstructionSet& isa)
      : kernel_(kernel),
        printer_(kernel, lane_axis, isa),
        out_(printer_.out()),
        passes_(PassesOf(kernel)),
        reduced_(kernel.reduced_axes()) {
    for (size_t axis = 0; axis < kernel.axes.size(); ++axis) {
      if (axis == lane_axis) {
        lane_ = kernel.axes[axis];
      } else {
        (kernel.axes[axis].reduced ? steps_ : items_).push_back(kernel.axes[axis]);
      }
    }
    if (!lane_) return;
    turns_ = TurnsRows(kernel, *lane_axis);
    ChooseStrip();
    range_ = {0, lane_->extent,
              lane_->extent.is_constant() ? lane_->extent.constant() : GranuleOf(lane_->extent)};
    if (lane_->extent.max() <= strip_) return;
    const SymInt count = CeilDiv(lane_->extent, strip_);
    const SymInt strip = printer_.Variable("strip", count);
    (lane_->reduced ? steps_ : items_).push_back({strip, count});
    range_.begin = strip * strip_;
    range_.end = range_.begin + strip_;
    range_.granule = strip_;
    if (Mod(lane_->extent, strip_) == 0) return;
    range_.end = Min(range_.end, lane_->extent);
    range_.granule = std::gcd(strip_, GranuleOf(lane_->extent));
  }

  Launch Print() && {
    ChoosePlaces();
    if (!kernel_.ordered) printer_.StreamLargeResults();
    printer_.ForEachItem(items_, [&] {
      const std::vector<InstrId> stores = TurnLoads();
      for (const Pass& pass : passes_) {
        std::vector<InstrId> roots = pass.before;
        std::erase_if(roots, [&](InstrId id) {
          return printer_.IsVector(id) && kernel_[id].kind != Kind::kStore && !kept_.contains(id);
        });
        printer_.Sweep(roots, RangeFor(roots));
        if (!pass.sinks.empty()) PrintPass(pass);
      }
      for (const InstrId id : stores) printer_.Turn(id, Rows());
    });
    return printer_.Finish(PointsOf(items_));
  }

 private:
  bool LanesCombine() const { return lane_ && lane_->reduced; }
  bool VariesInRow(InstrId id) const { return (kernel_[id].axes & reduced_) != 0; }

  void ChooseStrip() {
    const SymInt& extent = lane_->extent;
    strip_ = extent.min() >= 2 * kWideStripWithTotals ? kWideStripWithTotals : kStripWithTotals;
    if (reduced_ == 0 || lane_->reduced) strip_ = kStrip;
    if (turns_) strip_ = kSquareSide;
    // Windows are too short for a sweep in memory to pay.
    const int64_t lanes = printer_.lanes();
    if (reduced_ == 0 || lane_->reduced || turns_ || !extent.is_constant() ||
        kernel_.CountOf(reduced_).max() > kTermsPerBlock)
      return;
    for (int64_t vectors = kVectorsInRegisters; vectors > 1 && !in_registers_; --vectors) {
      in_registers_ =
          extent.constant() % (vectors * lanes) == 0 || extent.constant() <= vectors * lanes;
      if (in_registers_)
        strip_ = std::max(std::min(vectors, CeilDiv(extent, lanes).constant()), int64_t{1}) * lanes;
    }
  }

  VectorPrinter::Square Rows() const {
    const Axis& row = steps_.front();
    return {row, {0, row.extent, GranuleOf(row.extent)}, range_};
  }

  // Returns the stores that are to be turned back.
  std::vector<InstrId> TurnLoads() {
    std::vector<InstrId> stores;
    for (InstrId id = 0; turns_ && id < kernel_.size(); ++id) {
      if (!LiesAcross(kernel_[id], *lane_, steps_.front())) continue;
      printer_.Redirect(id, Rows());
      if (kernel_[id].kind == Kind::kStore) {
        stores.push_back(id);
      } else {
        printer_.Turn(id, Rows());
      }
    }
    return stores;
  }

  // What a pass computes along the reduced axes, given the values that are kept for it.
  std::vector<InstrId> BodyOf(const std::vector<InstrId>& roots) const {
    return Needed(kernel_, roots,
                  [&](InstrId id) { return !VariesInRow(id) || kept_.contains(id); });
  }

  VectorPrinter::Range RangeFor(const std::vector<InstrId>& roots) const {
    VectorPrinter::Range range = range_;
    if (in_registers_)
      range.copies = static_cast<int>(
          std::max<int64_t>(std::min(strip_, lane_->extent.constant()) / printer_.lanes(), 1));
    if (!lane_ || (reduced_ != 0 && !LanesCombine()) ||
        kernel_.CountOf(kernel_.all_axes()).max() < kSmallKernel)
      return range;
    const size_t length =
        Needed(kernel_, roots, [&](InstrId id) { return !printer_.IsVector(id); }).size();
    const bool combines =
        std::ranges::any_of(roots, [&](InstrId id) { return kernel_[id].combines(); });
    range.copies = length <= 48 ? 4 : (length <= 128 ? 2 : 1);
    if (length < 8 && !combines) range.copies = 1;
    while (range.copies > 1 && range.copies * printer_.lanes() > lane_->extent.max())
      range.copies /= 2;
    return range;
  }

  void ChoosePlaces() {
    if (!lane_ || reduced_ == 0) return;
    if (LanesCombine()) return KeepCostlyValues();
    const auto keep = [&](InstrId id) {
      if (printer_.IsVector(id) && kernel_[id].kind != Kind::kCheckedIndex &&
          kept_.insert(id).second) {
        printer_.KeepAt(id, strip_places_[id] = StripPlace(kernel_[id].dtype));
      }
    };
    for (InstrId id = 0; id < kernel_.size(); ++id) {
      const Instr& instr = kernel_[id];
      if (instr.combines() || instr.kind == Kind::kScan) keep(id);
      if (IsBlocked(id) && printer_.IsVector(id)) exact_places_[id] = StripPlace(DType::kF64);
      if (!instr.combines() && !VariesInRow(id)) continue;
      for (const InstrId operand : instr.operands) {
        if (!VariesInRow(operand)) keep(operand);
      }
    }
  }

  VectorPrinter::Place StripPlace(DType dtype) {
    return {in_registers_ ? printer_.Local(dtype, strip_) : printer_.Scratch(dtype, strip_),
            lane_->index - range_.begin};
  }

  // A value that a later pass needs again is kept for the row, unless it is as quick to redo.
  void KeepCostlyValues() {
    const SymInt width = CeilDiv(lane_->extent, printer_.lanes()) * printer_.lanes();
    SymInt offset;
    SymInt count = width;
    for (const Axis& axis : kernel_.axes) {
      if (!axis.reduced || axis.index == lane_->index) continue;
      offset = offset * axis.extent + axis.index;
      count = count * axis.extent;
    }
    std::set<InstrId> seen;
    for (const Pass& pass : passes_) {
      std::vector<InstrId> body = BodyOf(pass.sinks);
      for (InstrId id = kernel_.size(); id-- > 0;) {
        if (!seen.contains(id) || !printer_.IsVector(id) ||
            kernel_[id].kind == Kind::kCheckedIndex || !std::ranges::binary_search(body, id) ||
            BodyOf({id}).size() < 3) {
          continue;
        }
        kept_.insert(id);
        printer_.KeepAt(
            id, {printer_.Scratch(kernel_[id].dtype, count), offset * width + lane_->index});
        body = BodyOf(pass.sinks);
      }
      seen.insert(body.begin(), body.end());
    }
  }

  bool IsBlocked(InstrId id) const {
    const Instr& instr = kernel_[id];
    const int64_t spread = LanesCombine() ? printer_.lanes() * 4 : 1;
    return instr.combines() && instr.op == MetaOp::Add && instr.dtype == DType::kF32 &&
           !steps_.empty() && kernel_.CountOf(reduced_).max() > kTermsPerBlock * spread;
  }

  void PrintPass(const Pass& pass) {
    const VectorPrinter::Range range = RangeFor(pass.sinks);
    std::vector<InstrId> totals;
    for (const InstrId id :
         Needed(kernel_, pass.sinks, [&](InstrId operand) { return !VariesInRow(operand); })) {
      if (kernel_[id].combines() || kernel_[id].kind == Kind::kScan) totals.push_back(id);
    }
    std::vector<InstrId> blocked = totals;
    std::erase_if(blocked, [&](InstrId id) { return !IsBlocked(id); });
    for (const InstrId id : totals) StartTotal(id, range.copies);

    const std::string terms = Text("terms", &pass - passes_.data());
    if (!blocked.empty()) out_.Line("i64 ", terms, " = 0;");
    ForEachStep(0, [&] {
      if (!blocked.empty()) {
        out_.Nested(Text("if (", terms, " >= ", kTermsPerBlock, ")"), [&] {
          out_.Line(terms, " = 0;");
          for (const InstrId id : blocked) EndBlock(id, range.copies);
        });
        const int64_t width = int64_t{printer_.lanes()} * range.copies;
        out_.Line(terms, " += ",
                  LanesCombine() ? out_.Index(CeilDiv(Min(lane_->extent, strip_), width)) : "1",
                  ";");
      }
      printer_.Sweep(pass.sinks, range, [&] { PrefetchAhead(pass, range.copies); });
    });
    for (const InstrId id : totals) {
      if (kernel_[id].combines()) FinishTotal(id, range.copies);
    }
  }

  void ForEachStep(size_t depth, const std::function<void()>& body) {
    if (depth == steps_.size()) return printer_.Scope("", body);
    printer_.For(steps_[depth], [&] { ForEachStep(depth + 1, body); });
  }

  // Fetches what no hardware prefetcher would in time.
  void PrefetchAhead(const Pass& pass, int copies) {
    const int64_t width = int64_t{copies} * printer_.lanes();
    // `count` elements from `position` on, `ahead` steps of `index` further.
    const auto prefetch = [&](const std::vector<InstrId>& ids, Kind kind, const SymInt& index,
                              int64_t ahead, const SymInt& position, int64_t count) {
      for (const InstrId id : ids) {
        const Instr& access = kernel_[id];
        if (access.kind != kind || (kind == Kind::kLoad && !access.operands.empty()) ||
            !access.offset.Uses(index) || StrideOf(access.offset, lane_->index) != 1) {
          continue;
        }
        printer_.Prefetch(
            access, Replace(access.offset, index, index + ahead) - lane_->index + position, count);
      }
    };
    if (!LanesCombine()) {
      // A strip is a short piece of each of many rows.
      if (in_registers_ || turns_ || lane_->extent.max() <= strip_) return;
      for (const Kind kind : {Kind::kLoad, Kind::kStore}) {
        prefetch(BodyOf(pass.sinks), kind, steps_.back().index, 2 * kWideStripWithTotals / strip_,
                 lane_->index, width);
      }
      return;
    }
    if (items_.empty() || passes_.size() < 2) return;
    // To keep the memory busy, each pass fetches as much of the next row as it has of the work.
    const int64_t before = QuartersBefore(&pass);
    const int64_t share = QuartersBefore(&pass + 1) - before;
    const SymInt& row = items_.back().index;
    prefetch(Needed(kernel_, passes_.front().sinks), Kind::kLoad, row, 1,
             FloorDiv(lane_->extent * before, 4) + FloorDiv(lane_->index, 4) * share,
             width * share / 4);
    if (&pass != &passes_[1]) return;
    prefetch(passes_.back().sinks, Kind::kStore, row, &pass == &passes_.back() ? 1 : 0,
             lane_->index, width);
  }

  // How much of a row's work, from 0 to 4, is done before the pass `end`.
  int64_t QuartersBefore(const Pass* end) const {
    size_t done = 0;
    size_t total = 0;
    std::set<InstrId> ready;
    for (const Pass& pass : passes_) {
      for (const InstrId id : Needed(kernel_, pass.sinks, [&](InstrId x) {
             return !VariesInRow(x) || ready.contains(x);
           })) {
        if (kept_.contains(id)) ready.insert(id);
        ++total;
      }
      if (&pass < end) done = total;
    }
    return static_cast<int64_t>((4 * done + total / 2) / total);
  }

  int LanesOfTotal(InstrId id) const {
    return LanesCombine() || printer_.IsVector(id) ? printer_.lanes() : 1;
  }

  std::string Identity(InstrId id, DType dtype) {
    CDialect& dialect = printer_.dialect();
    const std::string literal = dialect.Literal(dtype, kernel_[id].bits);
    return LanesOfTotal(id) > 1 ? dialect.Splat(dtype, printer_.lanes(), literal) : literal;
  }

  // Calls `body` with the lvalues of each total of `id`, and of the f64 total that it goes into.
  void ForEachTotal(InstrId id, int copies,
                    const std::function<void(const std::string&, const std::string&)>& body) {
    if (!printer_.IsVector(id)) {
      for (int copy = 0; copy < (LanesCombine() ? copies : 1); ++copy)
        body(Text("a", id, "_", copy), Text("exact", id));
      return;
    }
    if (in_registers_) out_.Line("#pragma GCC unroll ", kVectorsInRegisters);
    printer_.ForEachVector(range_, [&] {
      // Vectors of f64 are twice as wide as the scratch is aligned.
      const auto exact = exact_places_.find(id);
      body(printer_.AtPlace(kernel_[id].dtype, strip_places_.at(id)),
           exact == exact_places_.end()
               ? ""
               : printer_.dialect().At(
                     DType::kF64, printer_.lanes(),
                     Text(exact->second.array, " + ", out_.Index(exact->second.offset))));
    });
  }

  void StartTotal(InstrId id, int copies) {
    const DType dtype = kernel_[id].dtype;
    CDialect& dialect = printer_.dialect();
    const bool in_strip = printer_.IsVector(id);
    if (IsBlocked(id) && !in_strip)
      out_.Line(dialect.Type(DType::kF64, LanesOfTotal(id)), " exact", id, " = {0};");
    ForEachTotal(id, copies, [&](const std::string& total, const std::string& exact) {
      out_.Line(in_strip ? "" : dialect.Type(dtype, LanesOfTotal(id)) + " ", total, " = ",
                Identity(id, dtype), ";");
      if (in_strip && IsBlocked(id)) out_.Line(exact, " = ", Identity(id, DType::kF64), ";");
    });
  }

  void EndBlock(InstrId id, int copies) {
    ForEachTotal(id, copies, [&](const std::string& total, const std::string& exact) {
      out_.Line(exact, " += ", printer_.dialect().Convert(DType::kF64, LanesOfTotal(id), total),
                ";");
      out_.Line(total, " = ", Identity(id, DType::kF32), ";");
    });
  }

  void FinishTotal(InstrId id, int copies) {
    const Instr& instr = kernel_[id];
    CDialect& dialect = printer_.dialect();
    const int lanes = LanesOfTotal(id);
    if (IsBlocked(id)) {
      ForEachTotal(id, 1, [&](const std::string& total, const std::string& exact) {
        out_.Line(total, " += ", dialect.Convert(DType::kF32, lanes, exact), ";");
      });
    }
    printer_.MarkComputed(id);
    if (printer_.IsVector(id)) return;
    const auto total = [&](int copy) { return Text("a", id, "_", copy); };
    for (int half = LanesCombine() ? copies / 2 : 0; half > 0; half /= 2) {
      for (int copy = 0; copy < half; ++copy) {
        out_.Line(total(copy), " = ",
                  out_.Accumulate(instr, total(copy), {total(copy + half)}, lanes), ";");
      }
    }
    out_.Line("const ", instr.dtype, " v", id, " = ",
              lanes > 1 ? dialect.Across(instr.op, instr.dtype, lanes, total(0)) : total(0), ";");
  }

  const Kernel& kernel_;
  VectorPrinter printer_;
  Printer& out_;
  const std::vector<Pass> passes_;
  const AxisSet reduced_;
  std::optional<Axis> lane_;
  int64_t strip_ = 0;
  bool turns_ = false;
  bool in_registers_ = false;
  VectorPrinter::Range range_;
  // The loops over the work items, and those inside each pass. Neither has the lane axis itself.
  std::vector<Axis> items_;
  std::vector<Axis> steps_;
  std::set<InstrId> kept_;
  std::map<InstrId, VectorPrinter::Place> strip_places_;
  std::map<InstrId, VectorPrinter::Place> exact_places_;
};

}  // namespace

bool TurnsRows(const Kernel& kernel, size_t lane_axis) {
  const std::vector<size_t> reduced = kernel.AxesIn(kernel.reduced_axes());
  if (reduced.size() != 1 || reduced.front() == lane_axis || kernel.ordered) return false;
  const Axis& row = kernel.axes[reduced.front()];
  return row.extent.max() <= kSquareSide &&
         kernel.CountOf(kernel.all_axes()).max() >= kFewestTurned &&
         std::ranges::any_of(kernel.instrs, [&](const Instr& access) {
           return LiesAcross(access, kernel.axes[lane_axis], row);
         });
}

Launch PrintSweeps(const Kernel& kernel, std::optional<size_t> lane_axis,
                   const InstructionSet& isa) {
  return Sweeps(kernel, lane_axis, isa).Print();
}

}  // namespace expander
