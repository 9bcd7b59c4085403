// The loop nest of a `Chain`, as a `ChainTiling` lays it out. For each block of keys, the workers
// multiply; a team of threads takes each row of scores through the middle; and the workers add the
// weighted values to their sums. A middle that needs several walks computes the scores in each.
#include <bit>
#include <map>
#include <optional>
#include <vector>

#include "expander/error.h"
#include "kernel/key_bounds.h"
#include "schedule/gpu/chain_tiling.h"
#include "schedule/gpu/nests.h"

namespace expander {
namespace {

class ChainTiles {
 public:
  ChainTiles(const Chain& chain, const ChainTiling& tiling, const GpuFeatures& features)
      : chain_(chain),
        kernel_(chain.kernel),
        tiling_(tiling),
        features_(features),
        builder_(kernel_, features),
        phases_(chain.Phases()),
        rows_(kernel_.CountOf(chain.RowAxes())),
        stored_scores_(tiling.scores.Run() > kQuad ? chain.ScoresAsUsed() : chain.scores),
        run_(tiling.queries.Run()),
        share_(tiling.Keys() / tiling.Team()) {}

  LoopKernel Build() && {
    const SymInt tiles = CeilDiv(rows_, tiling_.Rows());
    const SymInt batch = kernel_.CountOf(chain_.BatchAxes());
    shared_ = builder_.Shared("slabs", kVector, tiling_.vectors);
    if (chain_.rescaling) factors_ = builder_.Shared("factors", DType::kF32, tiling_.Rows());
    builder_.ReturnIf(builder_.group >= tiles * batch);
    const Expr top = PlaceWorkgroup(tiles, batch);
    builder_.Scope([&] {
      SlabFeed queries(builder_, chain_.query(), tiling_.queries, tiling_.Threads());
      queries.Fetch({chain_.RowAxes(), top, tiling_.Rows()},
                    Whole(chain_.depth, tiling_.queries.depth));
      queries.Commit(shared_);
    });
    TileSums scores(builder_, tiling_.scores_grid, DType::kF32, shared_);
    if (tiling_.matrices) {
      Barrier();
      scores.HoldFirstFactor(tiling_.queries);
      Barrier();
    }
    PlaceThread(top);
    FindLiveKeys();
    for (size_t phase = 0; !chain_.IsOnePass() && phase + 1 < phases_.size(); ++phase)
      WalkKeys(phase, scores, nullptr);
    TileSums results(builder_, tiling_.results_grid, DType::kF32, shared_);
    WalkKeys(chain_.IsOnePass() ? 0 : phases_.size() - 1, scores, &results);
    BuildEpilogue(results, top + row_ < rows_);

    const SymInt blocks = CeilDiv(WithoutIndices(chain_.end_key), tiling_.Keys());
    builder_.CountIterations(blocks * (chain_.IsOnePass() ? 1 : std::ssize(phases_)) *
                             (8 + (tiling_.queries.depth + 2 * tiling_.Keys()) / kQuad));
    LoopKernel loops = builder_.Finish(tiles * batch, tiling_.Threads());
    loops.launch.flops = chain_.Flops();
    return loops;
  }

 private:
  static TileSpan Whole(size_t axis, int padded) { return {AxisBit(axis), 0, padded}; }
  TileSpan KeysFrom(const Expr& first) const {
    return {AxisBit(chain_.keys), first, tiling_.Keys()};
  }
  void Barrier() { builder_.Call(Intrinsic::kBarrier); }

  // Returns the tile's first row. Under a causal mask the last rows take longest, so they go first,
  // in as many points of the batch as can share the cache.
  Expr PlaceWorkgroup(const SymInt& tiles, const SymInt& batch) {
    constexpr int kSection = 32;
    const Expr first = builder_.Let("section", builder_.group / (tiles * kSection) * kSection);
    const Expr count = builder_.Let("count", Min(Expr(batch) - first, Expr(kSection)));
    const Expr place = builder_.Let("place", builder_.group % (tiles * kSection));
    builder_.LocateRun(chain_.BatchAxes(), first + place % count);
    return builder_.Let("top", (Expr(tiles - 1) - place / count) * tiling_.Rows());
  }

  // Neighbouring threads take neighbouring rows, which lie in different banks. A thread past the
  // last row repeats that one, unseen.
  void PlaceThread(const Expr& top) {
    const Expr& thread = builder_.thread;
    member_ = builder_.Let("member", thread / kMatrixSide % tiling_.Team());
    row_ = builder_.Let(
        "row", thread / (kMatrixSide * tiling_.Team()) * kMatrixSide + thread % kMatrixSide);
    builder_.LocateRun(chain_.RowAxes(), Min(top + row_, Expr(rows_) - 1));
  }

  // Gives every thread the `value` of each, as an array of u32, until the next exchange.
  Expr Exchange(const Expr& value) {
    if (!exchange_.defined())
      exchange_ = builder_.Shared("exchange", DType::kU32, tiling_.Threads());
    Barrier();
    builder_.Assign(exchange_[builder_.thread], Converted(value, DType::kU32, MetaOp::Bitcast));
    Barrier();
    return exchange_;
  }

  void MergeTeam(InstrId id, const Expr& total) {
    for (int bit = kMatrixSide; bit < kMatrixSide * tiling_.Team(); bit *= 2) {
      const Expr other = bit < ShuffleWidth(tiling_.Threads(), features_)
                             ? Invoke(Intrinsic::kShuffleXor, DType::kU32,
                                      {Converted(total, DType::kU32, MetaOp::Bitcast), bit})
                             : Exchange(total)[Applied(MetaOp::BitXor, {builder_.thread, bit})];
      const Expr term = builder_.Let("other", Converted(other, total->type, MetaOp::Bitcast));
      builder_.Assign(total, Combined(kernel_[id].op, total, {term}));
    }
  }

  // Sets [low, high) to the blocks from the first that some row of the tile may need, to the last.
  void FindLiveKeys() {
    const SymInt first = builder_.Counter("first", kernel_.axes[chain_.keys].extent);
    const SymInt end = Min(first + tiling_.Keys(), chain_.end_key);
    const auto idle = [&] {
      return KeysAreIdle(chain_, builder_, first, end - 1, [&](InstrId id) {
        builder_.Compute({id});
        return builder_.ValueOf(id);
      });
    };
    bool masked = false;
    builder_.Discarding([&] { masked = idle().defined(); });
    low_ = builder_.Let("low", masked ? chain_.end_key : chain_.first_key);
    high_ = builder_.Let("high", masked ? chain_.first_key : chain_.end_key);
    if (!masked) return;
    builder_.For(first, {chain_.first_key, chain_.end_key, tiling_.Keys()}, [&] {
      builder_.If(Applied(MetaOp::LogicalNot, {idle()}), [&] {
        builder_.Assign(low_, Min(low_, Expr(first)));
        builder_.Assign(high_, end);
      });
    });
    for (const auto& [bound, op] : {std::pair(low_, MetaOp::Minimum), {high_, MetaOp::Maximum}}) {
      const Expr all = Exchange(Converted(bound, DType::kU32));
      builder_.For("t", {0, tiling_.Threads()}, [&](const Expr& t) {
        builder_.Assign(bound, Applied(op, {bound, Converted(all[t], kIndexType)}));
      });
    }
  }

  // Takes the rows through the phase, or with rescaling through both. The last walk has `results`.
  void WalkKeys(size_t phase, TileSums& scores, TileSums* results) {
    std::map<InstrId, Expr> totals = NewTotals(phase);
    if (chain_.rescaling) totals.merge(NewTotals(1));
    SlabFeed keys(builder_, chain_.key(), tiling_.keys, tiling_.Threads());
    const auto fetch_keys = [&](const Expr& from) {
      keys.Fetch(KeysFrom(from), Whole(chain_.depth, tiling_.keys.depth));
    };
    builder_.If(low_ < high_, [&] { fetch_keys(low_); });
    builder_.For("from", {low_, high_, tiling_.Keys()}, [&](const Expr& from) {
      keys.Commit(shared_);
      Barrier();
      std::optional<SlabFeed> values;
      if (results != nullptr) {
        values.emplace(builder_, chain_.value(), tiling_.values, tiling_.Threads());
        values->Fetch(Whole(chain_.columns, tiling_.values.across), KeysFrom(from));
      }
      scores.Clear();
      Multiply(scores, tiling_.queries, tiling_.keys);
      scores.Store(tiling_.scores);
      Barrier();
      if (values) values->Commit(shared_);
      // A branch here would let a compiler put the loads off until they are needed.
      fetch_keys(
          builder_.Let("next", Choice(from + tiling_.Keys() < high_, from + tiling_.Keys(), from)));
      TakeMiddle(phase, from, totals);
      if (results == nullptr) return;
      Barrier();
      if (chain_.rescaling) results->ScaleRows(factors_);
      Multiply(*results, tiling_.scores, tiling_.values);
      Barrier();
    });
    for (const auto& [id, total] : totals) {
      if (!chain_.rescaling || id != chain_.rescaling->top) MergeTeam(id, total);
      builder_.Bind(id, total);
    }
  }

  void Multiply(TileSums& sums, const Slab& a, const Slab& b) {
    const int steps = b.depth / BlockSide(tiling_.matrices);
    builder_.For("k", {0, steps, 1, features_.software ? 0 : steps},
                 [&](const Expr& k) { sums.Multiply({a, b}, k); });
  }

  std::map<InstrId, Expr> NewTotals(size_t phase) {
    std::map<InstrId, Expr> totals;
    for (const InstrId id : phases_[phase]) {
      if (id != chain_.result)
        totals[id] = builder_.Let(Text("total", id), Literal(kernel_[id].dtype, kernel_[id].bits));
    }
    return totals;
  }

  // An array with an f32 for each of the thread's keys, at the key at hand.
  Expr NewShare(const std::string& name) {
    return builder_.Registers(name, DType::kF32,
                              {share_ / run_, run_})[builder_.step][builder_.lane];
  }

  void ReadFrom(InstrId id, const Expr& place) {
    builder_.StageAt(id, place);
    builder_.MarkStaged(id);
  }

  // Sets `place` to the run of a slab's row from `first` on.
  void LoadRun(const Slab& slab, const Expr& first, const Expr& place) {
    const Expr vectors = builder_.Registers("vectors", kVector, {run_ / slab.Run()});
    builder_.Unrolled("i", run_ / slab.Run(), [&](const Expr& i) {
      builder_.Assign(vectors[i], shared_[slab.Index(row_, first / slab.Run() + i)]);
    });
    const Expr lane = builder_.lane;
    builder_.Unrolled(builder_.lane, run_, [&] {
      if (slab.Run() == kQuad) {
        return builder_.Assign(
            place, Converted(vectors[lane / kQuad][lane % kQuad], DType::kF32, MetaOp::Bitcast));
      }
      const auto half = [&](Intrinsic which) {
        return Invoke(which, DType::kF32, {vectors[0][lane / 2]});
      };
      builder_.Assign(place, Choice(Equals(lane % 2, 0), half(Intrinsic::kLowHalf),
                                    half(Intrinsic::kHighHalf)));
    });
  }

  // A software device takes long to build what is unrolled, and gains little by it.
  void ForSteps(LoopBuilder::Body body) {
    const int steps = share_ / run_;
    builder_.For(builder_.step, {0, steps, 1, features_.software ? 0 : steps}, body);
  }
  Expr RunStart() const { return member_ * share_ + builder_.step * run_; }

  void TakeMiddle(size_t phase, const Expr& from, const std::map<InstrId, Expr>& totals) {
    const Expr scores = NewShare("scores");
    ForSteps([&] { LoadRun(tiling_.scores, RunStart(), scores); });
    ReadFrom(stored_scores_, scores);
    const auto add = [&](InstrId id, const Expr& part) {
      builder_.Assign(totals.at(id), Combined(kernel_[id].op, totals.at(id), {part}));
    };
    if (!chain_.rescaling) {
      for (const auto& [id, part] : WalkShare(phase, from, {})) add(id, part);
      return builder_.DropStages();
    }
    const Chain::Rescaling& rescaling = *chain_.rescaling;
    std::map<InstrId, Expr> kept;
    const std::vector<InstrId> handed = chain_.Handovers().front();
    for (const InstrId id : handed) {
      if (id != chain_.scores && id != stored_scores_) kept[id] = NewShare("kept");
    }
    const Expr previous = builder_.Let("previous", totals.at(rescaling.top));
    for (const auto& [id, part] : WalkShare(0, from, kept)) {
      if (id == rescaling.top) MergeTeam(id, part);
      add(id, part);
    }
    builder_.Bind(rescaling.top, totals.at(rescaling.top));
    builder_.Bind(rescaling.previous, previous);
    builder_.Compute({rescaling.factor});
    const Expr factor = builder_.ValueOf(rescaling.factor);
    builder_.If(Equals(member_, 0), [&] { builder_.Assign(factors_[row_], factor); });
    for (const auto& [id, place] : kept) ReadFrom(id, place);
    for (const auto& [id, part] : WalkShare(1, from, {})) {
      builder_.Assign(totals.at(id), totals.at(id) * factor);
      add(id, part);
    }
    builder_.DropStages();
  }

  // One phase for the thread's keys of the block. Returns what they add to each total.
  std::map<InstrId, Expr> WalkShare(size_t phase, const Expr& from,
                                    std::map<InstrId, Expr> outputs) {
    const std::map<InstrId, Expr> parts = NewTotals(phase);
    std::vector<InstrId> roots;
    for (const auto& [id, part] : parts) {
      builder_.AccumulateIn(id, {part});
      roots.push_back(id);
    }
    const bool weighs = phase + 1 == phases_.size();
    ForSteps([&] {
      const Expr weights = weighs ? builder_.Registers("weights", DType::kF32, {run_}) : Expr();
      if (weighs) {
        // Packing rounds anyway.
        const Instr& instr = kernel_[chain_.weights()];
        const bool packs = tiling_.matrices && instr.to_half && !builder_.Knows(chain_.weights());
        const Expr weight = outputs[packs ? instr.operands[0] : chain_.weights()] =
            weights[builder_.lane];
        builder_.Unrolled(builder_.lane, run_,
                          [&] { builder_.Assign(weight, Literal(DType::kF32)); });
      }
      for (const auto& output : outputs) roots.push_back(output.first);
      ForRun(builder_, KeysFrom(from + RunStart()), run_, roots, [&](const Lanes& lanes) {
        builder_.Compute(roots, lanes, Always(), [&] {
          for (const auto& [id, place] : outputs) builder_.Assign(place, builder_.ValueOf(id));
        });
      });
      if (weighs) StoreWeights(weights);
    });
    return parts;
  }

  void StoreWeights(const Expr& weights) {
    const int side = BlockSide(tiling_.matrices);
    const Expr vector = builder_.Registers("packed", kVector);
    builder_.PackWords(tiling_.matrices ? DType::kF16 : DType::kF32, weights, vector);
    const Expr place = RunStart() / side * (side / tiling_.scores.Run()) + RunStart() % side / run_;
    builder_.Assign(shared_[tiling_.scores.Index(row_, place)], vector);
  }

  void BuildEpilogue(TileSums& results, const Expr& live) {
    const std::vector<InstrId> stores = kernel_.Stores();
    const int columns = tiling_.results_grid.Side(1);
    const int width = tiling_.results.depth;
    const auto finish_run = [&](const Expr& first, const Expr& column) {
      const Expr sums = builder_.Registers("result", DType::kF32, {run_})[builder_.lane];
      LoadRun(tiling_.results, column - first, sums);
      builder_.Bind(chain_.result, sums);
      ForRun(builder_, {AxisBit(chain_.columns), column, columns}, run_, stores,
             [&](const Lanes& lanes) { builder_.Compute(stores, lanes); });
    };
    builder_.For("part", {0, columns, width}, [&](const Expr& first) {
      // Even the first part waits: if no block was live, nothing has waited for the queries.
      Barrier();
      results.Store(tiling_.results, first);
      Barrier();
      const Expr end = Min(first + width, Expr(columns));
      builder_.If(live, [&] {
        builder_.For("column", {first + member_ * run_, end, tiling_.Team() * run_},
                     [&](const Expr& column) { finish_run(first, column); });
      });
    });
  }

  const Chain& chain_;
  const Kernel& kernel_;
  const ChainTiling& tiling_;
  const GpuFeatures& features_;
  ThreadBuilder builder_;
  const std::vector<std::vector<InstrId>> phases_;
  const SymInt rows_;
  const InstrId stored_scores_;
  // The keys or columns that a thread takes at a time, and its keys of a block.
  const int run_;
  const int share_;
  Expr shared_;
  Expr factors_;
  Expr exchange_;
  // The thread's row in the tile, and its number in that row's team.
  Expr row_;
  Expr member_;
  // The keys that the tile needs.
  Expr low_;
  Expr high_;
};

}  // namespace

LoopKernel ChainNest(const Chain& chain, const ChainTiling& tiling, const GpuFeatures& features) {
  return ChainTiles(chain, tiling, features).Build();
}

}  // namespace expander
