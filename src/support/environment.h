// Settings that come from environment variables.
#ifndef EXPANDER_SUPPORT_ENVIRONMENT_H_
#define EXPANDER_SUPPORT_ENVIRONMENT_H_

#include <cstdlib>
#include <string>

namespace expander {

// Empty if the variable is not set.
inline std::string Setting(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

}  // namespace expander

#endif  // EXPANDER_SUPPORT_ENVIRONMENT_H_
