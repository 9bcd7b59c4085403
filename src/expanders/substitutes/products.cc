// Matrix products as other ops, and other ops as matrix products.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "expanders/substitutes/axis_groups.h"
#include "expanders/support/axes.h"
#include "expanders/support/constants.h"
#include "expanders/support/matrices.h"

namespace expander {
namespace {

constexpr int64_t kMostProducts = 64;

bool Transposes(const IrBuilder* ib) {
  return ib->attr<bool>("transpose_a") || ib->attr<bool>("transpose_b");
}

REG_EXPANDER_FUNC("MatMul").AsForm("untransposed").SetOrder(kRestated + 1).SetBody(BODYFUNC(ib) {
  if (!Transposes(ib)) return {};
  return ib->EmitWhole("MatMul", {Factor(ib, 0), Factor(ib, 1)});
});

// For a device that wants its weights on the right.
REG_EXPANDER_FUNC("MatMul").AsForm("mirrored").SetOrder(kRestated + 2).SetBody(BODYFUNC(ib) {
  if (Transposes(ib) || !IsConstant(ib->input(0)) || IsConstant(ib->input(1))) return {};
  const NodePtrList y = ib->EmitWhole(
      "MatMul", {TransposedMatrices(ib, ib->input(1)), TransposedMatrices(ib, ib->input(0))});
  return y.empty() ? y : NodePtrList{TransposedMatrices(ib, y.front())};
});

// Each row is an image of one pixel.
REG_EXPANDER_FUNC("MatMul").AsForm("as Conv").SetOrder(kBorrowed).SetBody(BODYFUNC(ib) {
  const auto& b = ib->input(1);
  if (Product(DimsBefore(b, -2)) != 1) return {};
  const NodePtr a = Factor(ib, 0);
  const NodePtr filters = ib->attr<bool>("transpose_b") ? b : TransposedMatrices(ib, b);
  const NodePtrList y =
      ib->EmitWhole("Convolution", {WithTrailingAxes(ib, AsMatrix(ib, a, a->rank() - 1), 2),
                                    ib->Reshape(filters, Joined({DimsFrom(filters, -2), {1, 1}}))});
  const Dims batch = BroadcastShapes(DimsBefore(a, -2), DimsBefore(b, -2));
  return ReshapedTo(ib, y, Joined({batch, {a->dim(-2), filters->dim(-2)}}));
});

REG_EXPANDER_FUNC("MatMul").AsForm("one by one").SetOrder(kBorrowed + 1).SetBody(BODYFUNC(ib) {
  const Dims batch = BroadcastShapes(DimsBefore(ib->input(0), -2), DimsBefore(ib->input(1), -2));
  const SymInt count = Product(batch);
  if (!count.is_constant() || count.min() < 2 || count.min() > kMostProducts) return {};
  NodePtrList stacks;
  for (const NodePtr& x : ib->inputs()) {
    const Dims matrix = DimsFrom(x, -2);
    stacks.push_back(
        ib->Reshape(ib->BroadcastTo(x, Joined({batch, matrix})), {count * matrix[0], matrix[1]}));
  }
  NodePtrList products;
  for (int64_t i = 0; i < count.constant(); ++i) {
    const auto matrix = [&](size_t operand) {
      const SymInt rows = ib->input(operand)->dim(-2);
      return ib->Slice(stacks[operand], 0, i * rows, (i + 1) * rows);
    };
    const NodePtrList y = ib->EmitWhole("MatMul", {matrix(0), matrix(1)}, ib->attrs());
    if (y.empty()) return {};
    products.push_back(y.front());
  }
  return {ib->Reshape(ib->Concat(products, 0), Joined({batch, products.front()->shape()}))};
});

// A row of the matrix is 1 at its index, and 0 elsewhere. An infinity anywhere in the table would
// spoil every result.
NodePtrList OneHotProduct(const IrBuilder* ib) {
  const auto& x = ib->input(0);
  const auto axis = ib->attr<int64_t>("axis");
  const NodePtr index = ib->Unsqueeze(Flattened(ib, ib->Cast(ib->input(1), DType::kI64)), 1);
  const NodePtr chosen =
      ib->Equal(ib->Select(index < 0, index + x->dim(axis), index), ib->Iota(x->dim(axis)));
  return {ib->Reshape(MixedAlong(ib, x, axis, ib->Cast(chosen, x->dtype())),
                      Joined({DimsBefore(x, axis), ib->input(1)->shape(), DimsFrom(x, axis + 1)}))};
}

REG_EXPANDER_FUNC("Gather").AsAlternative("as a product").SetOrder(-1).SetBody(BODYFUNC(ib) {
  if (!IsFloat(ib->input(0)->dtype()) || !IsConstant(ib->input(0))) return {};
  const Tensor table = ib->ConstantIn(ib->input(0));
  for (int64_t i = 0; i < table.size(); ++i) {
    if (!std::isfinite(table.GetDouble(i))) return ib->Decline("the table is not finite");
  }
  return OneHotProduct(ib);
});

REG_EXPANDER_FUNC("Gather").AsPlain().SetBody(BODYFUNC(ib) {
  constexpr int64_t kMostSlices = 8;
  if (!IsFloat(ib->input(0)->dtype())) return {};
  if (IsConstant(ib->input(1))) {
    const ShapeVector indices = ib->IntsIn(ib->input(1));
    if (RepeatsOf(indices, ib->input(0)->dim(ib->attr<int64_t>("axis"))) > 0 ||
        std::ssize(RunsOf(indices)) <= kMostSlices) {
      return ib->Decline("slices will do");
    }
  }
  return OneHotProduct(ib);
});

REG_EXPANDER_FUNC("Cumulate").AsPlain().SetBody(BODYFUNC(ib) {
  const auto& x = ib->input(0);
  const auto axis = ib->attr<int64_t>("axis");
  if (!IsFloat(x->dtype()) || ib->attr<std::string>("combine") != "add" ||
      !x->dim(axis).is_constant() || x->dim(axis).constant() > kLongestMixedAxis) {
    return {};
  }
  const int64_t length = x->dim(axis).constant();
  Tensor triangle(x->dtype(), {length, length});
  for (int64_t row = 0; row < length; ++row) {
    for (int64_t column = 0; column <= row; ++column) triangle.SetDouble(row * length + column, 1);
  }
  return {MixedAlong(ib, x, axis, ib->Value(triangle))};
});

}  // namespace
}  // namespace expander
