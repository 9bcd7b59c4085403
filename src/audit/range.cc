// How large and how small its input may be before a graph, as lowered for a target, loses accuracy.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <optional>
#include <random>
#include <vector>

#include "audit/reference.h"
#include "audit/ulp.h"
#include "expander/audit.h"
#include "llvm/ADT/STLExtras.h"
#include "support/status.h"

namespace expander {
namespace {

// Box and Muller's method, since the library's distribution differs between machines.
std::vector<double> NormalValues(int64_t count, uint64_t seed) {
  std::mt19937_64 bits(seed);
  const auto uniform = [&] { return static_cast<double>((bits() >> 11) + 1) * 0x1p-53; };
  std::vector<double> values(count);
  for (double& value : values) {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    value = radius * std::cos(2 * std::numbers::pi * uniform());
  }
  return values;
}

// Absolute plus relative. Results that the dtype cannot hold do not count.
double WorstError(const Tensor& actual, const Tensor& expected) {
  const Tensor rounded = expected.Converted(actual.dtype());
  double worst = 0;
  for (int64_t i = 0; i < actual.size(); ++i) {
    if (!std::isfinite(rounded.GetDouble(i))) continue;
    const double exact = expected.GetDouble(i);
    const double error = std::abs(actual.GetDouble(i) - exact) / (1 + std::abs(exact));
    if (std::isnan(error)) return std::numeric_limits<double>::infinity();
    worst = std::max(worst, error);
  }
  return worst;
}

}  // namespace

absl::StatusOr<RangeAudit> AuditRange(const Graph& graph, const Graph& lowered,
                                      std::vector<Tensor> inputs, const Bindings& bindings) {
  return Catching([&] {
    const auto swept = std::ranges::find_if(inputs, IsArithmeticFloat, &Tensor::dtype);
    Require(swept != inputs.end() && swept->dtype() != DType::kF64,
            "a range is measured on an input of f16, bf16 or f32, and the first float is none");
    Executable subject = ValueOrThrow(Compile(lowered, Backend::kInterp));
    Executable reference =
        ValueOrThrow(Compile(Widened(Retypable(graph, inputs, bindings)), Backend::kInterp));
    const std::vector<double> normal = NormalValues(swept->size(), bindings.seed);
    // Empty where the input itself would overflow.
    const auto error_at = [&](double deviation) -> std::optional<double> {
      std::vector<double> values = normal;
      for (double& value : values) value *= deviation;
      *swept = Tensor::FromDoubles(swept->dtype(), swept->shape(), values);
      const auto is_infinite = [](double x) { return std::isinf(x); };
      if (std::ranges::any_of(swept->ToDoubles(), is_infinite)) return {};
      const std::vector<Tensor> actual = ValueOrThrow(subject.Run(inputs));
      const std::vector<Tensor> expected = ValueOrThrow(reference.Run(Widened(inputs)));
      double worst = 0;
      for (const auto& [a, b] : llvm::zip(actual, expected))
        worst = std::max(worst, WorstError(a, b));
      return worst;
    };

    const bool single = swept->dtype() == DType::kF32;
    RangeAudit audit{.error = *error_at(3), .tolerance = single ? 1e-5 : 1e-2};
    if (swept->dtype() == DType::kBF16) audit.tolerance = 1e-1;
    // Powers of ten, outwards from 1, as far as the dtype has normal numbers.
    const auto last_good = [&](int step) {
      const int most = swept->dtype() == DType::kF16 ? 4 : 37;
      double good = 0;
      for (int power = 0; std::abs(power) <= most; power += step) {
        const std::optional<double> error = error_at(std::pow(10.0, power));
        if (!error || *error > audit.tolerance) break;
        good = std::pow(10.0, power);
      }
      return good;
    };
    audit.least_deviation = last_good(-1);
    audit.greatest_deviation = last_good(1);
    return audit;
  });
}

}  // namespace expander
