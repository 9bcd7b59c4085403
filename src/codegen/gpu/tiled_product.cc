// MatMul and Conv. A workgroup computes one tile of the result. It stages slabs of both operands in
// shared memory, and fetches the next slabs into registers while it multiplies these.
#include <algorithm>
#include <array>
#include <span>

#include "codegen/gpu/schedules.h"
#include "fmt/format.h"

namespace expander {
namespace {

using Kind = Instr::Kind;

// The side of a cooperative matrix, and that of a block of sums in one thread.
constexpr int kMatrixSide = 16;
constexpr int kQuad = 4;
// Fewer workgroups leave the largest GPUs partly idle.
constexpr int64_t kEnoughTiles = 128;

// One factor of the product.
struct Side {
  std::string name;
  InstrId value;
  // The parallel axes that the other factor does not have.
  AxisSet axes;
  // Whether its neighbours in memory are neighbours in the sum. A slab keeps that order.
  bool along_depth = true;
};

// The second side has the axis along which results are neighbours.
std::array<Side, 2> SidesOf(const Kernel& kernel) {
  const std::vector<InstrId>& factors = kernel[kernel.FindDot()].operands;
  const AxisSet parallel = kernel.all_axes() & ~kernel.reduced_axes();
  const auto own = [&](int side) {
    return parallel & kernel[factors[side]].axes & ~kernel[factors[1 - side]].axes;
  };
  const int second = own(0) > own(1) ? 0 : 1;
  return {Side{"a", factors[1 - second], own(1 - second)}, Side{"b", factors[second], own(second)}};
}

bool HoldsHalves(const Kernel& kernel, InstrId id) {
  const Instr& instr = kernel[id];
  if (instr.kind == Kind::kLoad) return kernel.buffers[instr.buffer].dtype == DType::kF16;
  if (instr.kind == Kind::kConstant) return instr.bits == 0;
  if (instr.kind == Kind::kApply && instr.op == MetaOp::Select)
    return HoldsHalves(kernel, instr.operands[1]) && HoldsHalves(kernel, instr.operands[2]);
  return instr.to_half;
}

// The tile is a grid of workers, each with a grid of blocks of sums. A worker is a subgroup and a
// block a cooperative matrix, or else a worker is a thread and a block is a quad by a quad.
struct Tiling {
  std::array<int, 2> workers;
  std::array<int, 2> blocks;
  // Terms of the sum in one slab.
  int depth;
};
// The largest first.
constexpr std::array kMatrixTilings = {Tiling{{1, 4}, {8, 2}, 32}, Tiling{{2, 2}, {2, 2}, 32}};
constexpr std::array kThreadTilings = {Tiling{{16, 16}, {2, 2}, 16}, Tiling{{16, 16}, {1, 1}, 16},
                                       Tiling{{8, 8}, {1, 1}, 16}};

class Tiler {
 public:
  explicit Tiler(Shader& shader)
      : shader_(shader),
        kernel_(shader.kernel()),
        dot_(kernel_.FindDot()),
        dtype_(kernel_[dot_].dtype),
        sides_(SidesOf(kernel_)),
        reduced_(kernel_.reduced_axes()),
        batch_(kernel_.all_axes() & ~(reduced_ | sides_[0].axes | sides_[1].axes)),
        matrices_(shader.features().cooperative_matrices && dtype_ == DType::kF32 &&
                  HoldsHalves(kernel_, sides_[0].value) && HoldsHalves(kernel_, sides_[1].value)),
        staged_(matrices_ ? DType::kF16 : dtype_),
        run_(kVectorBytes / static_cast<int>(ByteSize(staged_))) {
    for (Side& side : sides_) {
      const Instr* load = WidestLoad(kernel_, Needed(kernel_, {side.value}));
      side.along_depth =
          load == nullptr || TypicalStride(kernel_, *load, kernel_.AxesIn(reduced_).back()) <
                                 TypicalStride(kernel_, *load, kernel_.AxesIn(side.axes).back());
    }
    for (const Tiling& tiling :
         matrices_ ? std::span<const Tiling>(kMatrixTilings) : kThreadTilings) {
      tiling_ = tiling;
      const int shared_bytes = (SlabWords(0) + SlabWords(1)) * kVectorBytes;
      const bool fits = Threads() <= shader.features().max_threads &&
                        shared_bytes <= shader.features().shared_memory_bytes;
      const bool filled = Typical(Extent(0)) * 2 > Tile(0) && Typical(Extent(1)) * 2 > Tile(1);
      // Many sums in a thread, with a test around each load and store, take drivers long to build.
      const bool plain = matrices_ || tiling.blocks[0] == 1 ||
                         (IsWholeRuns(Extent(0)) && IsWholeRuns(Extent(1)) &&
                          IsWholeRuns(kernel_.CountOf(reduced_)));
      if (fits && filled && plain && Typical(Workgroups()) >= kEnoughTiles) break;
    }
  }

  Launch Print() {
    PlaceThread();
    StartSums();
    shader_.Share({"u32x4", "slabs", SlabWords(0) + SlabWords(1)});
    for (const int side : {0, 1})
      shader_.Line("u32x4 next_", sides_[side].name, "[", Fetches(side), "];");
    const SymInt rounds = CeilDiv(kernel_.CountOf(reduced_), tiling_.depth);
    shader_.CountIterations(rounds);
    const auto fetch = [&](const std::string& turn) {
      shader_.Line("i32 term = ", turn, " * ", tiling_.depth, ";");
      for (const int side : {0, 1}) Fetch(side);
    };
    const std::string end = shader_.Index(rounds);
    shader_.Scope(Text("if (", end, " > 0)"), [&] { fetch("0"); });
    shader_.Scope(Text("for (i32 turn = 0; turn < ", end, "; ++turn)"), [&] {
      for (const int side : {0, 1}) Stage(side);
      shader_.Line("sync_group();");
      // A branch here would let a compiler put the loads off until they are needed.
      fetch(Text("min(turn + 1, ", end, " - 1)"));
      matrices_ ? MultiplyMatrices() : MultiplyQuads();
      shader_.Line("sync_group();");
    });
    matrices_ ? FinishMatrices() : FinishQuads();
    return shader_.Finish(Workgroups(), Threads());
  }

 private:
  bool IsWholeRuns(const SymInt& extent) const {
    return extent.is_constant() && Mod(extent, run_) == 0;
  }
  int BlockSide() const { return matrices_ ? kMatrixSide : kQuad; }
  int WorkerThreads() const { return matrices_ ? shader_.features().subgroup_size : 1; }
  int Threads() const { return tiling_.workers[0] * tiling_.workers[1] * WorkerThreads(); }
  int Tile(int side) const { return tiling_.workers[side] * tiling_.blocks[side] * BlockSide(); }
  SymInt Extent(int side) const { return kernel_.CountOf(sides_[side].axes); }
  SymInt Tiles(int side) const { return CeilDiv(Extent(side), Tile(side)); }
  SymInt Workgroups() const { return kernel_.CountOf(batch_) * Tiles(0) * Tiles(1); }

  // A slab is lines of vectors, padded so that threads that read down it meet different banks.
  int Lines(int side) const { return sides_[side].along_depth ? Tile(side) : tiling_.depth; }
  int LineWords(int side) const {
    return (sides_[side].along_depth ? tiling_.depth : Tile(side)) / run_;
  }
  int LinesPerPad() const { return matrices_ ? 1 : kQuad; }
  int SlabWords(int side) const {
    return Lines(side) * LineWords(side) + Lines(side) / LinesPerPad();
  }
  int Fetches(int side) const {
    return (Lines(side) * LineWords(side) + Threads() - 1) / Threads();
  }
  std::string SlabIndex(int side, const std::string& line, const std::string& word) const {
    return fmt::format("{0}u + u32({1}) * {2}u + u32({1}) / {3}u + u32({4})", side * SlabWords(0),
                       line, LineWords(side), LinesPerPad(), word);
  }
  // Where a worker's block starts within the tile. Workers' blocks alternate.
  std::string BlockStart(int side, const std::string& block) const {
    return Text("(", block, " * ", tiling_.workers[side], " + worker_", sides_[side].name, ") * ",
                BlockSide());
  }

  void PlaceThread() {
    const std::string across = shader_.Index(Tiles(1));
    const std::string down = shader_.Index(Tiles(0));
    shader_.Line("if (group >= ", shader_.Index(Workgroups()), ") return;");
    shader_.Line("i32 tile_a = group / ", across, " % ", down, " * ", Tile(0), ";");
    shader_.Line("i32 tile_b = group % ", across, " * ", Tile(1), ";");
    shader_.Locate(batch_, Text("group / ", across, " / ", down));
    shader_.Line("i32 worker = i32(u32(tid) / ", WorkerThreads(), "u);");
    shader_.Line("i32 worker_a = worker / ", tiling_.workers[1], ";");
    shader_.Line("i32 worker_b = worker % ", tiling_.workers[1], ";");
  }

  // A stretch of points that starts at the position `first` among those of `axes`.
  struct Span {
    AxisSet axes;
    std::string first;
    // Tiles or slabs of this size are laid over the axes.
    int cover;
  };

  template <typename Body>
  void IfInside(const Span& span, const std::string& position, const Body& body) {
    const SymInt count = kernel_.CountOf(span.axes);
    const bool always = Mod(count, span.cover) == 0;
    shader_.Scope(always ? "" : Text("if (", position, " < ", shader_.Index(count), ")"), body);
  }

  // Calls `body(lanes)` to print `roots` for a run of points of `along`, at one point of `across`:
  // all at once if they are lanes of one axis, else in a loop over `l`. Skips points outside.
  template <typename Body>
  void ForRun(const Span& across, const Span& along, const std::vector<InstrId>& roots,
              const Body& body) {
    const Lanes lanes =
        LanesOf(kernel_, shader_.Missing(roots), kernel_.AxesIn(along.axes).back(), run_);
    IfInside(across, across.first, [&] {
      shader_.Locate(across.axes, across.first);
      if (lanes.obstacle == 0) {
        return IfInside(along, along.first, [&] {
          shader_.Locate(along.axes, Text("u32(", along.first, ") / ", run_, "u"), lanes);
          body(lanes);
        });
      }
      shader_.Unrolled("l", run_, [&] {
        IfInside(along, along.first + " + l", [&] {
          shader_.Locate(along.axes, along.first + " + l");
          body(Lanes{});
        });
      });
    });
  }

  template <typename Body>
  void ForFetches(int side, const Body& body) {
    shader_.Unrolled("fetch", Fetches(side), [&] {
      shader_.Line("u32 slot = u32(fetch * ", Threads(), " + tid);");
      shader_.Line("i32 line = i32(slot / ", LineWords(side), "u);");
      shader_.Line("i32 word = i32(slot % ", LineWords(side), "u);");
      const bool exact = Fetches(side) * Threads() == Lines(side) * LineWords(side);
      shader_.Scope(exact ? "" : Text("if (line < ", Lines(side), ")"),
                    [&] { body(Text("next_", sides_[side].name, "[fetch]")); });
    });
  }

  void Fetch(int number) {
    const Side& side = sides_[number];
    const Instr& value = kernel_[side.value];
    Span across{side.axes, "tile_" + side.name, Tile(number)};
    Span along{reduced_, "term", tiling_.depth};
    if (!side.along_depth) std::swap(across, along);
    across.first += " + line";
    along.first += Text(" + word * ", run_);
    const Lanes whole = LanesOf(kernel_, {side.value}, kernel_.AxesIn(along.axes).back(), run_);
    const bool as_stored = whole.obstacle == 0 && whole.whole.contains(side.value) &&
                           value.operands.empty() && kernel_.buffers[value.buffer].dtype == staged_;
    ForFetches(number, [&](const std::string& next) {
      if (as_stored) {
        shader_.Clear(next, kVectorBytes / kWordBytes);
        return ForRun(across, along, {side.value},
                      [&](const Lanes& lanes) { shader_.LoadWords(side.value, lanes, next); });
      }
      shader_.Line(shader_.Type(dtype_), " terms[", run_, "];");
      shader_.Unrolled("l", run_, [&] { shader_.Line("terms[l] = ", shader_.Zero(dtype_), ";"); });
      ForRun(across, along, {side.value}, [&](const Lanes& lanes) {
        if (lanes.count == 1 || shader_.HasLanes(side.value, lanes))
          return shader_.Compute({side.value}, lanes, {{side.value, "terms[l]"}});
        shader_.Compute({side.value});
        shader_.Unrolled("l", run_,
                         [&] { shader_.Line("terms[l] = ", shader_.ValueOf(side.value), ";"); });
      });
      shader_.Pack(staged_, "terms", run_, next);
    });
  }

  void Stage(int side) {
    ForFetches(side, [&](const std::string& next) {
      shader_.Line("slabs[", SlabIndex(side, "line", "word"), "] = ", next, ";");
    });
  }

  template <typename Body>
  void ForBlocks(const Body& body) {
    shader_.Unrolled("m", tiling_.blocks[0],
                     [&] { shader_.Unrolled("n", tiling_.blocks[1], body); });
  }
  template <typename Body>
  void ForSumsOfQuads(const Body& body) {
    ForBlocks([&] { shader_.Unrolled("y", kQuad, [&] { shader_.Unrolled("x", kQuad, body); }); });
  }
  static std::string MatrixType(int bits) {
    return fmt::format("fcoopmatNV<{0}, gl_ScopeSubgroup, {1}, {1}>", bits, kMatrixSide);
  }

  void StartSums() {
    const std::string blocks = Text(" sums[", tiling_.blocks[0], "][", tiling_.blocks[1], "]");
    if (matrices_) {
      shader_.Line(MatrixType(32), blocks, ";");
      return ForBlocks([&] { shader_.Line("sums[m][n] = ", MatrixType(32), "(0.0);"); });
    }
    shader_.Line(shader_.Type(dtype_), blocks, "[", kQuad, "][", kQuad, "];");
    ForSumsOfQuads([&] { shader_.Line("sums[m][n][y][x] = ", shader_.Zero(dtype_), ";"); });
  }

  // The vector at which a block's terms start in its slab, `line` lines further.
  std::string BlockIndex(int side, const std::string& line) const {
    std::string across = BlockStart(side, "block");
    std::string along = Text("k * ", BlockSide());
    if (!sides_[side].along_depth) std::swap(across, along);
    return SlabIndex(side, Text(across, " + ", line), Text(along, " / ", run_));
  }

  void MultiplyMatrices() {
    shader_.Unrolled("k", tiling_.depth / kMatrixSide, [&] {
      for (const int side : {0, 1}) {
        const std::string& name = sides_[side].name;
        const bool column_major = sides_[side].along_depth == (side == 1);
        shader_.Line(MatrixType(16), " ", name, "[", tiling_.blocks[side], "];");
        shader_.Unrolled("block", tiling_.blocks[side], [&] {
          shader_.Line("coopMatLoadNV(", name, "[block], slabs, ", BlockIndex(side, "0"), ", ",
                       LineWords(side) + 1, ", ", column_major ? "true" : "false", ");");
        });
      }
      ForBlocks([&] { shader_.Line("sums[m][n] = coopMatMulAddNV(a[m], b[n], sums[m][n]);"); });
    });
  }

  void MultiplyQuads() {
    shader_.Unrolled("k", tiling_.depth / kQuad, [&] {
      for (const int side : {0, 1}) {
        const std::string& name = sides_[side].name;
        shader_.Line("u32x4 ", name, "[", tiling_.blocks[side], "][", kQuad, "];");
        shader_.Unrolled("block", tiling_.blocks[side], [&] {
          shader_.Unrolled("line", kQuad, [&] {
            shader_.Line(name, "[block][line] = slabs[", BlockIndex(side, "line"), "];");
          });
        });
      }
      const auto term = [&](int side, const char* block, const char* position) {
        const Side& of = sides_[side];
        return shader_.Bitcast(dtype_, DType::kU32,
                               Text(of.name, "[", block, "][", of.along_depth ? position : "z",
                                    "][", of.along_depth ? "z" : position, "]"));
      };
      const std::string a = term(0, "m", "y");
      const std::string b = term(1, "n", "x");
      const std::string sum = "sums[m][n][y][x]";
      shader_.Unrolled("z", kQuad, [&] {
        ForSumsOfQuads([&] {
          shader_.Line(sum, " = ",
                       IsFloat(dtype_) ? Text("fma(", a, ", ", b, ", ", sum, ")")
                                       : shader_.Accumulate(kernel_[dot_], sum, {a, b}, 1),
                       ";");
        });
      });
    });
  }

  // Everything after the product, for the run of sums `sum` at (`y`, `x`) within block (m, n).
  void PrintEpilogue(const std::string& y, const std::string& x, const std::string& sum) {
    std::vector<InstrId> stores = AllInstrs(kernel_);
    std::erase_if(stores, [&](InstrId id) { return kernel_[id].kind != Kind::kStore; });
    shader_.Bind({{dot_, sum}});
    ForRun({sides_[0].axes, Text("tile_a + ", BlockStart(0, "m"), " + ", y), Tile(0)},
           {sides_[1].axes, Text("tile_b + ", BlockStart(1, "n"), " + ", x), Tile(1)}, stores,
           [&](const Lanes& lanes) { shader_.Compute(stores, lanes); });
  }

  void FinishQuads() {
    ForBlocks([&] {
      shader_.Unrolled("y", kQuad, [&] { PrintEpilogue("y", "0", "sums[m][n][y][l]"); });
    });
  }

  // Which thread holds which element of a matrix is not known, so each passes through the slabs.
  void FinishMatrices() {
    constexpr int kLineWords = kMatrixSide / kQuad;
    const int runs_in_line = kMatrixSide / run_;
    shader_.Line("i32 own = worker * ", kMatrixSide * kLineWords, ";");
    ForBlocks([&] {
      shader_.Line("coopMatStoreNV(sums[m][n], slabs, own, ", kLineWords, ", false);");
      shader_.Line("sync_group();");
      shader_.Scope(
          Text("for (i32 run = tid % ", WorkerThreads(), "; run < ", kMatrixSide * runs_in_line,
               "; run += ", WorkerThreads(), ")"),
          [&] {
            PrintEpilogue(
                Text("run / ", runs_in_line), Text("run % ", runs_in_line, " * ", run_),
                shader_.Bitcast(dtype_, DType::kU32,
                                Text("slabs[own + run * ", run_ / kQuad, " + l / 4][l % 4]")));
          });
      shader_.Line("sync_group();");
    });
  }

  Shader& shader_;
  const Kernel& kernel_;
  InstrId dot_;
  DType dtype_;
  std::array<Side, 2> sides_;
  AxisSet reduced_;
  AxisSet batch_;
  bool matrices_;
  // The dtype in the slabs, and its elements in a vector.
  DType staged_;
  int run_;
  Tiling tiling_{};
};

}  // namespace

bool RepaysTiles(const Kernel& kernel) {
  constexpr int64_t kLeastSide = 8;
  constexpr int64_t kLeastProducts = 1 << 15;
  const InstrId dot = kernel.FindDot();
  if (dot < 0 || BitWidth(kernel[dot].dtype) != 32) return false;
  const AxisSet reduced = kernel.reduced_axes();
  const auto typical = [&](AxisSet axes) { return Typical(kernel.CountOf(axes)); };
  const auto too_thin = [&](const Side& side) { return typical(side.axes) < kLeastSide; };
  const auto stores_terms = [&](const Instr& instr) {
    return instr.kind == Kind::kStore && (instr.axes & reduced) != 0;
  };
  // A few very long sums are better split than tiled.
  const bool few_and_long =
      typical(reduced) > std::max<int64_t>(typical(kernel.all_axes() & ~reduced), 4096);
  return typical(kernel.all_axes()) >= kLeastProducts && !few_and_long &&
         std::ranges::none_of(SidesOf(kernel), too_thin) &&
         std::ranges::none_of(kernel.instrs, stores_terms);
}

Launch TiledProduct(Shader& shader) { return Tiler(shader).Print(); }

}  // namespace expander
