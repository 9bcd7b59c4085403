#include "expanders/onnx/flattening.h"

#include <algorithm>

#include "expanders/onnx/ragged_run.h"
#include "expanders/onnx/sequence.h"

namespace expander {
namespace {

// A symbol may not be in scope on the other side.
TensorType WithSymbolsAs(TensorType type, int64_t size) {
  if (!type.shape) return type;
  std::ranges::replace_if(*type.shape, [](const SymInt& dim) { return !dim.is_constant(); }, size);
  return type;
}

}  // namespace

bool Flattening::Layout::WidenFor(const NodePtr& value) {
  const NodePtr element = ElementOf(value);
  const bool absent = element->dtype() == DType::kNone;
  optional |= absent || element != value;
  if (absent) return true;
  if (!IsSequence(element)) {
    if (kind != Kind::kAbsent) return kind == Kind::kTensor;
    kind = Kind::kTensor;
    types = {WithSymbolsAs(element->type(), 0)};
    return true;
  }
  if (kind == Kind::kTensor) return false;

  const NodePtrList& members = *element->members();
  if (!members.empty()) {
    const std::optional<TensorType> own = CommonType(members);
    has_common = has_common && own && MergeType(common, WithSymbolsAs(*own, kVaries));
  }
  if (kind == Kind::kAbsent) {
    kind = Kind::kTuple;
    for (const NodePtr& member : members) types.push_back(WithSymbolsAs(member->type(), 0));
  }
  if (members.size() != types.size() || std::ranges::any_of(members, IsSequence))
    kind = Kind::kRagged;
  return kind == Kind::kTuple || has_common;
}

bool Flattening::Layout::Covers(const Layout& other) const {
  return kind == other.kind && optional == other.optional &&
         (kind != Kind::kRagged || common == other.common);
}

bool Flattening::IsStale() const {
  return layouts_ && !std::ranges::equal(*layouts_, wanted_, &Layout::Covers);
}

bool Flattening::Retry() {
  if (failed_ || !IsStale()) return false;
  layouts_.reset();
  return true;
}

NodePtrList Flattening::Flatten(const NodePtrList& values) {
  if (wanted_.empty()) wanted_.resize(values.size());
  Require(values.size() == wanted_.size(), "expected ", wanted_.size(), " values, but found ",
          values.size());
  for (size_t i = 0; i < values.size(); ++i) failed_ |= !wanted_[i].WidenFor(values[i]);
  if (!layouts_) layouts_ = failed_ ? std::vector<Layout>(values.size()) : wanted_;
  const bool fits = !failed_ && !IsStale();
  NodePtrList tensors;
  for (size_t i = 0; i < values.size(); ++i)
    Append((*layouts_)[i], fits ? values[i] : ib_->None(), tensors);
  return tensors;
}

void Flattening::Append(const Layout& layout, const NodePtr& value, NodePtrList& tensors) const {
  if (layout.optional) tensors.push_back(PresenceOf(ib_, value));
  const NodePtr element = ElementOf(value);
  const bool absent = element->dtype() == DType::kNone;
  const NodePtrList members = absent                ? NodePtrList()
                              : IsSequence(element) ? *element->members()
                                                    : NodePtrList{element};
  if (layout.kind == Layout::Kind::kRagged) {
    const RaggedRun run = RaggedRun::Of(ib_, members, *layout.common);
    tensors.insert(tensors.end(), {run.elements(), run.table()});
    return;
  }
  for (size_t i = 0; i < layout.types.size(); ++i) {
    const TensorType& type = layout.types[i];
    Require(!absent || type.is_known(), "expected a tensor of known rank, but found ", type);
    tensors.push_back(absent ? ib_->Full(*type.shape, 0, type.dtype) : members[i]);
  }
}

NodePtrList Flattening::Rebuild(std::span<const NodePtr> tensors) const {
  NodePtrList values;
  auto next = tensors.begin();
  for (const Layout& layout : layouts_.value()) {
    const NodePtr present = layout.optional ? *next++ : nullptr;
    const auto first = next;
    next += layout.kind == Layout::Kind::kRagged ? 2 : std::ssize(layout.types);
    NodePtr value = ib_->None();
    if (layout.kind == Layout::Kind::kTensor) value = *first;
    if (layout.kind == Layout::Kind::kTuple) value = ib_->Sequence({first, next});
    if (layout.kind == Layout::Kind::kRagged)
      value = ib_->Sequence({RaggedRun(ib_, first[0], first[1], *layout.common->shape).AsMember()});
    values.push_back(present && layout.kind != Layout::Kind::kAbsent ? Maybe(ib_, present, value)
                                                                     : value);
  }
  values.insert(values.end(), next, tensors.end());
  return values;
}

}  // namespace expander
