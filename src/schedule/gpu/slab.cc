#include "schedule/gpu/slab.h"

#include <utility>

namespace expander {
namespace {

Expr IsInside(const Kernel& kernel, const TileSpan& span, const Expr& position) {
  const SymInt count = kernel.CountOf(span.axes);
  return Mod(count, span.cover) == 0 ? Always() : position < count;
}

}  // namespace

bool HoldsHalves(const Kernel& kernel, InstrId id) {
  using Kind = Instr::Kind;
  const Instr& instr = kernel[id];
  if (instr.kind == Kind::kLoad) return kernel.buffers[instr.buffer].dtype == DType::kF16;
  if (instr.kind == Kind::kConstant) return instr.bits == 0;
  if (instr.kind == Kind::kApply && instr.op == MetaOp::Select)
    return HoldsHalves(kernel, instr.operands[1]) && HoldsHalves(kernel, instr.operands[2]);
  return instr.to_half;
}

bool LiesAlongDepth(const Kernel& kernel, InstrId factor, size_t depth, size_t across) {
  const Instr* load = WidestLoad(kernel, Needed(kernel, {factor}));
  return load == nullptr ||
         TypicalStride(kernel, *load, depth) < TypicalStride(kernel, *load, across);
}

void AtPoint(ThreadBuilder& builder, const TileSpan& span, LoopBuilder::Body body) {
  builder.If(IsInside(builder.kernel(), span, span.first), [&] {
    builder.LocateRun(span.axes, span.first);
    body();
  });
}

void ForRun(ThreadBuilder& builder, const TileSpan& span, int run,
            const std::vector<InstrId>& roots, llvm::function_ref<void(const Lanes&)> body) {
  const Kernel& kernel = builder.kernel();
  const Lanes lanes = LanesOf(kernel, builder.Missing(roots), kernel.AxesIn(span.axes).back(), run);
  if (lanes.obstacle != 0) {
    return builder.Unrolled(builder.lane, run, [&] {
      AtPoint(builder, {span.axes, span.first + builder.lane, span.cover}, [&] { body({}); });
    });
  }
  builder.If(IsInside(kernel, span, span.first), [&] {
    builder.LocateRun(span.axes, span.first / run, lanes);
    body(lanes);
  });
}

SlabFeed::SlabFeed(ThreadBuilder& builder, InstrId value, const Slab& slab, int threads)
    : builder_(builder),
      value_(value),
      slab_(slab),
      threads_(threads),
      fetches_((slab.Lines() * slab.LineVectors() + threads - 1) / threads),
      next_(builder.Registers("next", kVector, {fetches_})) {}

void SlabFeed::ForVectors(llvm::function_ref<void(const Expr&, const Expr&, const Expr&)> body) {
  const int vectors = slab_.LineVectors();
  const bool exact = fetches_ * threads_ == slab_.Lines() * vectors;
  builder_.Unrolled("fetch", fetches_, [&](const Expr& fetch) {
    const Expr slot = builder_.Let("slot", fetch * threads_ + builder_.thread);
    const Expr line = builder_.Let("line", slot / vectors);
    const Expr vector = builder_.Let("word", slot % vectors);
    builder_.If(exact ? Always() : line < slab_.Lines(), [&] { body(line, vector, next_[fetch]); });
  });
}

void SlabFeed::Fetch(TileSpan across, TileSpan depth) {
  const Kernel& kernel = builder_.kernel();
  const Instr& value = kernel[value_];
  const DType staged = slab_.matrices ? DType::kF16 : value.dtype;
  const int run = slab_.Run();
  if (!slab_.along_depth) std::swap(across, depth);
  const Lanes whole = LanesOf(kernel, {value_}, kernel.AxesIn(depth.axes).back(), run);
  const bool as_stored = whole.obstacle == 0 && whole.whole.contains(value_) &&
                         value.operands.empty() && kernel.buffers[value.buffer].dtype == staged;
  ForVectors([&](const Expr& line, const Expr& vector, const Expr& next) {
    const auto for_run = [&](llvm::function_ref<void(const Lanes&)> body) {
      AtPoint(builder_, {across.axes, across.first + line, across.cover}, [&] {
        ForRun(builder_, {depth.axes, depth.first + vector * run, depth.cover}, run, {value_},
               body);
      });
    };
    if (as_stored) {
      builder_.Assign(next, Literal(kVector));
      return for_run([&](const Lanes& /*lanes*/) { builder_.LoadWords(value, next); });
    }
    const Expr terms = builder_.Registers("terms", value.dtype, {run});
    const Expr term = terms[builder_.lane];
    builder_.Unrolled(builder_.lane, run, [&] { builder_.Assign(term, Literal(value.dtype)); });
    for_run([&](const Lanes& lanes) {
      builder_.Compute({value_}, lanes, Always(),
                       [&] { builder_.Assign(term, builder_.ValueOf(value_)); });
    });
    builder_.PackWords(staged, terms, next);
  });
}

void SlabFeed::Commit(const Expr& shared) {
  ForVectors([&](const Expr& line, const Expr& vector, const Expr& next) {
    builder_.Assign(shared[slab_.Index(line, vector)], next);
  });
}

}  // namespace expander
