#include "ir/arg_sort.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

namespace expander {
namespace {

// Elements compare as their keys do.
uint64_t KeyOf(const Tensor& x, int64_t i) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if (!IsFloat(x.dtype())) return x.GetInt(i) ^ (IsUnsigned(x.dtype()) ? 0 : kSign);
  const double value = x.GetDouble(i);
  if (std::isnan(value)) return ~uint64_t{0};
  const auto magnitude = std::bit_cast<uint64_t>(std::abs(value));
  return value < 0 ? kSign - magnitude : kSign + magnitude;
}

}  // namespace

Tensor ArgSort(const Tensor& x, int64_t axis, bool descending) {
  Tensor order = Tensor::Uninitialized(DType::kI64, x.shape());
  if (x.size() == 0) return order;
  const int64_t count = x.shape()[axis];
  const int64_t step =
      std::reduce(x.shape().begin() + axis + 1, x.shape().end(), int64_t{1}, std::multiplies());
  std::vector<std::pair<uint64_t, int64_t>> line(count);
  for (int64_t n = 0; n < x.size() / count; ++n) {
    const int64_t first = n / step * step * count + n % step;
    for (int64_t k = 0; k < count; ++k) {
      const uint64_t key = KeyOf(x, first + k * step);
      line[k] = {descending ? ~key : key, k};
    }
    std::ranges::sort(line);
    for (int64_t k = 0; k < count; ++k) order.SetInt(first + k * step, line[k].second);
  }
  return order;
}

}  // namespace expander
