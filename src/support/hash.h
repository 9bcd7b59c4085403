#ifndef EXPANDER_SUPPORT_HASH_H_
#define EXPANDER_SUPPORT_HASH_H_

#include <cstddef>

namespace expander {

inline size_t MixHash(size_t seed, size_t value) {
  return (seed ^ value) * 0x9E3779B97F4A7C15U + (seed >> 29);
}

}  // namespace expander

#endif  // EXPANDER_SUPPORT_HASH_H_
