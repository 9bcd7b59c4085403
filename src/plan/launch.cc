#include "plan/launch.h"

#include <functional>

#include "fmt/format.h"
#include "support/status.h"

namespace expander {

void SizeLimit::Check(int64_t value) const {
  if (value > largest)
    throw Unsupported(Text(value, " ", what, " are past the limit of ", largest));
}

std::string KernelName(const std::string& source) {
  // A plan whose kernels are built has their names in place of their sources.
  if (source.starts_with("kernel_")) return source;
  return fmt::format("kernel_{:012x}", std::hash<std::string>()(source) >> 16);
}

}  // namespace expander
