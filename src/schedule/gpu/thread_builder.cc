#include "schedule/gpu/thread_builder.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "expander/error.h"

namespace expander {
namespace {

using Kind = Instr::Kind;

// Leaves room for the threads past the end of a folded grid.
constexpr int64_t kMaxIndex = INT32_MAX - (int64_t{1} << 26);

Expr Word(const Expr& words, int number) { return words->type.lanes == 1 ? words : words[number]; }

}  // namespace

SymInt PowerOfTwoFor(const SymInt& value, int64_t limit) {
  if (IsIntricate(value)) return PowerOfTwoFor(Typical(value), limit);
  SymInt power = 1;
  for (int64_t half = 1; half < limit; half *= 2)
    power = Max(power, IsLess(half, value) * 2 * half);
  return power;
}

int ThreadsUpTo(int64_t wanted, const GpuFeatures& features) {
  return static_cast<int>(
      std::bit_floor<uint64_t>(std::min<int64_t>(wanted, features.max_threads)));
}

bool ThreadBuilder::HasLanes(InstrId id, const Lanes& lanes) const {
  return lanes.count > 1 && (kernel_[id].axes & AxisBit(lanes.axis)) != 0;
}

void ThreadBuilder::ForLanesOf(InstrId id, const Lanes& lanes, Body body) {
  HasLanes(id, lanes) ? Unrolled(lane, lanes.count, body) : body();
}

void ThreadBuilder::LocateRun(AxisSet axes, const Expr& run, const Lanes& lanes) {
  Locate(kernel_.AxesOf(axes), run, lanes.count > 1 ? kernel_.axes[lanes.axis].index : 0,
         lanes.count);
}

void ThreadBuilder::Compute(const std::vector<InstrId>& roots, const Lanes& lanes,
                            const Expr& condition, Body each_lane) {
  const bool lanes_are_reduced = lanes.count > 1 && kernel_.axes[lanes.axis].reduced;
  std::vector<InstrId> by_lane;
  for (const InstrId id : Missing(roots)) {
    if (HasLanes(id, lanes) || (lanes_are_reduced && kernel_[id].combines())) {
      by_lane.push_back(id);
    } else {
      Emit(id, condition);
    }
  }
  if (each_lane && lanes.count == 1) return each_lane();
  if (by_lane.empty() && !each_lane) return;

  Scope([&] {
    std::map<InstrId, Expr> stored;
    for (const InstrId id : by_lane) {
      if (!lanes.whole.contains(id)) continue;
      if (kernel_[id].kind == Kind::kLoad) {
        LoadLanes(id, lanes);
      } else {
        stored[id] = Registers(Text("v", id), kernel_[id].dtype, {lanes.count});
      }
    }
    Unrolled(lane, lanes.count, [&] {
      const SymInt& index = kernel_.axes[lanes.axis].index;
      Let(index, Expr(index) + lane);
      for (const InstrId id : by_lane) {
        stored.contains(id) ? Assign(stored[id][lane], ValueOf(kernel_[id].operands[0]))
                            : Emit(id, condition);
      }
      if (each_lane) each_lane();
    });
    for (const auto& [id, array] : stored) {
      const Instr& store = kernel_[id];
      const Expr words = WordsFor(store, lanes);
      PackWords(kernel_.buffers[store.buffer].dtype, array, words);
      NameCheckedIndices(store);
      If(Both(condition, Holds(store.guards)),
         [&] { Assign(ElementOf(store, store.offset).As(words->type), words); });
    }
  });
}

// As a value, a size may need all 64 bits, and then arrives in two halves.
Expr ThreadBuilder::IndexValue(const SymInt& index) const {
  const auto wide = [&](const SymInt& part) { return BodyBuilder::IndexValue(part); };
  const SymInt base = WithoutIndices(index);
  if (base.min() >= -kMaxIndex && base.max() <= kMaxIndex) return wide(index);
  constexpr int64_t kHalf = int64_t{1} << 31;
  return wide(FloorDiv(base, 2 * kHalf)) * (2 * kHalf) +
         (wide(Mod(base, 2 * kHalf) - kHalf) + kHalf) + wide(index - base);
}

Expr ThreadBuilder::WordsFor(const Instr& access, const Lanes& lanes) {
  const ExprType run(kernel_.buffers[access.buffer].dtype, lanes.count);
  return Registers("words", {DType::kU32, run.bytes() / kWordBytes});
}

void ThreadBuilder::LoadWords(const Instr& load, const Expr& words) {
  NameCheckedIndices(load);
  if (!load.guards.empty()) Assign(words, Literal(words->type));
  If(Holds(load.guards), [&] { Assign(words, ElementOf(load, load.offset).As(words->type)); });
}

void ThreadBuilder::LoadLanes(InstrId id, const Lanes& lanes) {
  const Instr& load = kernel_[id];
  const Expr words = WordsFor(load, lanes);
  LoadWords(load, words);
  const int per_word = lanes.count / words->type.lanes;
  const int bits = 32 / per_word;
  const Expr array = Registers(Text("v", id), load.dtype, {lanes.count});
  for (int i = 0; i < lanes.count; ++i) {
    const Expr word = Word(words, i / per_word);
    const int above = 32 - bits * (i % per_word + 1);
    if (per_word == 1) {
      Assign(array[i], Converted(word, load.dtype, MetaOp::Bitcast));
    } else if (IsFloat(load.dtype)) {
      Assign(array[i],
             Invoke(above > 0 ? Intrinsic::kLowHalf : Intrinsic::kHighHalf, load.dtype, {word}));
    } else {
      const Expr top =
          Converted(word << above, load.dtype == DType::kI32 ? DType::kI32 : DType::kU32);
      Assign(array[i], Decoded(load, top >> (32 - bits)));
    }
  }
  Bind(id, array[lane]);
}

void ThreadBuilder::PackWords(DType storage, const Expr& array, const Expr& words) {
  const int per_word = kWordBytes / ExprType(storage).bytes();
  const int bits = 32 / per_word;
  for (int word = 0; word < words->type.lanes; ++word) {
    const auto part = [&](int i) { return array[word * per_word + i]; };
    const auto field = [&](int i) {
      return (Converted(part(i), DType::kU32) & ((1 << bits) - 1)) << i * bits;
    };
    Expr value;
    if (per_word == 1) {
      value = Converted(part(0), DType::kU32, MetaOp::Bitcast);
    } else if (storage == DType::kF16) {
      value = Invoke(Intrinsic::kPackHalves, DType::kU32, {part(0), part(1)});
    } else {
      for (int i = 0; i < per_word; ++i) value = i == 0 ? field(i) : value | field(i);
    }
    Assign(Word(words, word), value);
  }
}

Expr ThreadBuilder::RegistersFor(const std::string& name, InstrId id, const Lanes& lanes,
                                 int steps) {
  const Instr& instr = kernel_[id];
  Dims shape;
  if (steps > 0) shape.emplace_back(steps);
  if (HasLanes(id, lanes)) shape.emplace_back(lanes.count);
  Expr place = Registers(Text(name, id),
                         instr.kind == Kind::kCheckedIndex ? kIndexType : instr.dtype, shape);
  if (steps > 0) place = place[step];
  return HasLanes(id, lanes) ? place[lane] : place;
}

Accumulator ThreadBuilder::StartTotal(InstrId id, const Lanes& lanes, bool blocked) {
  const Instr& instr = kernel_[id];
  Accumulator total{&instr, RegistersFor("total", id, lanes)};
  if (blocked) total.carried = RegistersFor("carried", id, lanes);
  if (blocked && instr.op == MetaOp::Add && IsFloat(instr.dtype))
    total.lost = RegistersFor("lost", id, lanes);
  ForLanesOf(id, lanes, [&] { total.Start(*this); });
  AccumulateIn(id, {total.total});
  return total;
}

void ThreadBuilder::Limit(const SizeLimit& limit) {
  limit.Check(limit.size.min());
  std::vector<SizeLimit>& limits = result_.launch.limits;
  if (limit.size.max() > limit.largest &&
      std::ranges::count(limits, limit.size, &SizeLimit::size) == 0)
    limits.push_back(limit);
}

void ThreadBuilder::CountIterations(const SymInt& iterations) {
  // The rest are left for the loops that end blocks of steps, and those that merge totals.
  if (features_.software)
    Limit({iterations, kSoftwareIterations * 7 / 8,
           "loop iterations in a thread of a software Vulkan device"});
}

LoopKernel ThreadBuilder::Finish(const SymInt& workgroups, int threads) {
  result_.launch.workgroup = {threads, 1, 1};
  const SymInt layers = Max(CeilDiv(workgroups, features_.max_workgroups), 1);
  result_.launch.grid = {CeilDiv(workgroups, layers), layers, 1};

  static constexpr char kElements[] = "elements in one tensor on a GPU";
  Limit({kernel_.CountOf(kernel_.parallel_axes()), kMaxIndex, kElements});
  for (const KernelBuffer& buffer : kernel_.buffers) Limit({buffer.elements, kMaxIndex, kElements});
  SymInt shared;
  for (const Expr& array : result_.shared)
    shared = shared + array->variable->shape[0] * array->type.bytes();
  Limit({shared, features_.shared_memory_bytes, "bytes of shared memory"});
  return std::move(result_);
}

}  // namespace expander
