// NumPy's advanced indexing: one optional integer tensor for each leading axis.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "expander/ir_builder.h"
#include "expanders/support/conventions.h"

namespace expander {
namespace {

NodePtr Unpermute(const IrBuilder* ib, const NodePtr& x, const ShapeVector& order) {
  ShapeVector inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<int64_t>(i);
  return ib->Transpose(x, inverse);
}

// Indexing restated for `GatherND` and `Scatter`, which address leading axes only.
struct Subscript {
  // The indexed axes of x, then the others.
  ShapeVector input_order;
  // The broadcast indices, as tuples along a last axis.
  NodePtr tuples;
  // The shape of x[indices].
  Dims shape;
  // The axes of x[indices] that come from the indices, then the others.
  ShapeVector result_order;
};

// The indices are the operands from `first` on.
Subscript ReadSubscript(const IrBuilder* ib, const NodePtr& x, size_t first) {
  const auto count = static_cast<int64_t>(ib->inputs().size() - first);
  Require(count <= x->rank(), "found ", count, " indices for ", x->type());
  NodePtrList indices;
  ShapeVector indexed;
  ShapeVector whole;
  Dims index_shape;
  Subscript subscript;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (!ib->has_input(first + axis)) {
      whole.push_back(axis);
      subscript.shape.push_back(x->dim(axis));
      continue;
    }
    const NodePtr& index = indices.emplace_back(ib->input(first + axis));
    Require(IsInteger(index->dtype()) && !IsUnsigned(index->dtype()),
            "indices must be signed integers, but found ", index->type());
    indexed.push_back(axis);
    index_shape = BroadcastShapes(index_shape, index->shape());
  }
  Require(!indexed.empty(), "expected at least one index tensor");

  subscript.input_order = indexed;
  subscript.input_order.insert(subscript.input_order.end(), whole.begin(), whole.end());
  for (NodePtr& index : indices) {
    index = ib->Unsqueeze(ib->BroadcastTo(ib->Cast(index, DType::kI64), index_shape), -1);
  }
  subscript.tuples = ib->Concat(indices, -1);

  const bool adjacent = indexed.back() - indexed.front() + 1 == std::ssize(indexed);
  const int64_t position = adjacent ? indexed.front() : 0;
  subscript.shape.insert(subscript.shape.begin() + position, index_shape.begin(),
                         index_shape.end());
  subscript.result_order = AxesBetween(0, std::ssize(subscript.shape));
  const auto axes = subscript.result_order.begin();
  std::rotate(axes, axes + position, axes + position + std::ssize(index_shape));
  return subscript;
}

REG_EXPANDER_FUNC("Index").Takes("x, indices...").SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const Subscript subscript = ReadSubscript(ib, x, 1);
  if (subscript.tuples->dim(-1) == 1) {
    const int64_t axis = subscript.input_order.front();
    return {ib->Gather(x, ib->input(1 + axis), axis)};
  }
  const auto gathered =
      ib->Apply("GatherND", {ib->Transpose(x, subscript.input_order), subscript.tuples});
  return {Unpermute(ib, gathered, subscript.result_order)};
});

// A copy of x in which `values` are combined into x[indices], as by `Scatter`.
REG_EXPANDER_FUNC("IndexPut")
    .Takes(R"(x, values, indices...; combine="assign")")
    .SetBody(BODYFUNC(ib) {
      const auto& x = ib->input(0);
      const Subscript subscript = ReadSubscript(ib, x, 2);
      const auto values = ib->BroadcastTo(ib->input(1), subscript.shape);
      const auto updated = ib->Scatter(ib->Transpose(x, subscript.input_order), subscript.tuples,
                                       ib->Transpose(values, subscript.result_order),
                                       ib->attr<std::string>("combine"));
      return {Unpermute(ib, updated, subscript.input_order)};
    });

}  // namespace
}  // namespace expander
