// The part of a plan's file that describes the rest, in JSON.
#ifndef EXPANDER_PLAN_PLAN_INDEX_H_
#define EXPANDER_PLAN_PLAN_INDEX_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "plan/built_plan.h"

namespace expander {

// The bytes of a kernel or a weight. In the file each is padded with zeros to its `Aligned` size.
struct StoredBytes {
  std::string_view bytes;
  uint64_t checksum;
};

// Adds to `stored` what must follow the index, in order.
std::string WriteIndex(const BuiltPlan& built, std::vector<StoredBytes>& stored);
// `data` is what follows the index. Adds to `stored` what the index names of it, kernels first.
BuiltPlan ReadIndex(std::string_view index, const FileBytes& data,
                    std::vector<StoredBytes>& stored);

}  // namespace expander

#endif  // EXPANDER_PLAN_PLAN_INDEX_H_
