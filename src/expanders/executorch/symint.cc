// ExecuTorch's symbolic integers. One is an i64 scalar whose contents are known as a size, so it
// costs no kernel and can size later tensors.
#include <cstddef>
#include <cstdint>

#include "expander/ir_builder.h"
#include "expanders/support/arguments.h"

namespace expander {
namespace {

SymInt SymIntInput(const IrBuilder* ib, size_t i) {
  const auto& x = ib->input(i);
  Require(IsInteger(x->dtype()), "expected an integer operand, but found ", x->type());
  return ib->SizesIn(AsScalar(ib, x, "a symint")).front();
}

NodePtrList SymIntResult(const IrBuilder* ib, const SymInt& value) {
  return {ib->Scalar(value, DType::kI64)};
}

REG_EXPANDER_FUNC("sym.size").Takes("x, dim").SetBody(BODYFUNC(ib) {
  return SymIntResult(ib, ib->input(0)->dim(KnownInput(ib, 1).as<int64_t>()));
});

REG_EXPANDER_FUNC("sym.add").Takes("a, b").SetBody(BODYFUNC(ib) {
  return SymIntResult(ib, SymIntInput(ib, 0) + SymIntInput(ib, 1));
});

REG_EXPANDER_FUNC("sym.sub").Takes("a, b").SetBody(BODYFUNC(ib) {
  return SymIntResult(ib, SymIntInput(ib, 0) - SymIntInput(ib, 1));
});

REG_EXPANDER_FUNC("sym.mul").Takes("a, b").SetBody(BODYFUNC(ib) {
  return SymIntResult(ib, SymIntInput(ib, 0) * SymIntInput(ib, 1));
});

REG_EXPANDER_FUNC("sym.floordiv").Takes("a, b").SetBody(BODYFUNC(ib) {
  return SymIntResult(ib, FloorDiv(SymIntInput(ib, 0), SymIntInput(ib, 1)));
});

// `Gather`, unlike a slice, refuses a position that the tensor does not have.
REG_EXPANDER_FUNC("et_vk.select_as_symint").Takes("x, dim, index").SetBody(BODYFUNC(ib) {
  NodePtr x = ib->input(0);
  Require(x->dtype() == DType::kI32 || x->dtype() == DType::kI64,
          "expected an i32 or i64 operand, but found ", x->type());
  const int64_t dim = NormalizeAxis(KnownInput(ib, 1).as<int64_t>(), x->rank());
  const SymInt index = SymIntInput(ib, 2);
  for (int64_t axis = x->rank() - 1; axis >= 0; --axis) {
    x = ib->Gather(x, ib->Scalar(axis == dim ? index : 0, DType::kI64), axis);
  }
  return SymIntResult(ib, ib->SizesIn(x).front());
});

}  // namespace
}  // namespace expander
