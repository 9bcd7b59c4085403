// The innermost loops of MatMul and Conv: they add the terms of one block of a panel to the sums of
// a register tile, in the way that suits what the panel holds.
#ifndef EXPANDER_SCHEDULE_CPU_TILE_TERMS_H_
#define EXPANDER_SCHEDULE_CPU_TILE_TERMS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "schedule/cpu/panels.h"
#include "schedule/cpu/vector_builder.h"

namespace expander {

// Unless panels hold plain values, a block starts at a multiple of this many terms.
inline constexpr int kMostTermsInStep = 64;

struct Tile {
  // Views of the first operand, at depth 0.
  std::vector<Expr> rows;
  // Vectors, row by row.
  std::vector<Expr> sums;
};

class TileTerms {
 public:
  // The block [from, to) of the outermost reduced axis, in the panel that starts at `first_column`.
  // At most `rows` rows use it in turn.
  TileTerms(VectorBuilder& builder, const Panels& panels, SymInt first_column, Expr from, Expr to,
            const SymInt& rows);

  // Of the first operand, for a `Tile`.
  Expr RowStart() const;
  void AddTo(const Tile& tile);
  // Decodes the block's codes into `scratch`, from which the next function reads. That pays for all
  // but the lowest tiles.
  void Widen(const Expr& scratch);
  void AddWidened(const Expr& scratch, const Tile& tile) { AddValues(scratch, tile); }

 private:
  using RunBody = llvm::function_ref<void(const Expr& begin, const Expr& end)>;
  // `ys` has the vectors of one term, and `copy` counts the terms of a step.
  using TermBody = llvm::function_ref<void(const std::vector<Expr>& ys, int copy)>;
  using Known = std::vector<std::map<InstrId, Expr>>;
  // The value `id` for each code.
  struct Table {
    InstrId id;
    Expr values;
  };

  SymInt AtDepthZero(SymInt offset) const;
  Expr InPanel(const Instr& load, const SymInt& offset) const;
  Expr DepthOffset();
  void ForEachRun(RunBody body);
  std::vector<Expr> LoadLine(const Expr& panel);
  void FetchAhead(const Expr& panel, const Tile& tile);
  void Accumulate(const Tile& tile, const std::vector<Expr>& ys);

  void AddValues(const Expr& values, const Tile& tile);
  void AddBytes(const Tile& tile);
  Expr FindAlarms(const Tile& tile, const Expr& risks, const Expr& begin, const Expr& end);
  void Defuse(const Tile& tile, const std::vector<Expr>& ys, const Expr& alarm);
  void AddCodes(const Tile& tile);
  Known RunInvariants();
  std::optional<Table> TableFor(InstrId value);
  Expr FieldOf(const Expr& element, int field) const;
  void DecodeRun(const Expr& panel, InstrId value, const Known& invariants, const Expr& begin,
                 const Expr& end, int terms, TermBody body);

  VectorBuilder& builder_;
  const Kernel& kernel_;
  const Panels& panels_;
  const Instr& a_;
  const InstrId b_;
  const std::vector<Axis> depth_;
  const int lanes_;
  const int vectors_;
  const SymInt first_column_;
  const Expr from_;
  const Expr to_;
  // The block's part of the panel, and of the risks.
  Expr lines_;
  Expr risks_;
  // The bytes to fetch next, and how many for each step.
  Expr ahead_;
  Expr pace_;
};

}  // namespace expander

#endif  // EXPANDER_SCHEDULE_CPU_TILE_TERMS_H_
