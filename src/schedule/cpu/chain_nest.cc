// The loop nest of a `Chain`. A work item is a block of rows. It copies the keys and values to
// scratch a block at a time, and takes each tile of its rows through both products and the middle
// while the tile's scores are in the first-level cache. If the middle needs several walks over the
// keys, what they hand on is kept for the whole of the item's rows.
#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <span>
#include <vector>

#include "expander/error.h"
#include "kernel/accumulator.h"
#include "kernel/key_bounds.h"
#include "schedule/cpu/nests.h"

namespace expander {
namespace {

constexpr int kChainTileRows = 6;
// The rows of an item share the cost of copying. Fewer do if whole rows of scores are kept.
constexpr int64_t kTilesPerItem = 64;
constexpr int64_t kTilesPerKeepingItem = 12;
// A block's keys and values stay in the second-level cache, or for a single tile in the first.
constexpr int64_t kKeysPerBlock = 256;
constexpr int64_t kKeysPerSmallBlock = 64;

class ChainBlocks {
 public:
  ChainBlocks(const Chain& chain, int threads, const InstructionSet& isa)
      : chain_(chain),
        kernel_(chain.kernel),
        isa_(isa),
        builder_(kernel_, chain.keys, isa),
        phases_(chain.Phases()),
        handovers_(chain.Handovers()),
        keys_(kernel_.axes[chain.keys]),
        depth_(kernel_.axes[chain.depth]),
        columns_(kernel_.axes[chain.columns]),
        row_axes_(kernel_.AxesOf(chain.RowAxes())),
        rows_(PointsOf(row_axes_)),
        lanes_(isa.vector_bytes / 4),
        vectors_(isa.registers < 32 ? 2 : 4),
        panel_(int64_t{lanes_} * vectors_),
        items_(kernel_.AxesOf(chain.BatchAxes())) {
    const SymInt tiles = CeilDiv(rows_, kChainTileRows);
    const SymInt wanted =
        threads == 1 ? 1 : CeilDiv(int64_t{3} * threads, Max(PointsOf(items_), 1));
    const SymInt least = CeilDiv(tiles, chain.IsOnePass() ? kTilesPerItem : kTilesPerKeepingItem);
    item_rows_ = Max(CeilDiv(tiles, Max(Max(least, wanted), 1)), 1) * kChainTileRows;
    const SymInt blocks = CeilDiv(rows_, item_rows_);
    first_row_ = items_.emplace_back(builder_.Counter("block", blocks), blocks).index * item_rows_;
  }

  LoopKernel Build() && {
    Allocate();
    LoopKernel loops = builder_.Finish(items_, [&] {
      count_ = builder_.Let("count", Min(item_rows_, rows_ - first_row_));
      ForRows(0, count_, [&] { StartRow(); });
      if (chain_.IsOnePass()) {
        WalkKeys(0, phases_.size());
      } else {
        for (size_t phase = 0; phase < phases_.size(); ++phase) WalkKeys(phase, phase + 1);
      }
      ForRows(0, count_, [&] { FinishRow(); });
    });
    loops.launch.flops = chain_.Flops();
    return loops;
  }

 private:
  using Factor = llvm::function_ref<Expr(const SymInt& term, int number)>;
  // Sums of `height` rows by `vectors` vectors.
  struct Tile {
    int height;
    int vectors;
  };

  SymInt Padded(const Axis& axis) const { return CeilDiv(axis.extent, lanes_) * lanes_; }
  Expr Wide(const Expr& element) const { return element.As({DType::kF32, lanes_}); }
  Expr Zeros() const { return Literal({DType::kF32, lanes_}); }
  SymInt NewKey(const std::string& name) { return builder_.Counter(name, keys_.extent + 1); }

  void Allocate() {
    const auto floats = [&](const SymInt& count) { return builder_.Scratch(DType::kF32, count); };
    queries_ = floats(item_rows_ * Padded(depth_));
    square_ = floats(lanes_ * Padded(depth_));
    panels_ = floats(kKeysPerBlock * Padded(depth_));
    values_ = floats(kKeysPerBlock * Padded(columns_));
    results_ = floats(item_rows_ * Padded(columns_));
    scores_ = floats(kChainTileRows * kKeysPerBlock);
    for (const std::vector<InstrId>& phase : phases_) {
      for (const InstrId id : phase) {
        if (id != chain_.result)
          totals_[id] = builder_.Scratch(kernel_[id].dtype, item_rows_)[row_];
      }
    }
    if (chain_.rescaling) factors_ = floats(kChainTileRows);
    const bool one_pass = chain_.IsOnePass();
    bool scores_are_free = std::ranges::count(handovers_.front(), chain_.scores) == 0;
    for (const std::vector<InstrId>& ids : handovers_) {
      for (const InstrId id : ids) {
        if (!one_pass) {
          kept_[id] = floats(item_rows_ * Padded(keys_))[row_ * Padded(keys_) + keys_.index];
        } else if (id != chain_.scores) {
          kept_[id] = InTile(std::exchange(scores_are_free, false)
                                 ? scores_
                                 : floats(kChainTileRows * kKeysPerBlock));
        }
      }
    }
  }

  Expr InTile(const Expr& array) const {
    return array[(row_ - tile_) * kKeysPerBlock + keys_.index - from_];
  }

  void ForRows(const Expr& begin, const Expr& end, LoopBuilder::Body body) {
    builder_.For(row_, {begin, end}, [&] {
      builder_.Locate(row_axes_, first_row_ + row_);
      body();
    });
  }

  // Writes `id` along the whole of `axis`, from `first` on.
  void CopyAlong(size_t axis, InstrId id, const Expr& first) {
    const SymInt& extent = kernel_.axes[axis].extent;
    builder_.SetLaneAxis(axis, isa_);
    const int copies =
        static_cast<int>(std::clamp<int64_t>(extent.constant() / builder_.lanes(), 1, 4));
    builder_.VectorLoop({}, {0, extent, extent.constant(), copies}, {},
                        {{id, builder_.VectorAt(first.Moved(kernel_.axes[axis].index))}});
  }

  void Clear(const Expr& first, const SymInt& count) {
    builder_.For("i", {0, count, lanes_},
                 [&](const Expr& i) { builder_.Assign(Wide(first.Moved(i)), Zeros()); });
  }

  void StartRow() {
    CopyAlong(chain_.depth, chain_.query(), queries_[row_ * Padded(depth_)]);
    Clear(results_[row_ * Padded(columns_)], Padded(columns_));
    for (const auto& [id, total] : totals_) Accumulator{&kernel_[id], total}.Start(builder_);
  }

  void FinishRow() {
    builder_.SetLaneAxis(chain_.columns, isa_);
    BindTotals(phases_.size());
    builder_.StageAt(chain_.result,
                     builder_.VectorAt(results_[row_ * Padded(columns_) + columns_.index]));
    builder_.MarkStaged(chain_.result);
    builder_.VectorLoop(kernel_.Stores(), {0, columns_.extent, columns_.extent.constant()});
  }

  void BindTotals(size_t end_phase) {
    for (const std::vector<InstrId>& phase : std::span(phases_).first(end_phase)) {
      for (const InstrId id : phase) {
        if (id != chain_.result) builder_.Bind(id, builder_.Let(Text("v", id), totals_.at(id)));
      }
    }
  }

  // Takes the item's rows through the phases from `begin` up to `end`.
  void WalkKeys(size_t begin, size_t end) {
    const bool last = end == phases_.size();
    const SymInt step = Choose(IsLess(kChainTileRows, rows_), kKeysPerBlock, kKeysPerSmallBlock);
    builder_.For(from_, {chain_.first_key, chain_.end_key, step}, [&] {
      builder_.Let(to_, Min(from_ + step, chain_.end_key));
      const Expr copied = builder_.Let("copied", Literal(DType::kBool));
      builder_.For(tile_, {0, count_, kChainTileRows}, [&] {
        tile_end_ = builder_.Let("tile_end", Min(tile_ + kChainTileRows, count_));
        FindLiveKeys();
        builder_.If(Expr(low_) < high_, [&] {
          builder_.If(Applied(MetaOp::LogicalNot, {copied}), [&] {
            builder_.Assign(copied, Always());
            if (begin == 0) CopyKeys();
            if (last) CopyValues();
          });
          if (begin == 0) MultiplyKeys();
          if (chain_.rescaling) return TakeRescaledStep();
          ForRows(tile_, tile_end_, [&] {
            BindTotals(begin);
            for (const auto& [id, part] : WalkRow(begin)) AddToTotal(id, totals_.at(id), part);
          });
          if (last) MultiplyValues();
        });
      });
    });
  }

  // Sets [low, high) to the panels of the block that some row of the tile may need.
  void FindLiveKeys() {
    const auto idle = [&](const SymInt& first, const SymInt& end) {
      const auto compute = [&](InstrId id) {
        builder_.VectorLoop({id}, {});
        return builder_.ValueOf(id);
      };
      return KeysAreIdle(chain_, builder_, first, end - 1, compute,
                         chain_.rescaling ? totals_.at(chain_.rescaling->top) : Expr());
    };
    builder_.SetLaneAxis(chain_.keys, isa_);
    bool masked = false;
    builder_.Discarding([&] { masked = idle(from_, to_).defined(); });
    const Expr low = builder_.Let(low_, masked ? to_ : from_);
    const Expr high = builder_.Let(high_, masked ? from_ : to_);
    if (!masked) return;
    const SymInt first = NewKey("first");
    ForRows(tile_, tile_end_, [&] {
      builder_.If(Applied(MetaOp::LogicalNot, {idle(from_, to_)}), [&] {
        builder_.For(first, {from_, to_, panel_}, [&] {
          const SymInt end = Min(first + panel_, to_);
          builder_.If(Applied(MetaOp::LogicalNot, {idle(first, end)}), [&] {
            builder_.Assign(low, Min(low, Expr(first)));
            builder_.Assign(high, Max(high, Expr(end)));
          });
        });
      });
    });
  }

  // The keys from `key` on, which lie in one panel, at the first step of the depth.
  Expr PanelAt(const SymInt& key) const {
    return panels_[FloorDiv(key - from_, panel_) * panel_ * Padded(depth_) +
                   Mod(key - from_, panel_)];
  }

  void CopyKeys() {
    const SymInt first = NewKey("first");
    const std::vector<InstrId> parts = Needed(kernel_, {chain_.key()});
    const bool transposed = std::ranges::any_of(parts, [&](InstrId id) {
      return kernel_[id].buffer >= 0 && LiesAcross(kernel_[id], depth_, keys_);
    });
    builder_.For(first, {from_, to_, transposed ? panel_ : lanes_}, [&] {
      const Expr panel = builder_.View("panel", DType::kF32, PanelAt(first));
      if (!transposed) return TransposeKeys(first, panel);
      builder_.SetLaneAxis(chain_.keys, isa_);
      builder_.For(depth_.index, {0, depth_.extent}, [&] {
        const Expr place = panel[depth_.index * panel_ + keys_.index - first];
        builder_.VectorLoop({}, {first, Min(first + panel_, to_), KeyGranule()}, {},
                            {{chain_.key(), builder_.VectorAt(place)}});
      });
    });
  }

  void TransposeKeys(const SymInt& first, const Expr& panel) {
    const SymInt pitch = Padded(depth_);
    const Expr line = square_[(keys_.index - first) * pitch];
    builder_.For(keys_.index, {first, first + lanes_}, [&] {
      builder_.If(
          KeyGranule() % lanes_ == 0 ? Always() : Expr(keys_.index) < to_,
          [&] { CopyAlong(chain_.depth, chain_.key(), line); }, [&] { Clear(line, pitch); });
    });
    builder_.For("d", {0, pitch, lanes_}, [&](const Expr& d) {
      const Expr lines = builder_.Registers("lines", Zeros()->type, {lanes_});
      const Expr from = builder_.View("in", DType::kF32, square_[d]);
      const Expr to = builder_.View("out", DType::kF32, panel[d * panel_]);
      builder_.Unrolled("l", lanes_,
                        [&](const Expr& l) { builder_.Assign(lines[l], Wide(from[l * pitch])); });
      builder_.Call(Intrinsic::kTranspose, {lines});
      builder_.Unrolled("l", lanes_,
                        [&](const Expr& l) { builder_.Assign(Wide(to[l * panel_]), lines[l]); });
    });
  }

  void CopyValues() {
    builder_.For(keys_.index, {from_, to_}, [&] {
      CopyAlong(chain_.columns, chain_.value(), values_[(keys_.index - from_) * Padded(columns_)]);
    });
  }

  int64_t KeyGranule() const { return std::gcd(GranuleOf(keys_.extent), panel_); }

  // Calls `body` for register tiles that cover the tile's rows, from `row_` on.
  void ForHeights(llvm::function_ref<void(int)> body) {
    const Expr row = builder_.Let(row_, tile_);
    for (const int height : TileHeights(rows_, kChainTileRows, {3, 1})) {
      builder_.Resume(row, {.end = tile_end_, .step = height, .whole_steps = true},
                      [&] { body(height); });
    }
  }

  // `a` gives a scalar of a row, and `b` the first element of a vector.
  std::vector<Expr> Multiply(const Tile& tile, const Expr& terms, Factor a, Factor b) {
    std::vector<Expr> sums(static_cast<size_t>(tile.height) * tile.vectors);
    for (Expr& sum : sums) sum = builder_.Let("c", Zeros());
    const SymInt term = builder_.Counter("k", kWidestChain + kKeysPerBlock);
    builder_.For(term, {0, terms}, [&] {
      std::vector<Expr> y(tile.vectors);
      for (int v = 0; v < tile.vectors; ++v) y[v] = builder_.Let("y", Wide(b(term, v)));
      for (int r = 0; r < tile.height; ++r) {
        const Expr x = builder_.Let("x", Splat(a(term, r), lanes_));
        for (int v = 0; v < tile.vectors; ++v) {
          const Expr& sum = sums[r * tile.vectors + v];
          builder_.Assign(sum, Combined(MetaOp::Add, sum, {x, y[v]}));
        }
      }
    });
    return sums;
  }

  void MultiplyKeys() {
    ForHeights([&](int height) {
      const Expr a = builder_.View("a", DType::kF32, queries_[row_ * Padded(depth_)]);
      const auto multiply = [&](int vectors) {
        const Expr b = builder_.View("b", DType::kF32, PanelAt(keys_.index));
        const std::vector<Expr> sums = Multiply(
            {height, vectors}, depth_.extent,
            [&](const SymInt& d, int r) { return a[r * Padded(depth_) + d]; },
            [&](const SymInt& d, int v) { return b[d * panel_ + v * lanes_]; });
        const Expr out = builder_.View("out", DType::kF32, InTile(scores_));
        for (int64_t i = 0; i < std::ssize(sums); ++i)
          builder_.Assign(Wide(out[i / vectors * kKeysPerBlock + i % vectors * lanes_]), sums[i]);
      };
      const Expr key = builder_.Let(keys_.index, low_);
      builder_.Resume(key, {{}, high_ - (panel_ - lanes_), panel_}, [&] { multiply(vectors_); });
      if (KeyGranule() != panel_) builder_.Resume(key, {{}, high_, lanes_}, [&] { multiply(1); });
    });
  }

  void MultiplyValues() {
    const int64_t pitch = Padded(columns_).constant();
    const SymInt column = builder_.Counter("column", pitch);
    ForHeights([&](int height) {
      const Expr a =
          builder_.View("a", DType::kF32, scores_[(row_ - tile_) * kKeysPerBlock + low_ - from_]);
      const auto multiply = [&](int vectors) {
        const Expr b = builder_.View("b", DType::kF32, values_[(low_ - from_) * pitch + column]);
        const std::vector<Expr> sums = Multiply(
            {height, vectors}, high_ - low_,
            [&](const SymInt& key, int r) { return a[r * kKeysPerBlock + key]; },
            [&](const SymInt& key, int v) { return b[key * pitch + v * lanes_]; });
        const Expr out = builder_.View("out", DType::kF32, results_[row_ * pitch + column]);
        for (int64_t r = 0; r < height; ++r) {
          Expr factor;
          if (chain_.rescaling)
            factor = builder_.Let("factor", Splat(factors_[row_ - tile_ + r], lanes_));
          for (int64_t v = 0; v < vectors; ++v)
            AddToTotal(chain_.result, Wide(out[r * pitch + v * lanes_]), sums[r * vectors + v],
                       factor);
        }
      };
      const int64_t whole = pitch / panel_ * panel_;
      if (whole > 0) builder_.For(column, {0, whole, panel_}, [&] { multiply(vectors_); });
      if (whole == pitch) return;
      builder_.Let(column, whole);
      multiply(static_cast<int>(pitch - whole) / lanes_);
    });
  }

  void AddToTotal(InstrId id, const Expr& total, const Expr& part, const Expr& factor = {}) {
    builder_.Assign(total, factor.defined() ? Combined(MetaOp::Add, part, {total, factor})
                                            : Combined(kernel_[id].op, total, {part}));
  }

  // One phase for the live keys of the row at hand. Returns what they add to each total.
  std::map<InstrId, Expr> WalkRow(size_t phase) {
    builder_.SetLaneAxis(chain_.keys, isa_);
    const auto read_from = [&](InstrId id, const Expr& element) {
      builder_.StageAt(id, builder_.VectorAt(element));
      builder_.MarkStaged(id);
    };
    read_from(chain_.scores, InTile(scores_));
    for (size_t earlier = 0; earlier < phase; ++earlier) {
      for (const InstrId id : handovers_[earlier]) {
        if (kept_.contains(id)) read_from(id, kept_.at(id));
      }
    }
    std::vector<VectorBuilder::Output> outputs;
    for (const InstrId id : handovers_[phase]) {
      if (kept_.contains(id)) outputs.push_back({id, builder_.VectorAt(kept_.at(id))});
    }
    std::vector<InstrId> reductions = phases_[phase];
    if (std::erase(reductions, chain_.result) > 0)
      outputs.push_back({chain_.weights(), builder_.VectorAt(InTile(scores_))});

    const size_t length = builder_.Missing(chain_.RootsOf(phases_[phase])).size();
    int copies = length <= 12 ? 4 : (length <= 96 ? 2 : 1);
    while (copies > 1 && int64_t{copies} * builder_.lanes() > keys_.extent.max()) copies /= 2;
    std::map<InstrId, std::vector<Expr>> parts;
    for (const InstrId id : reductions) {
      const Expr identity = Literal({kernel_[id].dtype, builder_.lanes()}, kernel_[id].bits);
      for (int copy = 0; copy < copies; ++copy)
        parts[id].push_back(builder_.Let(Text("total", id), identity));
      builder_.AccumulateIn(id, parts[id]);
    }
    builder_.VectorLoop(reductions, {low_, high_, KeyGranule(), copies}, {}, outputs);
    builder_.DropStages();
    std::map<InstrId, Expr> merged;
    for (const auto& [id, totals] : parts)
      merged[id] = builder_.Let("part", builder_.MergeLanes(kernel_[id], totals));
    return merged;
  }

  // The second phase is skipped where all of the tile's terms are too small to count.
  void TakeRescaledStep() {
    const Chain::Rescaling& rescaling = *chain_.rescaling;
    const Expr& top = totals_.at(rescaling.top);
    const Expr vanishing = Literal(DType::kF32, std::bit_cast<uint32_t>(kVanishingExponent));
    const Expr idle = builder_.Let("idle", Always());
    // It holds the earlier maximum until that has given the factor.
    const Expr factor = factors_[row_ - tile_];
    ForRows(tile_, tile_end_, [&] {
      builder_.Assign(factor, top);
      const std::map<InstrId, Expr> parts = WalkRow(0);
      for (const auto& [id, part] : parts) AddToTotal(id, totals_.at(id), part);
      builder_.Assign(idle, Both(idle, parts.at(rescaling.top) - top < vanishing));
    });
    builder_.If(Applied(MetaOp::LogicalNot, {idle}), [&] {
      ForRows(tile_, tile_end_, [&] {
        builder_.Bind(rescaling.top, builder_.Let("top", top));
        builder_.Bind(rescaling.previous, factor);
        builder_.VectorLoop({rescaling.factor}, {});
        builder_.Assign(factor, builder_.ValueOf(rescaling.factor));
        for (const auto& [id, part] : WalkRow(1)) AddToTotal(id, totals_.at(id), part, factor);
      });
      MultiplyValues();
    });
  }

  const Chain& chain_;
  const Kernel& kernel_;
  const InstructionSet& isa_;
  VectorBuilder builder_;
  const std::vector<std::vector<InstrId>> phases_;
  const std::vector<std::vector<InstrId>> handovers_;
  const Axis keys_;
  const Axis depth_;
  const Axis columns_;
  const std::vector<Axis> row_axes_;
  const SymInt rows_;
  // Of the products. A middle with 64-bit values has fewer lanes.
  const int lanes_;
  const int vectors_;
  const int64_t panel_;
  std::vector<Axis> items_;
  SymInt item_rows_;
  SymInt first_row_;
  Expr count_;
  // Within the item: the tile of rows, and the row at hand.
  const SymInt tile_ = builder_.Counter("tile", rows_ + 1);
  Expr tile_end_;
  const SymInt row_ = builder_.Counter("row", rows_ + 1);
  // The block of keys, and the part of it that the tile needs.
  const SymInt from_ = NewKey("from");
  const SymInt to_ = NewKey("to");
  const SymInt low_ = NewKey("low");
  const SymInt high_ = NewKey("high");
  // Arrays in scratch. Keys pass through the square on their way into panels, and the weights
  // take the place of the scores.
  Expr queries_;
  Expr square_;
  Expr panels_;
  Expr values_;
  Expr results_;
  Expr scores_;
  Expr factors_;
  // Elements of scratch, for the row and the key at hand.
  std::map<InstrId, Expr> totals_;
  std::map<InstrId, Expr> kept_;
};

}  // namespace

LoopKernel ChainNest(const Chain& chain, int threads, const InstructionSet& isa) {
  return ChainBlocks(chain, threads, isa).Build();
}

}  // namespace expander
