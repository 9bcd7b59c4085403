#include "cli/comparison.h"

#include <cmath>
#include <cstdint>

#include "expander/error.h"
#include "fmt/format.h"
#include "support/coordinates.h"

namespace expander::cli {
namespace {

bool ElementsAgree(const Tensor& actual, const Tensor& expected, int64_t i, Tolerance tolerance) {
  if (!IsFloat(expected.dtype())) return actual.GetInt(i) == expected.GetInt(i);
  const double a = actual.GetDouble(i);
  const double e = expected.GetDouble(i);
  if (!std::isfinite(a) || !std::isfinite(e)) return a == e || (std::isnan(a) && std::isnan(e));
  return std::abs(a - e) <= tolerance.atol + tolerance.rtol * std::abs(e);
}

std::string ElementText(const Tensor& tensor, int64_t i) {
  if (tensor.dtype() == DType::kF64) return Text(tensor.GetDouble(i));
  if (IsFloat(tensor.dtype())) return fmt::format("{}", static_cast<float>(tensor.GetDouble(i)));
  return IsUnsigned(tensor.dtype()) ? Text(static_cast<uint64_t>(tensor.GetInt(i)))
                                    : Text(tensor.GetInt(i));
}

}  // namespace

std::optional<std::string> Difference(const Tensor& actual, const Tensor& expected,
                                      Tolerance tolerance) {
  if (actual.type() != expected.type()) {
    return Text("expected ", expected.type(), ", but found ", actual.type());
  }
  int64_t count = 0;
  int64_t first = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (!ElementsAgree(actual, expected, i, tolerance) && count++ == 0) first = i;
  }
  if (count == 0) return std::nullopt;
  return Text("at ", CoordinatesOf(first, expected.shape()), " expected ",
              ElementText(expected, first), ", but found ", ElementText(actual, first), " (", count,
              " of ", expected.size(), " elements differ)");
}

}  // namespace expander::cli
