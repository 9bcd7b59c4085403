// The ATen ops whose results share the memory of their first operand, and how to undo each.
#ifndef EXPANDER_TORCH_VIEWS_H_
#define EXPANDER_TORCH_VIEWS_H_

#include <cstddef>
#include <memory>

#include "torch/graph_writer.h"
#include "torch/tensor_meta.h"

namespace expander::torch_io {

// Whether a result of `call` is a view. Some ops copy or not by the layout of their operand.
bool GivesView(const Operation& call, const TensorMeta& operand, const TensorMeta& result);

// One result of a call for which `GivesView` holds.
struct View {
  std::shared_ptr<const Operation> call;
  size_t result = 0;

  ValueId TakeFrom(GraphWriter& writer, ValueId whole) const;
  // `whole`, of `dtype`, with `part` in place of what the view shows.
  ValueId PutInto(GraphWriter& writer, ValueId whole, DType dtype, ValueId part) const;
};

}  // namespace expander::torch_io

#endif  // EXPANDER_TORCH_VIEWS_H_
