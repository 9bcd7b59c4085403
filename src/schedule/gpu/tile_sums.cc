#include "schedule/gpu/tile_sums.h"

#include <utility>
#include <vector>

namespace expander {

using Form = ExprType::Form;

TileSums::TileSums(ThreadBuilder& builder, const TileGrid& grid, DType dtype, Expr shared)
    : builder_(builder),
      grid_(grid),
      dtype_(dtype),
      shared_(std::move(shared)),
      worker_(builder.Let("worker", builder.thread / grid.worker_threads)),
      place_{builder.Let("worker_a", worker_ / grid.workers[1]),
             builder.Let("worker_b", worker_ % grid.workers[1])} {
  Dims shape(grid.blocks.begin(), grid.blocks.end());
  if (!grid.matrices) shape.insert(shape.end(), {kQuad, kQuad});
  sums_ = builder.Registers(
      "sums", grid.matrices ? ExprType(dtype, kMatrixSide, Form::kMatrix) : dtype, shape);
  Clear();
}

void TileSums::Clear() {
  const Expr zero = Literal(sums_->type);
  ForBlocks([&](const Expr& m, const Expr& n) {
    if (grid_.matrices) return builder_.Assign(sums_[m][n], zero);
    ForGrid(kQuad, kQuad,
            [&](const Expr& y, const Expr& x) { builder_.Assign(sums_[m][n][y][x], zero); });
  });
}

void TileSums::ForGrid(int rows, int columns, PairBody body) {
  builder_.Unrolled("m", rows, [&](const Expr& m) {
    builder_.Unrolled("n", columns, [&](const Expr& n) { body(m, n); });
  });
}

Expr TileSums::BlockStart(int side, const Expr& block) const {
  return (block * grid_.workers[side] + place_[side]) * BlockSide(grid_.matrices);
}

Expr TileSums::BlockIndex(const Slab& slab, int side, const Expr& block, const Expr& k,
                          const Expr& line) const {
  Expr across = BlockStart(side, block);
  Expr along = k * BlockSide(grid_.matrices);
  if (!slab.along_depth) std::swap(across, along);
  return slab.Index(across + line, along / slab.Run());
}

void TileSums::Multiply(const std::array<Slab, 2>& slabs, const Expr& k) {
  grid_.matrices ? MultiplyMatrices(slabs, k) : MultiplyQuads(slabs, k);
}

void TileSums::MultiplyAdd(const Expr& sum, const Expr& a, const Expr& b) {
  builder_.Assign(
      sum, IsFloat(dtype_) ? Invoke(Intrinsic::kMultiplyAdd, sum->type, {a, b, sum}) : sum + a * b);
}

// An array of `shape`, of arrays with a matrix for each block.
Expr TileSums::NewMatrices(int side, Dims shape) {
  shape.emplace_back(grid_.blocks[side]);
  const Form form = side == 0 ? Form::kLeftMatrix : Form::kRightMatrix;
  return builder_.Registers("factor", ExprType(DType::kF16, kMatrixSide, form), shape);
}

void TileSums::LoadMatrices(const Expr& matrices, const Slab& slab, int side, const Expr& k) {
  builder_.Unrolled("block", grid_.blocks[side], [&](const Expr& block) {
    builder_.Call(Intrinsic::kMatrixLoad,
                  {matrices[block], shared_, BlockIndex(slab, side, block, k, 0),
                   slab.LineVectors() + 1, Literal(DType::kBool, slab.along_depth == (side == 1))});
  });
}

void TileSums::HoldFirstFactor(const Slab& slab) {
  const int steps = slab.depth / kMatrixSide;
  held_ = NewMatrices(0, {steps});
  builder_.Unrolled("k", steps, [&](const Expr& k) { LoadMatrices(held_[k], slab, 0, k); });
}

void TileSums::MultiplyMatrices(const std::array<Slab, 2>& slabs, const Expr& k) {
  std::array<Expr, 2> factors;
  for (const int side : {0, 1}) {
    const bool is_held = side == 0 && held_.defined();
    factors[side] = is_held ? held_[k] : NewMatrices(side, {});
    if (!is_held) LoadMatrices(factors[side], slabs[side], side, k);
  }
  ForBlocks([&](const Expr& m, const Expr& n) {
    MultiplyAdd(sums_[m][n], factors[0][m], factors[1][n]);
  });
}

void TileSums::MultiplyQuads(const std::array<Slab, 2>& slabs, const Expr& k) {
  std::array<Expr, 2> factors;
  for (const int side : {0, 1}) {
    factors[side] = builder_.Registers("factor", kVector, {grid_.blocks[side], kQuad});
    ForGrid(grid_.blocks[side], kQuad, [&](const Expr& block, const Expr& line) {
      builder_.Assign(factors[side][block][line],
                      shared_[BlockIndex(slabs[side], side, block, k, line)]);
    });
  }
  builder_.Unrolled("z", kQuad, [&](const Expr& z) {
    const auto term = [&](int side, const Expr& block, const Expr& position) {
      const Expr quad = factors[side][block];
      return Converted(slabs[side].along_depth ? quad[position][z] : quad[z][position], dtype_,
                       MetaOp::Bitcast);
    };
    ForBlocks([&](const Expr& m, const Expr& n) {
      ForGrid(kQuad, kQuad, [&](const Expr& y, const Expr& x) {
        const Expr sum = sums_[m][n][y][x];
        std::vector<Expr> terms = {term(0, m, y), term(1, n, x), sum};
        if (!slabs[0].unsigned_bytes && !slabs[1].unsigned_bytes)
          return MultiplyAdd(sum, terms[0], terms[1]);
        if (slabs[1].unsigned_bytes) std::swap(terms[0], terms[1]);
        builder_.Assign(sum, Invoke(Intrinsic::kDotBytes, dtype_, terms));
      });
    });
  });
}

// Which thread holds which element of a matrix is not known, but it is the same in all of one type.
// So the factors are loaded as a matrix whose columns all lie in one place.
void TileSums::ScaleRows(const Expr& factors) {
  builder_.Unrolled("m", grid_.blocks[0], [&](const Expr& m) {
    const Expr first = BlockStart(0, m);
    Expr matrix;
    if (grid_.matrices) {
      matrix = builder_.Registers("scales", sums_->type);
      builder_.Call(Intrinsic::kMatrixLoad, {matrix, factors, first, 0, Always()});
    }
    builder_.Unrolled("n", grid_.blocks[1], [&](const Expr& n) {
      if (grid_.matrices) return builder_.Call(Intrinsic::kMatrixScale, {sums_[m][n], matrix});
      ForGrid(kQuad, kQuad, [&](const Expr& y, const Expr& x) {
        builder_.Assign(sums_[m][n][y][x], sums_[m][n][y][x] * factors[first + y]);
      });
    });
  });
}

void TileSums::Store(const Slab& slab, const Expr& first) {
  const int across = grid_.workers[1] * BlockSide(grid_.matrices);
  ForBlocks([&](const Expr& m, const Expr& n) {
    const Expr start = n * across / slab.depth * slab.depth;
    builder_.If(slab.depth < grid_.Side(1) ? Equals(start, first) : Always(),
                [&] { StoreBlock(slab, sums_[m][n], BlockStart(0, m), BlockStart(1, n) - start); });
  });
}

void TileSums::StoreBlock(const Slab& slab, Expr block, const Expr& row, const Expr& column) {
  const auto index = [&](const Expr& line) { return slab.Index(row + line, column / slab.Run()); };
  if (grid_.matrices) {
    const ExprType halves(DType::kF16, kMatrixSide, Form::kMatrix);
    if (!slab.wide) block = builder_.Let("halves", Invoke(Intrinsic::kMatrixCast, halves, {block}));
    return builder_.Call(Intrinsic::kMatrixStore,
                         {block, shared_, index(0), slab.LineVectors() + 1, Literal(DType::kBool)});
  }
  builder_.Unrolled("y", kQuad, [&](const Expr& y) {
    const Expr line = builder_.Registers("line", kVector);
    builder_.PackWords(dtype_, block[y], line);
    builder_.Assign(shared_[index(y)], line);
  });
}

}  // namespace expander
