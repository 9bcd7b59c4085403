#ifndef EXPANDER_SUPPORT_PERMUTATION_H_
#define EXPANDER_SUPPORT_PERMUTATION_H_

#include <cstdint>
#include <iterator>
#include <vector>

namespace expander {

inline std::vector<int64_t> InversePermutation(const std::vector<int64_t>& perm) {
  std::vector<int64_t> inverse(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return inverse;
}

}  // namespace expander

#endif  // EXPANDER_SUPPORT_PERMUTATION_H_
