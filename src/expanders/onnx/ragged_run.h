// Tensors of one dtype and rank, whose number and sizes are known only when the graph runs. Any
// such sequence is two tensors, so branches can give it and loops can carry it.
#ifndef EXPANDER_EXPANDERS_ONNX_RAGGED_RUN_H_
#define EXPANDER_EXPANDERS_ONNX_RAGGED_RUN_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "expander/ir_builder.h"

namespace expander {

// In a shape that stands for several tensors: a size that they do not share.
inline constexpr int64_t kVaries = -1;

// Merges `type` into `common`. False if they differ in dtype or rank.
bool MergeType(std::optional<TensorType>& common, const TensorType& type);

// What the members of a sequence have in common. Nothing if there are none, or if no `RaggedRun`
// can hold them.
std::optional<TensorType> CommonType(const NodePtrList& members);

class RaggedRun {
 public:
  RaggedRun(const IrBuilder* ib, NodePtr elements, NodePtr table, Dims common)
      : ib_(ib),
        elements_(std::move(elements)),
        table_(std::move(table)),
        common_(std::move(common)) {}
  // Of all the tensors in `members`, which fit `common`.
  static RaggedRun Of(const IrBuilder* ib, const NodePtrList& members, const TensorType& common);

  NodePtr AsMember() const { return ib_->Sequence({elements_, table_, ib_->Sizes(common_)}); }
  // Those of each tensor in turn, as a vector.
  const NodePtr& elements() const { return elements_; }
  // A row of i64 for each tensor: where its elements start, then its sizes.
  const NodePtr& table() const { return table_; }
  SymInt count() const { return table_->dim(0); }

  // A negative position counts from the end. One out of range is an error when the graph runs.
  NodePtr At(const NodePtr& position) const;
  // The tensors from `first` up to `last`, where 0 <= first <= last <= count.
  RaggedRun Part(const SymInt& first, const SymInt& last) const;
  // Along a new axis, or along one that they have.
  NodePtr Stacked(int64_t axis) const;
  NodePtr Concatenated(int64_t axis) const;

 private:
  static RaggedRun OfMember(const IrBuilder* ib, const NodePtr& member);
  NodePtr Column(int64_t i) const;
  // `common` with what it leaves open taken from a row of the table.
  Dims ShapeAt(const NodePtr& position, Dims common) const;
  // Adds to where each tensor starts.
  NodePtr ShiftedTable(const SymInt& offset) const;

  const IrBuilder* ib_;
  NodePtr elements_;
  NodePtr table_;
  Dims common_;
};

}  // namespace expander

#endif  // EXPANDER_EXPANDERS_ONNX_RAGGED_RUN_H_
