#include "expanders/onnx/ragged_run.h"

#include <algorithm>

#include "expanders/onnx/operands.h"
#include "expanders/onnx/sequence.h"
#include "expanders/support/axes.h"

namespace expander {

bool MergeType(std::optional<TensorType>& common, const TensorType& type) {
  if (!type.is_known()) return false;
  if (!common) common = type;
  Dims& shape = *common->shape;
  if (common->dtype != type.dtype || shape.size() != type.shape->size()) return false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != (*type.shape)[axis]) shape[axis] = kVaries;
  }
  return true;
}

std::optional<TensorType> CommonType(const NodePtrList& members) {
  std::optional<TensorType> common;
  for (const NodePtr& member : members) {
    if (IsUnavailable(member)) return {};
    const NodePtr& tensor = IsSequence(member) ? member->members()->front() : member;
    TensorType type = tensor->type();
    if (IsSequence(member))
      type.shape = IsRagged(member) ? member->members()->back()->contents() : DimsFrom(tensor, 1);
    if (!MergeType(common, type)) return {};
  }
  return common;
}

RaggedRun RaggedRun::OfMember(const IrBuilder* ib, const NodePtr& member) {
  if (IsRagged(member)) return {ib, member->members()->at(0), member->members()->at(1), {}};
  const NodePtr stack = AsStack(ib, member);
  Dims row = DimsFrom(stack, 1);
  Dims step(row.size() + 1, 0);
  step.front() = Product(row);
  row.insert(row.begin(), 0);
  const NodePtr table =
      ib->Unsqueeze(ib->Iota(stack->dim(0)), 1) * ib->Sizes(step) + ib->Sizes(row);
  return {ib, Flattened(ib, stack), table, {}};
}

RaggedRun RaggedRun::Of(const IrBuilder* ib, const NodePtrList& members, const TensorType& common) {
  if (members.empty()) {
    return {ib, ib->Full({0}, 0, common.dtype),
            ib->Full({0, std::ssize(*common.shape) + 1}, 0, DType::kI64), *common.shape};
  }
  NodePtrList elements;
  NodePtrList tables;
  SymInt offset = 0;
  for (const NodePtr& member : members) {
    const RaggedRun part = OfMember(ib, member);
    elements.push_back(part.elements_);
    tables.push_back(part.ShiftedTable(offset));
    offset = offset + part.elements_->dim(0);
  }
  return {ib, ib->Concat(elements, 0), ib->Concat(tables, 0), *common.shape};
}

NodePtr RaggedRun::Column(int64_t i) const {
  return ib_->Squeeze(ib_->Slice(table_, 1, i, i + 1), 1);
}

NodePtr RaggedRun::ShiftedTable(const SymInt& offset) const {
  Dims shift(table_->dim(1).constant(), 0);
  shift.front() = offset;
  return offset == 0 ? table_ : table_ + ib_->Sizes(shift);
}

Dims RaggedRun::ShapeAt(const NodePtr& position, Dims common) const {
  if (std::ranges::count(common, SymInt(kVaries)) == 0) return common;
  const Dims row = ExtentsIn(ib_, ib_->Gather(table_, position, 0), "a row", common.size() + 1);
  for (size_t axis = 0; axis < common.size(); ++axis) {
    if (common[axis] == kVaries) common[axis] = row[axis + 1];
  }
  return common;
}

NodePtr RaggedRun::At(const NodePtr& position) const {
  const Dims shape = ShapeAt(position, common_);
  const NodePtr start = ib_->Gather(Column(0), position, 0);
  return ib_->Reshape(ib_->Gather(elements_, ib_->Iota(Product(shape)) + start, 0), shape);
}

RaggedRun RaggedRun::Part(const SymInt& first, const SymInt& last) const {
  const NodePtr bounds = ib_->Concat({Column(0), ib_->Sizes(elements_->shape())}, 0);
  const Dims span = ExtentsIn(ib_, ib_->Gather(bounds, ib_->Sizes({first, last}), 0), "a span", 2);
  return {ib_, ib_->Slice(elements_, 0, span[0], span[1]),
          ib_->Slice(ShiftedTable(-span[0]), 0, first, last), common_};
}

NodePtr RaggedRun::Stacked(int64_t axis) const {
  Dims shape = ShapeAt(ib_->Scalar(0, DType::kI64), common_);
  shape.insert(shape.begin(), count());
  return ib_->MoveAxis(ib_->Reshape(elements_, shape), 0, axis);
}

NodePtr RaggedRun::Concatenated(int64_t axis) const {
  axis = NormalizeAxis(axis, std::ssize(common_));
  if (common_[axis] != kVaries) return MergeWithNext(ib_, Stacked(axis), axis);
  const NodePtr lengths = Column(axis + 1);
  Dims shape = common_;
  const SymInt length = shape[axis] =
      Max(SizeIn(ib_, ib_->ReduceSum(lengths, 0, false), "a length"), 0);
  shape = ShapeAt(ib_->Scalar(0, DType::kI64), shape);
  const SymInt outer = Product({shape.begin(), shape.begin() + axis});
  if (outer == 1) return ib_->Reshape(elements_, shape);

  // Each tensor is `outer` rows of slices. Counting the tensors that end at or before a position
  // along the axis gives the one that it comes from.
  const NodePtr ends = ib_->Cumulate(lengths, 0, "add");
  const NodePtr marks =
      ib_->TensorScatterAdd(ib_->Full({length + 1}, 0, DType::kI64), ib_->Unsqueeze(ends, 1),
                            ib_->Full({count()}, 1, DType::kI64));
  const NodePtr owner = ib_->Cumulate(ib_->Slice(marks, 0, 0, length), 0, "add");
  const NodePtr begin = ib_->Gather(ends - lengths, owner, 0);
  const NodePtr row = ib_->Unsqueeze(ib_->Iota(outer), 1);
  const NodePtr source =
      begin * (outer - 1) + row * ib_->Gather(lengths, owner, 0) + ib_->Iota(length);
  const SymInt inner = Product({shape.begin() + axis + 1, shape.end()});
  return ib_->Reshape(ib_->Gather(ib_->Reshape(elements_, {outer * length, inner}), source, 0),
                      shape);
}

}  // namespace expander
