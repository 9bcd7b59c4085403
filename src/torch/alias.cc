#include "torch/alias.h"

#include <utility>
#include <vector>

#include "llvm/ADT/STLExtras.h"

namespace expander::torch_io {

Alias::Alias(ValueId value, TensorMeta meta, Alias& parent, View view)
    : meta_(std::move(meta)),
      value_(value),
      version_(parent.version_),
      base_(parent.base_),
      parent_(&parent),
      view_(std::move(view)) {}

ValueId Alias::Read(GraphWriter& writer) {
  std::vector<Alias*> stale;
  for (Alias* alias = this; alias->version_ != base_->version_; alias = alias->parent_)
    stale.push_back(alias);
  for (Alias* alias : llvm::reverse(stale)) {
    alias->value_ = alias->view_.TakeFrom(writer, alias->parent_->value_);
    alias->version_ = base_->version_;
  }
  return value_;
}

void Alias::Write(GraphWriter& writer, ValueId value) {
  if (parent_ != nullptr) parent_->Read(writer);
  const size_t version = base_->version_ + 1;
  for (Alias* alias = this; alias != nullptr; alias = alias->parent_) {
    alias->value_ = value;
    alias->version_ = version;
    if (const Alias* parent = alias->parent_)
      value = alias->view_.PutInto(writer, parent->value_, parent->meta_.dtype, value);
  }
}

}  // namespace expander::torch_io
