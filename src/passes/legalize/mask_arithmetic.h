// Logic, comparisons and choices as arithmetic on 0 and 1, for a target that has no bool.
#ifndef EXPANDER_PASSES_LEGALIZE_MASK_ARITHMETIC_H_
#define EXPANDER_PASSES_LEGALIZE_MASK_ARITHMETIC_H_

#include <unordered_map>
#include <unordered_set>

#include "passes/legalize/type_converter.h"

namespace expander {

class MaskArithmetic {
 public:
  // `converter` must outlive this.
  explicit MaskArithmetic(TypeConverter& converter);

  // The result of a node that makes or reads a mask; null for any other.
  NodePtr Convert(MetaOp op, const Operation& node);

  // Arithmetic can neither find a NaN nor drop it. So where the graph mends a softmax of a row that
  // is all minus infinity, this raises `operand` to keep it from arising. Otherwise it is
  // `operand`.
  NodePtr Guarded(const Operation& node, const NodePtr& operand);

 private:
  // Two operands in one dtype, with their ranges.
  struct Compared {
    NodePtr a;
    NodePtr b;
    Range a_range;
    Range b_range;
  };

  NodePtr Mask(ValueId id) { return converter_.Compact(id, dtype_); }
  NodePtr Not(const NodePtr& mask);
  NodePtr Positive(const NodePtr& x, bool whole) const;
  NodePtr NonZero(ValueId id);
  Compared Operands(ValueId a, ValueId b);
  NodePtr Exceeds(const Compared& x);
  NodePtr Differs(const Compared& x);
  NodePtr IsNan(ValueId id);
  NodePtr Choose(const Operation& node);
  NodePtr ChooseFloats(const Operation& node, const NodePtr& mask);
  NodePtr ChooseByIndex(const Operation& node, const NodePtr& mask);
  NodePtr Weighed(const NodePtr& mask, const Compared& cases);

  TypeConverter& converter_;
  const IrBuilder* ib_;
  // Of masks; bool if the target has it, and there is nothing to do.
  DType dtype_;
  // The mask of which another is the negation, by the new value.
  std::unordered_map<ValueId, NodePtr> negated_;
  // The source values that are tested for NaN or chosen from, and what each source cast is of.
  std::unordered_set<ValueId> mended_;
  std::unordered_map<ValueId, ValueId> cast_from_;
  // Where a guarded softmax would have been NaN, by its source value.
  std::unordered_map<ValueId, NodePtr> empty_rows_;
};

}  // namespace expander

#endif  // EXPANDER_PASSES_LEGALIZE_MASK_ARITHMETIC_H_
