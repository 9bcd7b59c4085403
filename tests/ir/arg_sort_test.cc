#include "ir/arg_sort.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "testing/graphs.h"

namespace expander {
namespace {

TEST(ArgSort, FindsTheStartOfAStableSort) {
  constexpr int64_t kCount = 333;
  const Tensor noise = RandomTensor(DType::kI32, {kCount}, 1, -40, 40);
  std::vector<double> values(kCount);
  for (int64_t i = 0; i < kCount; ++i) values[i] = i % 101 == 99 ? NAN : noise.GetDouble(i);
  const auto less = [&](int64_t a, int64_t b) {
    return !std::isnan(values[a]) && (std::isnan(values[b]) || values[a] < values[b]);
  };
  for (const bool descending : {false, true}) {
    std::vector<int64_t> sorted(kCount);
    std::iota(sorted.begin(), sorted.end(), 0);
    std::ranges::sort(sorted, [&](int64_t a, int64_t b) {
      return less(a, b) == less(b, a) ? a < b : less(a, b) != descending;
    });
    for (const int64_t needed : {0, 1, 2, 5, 50, 332, 333}) {
      std::vector<int64_t> expected = sorted;
      std::fill(expected.begin() + needed, expected.end(), 0);
      for (const DType dtype : {DType::kF32, DType::kF64}) {
        EXPECT_EQ(ArgSort(Tensor::FromDoubles(dtype, {kCount}, values), 0, descending, needed),
                  I64({kCount}, expected));
      }
    }
  }
}

EXPANDER_BACKEND_SUITE(PartialSorts);

TEST_P(PartialSorts, FindAllThatAnySliceReads) {
  const char* xir = R"(graph @main(%x: f32[n]) {
    %order = ArgSort(%x) {axis = 0, descending = true}
    %first = StridedSlice(%order) {begin = [0], end = [1], strides = [1]}
    %later = StridedSlice(%order) {begin = [2], end = [4], strides = [1]}
    return %first, %later
  })";
  EXPECT_THAT(RunOn(backend(), xir, {F32({7}, {3, 9, 1, 7, 8, 2, 5})}),
              testing::ElementsAre(I64({1}, {1}), I64({2}, {3, 6})));
}

}  // namespace
}  // namespace expander
