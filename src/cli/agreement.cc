#include "cli/agreement.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "cli/comparison.h"
#include "cli/statistics.h"
#include "fmt/format.h"

namespace expander::cli {
namespace {

// A mask only has to be negative enough for its exponential to vanish.
constexpr double kMaskInSource = -1e8;
constexpr double kMaskWhenNarrowed = -9e3;

std::set<DType> HalvesIn(const Graph& graph) {
  std::set<DType> dtypes;
  for (const ValueInfo& value : graph.values) {
    if (IsFloat(value.type.dtype) && BitWidth(value.type.dtype) == 16)
      dtypes.insert(value.type.dtype);
  }
  return dtypes;
}

}  // namespace

Agreement::Agreement(const Graph& source, const std::vector<const Graph*>& chain) {
  constexpr size_t kNodesOfADeepModel = 100;
  deep_ = SizeOf(source).nodes >= kNodesOfADeepModel;
  const std::set<DType> own = HalvesIn(source);
  for (const Graph* graph : chain) {
    for (const DType dtype : HalvesIn(*graph)) {
      if (!own.contains(dtype)) narrowed_to_ = dtype;
    }
  }
  coarse_ = narrowed_to_ || !own.empty() || std::ranges::any_of(OpsIn(source), [](const auto& op) {
              return op.first.find("Quantize") != std::string::npos ||
                     op.first.find("QLinear") != std::string::npos;
            });
}

std::optional<Divergence> Agreement::Compare(const Tensor& actual, const Tensor& expected) const {
  if (actual.size() != expected.size()) return Divergence{*Difference(actual, expected, {})};
  const DType dtype = expected.dtype();
  // Integers that were quantised may be a step off too.
  const bool inexact = IsFloat(dtype) || (coarse_ && IsInteger(dtype) && BitWidth(dtype) <= 8);
  Tensor found = actual.Reshaped(expected.shape()).Converted(inexact ? DType::kF64 : dtype);
  if (!inexact) {
    const auto difference = Difference(found, expected, {});
    return difference ? std::optional(Divergence{*difference}) : std::nullopt;
  }

  // Two right formulas round differently, and by an amount that goes with the size of the terms
  // rather than of their sum. The tensor's magnitude stands in for that.
  std::vector<double> values = found.ToDoubles();
  double largest = 0;
  double mean = 0;
  bool overflows = false;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double value = expected.GetDouble(i);
    if (narrowed_to_ && value <= kMaskInSource && values[i] <= kMaskWhenNarrowed) values[i] = value;
    if (!std::isfinite(value) || (value <= kMaskInSource && values[i] == value)) continue;
    overflows |= !std::isfinite(values[i]);
    largest = std::max(largest, std::abs(value));
    mean += std::abs(value) / static_cast<double>(expected.size());
  }
  const double rtol = dtype == DType::kF64 ? 1e-6 : 1e-4;
  const Tolerance tolerance = coarse_ ? Tolerance{0, 3e-2 * largest}
                              : deep_ ? Tolerance{0, rtol * largest}
                                      : Tolerance{rtol, rtol * mean};
  const DType shown = dtype == DType::kF64 ? dtype : DType::kF32;
  const auto difference = Difference(Tensor::FromDoubles(shown, expected.shape(), values),
                                     expected.Converted(shown), tolerance);
  if (!difference) return {};
  return Divergence{
      overflows ? fmt::format("{}; the source reaches {:.3g}", *difference, largest) : *difference,
      overflows};
}

}  // namespace expander::cli
