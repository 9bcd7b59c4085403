#include "schedule/cpu/vector_builder.h"

#include <algorithm>
#include <functional>

#include "expander/error.h"
#include "kernel/accumulator.h"

namespace expander {
namespace {

using Kind = Instr::Kind;

Expr ReducedLanes(MetaOp op, const Expr& vector) {
  return Expr({Expr::Kind::kIntrinsic, vector->type.dtype, {vector}, op, Intrinsic::kReduceLanes});
}

}  // namespace

int LanesFor(const Kernel& kernel, size_t axis, const InstructionSet& isa) {
  const bool wide = std::ranges::any_of(kernel.instrs, [&](const Instr& instr) {
    return BitWidth(instr.dtype) == 64 && ((instr.axes & AxisBit(axis)) != 0 || instr.combines());
  });
  return isa.vector_bytes / (wide ? 8 : 4);
}

int64_t GranuleOf(const SymInt& size) {
  int64_t granule = 64;
  while (Mod(size, granule) != 0) granule /= 2;
  return granule;
}

VectorBuilder::VectorBuilder(const Kernel& kernel, std::optional<size_t> lane_axis,
                             const InstructionSet& isa)
    : BodyBuilder(kernel) {
  if (lane_axis) SetLaneAxis(*lane_axis, isa);
}

void VectorBuilder::SetLaneAxis(size_t axis, const InstructionSet& isa) {
  lane_bit_ = AxisBit(axis);
  lane_index_ = kernel_.axes[axis].index;
  lanes_ = LanesFor(kernel_, axis, isa);
  lane_ = Counter("l", lanes_);
}

void VectorBuilder::StreamLargeResults() {
  constexpr int64_t kLargeBytes = int64_t{24} << 20;
  SymInt bytes;
  for (const KernelBuffer& buffer : kernel_.buffers) {
    if (buffer.written) bytes = bytes + buffer.elements * ExprType(buffer.dtype).bytes();
  }
  streams_ = IsLess(kLargeBytes, bytes);
}

void VectorBuilder::Prefetch(const Instr& access, const SymInt& offset, int64_t count) {
  const bool writes = access.kind == Kind::kStore;
  const int64_t line = kCacheLine / ExprType(kernel_.buffers[access.buffer].dtype).bytes();
  // A line that is about to be streamed must stay out of the caches.
  If(writes ? Expr(streams_) < 1 : Always(), [&] {
    for (int64_t ahead = 0; ahead < count; ahead += line)
      Call(writes ? Intrinsic::kPrefetchToWrite : Intrinsic::kPrefetch,
           {ElementOf(access, offset + ahead)});
  });
}

void VectorBuilder::PrefetchStream(const Expr& first, int64_t count) {
  for (int64_t ahead = 0; ahead < count; ahead += kCacheLine / first->type.bytes())
    Call(Intrinsic::kPrefetchStream, {first.Moved(ahead)});
}

// The layers of a quantised model differ only in their scales and zero points. Those are not known
// apart from other numbers here, but a formula's mostly go into an Fma or a clamp.
void VectorBuilder::PassScalesAsArguments() {
  const auto is_quantized = [](const KernelBuffer& buffer) {
    return buffer.dtype == DType::kU8 || buffer.dtype == DType::kI8 || buffer.dtype == DType::kI32;
  };
  if (std::ranges::none_of(kernel_.buffers, is_quantized)) return;
  using enum MetaOp;
  std::vector<bool> fixed(kernel_.size());
  for (const Instr& instr : kernel_.instrs) {
    const bool scales = instr.op == Add || instr.op == Sub || instr.op == Mul || instr.op == Div;
    for (const InstrId id : instr.operands) fixed[id] = fixed[id] || !scales;
  }
  for (const InstrId id : kernel_.AllOf(Kind::kConstant)) {
    if (fixed[id] || kernel_[id].dtype != DType::kF32) continue;
    const Expr bits = Converted(Argument(static_cast<int64_t>(kernel_[id].bits)), DType::kU32);
    Bind(id, Let(Text("v", id), Converted(bits, DType::kF32, Bitcast)));
  }
}

LoopKernel VectorBuilder::Finish(const std::vector<Axis>& items, Body body) {
  PassScalesAsArguments();
  for (InstrId id = 0; id < kernel_.size(); ++id) {
    const Instr& instr = kernel_[id];
    const bool ready = std::ranges::all_of(instr.operands, [&](InstrId x) { return Knows(x); });
    if (ready && instr.axes == 0 && !instr.combines() && instr.kind != Kind::kStore) Emit(id);
  }
  const Expr first = Invoke(Intrinsic::kFirstItem, kIndexType);
  Locate(items, first);
  // Counting like an odometer saves the divisions.
  const std::function<void(size_t)> count = [&](size_t digits) {
    if (digits == 0) return;
    const Expr index = items[digits - 1].index;
    Assign(index, index + 1);
    if (digits == 1) return;
    If(index >= items[digits - 1].extent, [&] {
      Assign(index, 0);
      count(digits - 1);
    });
  };
  For("item", {first, Invoke(Intrinsic::kEndItem, kIndexType)}, [&](const Expr& /*item*/) {
    body();
    count(items.size());
  });
  // Streamed stores are not ordered with those that tell another thread that the work is done.
  if (streams_ != 0) Call(Intrinsic::kStoreFence);
  result_.launch.grid[0] = PointsOf(items);
  return std::move(result_);
}

void VectorBuilder::VectorLoop(const std::vector<InstrId>& roots, const VectorRange& range,
                               Body each_step, const std::vector<Output>& outputs) {
  std::vector<InstrId> wanted = roots;
  for (const Output& output : outputs) wanted.push_back(output.id);
  std::vector<InstrId> vectors;
  for (const InstrId id : Missing(wanted)) {
    if (IsVector(id) || (kernel_[id].combines() && (kernel_.reduced_axes() & lane_bit_) != 0)) {
      vectors.push_back(id);
    } else {
      Emit(id);
    }
  }
  if (vectors.empty() && outputs.empty()) return;

  const auto step = [&](int copies) {
    if (each_step && !remaining_.defined()) each_step();
    for (const InstrId id : vectors) {
      for (int copy = 0; copy < copies; ++copy) EmitVector(id, copy);
    }
    for (const auto& [id, place] : outputs) {
      for (int copy = 0; copy < copies; ++copy)
        Assign(place.Moved(copy * lanes_), Operand(id, copy));
    }
  };
  const int64_t width = int64_t{range.copies} * lanes_;
  const SymInt length = range.end - range.begin;
  const Expr end = range.end;
  Scope([&] {
    const Expr i = Let(lane_index_, range.begin);
    if (length.min() >= width && length.max() < 2 * width) {
      step(range.copies);
      Assign(i, i + width);
    } else if (length.max() >= width) {
      Resume(i, {.end = end, .step = width, .whole_steps = true}, [&] { step(range.copies); });
    }
    if (range.granule % width == 0) return;
    ForVectorsFrom(i, range, [&] { step(1); });
  });
  for (const InstrId id : vectors) {
    if (HasPlace(id) && !kernel_[id].accumulates()) MarkStaged(id);
  }
}

void VectorBuilder::ForVectorsFrom(const Expr& counter, const VectorRange& range, Body body) {
  Resume(counter, {{}, range.end, lanes_}, [&] {
    if (range.granule % lanes_ != 0) remaining_ = Let("n", Min(Expr(range.end) - counter, lanes_));
    body();
    remaining_ = {};
  });
}

void VectorBuilder::ForEachVector(const VectorRange& range, Body body) {
  Scope([&] { ForVectorsFrom(Let(lane_index_, range.begin), range, body); });
}

Expr VectorBuilder::MergeLanes(const Instr& reduction, const std::vector<Expr>& totals) {
  for (size_t half = totals.size() / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half; ++i)
      Assign(totals[i], Combined(reduction.op, totals[i], {totals[i + half]}));
  }
  return ReducedLanes(reduction.op, totals.front());
}

Expr VectorBuilder::VectorOf(InstrId root, std::map<InstrId, Expr>& known) {
  for (const auto& [id, vector] : known) vectors_[{id, 0}] = vector;
  const auto at_hand = [&](InstrId id) { return known.contains(id) || Knows(id); };
  for (const InstrId id : Needed(kernel_, {root}, at_hand)) {
    if (at_hand(id)) continue;
    if (IsVector(id)) {
      EmitVector(id, 0);
      known[id] = Operand(id, 0);
    } else {
      Emit(id);
    }
  }
  return Operand(root, 0);
}

SymInt VectorBuilder::Shifted(const SymInt& value, const SymInt& by) const {
  return by == 0 ? value : Replace(value, lane_index_, lane_index_ + by);
}

Expr VectorBuilder::Operand(InstrId id, int copy) const {
  if (!IsVector(id)) return Splat(ValueOf(id), lanes_);
  return IsStaged(id) ? PlaceOf(id).Moved(copy * lanes_) : vectors_.at({id, copy});
}

std::optional<SymInt> VectorBuilder::LaneStride(const Instr& instr, const SymInt& value) const {
  const bool gathers = std::ranges::any_of(instr.operands, [&](InstrId id) {
    return kernel_[id].kind == Kind::kCheckedIndex && IsVector(id) &&
           value.Uses(kernel_[id].symbol);
  });
  return gathers ? std::nullopt : StrideOf(value, lane_index_);
}

VectorBuilder::ActiveLanes VectorBuilder::ActiveLanesOf(const Instr& instr, int copy) const {
  const bool whole = !remaining_.defined();
  ActiveLanes lanes{0, whole ? Expr(lanes_) : remaining_, {}, true, whole};
  for (const SymInt& guard : instr.guards) {
    const std::optional<SymInt> stride = LaneStride(instr, guard);
    if (stride == 0) {
      lanes.uniform_guards.push_back(guard);
      continue;
    }
    lanes.all = false;
    lanes.exact &= stride && stride->is_constant();
    if (!lanes.exact) break;
    const SymInt first = Shifted(guard, copy * lanes_);
    if (stride->constant() > 0) {
      lanes.low = Max(lanes.low, -FloorDiv(first, *stride));
    } else {
      lanes.high = Min(lanes.high, FloorDiv(first, -*stride) + 1);
    }
  }
  return lanes;
}

void VectorBuilder::ForEachLane(const Instr& instr, int copy,
                                llvm::function_ref<void(const SymInt&, const Dims&)> body) {
  const SymInt lane = lane_ + copy * lanes_;
  Dims guards = instr.guards;
  for (SymInt& guard : guards) guard = Shifted(guard, lane);
  For(lane_, {0, remaining_.defined() ? remaining_ : lanes_}, [&] {
    for (const InstrId id : instr.operands) {
      if (kernel_[id].kind == Kind::kCheckedIndex && IsVector(id))
        Let(kernel_[id].symbol, vectors_.at({id, copy})[lane_]);
    }
    body(Shifted(instr.offset, lane), guards);
  });
}

void VectorBuilder::EmitVector(InstrId id, int copy) {
  const Instr& instr = kernel_[id];
  if (instr.kind == Kind::kStore) return StoreVector(id, copy);
  Expr& value = vectors_[{id, copy}];
  if (instr.kind == Kind::kCheckedIndex) {
    value = CheckVector(id, copy);
    return;
  }
  if (!instr.accumulates()) {
    value = Let(Text("v", id), EvaluateVector(id, copy));
    if (HasPlace(id)) Assign(PlaceOf(id).Moved(copy * lanes_), value);
    return;
  }
  const Expr total = IsVector(id) ? PlaceOf(id).Moved(copy * lanes_) : TotalOf(id, copy);
  std::vector<Expr> terms;
  for (const InstrId operand : instr.operands) terms.push_back(Operand(operand, copy));
  Expr next = Combined(instr.op, total, terms);
  if (!IsVector(id) && remaining_.defined())
    next =
        Choice(Invoke(Intrinsic::kLaneMask, {DType::kBool, lanes_}, {0, remaining_}), next, total);
  Assign(total, next);
  if (instr.kind == Kind::kScan) value = Let(Text("v", id), total);
}

// Gives an array. Lanes are looked at one by one only if one is negative or too large.
Expr VectorBuilder::CheckVector(InstrId id, int copy) {
  const Instr& check = kernel_[id];
  const Expr given = Operand(check.operands[0], copy);
  const Expr indices = vectors_[{id, copy}] = Registers(Text("v", id), check.dtype, {lanes_});
  Assign(VectorAt(indices[0]), given);
  const Expr last = Splat(IndexValue(check.offset - 1), lanes_);
  const Expr signs = ReducedLanes(MetaOp::BitOr, given | (last - given));
  If(Invoke(Intrinsic::kRarely, DType::kBool, {signs < 0}), [&] {
    ForEachLane(check, copy, [&](const SymInt& /*size*/, const Dims& guards) {
      CheckIndex(check, indices[lane_], guards, indices[lane_]);
    });
  });
  return indices;
}

Expr VectorBuilder::EvaluateVector(InstrId id, int copy) {
  const Instr& instr = kernel_[id];
  const ExprType type(instr.dtype, lanes_);
  if (instr.kind == Kind::kLoad)
    return Decoded(instr, redirects_.contains(id) ? RedirectOf(id).Moved(copy * lanes_)
                                                  : LoadVector(instr, copy));
  if (instr.kind == Kind::kApply) {
    std::vector<Expr> operands;
    for (const InstrId operand : instr.operands) operands.push_back(Operand(operand, copy));
    return Arithmetic(instr, std::move(operands));
  }
  const bool is_index = instr.kind == Kind::kIndex;
  if (const std::optional<SymInt> stride = LaneStride(instr, instr.offset); is_index && stride)
    return Invoke(Intrinsic::kRamp, type, {Shifted(instr.offset, copy * lanes_), *stride});
  if (const ActiveLanes lanes = ActiveLanesOf(instr, copy); !is_index && lanes.exact)
    return Invoke(Intrinsic::kLaneMask, type,
                  {lanes.low, Choice(Holds(lanes.uniform_guards), lanes.high, 0)});
  const Expr each = Let("each", Literal({is_index ? instr.dtype : DType::kI32, lanes_}));
  ForEachLane(instr, copy, [&](const SymInt& offset, const Dims& guards) {
    Assign(each[lane_], is_index ? IndexValue(offset) : Converted(Holds(guards), DType::kI32));
  });
  return is_index ? each : Applied(MetaOp::Greater, {each, Literal(each->type)});
}

Expr VectorBuilder::LoadVector(const Instr& load, int copy) {
  const std::optional<SymInt> stride = LaneStride(load, load.offset);
  const ActiveLanes lanes = ActiveLanesOf(load, copy);
  const Expr first = ElementOf(load, Shifted(load.offset, copy * lanes_));
  const ExprType type(first->type.dtype, lanes_);
  Expr dense;
  if (stride && lanes.exact && (!ProvablyDifferent(*stride, 1) || stride == 2)) {
    const Intrinsic masked = stride == 2 ? Intrinsic::kMaskedLoadEven : Intrinsic::kMaskedLoad;
    dense = lanes.all && stride != 2 ? VectorAt(first)
                                     : Invoke(masked, type, {first, lanes.low, lanes.high});
    dense = Choice(Holds(lanes.uniform_guards), dense, Literal(type));
    if (stride->is_constant()) return dense;
  }
  // Setting one lane of a vector takes a compiler through memory each time.
  const Expr elements = Registers("raw", type.dtype, {lanes_});
  Expr raw = VectorAt(elements[0]);
  const auto gather = [&] {
    if (!lanes.all || !load.guards.empty()) Assign(raw, Literal(type));
    ForEachLane(load, copy, [&](const SymInt& offset, const Dims& guards) {
      If(Holds(guards), [&] { Assign(elements[lane_], ElementOf(load, offset)); });
    });
  };
  if (const InstrId check = OnlyIndexAlongLanes(load); check >= 0) {
    LookUpIfNear(load, check, copy, raw, gather);
    return raw;
  }
  // A size that may be broadcast makes the stride 1 or 0. The compiler takes the test out of the
  // loop.
  If(
      dense.defined() ? Equals(Expr(*stride), 1) : Literal(DType::kBool),
      [&] { Assign(raw, dense); }, gather);
  return raw;
}

// The checked index that alone moves a load of 32-bit elements along the lanes, by 1; or -1.
InstrId VectorBuilder::OnlyIndexAlongLanes(const Instr& load) const {
  constexpr int kFewestLanes = 4;
  std::vector<InstrId> checks = load.operands;
  std::erase_if(checks, [&](InstrId id) { return !IsVector(id); });
  const auto is_uniform = [&](const SymInt& guard) { return LaneStride(load, guard) == 0; };
  const bool suits = checks.size() == 1 && lanes_ >= kFewestLanes &&
                     BitWidth(kernel_.buffers[load.buffer].dtype) == 32 &&
                     !load.offset.Uses(lane_index_) &&
                     StrideOf(load.offset, kernel_[checks[0]].symbol) == 1 &&
                     std::ranges::all_of(load.guards, is_uniform);
  return suits ? checks[0] : -1;
}

// Where an image is enlarged, one vector holds all that the lanes ask for.
void VectorBuilder::LookUpIfNear(const Instr& load, InstrId check, int copy, const Expr& raw,
                                 Body otherwise) {
  const Expr& indices = vectors_.at({check, copy});
  const Expr lowest = Let("lowest", Converted(indices[0], kIndexType));
  const Expr steps = Let("steps", VectorAt(indices[0]) - Splat(indices[0], lanes_));
  const Expr near = Equals(ReducedLanes(MetaOp::BitOr, steps) & -lanes_, 0);
  const auto look_up = [&] {
    const Expr first =
        ElementOf(load, Replace(load.offset, kernel_[check].symbol, 0)).Moved(lowest);
    const Expr table =
        Invoke(Intrinsic::kMaskedLoad, raw->type, {first, 0, Expr(kernel_[check].offset) - lowest});
    Assign(raw, Invoke(Intrinsic::kLookUp, raw->type, {table, Converted(steps, DType::kI32)}));
  };
  If(Both(Holds(load.guards), near), look_up, otherwise);
}

void VectorBuilder::StoreVector(InstrId id, int copy) {
  const Instr& store = kernel_[id];
  const Expr raw = Let("raw", Encoded(store, Operand(store.operands[0], copy)));
  if (redirects_.contains(id)) return Assign(RedirectOf(id).Moved(copy * lanes_), raw);
  const ActiveLanes lanes = ActiveLanesOf(store, copy);
  if (LaneStride(store, store.offset) != 1 || !lanes.exact) {
    const Expr elements = Registers("lanes", raw->type.dtype, {lanes_});
    Assign(VectorAt(elements[0]), raw);
    return ForEachLane(store, copy, [&](const SymInt& offset, const Dims& guards) {
      If(Holds(guards), [&] { Assign(ElementOf(store, offset), elements[lane_]); });
    });
  }
  const Expr first = ElementOf(store, Shifted(store.offset, copy * lanes_));
  If(Holds(lanes.uniform_guards), [&] {
    if (!lanes.all) return Call(Intrinsic::kMaskedStore, {first, raw, lanes.low, lanes.high});
    If(
        Expr(lanes.uniform_guards.empty() ? streams_ : 0) < 1,
        [&] { Assign(VectorAt(first), raw); },
        [&] { Call(Intrinsic::kStreamingStore, {first, raw}); });
  });
}

}  // namespace expander
