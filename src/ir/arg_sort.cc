#include "ir/arg_sort.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace expander {
namespace {

constexpr uint64_t kKeySign = uint64_t{1} << 63;

// Numbers compare as their keys do.
uint64_t SortKey(double value) {
  if (std::isnan(value)) return ~uint64_t{0};
  const auto magnitude = std::bit_cast<uint64_t>(std::abs(value));
  return value < 0 ? kKeySign - magnitude : kKeySign + magnitude;
}

// Keeps the `needed` least keys of a line. It takes up to twice as many, and then drops the worse
// half at once, so that most keys cost one comparison.
class LeastKeys {
 public:
  explicit LeastKeys(size_t needed) : needed_(needed) {}

  void Clear() {
    kept_.clear();
    is_full_ = false;
  }
  // Of the worst that is sure to be kept, once there is such a one.
  const int64_t* worst_position() const { return is_full_ ? &kept_[needed_ - 1].second : nullptr; }

  // Positions must come in order.
  void Offer(uint64_t key, int64_t position) {
    if (is_full_ && key >= kept_[needed_ - 1].first) return;
    kept_.emplace_back(key, position);
    if (kept_.size() == 2 * needed_) Trim();
  }

  std::span<const std::pair<uint64_t, int64_t>> Sorted() {
    if (kept_.size() > needed_) Trim();
    std::ranges::sort(kept_);
    return kept_;
  }

 private:
  void Trim() {
    std::ranges::nth_element(kept_, kept_.begin() + static_cast<ptrdiff_t>(needed_ - 1));
    kept_.resize(needed_);
    is_full_ = true;
  }

  size_t needed_;
  bool is_full_ = false;
  std::vector<std::pair<uint64_t, int64_t>> kept_;
};

// Scores, which are the usual case, are passed over in runs that hold nothing better than the
// worst.
void OfferScores(const std::byte* line, int64_t count, bool descending, LeastKeys& least) {
  constexpr int64_t kRun = 16;
  const float sign = descending ? 1 : -1;
  const auto at = [&](int64_t position) {
    float value = 0;
    std::memcpy(&value, line + position * sizeof(float), sizeof(float));
    return value;
  };
  for (int64_t first = 0; first < count; first += kRun) {
    if (const int64_t* worst = least.worst_position(); worst != nullptr && first + kRun <= count) {
      const float bar = sign * at(*worst);
      int beaten = 0;
      for (int64_t i = 0; i < kRun; ++i) beaten += sign * at(first + i) <= bar ? 1 : 0;
      if (beaten == kRun) continue;
    }
    for (int64_t i = first; i < std::min(first + kRun, count); ++i)
      least.Offer(descending ? ~SortKey(at(i)) : SortKey(at(i)), i);
  }
}

}  // namespace

void ArgSortLines(const Tensor& x, int64_t axis, bool descending, int64_t needed, int64_t begin,
                  int64_t end, int64_t* order) {
  if (needed <= 0) return;
  const int64_t count = x.shape()[axis];
  const int64_t step =
      std::reduce(x.shape().begin() + axis + 1, x.shape().end(), int64_t{1}, std::multiplies());
  const bool is_float = IsFloat(x.dtype());
  const uint64_t sign = IsUnsigned(x.dtype()) ? 0 : kKeySign;
  LeastKeys least(std::min(needed, count));
  for (int64_t n = begin; n < end; ++n) {
    int64_t place = n / step * step * count + n % step;
    least.Clear();
    if (x.dtype() == DType::kF32 && step == 1) {
      OfferScores(x.data() + place * sizeof(float), count, descending, least);
    } else {
      for (int64_t k = 0, i = place; k < count; ++k, i += step) {
        const uint64_t key = is_float ? SortKey(x.GetDouble(i)) : x.GetInt(i) ^ sign;
        least.Offer(descending ? ~key : key, k);
      }
    }
    for (const auto& [key, position] : least.Sorted())
      order[std::exchange(place, place + step)] = position;
  }
}

Tensor ArgSort(const Tensor& x, int64_t axis, bool descending, int64_t needed) {
  Tensor order(DType::kI64, x.shape());
  if (x.size() > 0) {
    ArgSortLines(x, axis, descending, needed, 0, x.size() / x.shape()[axis],
                 reinterpret_cast<int64_t*>(order.mutable_data()));
  }
  return order;
}

}  // namespace expander
