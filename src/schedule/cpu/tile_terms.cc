#include "schedule/cpu/tile_terms.h"

#include <algorithm>
#include <set>
#include <utility>

#include "kernel/accumulator.h"

namespace expander {
namespace {

// How far ahead of their use scales are fetched, in bytes.
constexpr int kScalesAhead = 2048;
// So many multiply-adds overlap.
constexpr int kChains = 8;
// A loop over no more terms is unrolled.
constexpr int kShortRun = 4;

}  // namespace

TileTerms::TileTerms(VectorBuilder& builder, const Panels& panels, SymInt first_column, Expr from,
                     Expr to, const SymInt& rows)
    : builder_(builder),
      kernel_(builder.kernel()),
      panels_(panels),
      a_(kernel_[kernel_[kernel_.FindDot()].operands[0]]),
      b_(kernel_[kernel_.FindDot()].operands[1]),
      depth_(kernel_.AxesOf(kernel_.reduced_axes())),
      lanes_(builder.lanes()),
      vectors_(panels.tile.vectors),
      first_column_(std::move(first_column)),
      from_(std::move(from)),
      to_(std::move(to)) {
  const int width = vectors_ * lanes_;
  const auto lines_in = [&](const Expr& steps) {
    return steps * PointsOf(depth_, ~AxisBit(0)) / panels.fields;
  };
  const auto view = [&](const char* name, InstrId load, int line) {
    const Expr first = InPanel(kernel_[load], AtDepthZero(kernel_[load].offset));
    return builder.View(name, first->type.dtype, first.Moved(lines_in(from_) * line));
  };
  lines_ = view("columns", panels.load, width);
  if (panels.risks >= 0) risks_ = view("risks", panels.risks, 1);
  if (!panels.constant) return;
  // Weights come from memory. The tiles of this block share the fetching of the next one.
  ahead_ = builder.View("ahead", DType::kU8, lines_[lines_in(to_ - from_) * width]);
  const int steps_in_line = panels.form == Panels::Form::kCodes ? panels.fields : 1;
  pace_ =
      Min(CeilDiv(int64_t{width} * lines_->type.bytes() * panels.tile.rows, rows * steps_in_line),
          kCacheLine);
}

SymInt TileTerms::AtDepthZero(SymInt offset) const {
  for (const Axis& axis : depth_) offset = Replace(offset, axis.index, 0);
  return offset;
}

Expr TileTerms::InPanel(const Instr& load, const SymInt& offset) const {
  return builder_.ElementOf(load, Replace(offset, builder_.lane_index(), first_column_));
}

Expr TileTerms::RowStart() const { return builder_.ElementOf(a_, AtDepthZero(a_.offset)); }

Expr TileTerms::DepthOffset() { return builder_.Let("k", a_.offset - AtDepthZero(a_.offset)); }

// A run goes along the last axis.
void TileTerms::ForEachRun(RunBody body) {
  if (depth_.size() == 1) return builder_.Scope([&] { body(from_, to_); });
  builder_.For(depth_.front().index, {from_, to_}, [&] {
    builder_.ForEachPoint({depth_.begin() + 1, depth_.end() - 1},
                          [&] { body(0, depth_.back().extent); });
  });
}

std::vector<Expr> TileTerms::LoadLine(const Expr& panel) {
  std::vector<Expr> line(vectors_);
  for (int v = 0; v < vectors_; ++v)
    line[v] = builder_.Let("y", builder_.VectorAt(panel[v * lanes_]));
  builder_.Advance(panel, vectors_ * lanes_);
  return line;
}

// A low tile does too little with a line to hide the wait for it.
void TileTerms::FetchAhead(const Expr& panel, const Tile& tile) {
  if (!ahead_.defined()) return;
  if (tile.rows.size() <= 2 && panels_.form != Panels::Form::kCodes)
    return builder_.PrefetchStream(panel[0], int64_t{vectors_} * lanes_);
  builder_.Advance(ahead_, pace_);
  builder_.Call(Intrinsic::kPrefetch, {ahead_[0]});
}

// An undefined vector is left out.
void TileTerms::Accumulate(const Tile& tile, const std::vector<Expr>& ys) {
  const bool bytes = panels_.form == Panels::Form::kBytes;
  const Expr k = DepthOffset();
  auto sum = tile.sums.begin();
  for (const Expr& row : tile.rows) {
    const Expr x = builder_.Let("x", bytes ? Invoke(Intrinsic::kSplatBytes, (*sum)->type, {row[k]})
                                           : Splat(row[k], lanes_));
    for (const Expr& y : ys) {
      const Expr& total = *sum++;
      if (!y.defined()) continue;
      builder_.Assign(total, bytes ? Invoke(Intrinsic::kDotBytes, total->type, {x, y, total})
                                   : Combined(MetaOp::Add, total, {x, y}));
    }
  }
}

void TileTerms::AddTo(const Tile& tile) {
  switch (panels_.form) {
    case Panels::Form::kValues:
      return AddValues(lines_, tile);
    case Panels::Form::kBytes:
      return AddBytes(tile);
    case Panels::Form::kCodes:
      return AddCodes(tile);
  }
}

void TileTerms::AddValues(const Expr& values, const Tile& tile) {
  const Expr panel = builder_.View("b", values->type.dtype, values[0]);
  // As in the first layer of an image model.
  const int64_t run = depth_.back().extent.max();
  const bool is_short = depth_.size() > 1 && run <= kShortRun && tile.sums.size() <= kChains;
  ForEachRun([&](const Expr& begin, const Expr& end) {
    builder_.For(depth_.back().index, {begin, end, 1, is_short ? static_cast<int>(run) : 0}, [&] {
      FetchAhead(panel, tile);
      const std::vector<Expr> ys = LoadLine(panel);
      Accumulate(tile, ys);
    });
  });
}

// Products saturate only where a risky vector meets a byte of 128 or more. In trained models that
// is rare.
void TileTerms::AddBytes(const Tile& tile) {
  const Expr panel = builder_.View("b", DType::kI32, lines_[0]);
  const Expr risks = risks_.defined() ? builder_.View("risk", DType::kI32, risks_[0]) : Expr();
  const SymInt& index = depth_.back().index;
  ForEachRun([&](const Expr& begin, const Expr& end) {
    const Expr alarms = risks.defined() ? FindAlarms(tile, risks, begin, end) : Expr();
    builder_.For(index, {begin, end, panels_.fields}, [&] {
      FetchAhead(panel, tile);
      const std::vector<Expr> ys = LoadLine(panel);
      if (alarms.defined())
        Defuse(tile, ys,
               Invoke(Intrinsic::kSplatBytes, DType::kI32, {alarms[Expr(index) - begin]}));
      Accumulate(tile, ys);
    });
  });
}

// Four bytes for each step of a run: its risks if the tile's rows could make them real, else 0.
Expr TileTerms::FindAlarms(const Tile& tile, const Expr& risks, const Expr& begin,
                           const Expr& end) {
  const Axis& run = depth_.back();
  const ExprType type(DType::kI32, lanes_);
  const Expr alarms = builder_.Scratch(DType::kU8, run.extent + type.bytes());
  builder_.For(run.index, {begin, end, type.bytes()}, [&] {
    const bool whole = Mod(run.extent, type.bytes()) == 0;
    const Expr steps =
        builder_.Let("steps", whole ? Expr(lanes_) : Min((end - run.index) / 4, lanes_));
    const auto load = [&](const Expr& first) {
      return whole ? first.As(type)
                   : Invoke(Intrinsic::kMaskedLoad, type, {first.As(DType::kI32), 0, steps});
    };
    const Expr k = DepthOffset();
    Expr seen;
    for (const Expr& row : tile.rows) seen = seen.defined() ? seen | load(row[k]) : load(row[k]);
    const Expr own = builder_.Let("own", load(risks[0]));
    builder_.Advance(risks, steps);
    builder_.Assign(alarms[Expr(run.index) - begin].As(type),
                    Choice(Equals(seen & own & 0x80808080, 0), Literal(type), own));
  });
  return alarms;
}

// Multiplies one byte of each pair in the risky vectors, and takes it out of them.
void TileTerms::Defuse(const Tile& tile, const std::vector<Expr>& ys, const Expr& alarm) {
  const auto is_set = [](const Expr& bits) {
    return Applied(MetaOp::LogicalNot, {Equals(bits, 0)});
  };
  builder_.If(Invoke(Intrinsic::kRarely, DType::kBool, {is_set(alarm)}), [&] {
    for (int v = 0; v < vectors_; ++v) {
      builder_.If(is_set(alarm & (1 << v)), [&] {
        std::vector<Expr> evens(vectors_);
        evens[v] = builder_.Let("evens", ys[v] & 0x00FF00FF);
        builder_.Assign(ys[v], ys[v] - evens[v]);
        Accumulate(tile, evens);
      });
    }
  });
}

// For each vector of a line: what decoding needs that stays the same along a run.
TileTerms::Known TileTerms::RunInvariants() {
  std::vector<InstrId> invariants = Needed(kernel_, {b_});
  std::vector<bool> varies(kernel_.size());
  std::erase_if(invariants, [&](InstrId id) {
    varies[id] = id == panels_.load || (kernel_[id].axes & AxisBit(kernel_.axes.size() - 1)) != 0 ||
                 std::ranges::any_of(kernel_[id].operands, [&](InstrId x) { return varies[x]; });
    return varies[id] || !builder_.IsVector(id);
  });
  Known known(vectors_);
  for (const InstrId id : invariants) {
    const Instr& instr = kernel_[id];
    for (int v = 0; v < vectors_; ++v) {
      if (instr.kind != Instr::Kind::kLoad) {
        builder_.VectorOf(id, known[v]);
        continue;
      }
      const Expr first = InPanel(instr, instr.offset).Moved(v * lanes_);
      known[v][id] = builder_.Let("shared", Converted(builder_.VectorAt(first), instr.dtype));
      if (v * lanes_ * first->type.bytes() % kCacheLine == 0)
        builder_.Call(Intrinsic::kPrefetch, {first.Moved(kScalesAhead / first->type.bytes())});
    }
  }
  return known;
}

// The last step towards `value` that depends on the code alone, if a vector holds all its results.
std::optional<TileTerms::Table> TileTerms::TableFor(InstrId value) {
  constexpr int kFewestLanes = 8;
  if (lanes_ < kFewestLanes || panels_.fields == 1 || 1 << 8 / panels_.fields > lanes_) return {};
  std::set<InstrId> of_code = {panels_.load};
  InstrId last = -1;
  for (const InstrId id : Needed(kernel_, {value})) {
    const Instr& instr = kernel_[id];
    const auto is_known = [&](InstrId x) { return of_code.contains(x); };
    if (instr.kind != Instr::Kind::kConstant &&
        (instr.kind != Instr::Kind::kApply || !std::ranges::all_of(instr.operands, is_known)))
      continue;
    of_code.insert(id);
    if (instr.dtype == DType::kF32 && builder_.IsVector(id)) last = id;
  }
  if (last < 0) return {};
  const Expr lane = Converted(Invoke(Intrinsic::kRamp, {DType::kI64, lanes_}, {0, 1}),
                              kernel_[panels_.load].dtype);
  std::map<InstrId, Expr> known = {{panels_.load, builder_.Let("code", FieldOf(lane, 0))}};
  return Table{last, builder_.VectorOf(last, known)};
}

// One of the values that share each lane of `element`, which has been widened from a byte.
Expr TileTerms::FieldOf(const Expr& element, int field) const {
  const int bits = 8 / panels_.fields;
  if (field == panels_.fields - 1) return field == 0 ? element : element >> field * bits;
  if (!IsUnsigned(lines_->type.dtype)) return (element << (32 - (field + 1) * bits)) >> (32 - bits);
  return (field == 0 ? element : element >> field * bits) & ((1 << bits) - 1);
}

// `terms` at a time, which are a multiple of the fields.
void TileTerms::DecodeRun(const Expr& panel, InstrId value, const Known& invariants,
                          const Expr& begin, const Expr& end, int terms, TermBody body) {
  const int fields = panels_.fields;
  const std::optional<Table> table = TableFor(value);
  builder_.For("term", {begin, end, terms}, [&](const Expr& first) {
    builder_.PrefetchStream(panel[0], terms / fields * vectors_ * lanes_);
    std::vector<Expr> line;
    for (int copy = 0; copy < terms; ++copy) {
      if (copy % fields == 0) {
        line = LoadLine(panel);
        for (Expr& y : line) y = builder_.Let("codes", Converted(y, kernel_[panels_.load].dtype));
      }
      builder_.Scope([&] {
        builder_.Let(depth_.back().index, first + copy);
        std::vector<Expr> ys;
        for (int v = 0; v < vectors_; ++v) {
          std::map<InstrId, Expr> known = invariants[v];
          known[panels_.load] = FieldOf(line[v], copy % fields);
          if (table) {
            const Expr low = Converted(line[v] >> copy % fields * 8 / fields, DType::kI32);
            known[table->id] = builder_.Let(
                "decoded", Invoke(Intrinsic::kLookUp, table->values->type, {table->values, low}));
          }
          ys.push_back(builder_.VectorOf(value, known));
        }
        body(ys, copy);
      });
    }
  });
}

void TileTerms::Widen(const Expr& scratch) {
  const Expr panel = builder_.View("b", lines_->type.dtype, lines_[0]);
  const Expr wide = builder_.View("wide", scratch->type.dtype, scratch[0]);
  ForEachRun([&](const Expr& begin, const Expr& end) {
    DecodeRun(panel, b_, RunInvariants(), begin, end, panels_.fields,
              [&](const std::vector<Expr>& ys, int /*copy*/) {
                for (int v = 0; v < vectors_; ++v)
                  builder_.Assign(builder_.VectorAt(wide[v * lanes_]), ys[v]);
                builder_.Advance(wide, vectors_ * lanes_);
              });
  });
}

// Each run has sums of its own, so that a factor that stays the same along it is applied once.
void TileTerms::AddCodes(const Tile& tile) {
  InstrId value = b_;
  InstrId factor = -1;
  const Instr& root = kernel_[b_];
  for (size_t i = 0; root.kind == Instr::Kind::kApply && root.op == MetaOp::Mul && i < 2; ++i) {
    const std::vector<InstrId> needed = Needed(kernel_, {root.operands[i]});
    if (std::ranges::binary_search(needed, panels_.load) ||
        (kernel_[root.operands[i]].axes & AxisBit(kernel_.axes.size() - 1)) != 0)
      continue;
    factor = root.operands[i];
    value = root.operands[1 - i];
  }
  int copies = 1;
  while (2 * copies * std::ssize(tile.sums) <= kChains &&
         Mod(depth_.back().extent, 2 * copies) == 0)
    copies *= 2;

  const Expr panel = builder_.View("b", lines_->type.dtype, lines_[0]);
  ForEachRun([&](const Expr& begin, const Expr& end) {
    Known invariants = RunInvariants();
    std::vector<Tile> partial(copies, tile);
    for (Tile& copy : partial) {
      for (Expr& sum : copy.sums) sum = builder_.Let("partial", Literal(sum->type));
    }
    DecodeRun(
        panel, value, invariants, begin, end, std::max(copies, panels_.fields),
        [&](const std::vector<Expr>& ys, int copy) { Accumulate(partial[copy % copies], ys); });
    for (size_t i = 0; i < tile.sums.size(); ++i) {
      std::vector<Expr> terms = {partial[0].sums[i]};
      for (int copy = 1; copy < copies; ++copy) terms[0] = terms[0] + partial[copy].sums[i];
      if (factor >= 0) terms.push_back(builder_.VectorOf(factor, invariants[i % vectors_]));
      builder_.Assign(tile.sums[i], Combined(MetaOp::Add, tile.sums[i], terms));
    }
  });
}

}  // namespace expander
