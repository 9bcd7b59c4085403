#include "audit/sweep.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "audit/ulp.h"

namespace expander {
namespace {

std::vector<double> EdgeValues(DType dtype) {
  const auto [epsilon, smallest, largest] = LimitsOf(dtype);
  using Limits = std::numeric_limits<double>;
  std::vector<double> edges = {0, 0.5, 2, 3, 10, 100, 1000, std::numbers::pi / 2, std::numbers::pi};
  edges.insert(edges.end(),
               {1, 1 - epsilon / 2, 1 + epsilon, Limits::infinity(), Limits::quiet_NaN()});
  // Where a value, its square or its exponential reaches a limit.
  for (const double limit : {epsilon, 1 / epsilon, smallest, largest}) {
    for (const double edge : {limit, std::sqrt(limit), std::abs(std::log(limit))}) {
      edges.insert(edges.end(), {edge, edge * 1.004, edge * 1.1});
    }
  }
  for (size_t i = edges.size(); i-- > 0;) edges.push_back(-edges[i]);
  return edges;
}

}  // namespace

double Sweep::Between(double low, double high) {
  return low + (high - low) * std::ldexp(static_cast<double>(bits_() >> 11), -53);
}

double Sweep::AnySize(DType dtype) {
  const FloatLimits limits = LimitsOf(dtype);
  const double size =
      std::exp2(Between(std::log2(limits.smallest_normal), std::log2(limits.largest)));
  return Sign() * size;
}

Tensor Sweep::Draw(Kind kind, DType dtype, const ShapeVector& shape) {
  const std::vector<double> edges = EdgeValues(dtype);
  const double bound = std::exp2(Between(0, 7));
  const double size = AnySize(dtype);
  const double mean = std::pow(LimitsOf(dtype).epsilon, -Between(0, 1));
  const auto draw = [&] {
    switch (kind) {
      case Kind::kOrdinary:
        return Between(-bound, bound);
      case Kind::kEdges:
        return edges[bits_() % edges.size()];
      case Kind::kAnySize:
        return AnySize(dtype);
      case Kind::kCommonSize:
        return size * Between(-1, 1);
      case Kind::kLargeMean:
        break;
    }
    return std::copysign(mean, size) + Between(-1, 1);
  };
  Tensor tensor = Tensor::Uninitialized(dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.SetDouble(i, draw());
  return tensor;
}

}  // namespace expander
