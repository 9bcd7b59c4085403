// For finding damage in files.
#ifndef EXPANDER_PLAN_CHECKSUM_H_
#define EXPANDER_PLAN_CHECKSUM_H_

#include <cstdint>
#include <string_view>

namespace expander {

// XXH3, in 64 bits.
uint64_t Checksum(std::string_view bytes);

}  // namespace expander

#endif  // EXPANDER_PLAN_CHECKSUM_H_
