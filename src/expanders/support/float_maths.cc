#include "expanders/support/float_maths.h"

#include <cmath>
#include <iterator>

namespace expander {

FloatLayout LayoutOf(const NodePtr& x) {
  switch (x->dtype()) {
    case DType::kF16:
      return {10, 15, DType::kI16};
    case DType::kBF16:
      return {7, 127, DType::kI16};
    case DType::kF32:
      return {23, 127, DType::kI32};
    case DType::kF64:
      return {52, 1023, DType::kI64};
    default:
      Fail("expected a float operand, but found ", x->type());
  }
}

const NodePtr& FloatInput(const IrBuilder* ib) {
  LayoutOf(ib->input(0));
  return ib->input(0);
}

std::optional<Tensor> KnownScalar(const NodePtr& x) {
  const ValuePtr value = x->GetValue();
  if (!value || Product(x->shape()) != 1) return std::nullopt;
  return value.as<Tensor>();
}

double TwoTo(int n) { return std::ldexp(1.0, n); }

NodePtr RepeatedProduct(const IrBuilder* ib, const NodePtr& a, int64_t count) {
  if (count <= 1) return count == 1 ? a : ib->Full(a->shape(), 1, a->dtype());
  const auto even_part = RepeatedProduct(ib, a * a, count / 2);
  return count % 2 == 0 ? even_part : even_part * a;
}

NodePtr Horner(const IrBuilder* ib, const Series& series, const NodePtr& x) {
  const auto& terms = x->dtype() == DType::kF64 ? series.f64 : series.f32;
  NodePtr sum;
  for (auto term = std::rbegin(terms); term != std::rend(terms); ++term) {
    sum = sum ? ib->Fma(sum, x, *term) : ib->Scalar(*term, x->dtype());
  }
  return sum;
}

NodePtr OddSeries(const IrBuilder* ib, const Series& series, const NodePtr& x) {
  const auto square = x * x;
  return ib->Fma(square * Horner(ib, series, square), x, x);
}

NodePtr FlipSign(const IrBuilder* ib, const NodePtr& y, const NodePtr& x) {
  return ib->Select(x < 0, -y, y);
}

NodePtr OddFrom(const IrBuilder* ib, const NodePtr& y, const NodePtr& x) {
  return ib->Select(ib->Equal(x, 0), x, FlipSign(ib, y, x));
}

NodePtr SignBit(const IrBuilder* ib, const NodePtr& x) { return (x < 0) | (ib->Reciprocal(x) < 0); }

NodePtr IsOdd(const IrBuilder* ib, const NodePtr& n) {
  return ib->Fma(ib->Floor(n * 0.5), -2, n) >= 1;
}

SplitConstant Ln2For(const NodePtr& x) {
  if (x->dtype() == DType::kF64) return {0x1.62e42ffp-1, -4.2009150726810846e-11};
  return {0x1.62ep-1, 3.1946184945309415e-05};
}

}  // namespace expander
