// PyTorch's tensors share memory and are written to, and a graph's values do neither. An `Alias` is
// such a tensor: a base that owns its memory, or a view of another alias. A write is undone view by
// view into a new value of the base, from which the other views are taken again when next read.
#ifndef EXPANDER_TORCH_ALIAS_H_
#define EXPANDER_TORCH_ALIAS_H_

#include <cstddef>
#include <utility>

#include "torch/graph_writer.h"
#include "torch/tensor_meta.h"
#include "torch/views.h"

namespace expander::torch_io {

class Alias {
 public:
  // A base.
  Alias(ValueId value, TensorMeta meta) : meta_(std::move(meta)), value_(value) {}
  // `parent` has been read since its last change, and must outlive the view.
  Alias(ValueId value, TensorMeta meta, Alias& parent, View view);
  Alias(const Alias&) = delete;
  Alias& operator=(const Alias&) = delete;

  const TensorMeta& meta() const { return meta_; }
  Alias& base() { return *base_; }
  bool is_written() const { return base_->version_ > 0; }

  ValueId Read(GraphWriter& writer);
  // `value` has the type of this alias.
  void Write(GraphWriter& writer, ValueId value);

 private:
  TensorMeta meta_;
  ValueId value_;
  // Of the base: the number of writes. Of a view: that number when `value_` was right.
  size_t version_ = 0;
  Alias* base_ = this;
  Alias* parent_ = nullptr;
  View view_;
};

}  // namespace expander::torch_io

#endif  // EXPANDER_TORCH_ALIAS_H_
