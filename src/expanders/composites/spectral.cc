// Fourier transforms, and the windows and filter banks that go with them.
#include <cmath>
#include <numbers>
#include <vector>

#include "expander/ir_builder.h"
#include "expanders/support/axes.h"
#include "expanders/support/conventions.h"
#include "expanders/support/float_maths.h"

namespace expander {
namespace {

// cos(2 pi k / n), for k >= 0. The angle is reduced in integers, so it is accurate for any k, and
// quarter turns give exactly 0 and 1.
NodePtr CosOfTurns(const IrBuilder* ib, const NodePtr& k, const SymInt& n, DType dtype) {
  const auto phase = ib->Rem(k, n);
  const auto to_quarter = n - 4 * ib->Minimum(phase, n - phase);
  const auto sine =
      ib->Sin(ib->Cast(to_quarter, dtype) / CountAs(ib, n, dtype) * (std::numbers::pi / 2));
  return ib->Select(ib->Equal(ib->Abs(to_quarter), n), ib->Cast(to_quarter / n, dtype), sine);
}

// `im` is null for a real value.
struct Signal {
  NodePtr re;
  NodePtr im;

  template <typename Function>
  Signal Map(const Function& function) const {
    return {function(re), im ? function(im) : im};
  }
  // `product` is any that is linear in each factor.
  template <typename Product>
  Signal Times(const Signal& other, const Product& product) const {
    if (!im) return {product(re, other.re), product(re, other.im)};
    return {product(re, other.re) - product(im, other.im),
            product(re, other.im) + product(im, other.re)};
  }
};

struct Transform {
  const IrBuilder* ib;
  DType dtype;
  bool inverse;

  // [j, k] is the n-th root of unity to the power j * k. Sines are cosines a quarter turn on.
  Signal Roots(const SymInt& rows, const SymInt& columns, const SymInt& n) const {
    const auto power = ib->Unsqueeze(ib->Iota(rows), 1) * ib->Iota(columns);
    return {CosOfTurns(ib, power, n, dtype),
            CosOfTurns(ib, 4 * power + (inverse ? 3 : 1) * n, 4 * n, dtype)};
  }

  // A factor near the square root of a length that is too long for one matrix, or 1.
  static int64_t SplitOf(const SymInt& n) {
    constexpr int64_t kLongestDirect = 512;
    if (!n.is_constant() || n.constant() <= kLongestDirect) return 1;
    auto factor = static_cast<int64_t>(std::sqrt(n.constant()));
    while (n.constant() % factor != 0) --factor;
    return factor;
  }

  // The first `bins` terms of the length-n transform of each row of x, which has n or fewer
  // columns.
  Signal Rows(const Signal& x, const SymInt& n, const SymInt& bins) const {
    const int64_t a = SplitOf(n);
    if (a == 1) {
      return x.Times(Roots(x.re->dim(1), bins, n),
                     [&](const NodePtr& u, const NodePtr& v) { return ib->MatMul(u, v); });
    }
    // Cooley and Tukey's step: b transforms of length a, a twist, then a transforms of length b.
    const int64_t b = n.constant() / a;
    const SymInt rows = x.re->dim(0);
    const auto swapped = [&](const Signal& z, int64_t outer, int64_t inner, const Dims& shape) {
      return z.Map([&](const NodePtr& part) {
        return ib->Reshape(ib->MoveAxis(ib->Reshape(part, {rows, outer, inner}), 1, 2), shape);
      });
    };
    const Signal whole =
        x.Map([&](const NodePtr& part) { return PadAlong(ib, part, 1, 0, n - part->dim(1), 0); });
    const Signal twisted = Rows(swapped(whole, a, b, {rows * b, a}), a, a)
                               .Times(Roots(b, a, n), [&](const NodePtr& u, const NodePtr& v) {
                                 return ib->Reshape(u, {rows, b, a}) * v;
                               });
    return swapped(Rows(swapped(twisted, b, a, {rows * a, b}), b, b), a, b, {rows, n})
        .Map([&](const NodePtr& part) { return ib->Slice(part, 1, 0, bins); });
  }
};

// The last axis holds a real value, or a real and an imaginary part. `axis` is cut or filled with
// zeros to `length`. With `onesided`, the spectrum is the first half of a real signal's.
REG_EXPANDER_FUNC("Dft")
    .Takes("x; axis=-2, length?, inverse=false, onesided=false")
    .ComputeInF32()
    .SetBody(BODYFUNC(ib) {
      const int64_t axis = NormalizeAxis(ib->attr<int64_t>("axis"), ib->input(0)->rank());
      Require(axis < ib->input(0)->rank() - 1, "the last axis holds the parts of complex numbers");
      const auto x = ib->MoveAxis(FloatInput(ib), axis, -2);
      const int64_t parts = ib->StaticSize(x->dim(-1));
      Require(parts == 1 || parts == 2, "the last size must be 1 or 2, but is ", parts);
      const bool inverse = ib->attr<bool>("inverse");
      const bool onesided = ib->attr<bool>("onesided");
      const bool to_real = inverse && onesided;
      const SymInt natural = to_real ? 2 * (x->dim(-2) - 1) : x->dim(-2);
      const SymInt n = ib->attr("length") ? ib->attr<SymInt>("length") : natural;
      Require(n.max() > 0, "the length must be positive, but is ", n);
      Require(n.min() <= int64_t{1} << 48, "the length ", n, " is past the size of any tensor");
      const SymInt half = FloorDiv(n, 2) + 1;

      const auto part = [&](int64_t i) {
        const auto kept = ib->Slice(ib->Slice(x, -1, i, i + 1), -2, 0, to_real ? half : n);
        const auto rows = ib->Reshape(kept, {Product(DimsBefore(x, -2)), kept->dim(-2)});
        if (!to_real) return rows;
        // Each term also stands for its mirror image, unless it is its own.
        return ib->Select(ib->Equal(ib->Rem(2 * ib->Iota(rows->dim(1)), n), 0), rows, 2 * rows);
      };
      const SymInt bins = onesided && !inverse ? half : n;
      const Signal y = Transform{ib, x->dtype(), inverse}
                           .Rows({part(0), parts == 2 ? part(1) : NodePtr()}, n, bins)
                           .Map([&](const NodePtr& rows) {
                             return ib->Reshape(inverse ? rows / CountAs(ib, n, x->dtype()) : rows,
                                                Joined({DimsBefore(x, -2), {bins, 1}}));
                           });
      return {ib->MoveAxis(to_real ? y.re : ib->Concat({y.re, y.im}, -1), -2, axis)};
    });

// The sum over j of coefficients[j] * cos(2 pi j i / period), for each i below `size`.
REG_EXPANDER_FUNC("CosineWindow")
    .Takes("; size, coefficients, periodic=true, dtype=f32")
    .SetBody(BODYFUNC(ib) {
      const auto size = ib->attr<SymInt>("size");
      const SymInt period = Max(ib->attr<bool>("periodic") ? size : size - 1, 1);
      const DType real = WorkingFloat(ib->attr<DType>("dtype"));
      auto sum = ib->Full({size}, 0, real);
      int64_t j = 0;
      for (const double coefficient : ib->attr<std::vector<double>>("coefficients")) {
        sum = sum + coefficient * CosOfTurns(ib, ib->Iota(size) * j++, period, real);
      }
      return {ib->Cast(sum, ib->attr<DType>("dtype"))};
    });

// Triangles [bins, bands]: band i rises from edges[i] to 1 at edges[i + 1], then falls to
// edges[i + 2]. The edges are whole numbers of bins.
REG_EXPANDER_FUNC("TriangularFilters").Takes("edges; bins").SetBody(BODYFUNC(ib) {
  const auto& edges = ib->input(0);
  RequireRank(edges, "edges", 1);
  const auto from = [&](int64_t i) { return ib->Slice(edges, 0, i, edges->dim(0) - 2 + i); };
  const auto bin = ib->Unsqueeze(ib->Cast(ib->Iota(ib->attr<SymInt>("bins")), edges->dtype()), 1);
  const auto foot = ib->Select(bin < from(1), from(0), from(2));
  const auto width = ib->Maximum(ib->Abs(foot - from(1)), 1);
  return {ib->Maximum((width - ib->Abs(bin - from(1))) / width, 0)};
});

}  // namespace
}  // namespace expander
